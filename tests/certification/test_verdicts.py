import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindfair.documents.terms import Attribute, Policy
from blindfair.encoding import CategoryColumn, Encoding
from blindfair.errors import InputError
from blindfair_services.certification import protocol
from blindfair_services.certification.protocol.tally import RuleTally
from blindfair_services.families.linear import protocol as linear
from tests.certification.cases import RACE, SEX, Case, counted, numbers
from tests.engine.clear import Clear


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


class ClearCounter:
    sums = 0

    def add(self, wires, selected):
        self.sums += selected.astype(int) @ wires.colours.T


def circuit_verdict(case, margin=0):
    """The counting circuit alone, on clear bits."""
    clear, people = Clear(), len(case.answers)
    scores = clear.numbers(case.scores, case.encoding.score_bits)
    counter = ClearCounter()
    tally = RuleTally(clear, case.statement, case.labelled, counter)
    tally.add(
        slice(people), scores[:, :people], clear.constant((case.held.bits ^ case.kept.bits).T)
    )
    tally.add_missing(scores[:, people:])
    wires = tuple(
        tally.verdict(
            clear.numbers(counter.sums, case.statement.count_bits), clear.numbers(margin, 8)
        ).colours.tolist()
    )
    return {(1, 0): "fail", (0, 1): "pass", (0, 0): "inconclusive"}[wires]


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    number_bits, weight_bits = int(rng.integers(1, 17)), int(rng.integers(2, 17))
    steps = 2 ** rng.integers(1, number_bits + 1, rng.integers(1, 6)) - 1
    encoding = numbers(*steps.tolist(), number_bits=number_bits, weight_bits=weight_bits)
    people, missing = int(rng.integers(0, 200)), int(rng.choice([0, 0, 1, 3]))
    levels = rng.integers(0, steps + 1, (people + missing, len(steps)))
    limit = 1 << weight_bits - 1
    weights = rng.integers(-limit, limit, 1 + len(steps))
    if rng.random() < 0.3:
        levels, weights = steps * (levels % 2), rng.choice([-limit, limit - 1], len(weights))
    policy = Policy(
        rule=rng.choice([10, 33.33, 50, 80, 100]),
        groupings=[[["sex"]], [["race"], ["sex"]], [["sex", "race"]]][rng.integers(3)],
        min_group=rng.integers(1, 15),
        min_accepted=rng.integers(1, 10),
        covariance=rng.choice([None, None, 0.001, 0.1]),
    )
    return Case(
        rng.integers(0, [4, 8], (people, 2)),
        np.column_stack([np.ones(len(levels)), levels]),
        tuple(weights.tolist()),
        encoding,
        policy,
        (SEX, RACE),
        2.0 ** -(number_bits + weight_bits),
    )


@examples(50)
@given(cases())
def test_secure_verdicts_equal_clear_ones(case):
    assert case.certify() == case.clear_verdict()


@examples(150)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4)), min_size=2, max_size=7),
    st.integers(0, 2),
    st.sampled_from([25, 50, 66.67, 75, 80, 100]),
    st.integers(1, 10),
)
def test_the_rule_over_many_groups(groups, missing, rule, minimum):
    case = counted(
        *[(accepted, accepted + rejected) for accepted, rejected in groups],
        missing=missing,
        policy=Policy(rule=rule, min_group=minimum, min_accepted=minimum),
        attributes=(Attribute(name="group", categories=tuple("abcdefg"[: len(groups)])),),
    )
    assert circuit_verdict(case) == case.clear_verdict()


@examples(30)
@given(cases())
def test_the_clause_turns_exactly_at_its_bound(case):
    case.policy = Policy(rule=0, groupings=case.policy.groupings, covariance=0)
    bound, rows = case.covariance_bound(), max(len(case.levels), 1)
    for nudge in (0.5, -0.5):
        covariance = max(0, (bound + nudge / rows**2) * case.scale)
        policy = case.policy.model_copy(update={"covariance": covariance})
        case.statement = replace(case.statement, policy=policy)
        assert (circuit_verdict(case) == "fail") == (nudge < 0 < bound)


@pytest.mark.parametrize(
    ("groups", "missing", "verdict"),
    [
        ([(12, 20), (15, 20)], 0, "pass"),
        ([(15, 20), (12, 20)], 0, "pass"),
        ([(11, 20), (15, 20)], 0, "fail"),
        ([(12, 20), (15, 20)], 1, "fail"),
        ([(12, 20), (14, 20)], 1, "pass"),
        ([(0, 20), (3, 20)], 0, "fail"),
        ([(20, 20), (20, 20)], 0, "pass"),
        ([(0, 20), (0, 20)], 0, "inconclusive"),
        ([(1, 20), (1, 20)], 0, "inconclusive"),
        ([(15, 20), (0, 0)], 0, "inconclusive"),
        ([(15, 20), (0, 4)], 0, "inconclusive"),
        ([(15, 20), (0, 4)], 1, "fail"),
        ([(0, 0), (0, 0)], 0, "inconclusive"),
        ([(0, 0), (0, 0)], 9, "inconclusive"),
    ],
)
def test_known_verdicts(groups, missing, verdict):
    assert counted(*groups, missing=missing).certify() == verdict


