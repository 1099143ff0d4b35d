"""The search against seeded clear-text sums, judged on people that it never saw."""

from importlib import resources

import numpy as np
import polars as pl
import pytest

from benchmarks import datasets, oracle
from benchmarks.datasets import Dataset, People
from blindfair import logistic
from blindfair_services.protocols.targeted import rates, search
from tests.targeted.cohorts import draw, terms_of

TWO = [0.3, 0.7]


def outcome(terms, model, fresh):
    decisions = model.decide(fresh.table)
    return oracle.ratio(terms, fresh.answers, decisions), (decisions == fresh.labels).mean()


def trial(terms, people, *shares, seed=0, **shape):
    """The frontier, then the p% and accuracy on as many fresh people."""
    model, frontier = oracle.train(terms, draw(2 * seed, people, *shares, **shape), seed)
    return frontier, *outcome(terms, model, draw(2 * seed + 1, people, *shares, **shape))


def says(frontier, words):
    return any(words in warning for warning in frontier.warnings)


def test_adult_passes_on_fresh_people_at_little_cost():
    table = pl.read_csv(resources.files("blindfair").joinpath("data/adult.csv.gz").read_bytes())
    people = People(
        table.drop("id", "fnlwgt", "race", "sex", "income"),
        (table["income"] == ">50K").to_numpy(),
        1 + (table["sex"] == "Male").to_numpy()[:, None],
    )
    adult, results = Dataset("adult", people, terms_of(2), 2**14), []
    for seed in range(20):
        known, rest = adult.split(seed)
        model, frontier = oracle.train(adult.terms, known, seed)
        assert frontier.met
        assert not frontier.warnings
        results.append(outcome(adult.terms, model, rest.take(np.arange(2**14))))
    ratios, accuracies = np.array(results).T
    assert (ratios >= 80).sum() >= 18
    assert accuracies.mean() >= 0.827


@pytest.mark.skipif(not datasets.DEFAULT_FOLDER.exists(), reason="needs BLINDFAIR_DATA")
@pytest.mark.parametrize(
    ("name", "accuracy", "words"),
    [
        ("bank", 0.86, "cannot be met with a safe margin"),
        ("compas", 0.58, "leaves out race 'Asian'"),
        ("german", 0.70, "too small for the privacy budget"),
        ("sqf", 0.96, "close to accepting everyone"),
    ],
)
def test_the_other_sets_train_and_say_what_is_wrong_with_them(name, accuracy, words):
    data = datasets.load(name)
    known, fresh = data.split(0)
    model, frontier = oracle.train(data.terms, known, 0)
    assert says(frontier, words)
    assert outcome(data.terms, model, fresh)[1] > accuracy


@pytest.mark.parametrize("shape", [{}, {"undisclosed": 0.4}, {"columns": 60, "shift": 1.5}])
def test_the_range_covers_fresh_people_and_is_not_idly_wide(shape):
    trials = [trial(terms_of(2), 4000, TWO, seed=seed, **shape) for seed in range(30)]
    inside = [f.choice.ratio_low <= ratio <= f.choice.ratio_high for f, ratio, _ in trials]
    assert sum(inside) >= 26
    assert sum(ratio >= 80 for _, ratio, _ in trials) >= 28
    assert np.mean([ratio for _, ratio, _ in trials]) < 94


def test_the_choice_is_the_most_accurate_candidate_with_a_margin():
    frontier, _, _ = trial(terms_of(2), 8000, TWO)
    safe = [candidate for candidate in frontier.candidates if candidate.ratio_low >= 80]
    assert 1 < len(safe) < len(frontier.candidates)
    assert frontier.choice == max(safe, key=lambda candidate: candidate.accuracy)


def test_a_lower_rule_buys_accuracy():
    (_, loose, gained), (_, strict, kept) = (
        trial(terms_of(2, rule=rule), 16_000, TWO) for rule in (65, 90)
    )
    assert 65 <= loose < 78
    assert strict >= 90
    assert gained > kept + 0.03


def test_a_fair_population_costs_nothing():
    people, fresh = draw(0, 16_000, TWO, shift=0), draw(1, 16_000, TWO, shift=0)
    model, frontier = oracle.train(terms_of(2), people, 0)
    free = logistic.fit_unconstrained(people.table.with_columns(y=people.labels), "y", True)
    assert frontier.met
    assert model.score(fresh.table, fresh.labels) > free.score(fresh.table, fresh.labels) - 0.005


@pytest.mark.parametrize("groupings", [[], [["a0", "a1"]]])
def test_several_attributes_and_their_intersection(groupings):
    frontier, ratio, accuracy = trial(
        terms_of(3, 2, groupings=groupings), 16_000, [0.2, 0.3, 0.5], [0.5, 0.5]
    )
    assert frontier.candidates[0].ratio < 65
    assert frontier.met
    assert ratio >= 80
    assert accuracy > 0.67


