from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics

import blindfair
from benchmarks.datasets import DEFAULT_FOLDER
from benchmarks.pair import run_pair, share_answers
from blindfair.audit.source import Source
from blindfair.errors import RefusedError
from blindfair_services.audit import protocol
from blindfair_services.audit.applications import above_median
from blindfair_services.audit.exact_guard import check_exact
from blindfair_services.audit.protocol.layout import Case, Shape
from tests.audit.examples import CITY, CITY_TERMS, WITH_OUTCOMES, layout_of, reported, terms_of

THREE_JOBS = Shape(source=Source(job_categories=("a", "b", "c")), unmatched=(0, 0, 0))


def count(terms, layout, answers, indexes):
    ours, theirs = share_answers(terms, answers, np.random.default_rng(0))
    indexes = np.atleast_2d(indexes).astype(np.uint16)
    modelers, regulators = run_pair(
        lambda run: protocol.modeler(run, layout, terms.privacy, ours, indexes),
        lambda run: protocol.regulator(run, layout, terms.privacy, theirs),
    )
    assert np.array_equal(modelers.counts, regulators.counts)
    return regulators


def audited(terms, answers, indexes, shape=None, **plan):
    layout = layout_of(terms, shape, **plan)
    return reported(terms, layout, count(terms, layout, answers, indexes))


