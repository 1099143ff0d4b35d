"""Which features are withheld, from seeded noisy counts."""

import numpy as np
import polars as pl
import pytest

from benchmarks import oracle
from benchmarks.datasets import People
from tests.targeted.cohorts import adult, draw, terms_of

PEOPLE = 4000


def with_column(people, values):
    return People(people.table.with_columns(x=pl.Series(values)), people.labels, people.answers)


def withheld(people, terms=None, **goal):
    return oracle.train(terms or terms_of(2), people, 0, family="linear", **goal)[1].withheld


CODINGS = {
    "words": lambda woman, rng: np.where(woman, "blue", "green"),
    "zero and one": lambda woman, rng: woman.astype(int),
    "wrong for one in twelve": lambda woman, rng: (woman ^ (rng.random(PEOPLE) < 1 / 12)) * 7,
    "odd and even codes": lambda woman, rng: 2 * rng.integers(0, 20, PEOPLE) + woman,
    "forty first names": lambda woman, rng: [f"name{rng.integers(20)}{one}" for one in woman],
    "a jittered number": lambda woman, rng: 1000 * woman + rng.normal(size=PEOPLE),
    "blank for men": lambda woman, rng: [rng.normal() if one else None for one in woman],
    "days of that leave": lambda woman, rng: (
        rng.integers(30, 300, PEOPLE) * (woman & (rng.random(PEOPLE) < 0.4))
    ),
    "leave that only women take": lambda woman, rng: woman & (rng.random(PEOPLE) < 0.3),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_a_proxy_feature_is_withheld_whatever_its_coding(coding):
    people = draw(0, PEOPLE, [0.35, 0.65])
    values = CODINGS[coding](people.answers[:, 0] == 1, np.random.default_rng(1))
    assert withheld(with_column(people, values)) == ["x"]


@pytest.mark.parametrize("shift", [0, 1.2])
def test_a_feature_that_only_goes_with_an_attribute_is_used(shift):
    for seed in range(3):
        assert withheld(draw(seed, PEOPLE, [0.35, 0.65], shift=shift)) == []


def test_people_who_do_not_answer_do_not_hide_a_proxy_feature():
    people = draw(0, PEOPLE, [0.35, 0.65])
    people = with_column(people, people.answers[:, 0] * 3)
    people.answers[::2] = 0
    assert withheld(people) == ["x"]


@pytest.mark.parametrize("groupings", [[], [["a0", "a1"]]])
def test_a_proxy_feature_for_one_category_of_a_second_attribute(groupings):
    people = draw(0, 2 * PEOPLE, [0.5, 0.5], [0.1, 0.3, 0.3, 0.3], shift=0.5)
    people = with_column(people, people.answers[:, 1] == 1)
    _, frontier = oracle.train(terms_of(2, 4, groupings=groupings), people, 0, family="linear")
    assert [(one.column, one.attribute) for one in frontier.stand_ins] == [("x", "a1")]


def test_adults_relationship_is_found_when_it_is_spread_over_indicators():
    known, _ = adult().split(0)
    spread = People(known.table.to_dummies("relationship"), known.labels, known.answers)
    assert withheld(spread) == ["relationship_Husband", "relationship_Wife"]


def test_a_value_that_is_split_into_rare_ones_is_found():
    people, rng = draw(0, 4 * PEOPLE, [0.35, 0.65]), np.random.default_rng(1)
    wife = (people.answers[:, 0] == 1) & (rng.random(len(people)) < 0.2)
    kinds = np.where(
        wife, rng.choice(list("abcde"), len(people)), rng.choice(list("xyz"), len(people))
    )
    assert withheld(with_column(people, kinds)) == ["x"]


def test_a_kept_proxy_feature_is_used_and_recorded():
    people = draw(0, PEOPLE, [0.35, 0.65])
    model, frontier = oracle.train(
        terms_of(2), with_column(people, people.answers[:, 0]), 0, keep=("X",)
    )
    assert "x" in [column.name for column in model.encoding.columns]
    assert (frontier.kept, frontier.withheld, frontier.stand_ins[0].column) == (("x",), [], "x")


@pytest.mark.parametrize("family", ["scorecard", "trees", "linear"])
def test_with_nothing_but_proxy_features_everyone_gets_the_same_decision(family):
    people = draw(0, PEOPLE, [0.35, 0.65])
    only = People(pl.DataFrame({"x": people.answers[:, 0]}), people.labels, people.answers)
    model, frontier = oracle.train(terms_of(2), only, 0, family=family)
    assert len(set(model.decide(only.table))) == 1
    assert "Every feature is a proxy" in frontier.warnings[0]


def test_it_says_when_noise_could_hide_a_proxy_feature():
    _, frontier = oracle.train(terms_of(2), draw(0, 300, [0.35, 0.65]), 0)
    assert any("which features are proxies" in warning for warning in frontier.warnings)
