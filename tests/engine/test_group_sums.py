import numpy as np
import pytest

from blindfair.documents.terms import Attribute, Terms
from blindfair.errors import InputError
from blindfair_services.engine import ring
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.protocols import group_sums
from tests.pair import run_pair, share_answers

TERMS = Terms(
    name="sums",
    notice="A test.",
    attributes=(
        Attribute(name="sex", categories=("f", "m")),
        Attribute(name="race", categories=tuple("abcde")),
        Attribute(name="age", categories=tuple("xyz")),
    ),
)
GROUPINGS = TERMS.groupings([["race"], ["sex"], ["race", "sex"], ["sex", "age", "race"]])


def clear_sums(answers, rows):
    tables = []
    for grouping in GROUPINGS:
        table = np.zeros((1 + grouping.size, rows.shape[1]), np.int64)
        places = {group: 1 + place for place, group in enumerate(grouping.groups)}
        for person, row in zip(answers.tolist(), rows, strict=True):
            names = tuple(
                dict(enumerate(attribute.categories, 1)).get(
                    person[TERMS.attributes.index(attribute)]
                )
                for attribute in grouping.attributes
            )
            table[places.get(names, 0)] += row
        tables.append(table.tolist())
    return tables


def secure_sums(answers, rows, width):
    held, kept = share_answers(TERMS, answers, np.random.default_rng(0))

    def modeler(run):
        for share in group_sums.modeler(Garbler(run), held.bits, GROUPINGS, rows, width):
            ring.send_share(run.channel, share, width)

    def regulator(run):
        shares = group_sums.regulator(Evaluator(run), kept.bits, GROUPINGS, rows.shape[1], width)
        return [ring.open_shares(run.channel, share, width).tolist() for share in shares]

    return run_pair(modeler, regulator)[1]


@pytest.mark.parametrize(
    ("people", "columns", "bound"), [(0, 2, 1), (1, 1, 1), (3000, 5, 2000), (200, 70, 2**50)]
)
def test_sums_equal_clear_sums_for_every_bit_pattern(people, columns, bound, monkeypatch):
    monkeypatch.setattr(group_sums, "_TRANSFERS_AHEAD", 10_000)
    rng = np.random.default_rng(people)
    answers = rng.integers(0, [4, 8, 4], (people, 3))
    rows = rng.integers(-bound, bound + 1, (people, columns))
    width = group_sums.ring_width(people, bound)
    assert secure_sums(answers, rows, width) == clear_sums(answers, rows)


def test_arbitrary_share_bits_move_each_grouping_by_one_person():
    patterns = np.indices((4, 8, 4)).reshape(3, -1).T
    tables = secure_sums(patterns, np.eye(len(patterns), dtype=np.int64), 8)
    for table in map(np.array, tables):
        assert set(table.flat) == {0, 1}
        assert (table.sum(axis=0) == 1).all()


def test_the_ring_holds_the_largest_sum_and_its_noise():
    assert group_sums.ring_width(127, 1) == 8
    assert group_sums.ring_width(128, 1) == 16
    assert group_sums.ring_width(127, 1, noise_variance=1) == 16
    with pytest.raises(InputError):
        group_sums.ring_width(2**31, 2**32)