def in_groupings(*groupings, **rules):
    """Each grouping as (accepted, members) of its groups. Half of 80 people are accepted."""
    answers = np.zeros((80, len(groupings)), int)
    for column, groups in zip(answers.T, groupings, strict=True):
        accepted, rejected = iter(range(40)), iter(range(40, 80))
        for index, (a, n) in enumerate(groups, 1):
            column[[*itertools.islice(accepted, a), *itertools.islice(rejected, n - a)]] = index
    attributes = tuple(
        Attribute(name=f"a{place}", categories=tuple("abcde"[: len(groups)]))
        for place, groups in enumerate(groupings)
    )
    names = [[attribute.name] for attribute in attributes]
    policy = Policy(groupings=names, min_group=5, min_accepted=3, **rules)
    levels = [[1, row < 40] for row in range(80)]
    return Case(answers, levels, policy=policy, attributes=attributes)


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    ("odd_one", "rules", "verdict"),
    [
        ([(9, 10), (9, 10), (9, 10)], {}, "pass"),  # unlike the other groupings' rates
        ([(5, 10), (5, 10), (1, 10)], {}, "fail"),
        ([(5, 10), (1, 2), (1, 2)], {}, "inconclusive"),  # one large group
        ([(0, 10), (0, 10), (2, 10)], {}, "inconclusive"),  # unequal, on too few acceptances
        ([(10, 20), (10, 20), (10, 20)], {"min_disclosed": 75}, "pass"),
        ([(10, 20), (10, 20), (9, 19)], {"min_disclosed": 75}, "inconclusive"),
    ],
)
def test_each_grouping_is_judged_by_itself(odd_one, rules, verdict, place):
    groupings = [[(20, 40)] * 2, [(8, 16)] * 5]
    groupings.insert(place, odd_one)
    assert circuit_verdict(in_groupings(*groupings, **rules)) == verdict


def test_a_group_is_not_compared_with_itself():
    """The first group's rate lies anywhere from 3/6 to 4/6, and both are close enough to 60%."""
    assert counted((3, 5), (600, 1000), missing=1).certify() == "pass"


@pytest.mark.parametrize(("covariance", "verdict"), [(0.0625, "pass"), (0.0624, "fail")])
def test_the_clause_alone_is_the_papers_check(covariance, verdict):
    case = counted(
        (12, 16), (8, 16), policy=Policy(rule=0, min_group=5, covariance=covariance), scale=2**-8
    )
    member, logits = case.answers[:, 0] == 1, np.array(case.scores) * case.scale
    assert np.mean((member - member.mean()) * logits) == 0.0625
    assert case.certify() == verdict


@pytest.mark.parametrize(("weight", "verdict"), [(-(2**15), "inconclusive"), (2**15 - 1, "pass")])
def test_the_widest_scores(weight, verdict):
    encoding = numbers(*[2**16 - 1] * 255, number_bits=16, weight_bits=16)
    assert encoding.score_bits == 40
    levels = [[1, *[2**16 - 1] * 255]] * 20
    assert Case([1, 2] * 10, levels, (weight,) * 256, encoding).certify() == verdict


@pytest.mark.parametrize(("covariance", "verdict"), [(None, "pass"), (1e-9, "fail"), (9, "pass")])
def test_many_chunks(covariance, verdict, monkeypatch):
    monkeypatch.setattr(protocol, "_CHUNK_ROWS", 64)
    monkeypatch.setattr(linear, "_ROWS_AHEAD", 150)
    policy = Policy(rule=50, covariance=covariance)
    case = counted((210, 400), (350, 400), missing=70, policy=policy, scale=2**-8)
    assert case.certify() == case.clear_verdict() == verdict


def test_categories_and_512_groups():
    column = CategoryColumn(name="job", reference="none", categories=("a", "b", "c"))
    attributes = tuple(
        Attribute(name=name, categories=tuple(map(str, range(size))))
        for name, size in (("many", 128), ("few", 4))
    )
    answers = [[128, 4]] * 10 + [[1, 1]] * 10 + [[129, 4], [64, 2]]
    levels = [[1, 1, 0, 0]] * 17 + [[1, 0, 0, 1]] * 5
    policy = Policy(min_group=10, groupings=(("many", "few"),))
    case = Case(answers, levels, (-5, 5, 0, 4), Encoding(columns=(column,)), policy, attributes)
    assert case.certify() == case.clear_verdict() == "fail"


def test_unusable_inputs_are_refused():
    case = counted((1, 2), (1, 2))
    for scale in (None, 0, -1, math.inf, math.nan):
        with pytest.raises(InputError, match="scale"):
            replace(case.statement, policy=Policy(covariance=1), scale=scale)
    with pytest.raises(InputError, match="noise"):
        replace(case.statement, policy=Policy(rule=100), exact=False)
