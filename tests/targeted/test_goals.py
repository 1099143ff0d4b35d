"""The lender's terms: families, monotone features, approval rates, rules and models in use."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import special

from benchmarks import oracle
from benchmarks.datasets import People
from blindfair import logistic
from blindfair.errors import InputError
from blindfair_services.training.search import fair_model
from blindfair_services.training.search.learners import learner_for
from blindfair_services.training.targeted import Incumbent
from tests.targeted.cohorts import draw, terms_of

TWO = [0.3, 0.7]
FAMILIES = pytest.mark.parametrize("family", ["scorecard", "trees", "linear"])


def bent(seed, count=5000):
    """Labels that rise and fall with `hump`, and depend on two features together."""
    rng, base = np.random.default_rng(seed), draw(seed + 10, count, TWO, columns=1)
    hump, gaps = rng.normal(size=(2, count))
    colour = rng.choice(["red", "blue", "", "teal", "rare"], count, p=[0.4, 0.3, 0.1, 0.195, 0.005])
    blank = rng.random(count) < 0.1
    logits = base.table.to_series().to_numpy() + 2 - 2 * hump**2
    logits += 3 * np.where(blank, 1, gaps) * np.where(np.isin(colour, ["red", "rare"]), 1, -1)
    table = base.table.with_columns(
        hump=hump,
        colour=pl.Series(colour),
        gaps=pl.Series(np.where(blank, np.nan, gaps)).fill_nan(None),
    )
    return People(table, logits + rng.logistic(size=count) > 0, base.answers)


def test_each_family_fits_what_the_simpler_one_cannot():
    known, fresh = bent(0), bent(1)
    linear, scorecard, trees = (
        oracle.train(terms_of(2), known, 0, family=family)[0].score(fresh.table, fresh.labels)
        for family in ("linear", "scorecard", "trees")
    )
    assert linear + 0.05 < scorecard < trees - 0.05


@FAMILIES
def test_the_model_decides_as_the_search_believed(family):
    people = bent(0, 2000)
    _, task, _ = oracle.prepare(terms_of(2), people, family=family)
    learner = learner_for(task, task.features)
    theta = learner.basis.start + np.random.default_rng(0).normal(0, 0.3, len(learner.basis.start))
    logits = special.logit(learner.model(theta, 0.4).predict_proba(people.table)[:, 1])
    assert logits == pytest.approx(learner.scores(theta) + 0.4, abs=0.02)


@FAMILIES
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_feature_never_works_the_other_way(family, sign):
    people = bent(0, 2000)
    wanted = {"hump": sign, "column_0": sign}
    model, frontier = oracle.train(terms_of(2), people, 0, family=family, monotone=wanted)
    assert frontier.monotone == wanted
    for name in wanted:
        sweep = (
            people.table[:40]
            .drop(name)
            .join(pl.DataFrame({name: np.linspace(-3, 3, 60)}), how="cross")
        )
        steps = np.diff(model.decision_function(sweep).reshape(40, 60))
        assert (sign * steps >= 0).all()


@FAMILIES
@pytest.mark.parametrize("rate", [0.3, 0.7])
def test_a_score_that_is_the_same_for_all_goes_the_nearer_way(family, rate):
    people = draw(4, 600, TWO, columns=1)  # whose labels rise with the column
    goal = {"family": family, "monotone": {"column_0": -1}, "approval_rate": rate}
    model, frontier = oracle.train(terms_of(2), people, 0, **goal)
    accepted = model.decide(people.table).mean()
    assert accepted == frontier.candidates[frontier.chosen].acceptance
    assert abs(accepted - rate) < 0.5


def test_tied_scores_are_no_way_round_an_approval_rate():
    people = draw(5, 1000, TWO, columns=1)
    model, _ = oracle.train(terms_of(2), people, 0, family="linear", approval_rate=0.7)
    assert model.decide(people.table).mean() == pytest.approx(0.7, abs=0.05)


def test_the_cut_off_never_parts_scores_that_round_alike():
    scores = np.repeat([-1, 0, 1e-7, 1], [20, 30, 10, 40])
    learner = SimpleNamespace(basis=SimpleNamespace(directions=0), scores=lambda theta: scores)
    assert fair_model._settled(learner, np.zeros(1), 0.5) == [-0.5]


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ({"monotone": {"colour": 1}}, "holds categories"),
        ({"monotone": {"absent": 1}}, "no feature 'absent'"),
        ({"keep": ("absent",)}, "no feature 'absent'"),
    ],
)
def test_a_wish_that_fits_no_feature_is_refused(goal, words):
    with pytest.raises(InputError, match=words):
        oracle.prepare(terms_of(2), bent(0, 300), **goal)


@FAMILIES
@pytest.mark.parametrize("rate", [0.3, 0.7])
def test_an_approval_rate_is_held_with_few_bad_outcomes(family, rate):
    known, fresh = draw(0, 8000, TWO), draw(1, 30_000, TWO)
    model, frontier = oracle.train(terms_of(2), known, 0, family=family, approval_rate=rate)
    assert model.decide(known.table).mean() == pytest.approx(rate, abs=0.005)
    assert all(one.acceptance == pytest.approx(rate, abs=0.005) for one in frontier.candidates)
    accepted = model.decide(fresh.table)
    assert frontier.met
    assert oracle.ratio(terms_of(2), fresh.answers, accepted) >= 80
    # The best that can be done with the attribute in the clear, at equal rates.
    scores, best = fresh.table.to_numpy() @ (1 + np.arange(6)) ** -0.5, np.zeros(len(fresh), bool)
    for group in (fresh.answers[:, 0] == 1, fresh.answers[:, 0] == 2):
        best[group] = scores[group] > np.quantile(scores[group], 1 - rate)
    assert fresh.labels[accepted].mean() > fresh.labels[best].mean() - 0.08


@pytest.mark.parametrize("policy", [{"equal_opportunity": 90}, {"equalised_odds": 80}])
def test_rules_on_labels_are_met_on_fresh_people(policy):
    terms = terms_of(2, rule=0, **policy)
    known, fresh = (draw(seed, 16_000, TWO, shift=1.2) for seed in (0, 1))
    free = logistic.fit_unconstrained(known.table.with_columns(y=known.labels), "y", True)
    assert oracle.pass_chance(terms, fresh, free.decide(fresh.table)) < 0.01
    model, frontier = oracle.train(terms, known, 0)
    accepted = model.decide(fresh.table)
    assert frontier.met
    assert oracle.pass_chance(terms, fresh, accepted) > 0.99
    assert model.score(fresh.table, fresh.labels) > 0.74
    true_positives = oracle.ratio(terms, fresh.answers[fresh.labels], accepted[fresh.labels])
    assert frontier.choice.true_positive_ratio == pytest.approx(true_positives, abs=4)


def test_a_model_in_use_is_measured_beside_the_candidates():
    terms, people = terms_of(2), draw(0, 8000, TWO)
    scores = people.table.to_numpy()[:, :2].sum(axis=1).round(1)
    # No feature explains these decisions, so only the second sum can show how unfair they are.
    biased = np.random.default_rng(1).random(8000) < np.where(people.answers[:, 0] == 1, 0.3, 0.6)
    incumbents = (Incumbent("old", scores >= 0, scores), Incumbent("by hand", biased, None))
    _, frontier = oracle.train(terms, people, 0, incumbents=incumbents)
    for incumbent, found in zip(incumbents, frontier.in_use, strict=True):
        assert (found.name, found.acceptance) == (incumbent.name, incumbent.decisions.mean())
        assert found.ratio == pytest.approx(
            oracle.ratio(terms, people.answers, incumbent.decisions), abs=3
        )
        assert (found.accuracy, found.auc, found.bad_rate) == (None, None, None)


def test_too_few_disclosures_void_the_promise():
    people = draw(0, 4000, TWO, undisclosed=0.4)
    _, frontier = oracle.train(terms_of(2, min_disclosed=70), people, 0, family="linear")
    assert not frontier.met
    assert any("disclosed" in warning for warning in frontier.warnings)
