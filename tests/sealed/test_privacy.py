"""What a trained model gives away, and the noise that stops it."""

import math

import numpy as np
import pytest

from benchmarks import oracle
from benchmarks.sealed_pair import logits
from blindfair import logistic
from blindfair.documents.terms import Privacy
from blindfair.encoding import CategoryColumn, Encoding, NumberColumn
from blindfair_services.engine import ring
from blindfair_services.engine.garbling import Garbler
from blindfair_services.training import signed_sums
from blindfair_services.training.sealed import SealedPlan, constraints
from tests.sealed.cohorts import Cohort, synthetic, terms_of

DEFAULT_RHO = Privacy().rho / 5
VILLAGES, BOUND = 20, 0.1


def cohort_with_villages():
    """600 people, of whom 6 to 15 live in each village. Pay goes with sex, and labels with pay."""
    rng, people = np.random.default_rng(0), 600
    sizes = rng.integers(6, 16, VILLAGES)
    names = [f"v{index}" for index in range(VILLAGES)]
    homes = [*np.repeat(names, sizes), *["city"] * (people - sizes.sum())]
    men = rng.random(people) < 0.5
    pay = rng.normal(size=people) + 1.5 * men - 0.75
    labels = 1.5 * pay + rng.logistic(size=people) > 0
    columns = (
        NumberColumn(name="pay", low=-5, high=5, steps=255),
        CategoryColumn(name="home", reference="city", categories=names),
    )
    encoding = Encoding(weight_bits=16, columns=columns)
    levels = encoding.levels({"pay": pay, "home": homes})
    return Cohort(terms_of(2), 1 + men[:, None], encoding, levels, labels)


def guess_men_per_village(design, labels, theta, proportion_of_men):
    """The modeler's attack, from its own table, its model and the overall proportion of men.

    At the optimum the gradient is −λA, and Aθ = c gives λ. A village's entry of n·A is its number
    of men less its size times the overall share.
    """
    gradient = logistic.gradient(design, labels, theta)
    covariances = gradient * BOUND / (gradient @ theta)
    return np.rint(len(design) * covariances + proportion_of_men * design.sum(axis=0))[-VILLAGES:]


def villages_recovered(rho):
    cohort = cohort_with_villages()
    men = cohort.answers[:, 0] == 2
    theta = logits(cohort.train(SealedPlan("lagrangian", BOUND), rho))
    guesses = guess_men_per_village(cohort.design, cohort.labels, theta, men.mean())
    return np.count_nonzero(guesses == men @ cohort.design[:, -VILLAGES:])


@pytest.mark.usefixtures("repeatable")
def test_an_exactly_trained_model_gives_away_exact_counts():
    assert villages_recovered(rho=None) == VILLAGES


@pytest.mark.usefixtures("repeatable")
def test_under_the_default_noise_the_attack_fails():
    # Guessing that half of each village are men is right for 3 of these 20.
    assert villages_recovered(rho=DEFAULT_RHO) <= 12


class SumsSeenError(Exception):
    pass


@pytest.mark.usefixtures("repeatable")
def test_the_optimisers_start_from_sums_with_both_parties_noise(monkeypatch):
    cohort, seen = synthetic([0] + [0.05] * 20, [0] + [0.05] * 20, people=400, features=30), {}
    sum_signs = signed_sums.SumEvaluator.sums

    def watch_signs(summer, signs, progress):
        seen["signs"] = 2 * signs[:].astype(int) - 1
        return sum_signs(summer, signs, progress)

    def watch_sums(party, sums, layout, _):
        seen[isinstance(party, Garbler)], seen["width"] = sums, layout.width
        party.channel.flush()
        raise SumsSeenError

    monkeypatch.setattr(signed_sums.SumEvaluator, "sums", watch_signs)
    monkeypatch.setattr(constraints, "build", watch_sums)
    with pytest.raises(SumsSeenError):
        cohort.train(SealedPlan("lagrangian", 0.01), DEFAULT_RHO)

    exact = oracle.exact_sums(cohort.terms, cohort.answers, seen["signs"])
    added = ring.signed(seen[True] + seen[False], seen["width"]) - exact
    # One person's signs leave a group and join another, in each of two groupings.
    sensitivity = math.sqrt(2 * 2 * exact.shape[1])
    assert added.var() == pytest.approx(2 * sensitivity**2 / (2 * DEFAULT_RHO), rel=0.16)
