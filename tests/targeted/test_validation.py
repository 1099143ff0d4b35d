"""Models are compared only on rows that none of them was fitted to."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks import oracle
from benchmarks.datasets import People
from blindfair.errors import InputError
from blindfair_services.training.targeted import Incumbent, Validation
from tests.targeted.cohorts import draw, terms_of

TWO = [0.3, 0.7]
KNOWN, FRESH = draw(0, 3000, TWO), draw(1, 2000, TWO)


def incumbents(people):
    """One has learnt the training labels by heart, and the other has never seen them."""
    tree = DecisionTreeClassifier(random_state=0).fit(KNOWN.table.to_numpy(), KNOWN.labels)
    scores = people.table.to_numpy()[:, :2].sum(axis=1).round(1)
    by_heart = Incumbent("by heart", tree.predict(people.table.to_numpy()), None)
    return by_heart, Incumbent("by hand", scores >= 0, scores)


def validation(people=FRESH):
    return Validation("recent", people.table, people.labels, incumbents(people))


@pytest.mark.parametrize("family", ["scorecard", "trees", "linear"])
def test_every_model_is_measured_on_the_validation_table(family):
    model, frontier = oracle.train(
        terms_of(2), KNOWN, 0, incumbents=incumbents(KNOWN), validation=validation(), family=family
    )
    chosen = Incumbent("chosen", model.decide(FRESH.table), model.decision_function(FRESH.table))
    measured = frontier.choice, *frontier.in_use
    for found, truth in zip(measured, (chosen, *incumbents(FRESH)), strict=True):
        assert found.accuracy == pytest.approx(np.mean(truth.decisions == FRESH.labels))
        assert found.bad_rate == pytest.approx(1 - FRESH.labels[truth.decisions].mean())
        auc = None if truth.scores is None else roc_auc_score(FRESH.labels, truth.scores)
        assert found.auc == pytest.approx(auc)
    assert frontier.in_use[0].bad_rate > frontier.candidates[0].bad_rate


def test_the_validation_table_changes_neither_the_model_nor_the_sums():
    options = {"incumbents": incumbents(KNOWN), "family": "linear"}
    (model, frontier), (same, validated) = (
        oracle.train(terms_of(2), KNOWN, 0, validation=rows, **options)
        for rows in (None, validation())
    )
    assert model == same
    assert [one.ratio for one in frontier.candidates] == [one.ratio for one in validated.candidates]


def test_error_rates_are_not_reported_of_a_model_that_may_know_the_labels():
    terms, options = terms_of(2, equal_opportunity=80), {"family": "linear"}
    for rows, reported in (None, [False, False]), (validation(), [False, True]):
        _, frontier = oracle.train(
            terms, KNOWN, 0, incumbents=incumbents(KNOWN), validation=rows, **options
        )
        assert [one.true_positive_ratio is not None for one in frontier.in_use] == reported
        assert [one.pass_chance is not None for one in frontier.in_use] == reported


@pytest.mark.parametrize(
    ("table", "labels", "words"),
    [
        (KNOWN.table[:900], KNOWN.labels[:900], "100% of the rows"),
        (
            pl.concat([KNOWN.table[:500], FRESH.table]),
            np.r_[KNOWN.labels[:500], FRESH.labels],
            "20% of the rows",
        ),
        (FRESH.table, np.ones(2000, bool), "the same label"),
        (FRESH.table.drop("column_3"), FRESH.labels, "no column 'column_3'"),
        (FRESH.table.with_columns(column_3=pl.lit("high")), FRESH.labels, "'column_3'"),
    ],
)
def test_a_table_that_cannot_validate_is_refused_before_any_sum(table, labels, words):
    with pytest.raises(InputError, match=words):
        oracle.prepare(terms_of(2), KNOWN, validation=Validation("recent", table, labels))


def test_fresh_rows_that_equal_training_rows_by_chance_are_taken():
    known, fresh = (
        People(one.table.select(pl.all().sign()), one.labels, one.answers) for one in (KNOWN, FRESH)
    )
    assert fresh.table.join(known.table, fresh.table.columns, "anti").is_empty()
    task = oracle.prepare(terms_of(2), known, validation=validation(fresh))[1]
    assert len(task.validation.labels) == 2000
