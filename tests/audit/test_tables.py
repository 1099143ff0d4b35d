"""Audits of loaded tables, through real daemons, against the same figures in the clear."""

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from tests.system.world import SEX


def applicants(count=600):
    """Those who answer score higher than those who do not."""
    rng = np.random.default_rng(3)
    male, answered = rng.random(count) < 0.5, np.arange(count) < 0.6 * count
    score = rng.normal(0.5 * male + 0.4 * answered)
    return pl.DataFrame(
        {
            "id": [f"applicant-{row}" for row in range(count)],
            "sex": np.where(male, "Male", "Female"),
            "answered": answered,
            "score": score,
            "result": np.where(score > 0.4, "Offer", "No offer"),
            "job": rng.choice(["Managers", "Sales", "sales "], count, p=[0.45, 0.4, 0.15]),
            "stayed": rng.choice(["yes", "no"], count),
        }
    )


@pytest.fixture
def cohort(daemons):
    table = applicants()
    name, invitations = daemons.open(table["id"], [SEX], privacy=bf.Privacy(exact=True))
    answers = table.filter("answered").select("sex")
    bf.submit_all(invitations[: len(answers)], answers.iter_rows(named=True))
    return name, table


def figures(rows):
    return [(row.people, row.selected) for row in rows]


def in_the_clear(table, selected):
    groups = (table.filter("answered", sex=sex) for sex in SEX.categories)
    return [(len(group), len(group.filter(selected))) for group in groups]


@pytest.mark.parametrize("side", ["high", "low"])
def test_scores_are_split_at_the_median_of_the_full_sample(daemons, cohort, side):
    name, table = cohort
    daemons.modeler.load_decisions(name, table, id="id", score="score", selected=side)
    report = daemons.regulator.audit(name, bf.AuditPlan(exact=True)).report
    score, median = pl.col("score"), table["score"].median()
    favourable = score > median if side == "high" else score < median
    assert figures(report.rows) == in_the_clear(table, favourable)
    assert (report.source.column, report.source.favourable) == ("score", side)
    assert [(one.assessed, one.unknown) for one in report.tables] == [(600, 240)]


def test_job_categories_and_several_applications(daemons, cohort):
    name, table = cohort
    table = pl.concat([table, table[:50].with_columns(job=pl.lit("Managers"))])
    columns = {"id": "id", "decision": "result", "selected": "offer", "job_category": "job"}
    daemons.modeler.load_decisions(name, table, **columns)
    with pytest.raises(bf.RefusedError, match="max-applications"):
        daemons.regulator.audit(name, bf.AuditPlan(exact=True))
    job = daemons.regulator.audit(name, bf.AuditPlan(exact=True, max_applications=2))

    report, offer = job.report, pl.col("result") == "Offer"
    assert report.source.job_categories == ("Managers", "Sales")
    assert report.source.favourable == "Offer"
    managers = pl.col("job") == "Managers"
    parts = {None: table, "Managers": table.filter(managers), "Sales": table.filter(~managers)}
    for covered, (category, part) in zip(report.tables, parts.items(), strict=True):
        assert figures(report.table("sex", category)) == in_the_clear(part, offer)
        assert (covered.assessed, covered.unknown) == (len(part), (~part["answered"]).sum())
    assert len(daemons.regulator.cohort(name).ledger) == 1
    assert daemons.modeler.job(job.id).wait().report == report


def test_the_refused_need_no_outcome(daemons, cohort):
    name, table = cohort
    table = table.with_columns(stayed=pl.when(pl.col("result") == "Offer").then("stayed"))
    columns = {"id": "id", "decision": "result", "selected": "Offer", "outcome": "stayed"}
    daemons.modeler.load_decisions(name, table, **columns)
    report = daemons.regulator.audit(name, bf.AuditPlan(exact=True)).report
    hired = table.filter(result="Offer")
    expected = [yes / people for people, yes in in_the_clear(hired, pl.col("stayed") == "yes")]
    assert [row.precision for row in report.rows] == expected
    assert [row.true_positive_rate for row in report.rows] == [None, None]


def test_options_that_do_not_apply_are_refused(daemons, cohort):
    name, table = cohort
    table = table.with_columns(stars=pl.col("score").clip(upper_bound=0))
    offers = {"decision": "result", "selected": "Offer"}
    for options, message in [
        ({"score": "score", "selected": 0.5}, "'high' or 'low'"),
        ({"score": "stars"}, "nobody is beyond the median"),
        ({"decision": "stayed", "positive": "no"}, "use `selected`"),
        ({"decision": "stayed", "outcome": "Stayed"}, "two uses"),
        (offers | {"job_category": "sex"}, "No daemon may see"),
        (offers | {"job_category": "score"}, "at most 50"),
    ]:
        with pytest.raises(bf.InputError, match=message):
            daemons.modeler.load_decisions(name, table, id="id", **options)
    with pytest.raises(bf.InputError, match="reads no table"):
        daemons.regulator.audit(name, bf.AuditPlan(system="x"), table="decisions")