def test_the_citys_example():
    answers, indexes = [], []
    for place, (chosen, people) in enumerate(CITY):
        answers += [(1 + place // 7, 1 + place % 7)] * people
        indexes += [1] * chosen + [2] * (people - chosen)
    answers += [(0, 0)] * 5 + [(3, 0)] * 2  # 3 is past the last category
    report = audited(CITY_TERMS, answers, indexes + [1] * 7, exact=True)

    men, women = report.table("sex")
    assert (men.selected, men.people, women.selected, women.people) == (667, 1390, 555, 1181)
    assert (men.impact_ratio, round(women.impact_ratio, 3)) == (1, 0.979)
    assert [(row.selected, row.people) for row in report.table("sex × race/ethnicity")] == CITY
    (low,) = (row for row in report.rows if "below_threshold" in row.marks)
    assert (low.people, round(low.impact_ratio, 3), round(low.share, 3)) == (17, 0.789, 0.007)
    assert "small" in low.marks
    assert set(report.undisclosed.values()) == {7}


@pytest.mark.parametrize(
    ("groupings", "tables"),
    [
        ([["a"], ["b"], ["b", "a"]], 1),
        ([["c"], ["a", "c", "b"], ["b", "a"]], 1),
        ([["a"], ["b"]], 2),  # nothing to add them up from
        ([["a"], ["a", "wide"]], 2),  # the finest table is too large
    ],
)
def test_any_bits_are_counted_as_in_the_clear(groupings, tables):
    """Every answer pattern and every index, valid or not, in two slots and over several chunks."""
    sizes = {"a": 2, "b": 4, "c": 3, "wide": 30}
    terms = terms_of(**{name: [str(n) for n in range(size)] for name, size in sizes.items()})
    rng, people = np.random.default_rng(1), 2500
    answers = rng.integers(0, [4, 8, 4, 32], (people, 4))
    indexes = rng.integers(0, 8, (2, people))
    layout = layout_of(terms, THREE_JOBS, groupings=groupings, exact=True, max_applications=2)
    report = reported(terms, layout, count(terms, layout, answers, indexes))
    assert len(layout.tables) == tables

    frame = pd.DataFrame(np.tile(answers - 1, (2, 1)), columns=list(sizes))
    frame["job"], frame["rejected"] = divmod(indexes.reshape(-1) - 1, 2)
    frame = frame[frame["job"].between(0, 2)]
    assert report.people == len(frame)
    for table in report.tables:
        here = (
            frame[frame["job"] == "abc".index(table.job_category)] if table.job_category else frame
        )
        rows = report.table(table.grouping, table.job_category)
        for row in rows:
            wanted = [int(category) for category in row.categories]
            members = here[(here[table.grouping.split(" × ")] == wanted).all(axis=1)]
            assert (row.people, row.selected) == (len(members), (members["rejected"] == 0).sum())
        assert table.unknown == len(here) - sum(row.people for row in rows)


@pytest.mark.parametrize("name", [pytest.param("compas", marks=pytest.mark.real_data), "adult"])
def test_exact_audits_equal_fairlearn(name):
    if name == "adult":
        table = pd.read_csv(Path(blindfair.__file__).parent / "data" / "adult.csv.gz", nrows=8000)
        selected, outcomes = table["education-num"] > 10, table["income"] == ">50K"
    else:
        table = pd.read_csv(DEFAULT_FOLDER / "compas.csv.gz")
        selected, outcomes = table["priors_count"] < 3, table["two_year_recid"] == "no"
    columns = {attribute: pd.Categorical(table[attribute]) for attribute in ("race", "sex")}
    terms = terms_of(**{name: list(column.categories) for name, column in columns.items()})
    answers = np.stack([column.codes + 1 for column in columns.values()], axis=1)
    indexes = [1 + WITH_OUTCOMES.index(case) for case in zip(selected, outcomes, strict=True)]
    report = audited(terms, answers, indexes, Shape(cases=WITH_OUTCOMES), exact=True)

    for names in ["race"], ["sex"], ["race", "sex"]:
        frame = metrics.MetricFrame(
            metrics={
                "people": metrics.count,
                "rate": metrics.selection_rate,
                "true_positive_rate": metrics.true_positive_rate,
                "false_positive_rate": metrics.false_positive_rate,
            },
            y_true=outcomes.astype(int),
            y_pred=selected.astype(int),
            sensitive_features=table[names],
        )
        rows = report.table(" × ".join(names))
        for row, (_, expected) in zip(rows, frame.by_group.iterrows(), strict=True):
            members = (table[names] == list(row.categories)).all(axis=1)
            # fairlearn gives 0 for a rate among nobody.
            if not outcomes[members].any():
                expected["true_positive_rate"] = np.nan
            if outcomes[members].all():
                expected["false_positive_rate"] = np.nan
            for figure, value in expected.items():
                assert getattr(row, figure) == (None if np.isnan(value) else pytest.approx(value))
        assert min(row.impact_ratio for row in rows) == pytest.approx(frame.ratio()["rate"])
        if len(names) == 1:
            lowest = min(row.true_positive_ratio for row in rows)
            assert lowest == pytest.approx(frame.ratio()["true_positive_rate"])


@pytest.mark.parametrize("slots", [1, 3])
def test_one_noise_pays_for_every_table_and_slot(slots):
    names = [str(number) for number in range(250)]
    terms = terms_of(a=names, b=names)
    layout = layout_of(terms, Shape(cases=WITH_OUTCOMES), max_applications=slots, budget=0.2)
    tally = count(terms, layout, [(0, 0)] * 3, np.zeros((slots, 3)))  # 2,008 counts that are 0
    needed = 2 * 2 * slots**2 / (2 * terms.privacy.rho / 5)  # Δ² over 2ρ
    assert np.mean(tally.counts**2) == pytest.approx(needed, rel=0.2)  # six standard errors
    assert tally.applications.tolist() == [0]


@pytest.mark.parametrize("people", [1, 2, 7, 100, 101])
def test_scores_are_selected_strictly_above_the_median(people):
    rng = np.random.default_rng(people)
    for scores in rng.normal(size=people), rng.integers(0, 3, people).astype(float):
        assert np.array_equal(above_median(scores), scores > np.median(scores))


@pytest.mark.parametrize(
    ("shape", "sizes", "message"),
    [
        (Shape(), (29, 500), "selected for"),
        (Shape(), (500, 29), "rejected for"),
        (Shape(), (0, 500), "selected for"),
        (Shape(), (30, 30), None),
        (Shape(cases=WITH_OUTCOMES), (500, 0, 500, 0), "rejected for"),
        (Shape(cases=WITH_OUTCOMES), (500, 500, 1, 500), "a negative outcome.*Leave out"),
        (Shape(cases=WITH_OUTCOMES), (30, 0, 0, 30), None),
        (Shape(cases=(Case(True, True), Case(True), Case(False))), (30, 1, 30), "Leave out"),
        (THREE_JOBS, (10, 30, 9, 30, 10, 30), "selected for"),
        (THREE_JOBS, (10, 30, 10, 30, 10, 30), None),
    ],
)
def test_an_exact_audit_needs_enough_people_in_each_cell(shape, sizes, message):
    indexes = np.repeat(np.arange(1, 1 + len(sizes)), sizes)[None]
    if message:
        with pytest.raises(RefusedError, match=message):
            check_exact(shape, indexes)
    else:
        check_exact(shape, indexes)
