"""The search against seeded clear-text sums, judged on people that it never saw."""

import numpy as np
import pytest

from benchmarks import datasets, oracle
from benchmarks.datasets import People
from blindfair import Model, logistic
from blindfair.rules import Counts, RatioRule
from blindfair_services.training.search import fair_model, forecast, task
from tests.targeted.cohorts import adult, draw, terms_of

TWO = [0.3, 0.7]


def outcome(terms, model, fresh):
    decisions = model.decide(fresh.table)
    return oracle.ratio(terms, fresh.answers, decisions), (decisions == fresh.labels).mean()


def trial(terms, people, *shares, seed=0, family="linear", **shape):
    """The frontier, then the p% and accuracy on as many fresh people."""
    model, frontier = oracle.train(
        terms, draw(2 * seed, people, *shares, **shape), seed, family=family
    )
    return frontier, *outcome(terms, model, draw(2 * seed + 1, people, *shares, **shape))


def says(frontier, words):
    return any(words in warning for warning in frontier.warnings)


@pytest.mark.parametrize(
    ("goal", "withheld", "accuracy"),
    [
        ({}, ["relationship"], 0.811),
        ({"family": "trees"}, ["relationship"], 0.814),
        ({"keep": ("relationship",)}, [], 0.84),
        ({"family": "linear", "keep": ("relationship",)}, [], 0.827),
    ],
)
def test_adult_passes_on_fresh_people_at_little_cost(goal, withheld, accuracy):
    known, fresh = adult().split(0)
    model, frontier = oracle.train(terms_of(2), known, 0, **goal)
    assert (frontier.met, frontier.warnings, frontier.withheld) == (True, (), withheld)
    read = [column.name for column in model.encoding.columns]
    assert ("relationship" in read) == (not withheld)
    assert oracle.pass_chance(terms_of(2), fresh, model.decide(fresh.table)) > 0.99
    assert model.score(fresh.table, fresh.labels) >= accuracy
    assert frontier.choice.acceptance == pytest.approx(model.decide(known.table).mean(), abs=1e-3)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "accuracy", "words"),
    [
        ("bank", 0.885, "the 80% rule. Its estimated ratio"),
        ("compas", 0.57, "leaves out race 'Asian'"),
        ("german", 0.69, "too small for the privacy budget"),
        ("sqf", 0.96, "close to accepting everyone"),
    ],
)
def test_the_other_sets_train_and_say_what_is_wrong_with_them(name, accuracy, words):
    data = datasets.load(name)
    known, fresh = data.split(0)
    model, frontier = oracle.train(data.terms, known, 0)
    assert says(frontier, words)
    assert not frontier.withheld
    assert outcome(data.terms, model, fresh)[1] > accuracy


@pytest.mark.parametrize("shape", [{"family": "scorecard"}, {"undisclosed": 0.4}])
def test_the_range_covers_fresh_people_and_is_not_idly_wide(shape):
    trials = [trial(terms_of(2), 4000, TWO, seed=seed, **shape) for seed in range(15)]
    inside = [f.choice.ratio_low <= ratio <= f.choice.ratio_high for f, ratio, _ in trials]
    assert sum(inside) >= 13
    assert sum(ratio >= 80 for _, ratio, _ in trials) >= 14
    assert np.mean([ratio for _, ratio, _ in trials]) < 94


def test_the_choice_is_the_most_accurate_candidate_with_a_margin():
    frontier, _, _ = trial(terms_of(2), 8000, TWO)
    safe = [candidate for candidate in frontier.candidates if candidate.pass_chance >= 0.96]
    assert 1 < len(safe) < len(frontier.candidates)
    assert frontier.choice == max(safe, key=lambda candidate: candidate.training_accuracy)


def test_a_lower_rule_buys_accuracy():
    (_, loose, gained), (_, strict, kept) = (
        trial(terms_of(2, rule=rule), 16_000, TWO) for rule in (65, 90)
    )
    assert 65 <= loose < 78
    assert strict >= 90
    assert gained > kept + 0.03


def test_a_fair_population_costs_nothing():
    people, fresh = draw(0, 16_000, TWO, shift=0), draw(1, 16_000, TWO, shift=0)
    model, frontier = oracle.train(terms_of(2), people, 0, family="linear")
    free = logistic.fit_unconstrained(people.table.with_columns(y=people.labels), "y", True)
    assert frontier.met
    assert frontier.choice.training_accuracy >= frontier.candidates[0].training_accuracy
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


def test_it_never_buys_a_pass_with_less_accuracy_than_a_constant_decision():
    for seed in range(3):
        known, fresh = (draw(2 * seed + n, 16_000, [0.1, 0.9], bias=-4.5) for n in (0, 1))
        model, frontier = oracle.train(terms_of(2), known, seed, family="linear")
        assert model.score(fresh.table, fresh.labels) > 1 - fresh.labels.mean()
        assert not frontier.met
        assert says(frontier, "approval rate")
    model, frontier = oracle.train(terms_of(2), known, 0, approval_rate=0.4)
    assert frontier.met
    assert model.score(fresh.table, fresh.labels) < 0.7


