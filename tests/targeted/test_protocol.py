"""Both sides for real: what is opened to the modeler, and how much noise it carries."""

import numpy as np
import pytest

from benchmarks import oracle
from benchmarks.pair import run_pair, share_answers
from blindfair.documents.frontier import Frontier
from blindfair.errors import InputError
from blindfair_services.engine import ring
from blindfair_services.training import signed_sums, targeted
from blindfair_services.training.signed_sums import SumLayout
from tests.targeted.cohorts import RHO, draw, terms_of

CROSSED = terms_of(5, 4, groupings=[["a0"], ["a1"], ["a0", "a1"]])
GROUPINGS = CROSSED.groupings(CROSSED.policy.groupings)


def errors_of(people, columns, rho):
    """For each sum of random signs: what the two shares add up to, less the true sums."""
    rng = np.random.default_rng(0)
    answers = rng.integers(0, 8, (people, 2))  # 0, and any past the last category, is no group
    ours, theirs = share_answers(CROSSED, answers, rng)
    answers[answers > [5, 4]] = 0
    layout = SumLayout(GROUPINGS, people, columns, rho)
    signs = [rng.random((people, count)) < np.linspace(0, 1, count) for count in columns]

    def modeler(run):
        summer = signed_sums.SumEvaluator(run, ours, layout)
        return [summer.sums(own, lambda _: None) for own in signs]

    def regulator(run):
        summer = signed_sums.SumGarbler(run, theirs, layout)
        return [summer.sums(lambda _: None) for _ in signs]

    return [
        ring.signed(one + other, layout.width) - oracle.exact_sums(CROSSED, answers, 2 * own - 1)
        for one, other, own in zip(*run_pair(modeler, regulator), signs, strict=True)
    ]


@pytest.mark.parametrize("people", [1, 127, 128, 3000])
def test_without_noise_the_sums_are_the_true_ones(monkeypatch, people):
    monkeypatch.setattr(signed_sums, "_WIRES_PER_CHUNK", 4000)
    monkeypatch.setattr(signed_sums, "_TRANSFERS_AHEAD", 5000)
    assert not any(errors.any() for errors in errors_of(people, (9, 2), None))


def test_each_party_adds_noise_that_spends_exactly_the_budget():
    for errors in errors_of(50, (100, 70), RHO):
        # One person's signs leave a row and join another, in each of three groupings.
        squared_sensitivity = 2 * 3 * errors.shape[1]
        # Each bound is over five standard errors wide for these 2,240 draws or more.
        assert squared_sensitivity / (2 * errors.var() / 2) == pytest.approx(RHO / 2, rel=0.18)
        assert abs(errors.mean()) < 0.12 * errors.std()
        assert errors.std(axis=1).min() > errors.std() / 2, "a row has no noise"


@pytest.mark.usefixtures("repeatable")
def test_the_modeler_alone_gets_a_model_that_meets_the_rule():
    terms, people, fresh = terms_of(2), draw(0, 8000, [0.4, 0.6]), draw(1, 100_000, [0.4, 0.6])
    ours, theirs = share_answers(terms, people.answers, np.random.default_rng())
    layout, task, questions = oracle.prepare(terms, people)
    (model, frontier), at_the_regulator = run_pair(
        lambda run: targeted.modeler(run, ours, layout, task, questions),
        lambda run: targeted.regulator(run, theirs, layout),
    )
    assert at_the_regulator is None
    assert frontier.met
    assert frontier.candidates[0].ratio_high < 70
    assert oracle.ratio(terms, fresh.answers, model.decide(fresh.table)) >= 78
    assert frontier.choice.acceptance == model.decide(people.table).mean()
    assert (frontier.rho, frontier.people, frontier.groupings) == (RHO, 8000, ("a0",))
    assert Frontier.from_json(frontier.to_json()) == frontier


def test_a_hopeless_cohort_is_refused_from_public_numbers():
    one, many = terms_of(2).groupings(), terms_of(*[2] * 8).groupings()
    targeted.check_size(200, one, RHO)
    targeted.check_size(60, one, 5 * RHO)
    for people, groupings in [(60, one), (200, many)]:
        with pytest.raises(InputError, match=r"too few.*Collect at least"):
            targeted.check_size(people, groupings, RHO)


@pytest.mark.parametrize(("groups", "columns"), [(255, 10), (20, 5000)])
def test_a_job_too_large_to_end_is_refused_from_public_numbers(groups, columns):
    with pytest.raises(InputError, match="would not end in time"):
        SumLayout(terms_of(groups).groupings(), 1_000_000, (columns,), RHO)
