"""Both sides for real: what is opened to the modeler, and how much noise it carries."""

import numpy as np
import polars as pl
import pytest

from benchmarks import oracle
from benchmarks.datasets import People
from blindfair.documents.frontier import Frontier
from blindfair.encoding import fit_encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair_services.protocols import targeted
from blindfair_services.protocols.targeted import search
from blindfair_services.protocols.whitening import NORM
from tests.pair import run_pair, share_answers
from tests.targeted.cohorts import RHO, draw, terms_of

CROSSED = terms_of(5, 4, groupings=[["a0"], ["a1"], ["a0", "a1"]])


def train(terms, people, rho=RHO):
    groupings, encoding = terms.groupings(terms.policy.groupings), fit_encoding(people.table)
    ours, theirs = share_answers(terms, people.answers, np.random.default_rng())
    inputs = (encoding, encoding.levels(people.table), people.labels, terms.policy, rho)
    return run_pair(
        lambda run: targeted.modeler(run, ours.bits, groupings, *inputs),
        lambda run: targeted.regulator(run, theirs.bits, groupings, len(encoding.terms), rho),
    )


@pytest.fixture
def opened(monkeypatch):
    """Records the rows of each sum, and what the modeler got back for them."""
    seen, real_train = [], search.train

    def watched_train(noisy_sums, *inputs):
        def watched(rows):
            seen.append((rows, noisy_sums(rows)))
            return seen[-1][1]

        return real_train(watched, *inputs)

    monkeypatch.setattr(search, "train", watched_train)
    return seen


def usual():
    return draw(0, 600, [0.2] * 5, [0.25] * 4, columns=24, undisclosed=0.1)


def huge_values():
    people = usual()
    values = people.table.to_numpy() * 10.0 ** np.arange(0, 144, 6)
    values[0] = 1e150
    return People(pl.DataFrame(values), people.labels, people.answers)


def one_person_columns():
    people = usual()
    return People(pl.DataFrame(np.eye(600, 24)), people.labels, people.answers)


TABLES = pytest.mark.parametrize("table", [usual, huge_values, one_person_columns])


@TABLES
def test_the_two_sums_spend_exactly_the_budget(opened, table):
    people = table()
    for _ in range(3):
        train(CROSSED, people)
    errors = [sums - oracle.exact_sums(CROSSED, people.answers, rows) for rows, sums in opened]
    assert len(errors) == 6
    sensitivity = NORM * np.sqrt(2 * 3)
    for noise in (np.array(errors[0::2]), np.array(errors[1::2])):
        # Each bound is over five standard errors wide for these 2,400 draws.
        assert noise.size == 2400
        assert sensitivity**2 / (2 * np.mean(noise**2.0)) == pytest.approx(RHO / 2, rel=0.18)
        assert abs(noise.mean()) < 0.12 * noise.std()
        assert noise.any(axis=0).all(), "a cell has no noise"
    assert len(np.unique(errors)) > 0.85 * np.size(errors), "draws are reused"


@TABLES
def test_one_persons_answers_move_the_sums_by_at_most_the_sensitivity(opened, table):
    people = table()
    train(CROSSED, people)
    for rows, _ in opened:
        person = np.square(rows.astype(int)).sum(axis=1).argmax()
        before, moves = oracle.exact_sums(CROSSED, people.answers, rows), []
        for answers in np.ndindex(6, 5):
            changed = people.answers.copy()
            changed[person] = answers
            moves.append(np.linalg.norm(oracle.exact_sums(CROSSED, changed, rows) - before))
        assert 0.98 < max(moves) / (NORM * np.sqrt(2 * 3)) <= 1


def test_with_next_to_no_noise_the_opened_sums_are_the_true_ones(opened):
    people = usual()
    train(CROSSED, people, rho=1e10)
    assert len(opened) == 2
    for rows, sums in opened:
        assert (sums == oracle.exact_sums(CROSSED, people.answers, rows)).all()


def test_the_modeler_alone_gets_a_model_that_meets_the_rule():
    terms, people, fresh = terms_of(2), draw(0, 8000, [0.4, 0.6]), draw(1, 100_000, [0.4, 0.6])
    (model, frontier), at_the_regulator = train(terms, people)
    assert at_the_regulator is None
    assert frontier.met
    assert frontier.candidates[0].ratio_high < 70
    assert oracle.ratio(terms, fresh.answers, model.decide(fresh.table)) >= 80
    assert frontier.choice.acceptance == model.decide(people.table).mean()
    assert (frontier.rho, frontier.people, frontier.groupings) == (RHO, 8000, ("a0",))
    assert Frontier.from_json(frontier.to_json()) == frontier
    assert Model.from_json(model.to_json()).weights == model.weights


def test_a_hopeless_cohort_is_refused_from_public_numbers():
    one, many = terms_of(2).groupings(), terms_of(*[2] * 8).groupings()
    targeted.check_size(200, one, RHO)
    targeted.check_size(60, one, 5 * RHO)
    for people, groupings in [(60, one), (200, many)]:
        with pytest.raises(InputError, match=r"too few.*Collect at least"):
            targeted.check_size(people, groupings, RHO)