@pytest.mark.parametrize("rule", [RatioRule(80, 30, 10), RatioRule(55.5, 12, 25)])
def test_the_simulated_verdict_is_the_rule_itself(rule):
    rng, margins, seen = np.random.default_rng(0), np.arange(-6, 12), set()
    for _ in range(150):
        sizes = rng.integers(5, 120, rng.integers(2, 5))
        accepted = rng.binomial(sizes, rng.uniform(0.1, 1))
        rates = (accepted / sizes)[:, None, None] + 1e-12
        simulated = forecast.meets(rule, sizes, rates, margins)[0].tolist()
        counts = Counts(sizes.tolist(), accepted.tolist())
        assert simulated == [rule.meets(counts, margin) for margin in margins.tolist()]
        seen.update(simulated)
    assert seen == {True, False}


@pytest.mark.parametrize("family", ["scorecard", "trees", "linear"])
@pytest.mark.parametrize("lowest", [0, -(2**15), 2**15 - 2])
def test_false_sums_do_not_stop_the_search(family, lowest):
    """A regulator that could make it stop would learn a bit from every way of stopping."""
    terms, rng = terms_of(3, equalised_odds=80), np.random.default_rng(0)
    inputs = oracle.prepare(terms, draw(0, 600, [0.2, 0.3, 0.5]), family=family)

    def false_sums(signs):
        return rng.integers(lowest, 2**15 if lowest else 1, (4, signs.shape[1]))

    model, _ = fair_model.train(false_sums, *inputs)
    assert Model.from_json(model.to_json()) == model


def test_tiny_groups_are_named_and_leave_the_model_as_good():
    shares = [0.4981, *[0.0001] * 38, 0.4981]
    for seed in range(2):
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
    monkeypatch.setattr(task, "_FITTED_ROWS", 4000)
    frontier, ratio, accuracy = trial(terms_of(2), 60_000, TWO)
    assert frontier.met
    assert 80 <= ratio < 86
    assert frontier.choice.accuracy == pytest.approx(accuracy, abs=0.01)


def test_accuracy_is_held_out():
    people = draw(0, 1000, TWO, columns=150)
    coin_flips = np.random.default_rng(1).random(1000) < 0.5
    model, frontier = oracle.train(
        terms_of(2), People(people.table, coin_flips, people.answers), 0, family="linear"
    )
    assert model.score(people.table, coin_flips) > 0.6
    assert abs(frontier.choice.accuracy - 0.5) < 2.5 * frontier.choice.accuracy_error < 0.12


@pytest.mark.parametrize("goal", [{}, {"family": "trees", "approval_rate": 0.8}])
def test_scores_are_logits(goal):
    people, fresh = draw(0, 8000, TWO), draw(1, 20_000, TWO)
    model, _ = oracle.train(terms_of(2), people, 0, **goal)
    chances, accepted = model.predict_proba(fresh.table)[:, 1], model.decide(fresh.table)
    for rows in (accepted, ~accepted):
        assert chances[rows].mean() == pytest.approx(fresh.labels[rows].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("terms", "people", "shares", "shape", "words"),
    [
        (terms_of(2, rule=99), 8000, TWO, {"bias": -2}, "the 99% rule. Its estimated ratio"),
        (terms_of(2, equal_opportunity=99), 2000, TWO, {"bias": -2}, "the 99% rule for true-"),
        (terms_of(2), 200, TWO, {}, "too small for the privacy budget"),
        (terms_of(2), 2000, [1, 0], {}, "the model is unconstrained"),
        (terms_of(2), 2000, TWO, {"bias": -100}, "certification is inconclusive"),
        (terms_of(2), 6000, TWO, {"bias": -5}, "close to rejecting everyone"),
    ],
)
def test_it_says_when_the_rule_is_not_met(terms, people, shares, shape, words):
    frontier, _, _ = trial(terms, people, shares, **shape)
    assert not frontier.met
    assert says(frontier, words)


def test_a_policy_with_a_covariance_bound_is_not_claimed_as_met():
    frontier, _, _ = trial(terms_of(2, exact=True, covariance=0.01), 2000, TWO)
    assert not frontier.met
    assert says(frontier, "covariance")


@pytest.mark.parametrize("family", ["scorecard", "trees"])
def test_a_number_whose_blanks_alone_predict_the_label_is_learned(family):
    people = draw(0, 2000, TWO)
    blank = people.labels & (np.arange(2000) % 10 > 0)
    months = np.where(blank, np.nan, np.arange(2000) % 37)
    table = people.table.with_columns(months=months).fill_nan(None)
    known = People(table, people.labels, people.answers)
    model, _ = oracle.train(terms_of(2, rule=10), known, 0, family=family)
    assert model.score(table, people.labels) > 0.94