def test_twenty_groups():
    frontier, ratio, accuracy = trial(terms_of(20), 30_000, [0.05] * 20)
    assert frontier.met
    assert ratio >= 80
    assert accuracy > 0.70


def test_with_rare_favourable_outcomes_it_accepts_enough_people_for_a_margin():
    trials = [trial(terms_of(2), 16_000, TWO, seed=seed, bias=-5) for seed in range(8)]
    assert sum(frontier.met for frontier, _, _ in trials) >= 7
    for frontier, ratio, accuracy in trials:
        assert frontier.candidates[0].acceptance < 0.03 < frontier.choice.acceptance < 0.2
        assert ratio >= 80
        assert accuracy > 0.83
        assert says(frontier, "less accurate")


def test_without_a_margin_it_still_passes_more_often_than_not():
    trials = [trial(terms_of(2), 16_000, [0.1, 0.9], seed=seed, bias=-4.5) for seed in range(20)]
    assert sum(frontier.met for frontier, _, _ in trials) < 10
    assert sum(ratio >= 80 for _, ratio, _ in trials) >= 14


@pytest.mark.parametrize("means", [(0.5, 0.45), (0.02, 0.02), (0.03, 0.02)])
def test_the_promise_of_two_groups_is_their_simulated_chance_to_pass(means):
    forecasts = [rates.Forecast(np.array(means)[:, None], np.full((2, 1), means[1] / 400))]
    simulated = np.mean(rates.fresh_ratios(forecasts) >= 80)
    assert np.exp(rates.promise(forecasts, 80)[0]) == pytest.approx(simulated, abs=0.02)


def test_tiny_groups_are_named_and_leave_the_model_as_good():
    shares = [0.4981, *[0.0001] * 38, 0.4981]
    for seed in range(3):
        frontier, ratio, accuracy = trial(terms_of(40), 16_000, shares, seed=seed)
        assert says(frontier, "leaves out a0")
        assert ratio >= 80
        assert accuracy > trial(terms_of(2), 16_000, [0.5, 0.5], seed=seed)[2] - 0.02


def test_a_hidden_group_that_certification_would_compare_voids_the_promise():
    frontier, _, _ = trial(terms_of(3, min_group=5), 8000, [0.498, 0.004, 0.498])
    assert frontier.choice.ratio_low >= 80
    assert not frontier.met
    assert says(frontier, "leaves out a0 'c1'")


def test_a_table_larger_than_the_fitted_sample(monkeypatch):
    monkeypatch.setattr(search, "_SAMPLE_ROWS", 4000)
    frontier, ratio, accuracy = trial(terms_of(2), 60_000, TWO)
    assert frontier.met
    assert 80 <= ratio < 86
    assert frontier.choice.accuracy == pytest.approx(accuracy, abs=0.01)


def test_accuracy_is_held_out():
    people = draw(0, 2000, TWO, columns=300)
    coin_flips = np.random.default_rng(1).random(2000) < 0.5
    model, frontier = oracle.train(terms_of(2), People(people.table, coin_flips, people.answers), 0)
    assert model.score(people.table, coin_flips) > 0.6
    assert abs(frontier.choice.accuracy - 0.5) < 2.5 * frontier.choice.accuracy_error < 0.1


def test_scores_are_logits():
    people, fresh = draw(0, 8000, TWO), draw(1, 20_000, TWO)
    model, _ = oracle.train(terms_of(2), people, 0)
    confidence = model.predict_proba(fresh.table).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(fresh.table, fresh.labels), abs=0.03)


@pytest.mark.parametrize(
    ("terms", "people", "shares", "shape", "words"),
    [
        (terms_of(2, rule=100), 8000, TWO, {}, "100% rule cannot be met"),
        (terms_of(2), 200, TWO, {}, "too small for the privacy budget"),
        (terms_of(2), 2000, [1, 0], {}, "the model is unconstrained"),
        (terms_of(2), 2000, TWO, {"bias": -100}, "certification is inconclusive"),
        (terms_of(2), 2000, TWO, {"bias": -7}, "close to rejecting everyone"),
    ],
)
def test_it_says_when_the_rule_is_not_met(terms, people, shares, shape, words):
    frontier, _, _ = trial(terms, people, shares, **shape)
    assert not frontier.met
    assert says(frontier, words)


def test_it_says_when_only_accepting_everyone_meets_the_rule():
    frontier, ratio, _ = trial(terms_of(2), 8000, TWO, shift=12)
    assert ratio >= 80
    assert says(frontier, "close to accepting everyone")


def test_a_policy_of_covariance_alone_is_not_claimed_as_met():
    frontier, _, _ = trial(terms_of(2, rule=0, covariance=0.01), 2000, TWO)
    assert not frontier.met
    assert says(frontier, "covariance")
