"""Job categories that an exact audit pools, or that a plan declines."""

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.audit.source import Source
from blindfair.errors import InputError
from blindfair_services.audit.exact_guard import MIN_EXACT_CELL, pooled
from blindfair_services.audit.protocol.layout import Shape
from tests.audit.examples import CITY_TERMS, layout_of
from tests.system.world import SEX


def shape_of(names, **fields):
    return Shape(source=Source(job_categories=list(names)), unmatched=[0] * len(names), **fields)


def pool_of(sizes):
    indexes = np.repeat(np.arange(1, 1 + np.size(sizes)), np.ravel(sizes))[None]
    return pooled(shape_of("abcdef"[: len(sizes)]), indexes)


@pytest.mark.parametrize(
    ("sizes", "names"),
    [
        ([(30, 30), (30, 30)], ["a", "b"]),
        ([(26, 90), (300, 900), (40, 200)], ["b", "a + c"]),  # the smallest other joins it
        ([(26, 90), (40, 200), (4, 5)], ["b", "a + c"]),
        ([(26, 90), (300, 900)], [None]),
        ([(0, 0), (30, 30)], ["a", "b"]),  # an empty one exposes nobody
        ([(9, 9)] * 4 + [(30, 30)], ["e", "4 job categories together"]),
    ],
)
def test_no_more_is_pooled_than_needs_to_be(sizes, names):
    strata = layout_of(CITY_TERMS, pool_of(sizes), exact=True).strata
    assert [stratum.name for stratum in strata] == names


def test_every_table_that_is_released_passes_the_guard():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = rng.choice([0, 1, 15, 29, 30, 200], (6, 2))
        if sizes.sum(axis=0).min() >= MIN_EXACT_CELL:
            for released in layout_of(CITY_TERMS, pool_of(sizes), exact=True).pooling @ sizes:
                assert released.min() >= MIN_EXACT_CELL or not released.any()


def test_a_pool_is_named_unlike_any_job_category():
    layout = layout_of(CITY_TERMS, shape_of(["a", "b", "a + b"], pooled=(0, 1)), exact=True)
    assert [stratum.name for stratum in layout.strata] == ["a + b", "a + b (pooled)"]


def test_a_modeler_cannot_state_what_the_plan_does_not_allow():
    for pool in (0,), (1, 0), (0, 0), (0, 3):
        with pytest.raises(InputError, match="a pool must"):
            shape_of("abc", pooled=pool)
    with pytest.raises(InputError, match="Only an exact audit"):
        layout_of(CITY_TERMS, shape_of("abc", pooled=(0, 1)))
    with pytest.raises(InputError, match="not of the kind"):
        layout_of(CITY_TERMS, shape_of("abc"), by_job_category=False)
    assert shape_of("abc", pooled=(0, 1)).outline() == shape_of("abc")


@pytest.fixture
def hiring(daemons):
    """26 of the managers are selected."""
    sizes = {"Managers": (26, 40), "Clerks": (35, 45), "Sales": (50, 60)}
    rows = [
        (job, row < chosen) for job, (chosen, rest) in sizes.items() for row in range(chosen + rest)
    ]
    table = pl.DataFrame(rows, ["job", "hired"], orient="row").with_columns(
        id=pl.Series([f"applicant-{row}" for row in range(len(rows))]),
        sex=np.random.default_rng(0).choice(SEX.categories, len(rows)),
    )
    name, invitations = daemons.open(table["id"], [SEX], privacy=bf.Privacy(exact=True))
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    return name, table


def assert_counts(rows, table):
    for row in rows:
        hired = table.filter(sex=row.group)["hired"]
        assert (row.people, row.selected) == (len(hired), hired.sum())


def test_a_small_job_category_is_pooled_and_a_refusal_says_why(daemons, hiring):
    name, table = hiring
    columns, exact = (
        {"id": "id", "decision": "hired", "job_category": "job"},
        bf.AuditPlan(exact=True),
    )
    daemons.modeler.load_decisions(name, table.filter(job="Managers"), **columns)
    with pytest.raises(bf.RefusedError, match=f"were selected .* needs {MIN_EXACT_CELL} among"):
        daemons.regulator.audit(name, exact)

    daemons.modeler.load_decisions(name, table, **columns)
    job = daemons.regulator.audit(name, exact)
    report, sales = job.report, pl.col("job") == "Sales"
    parts = {None: table, "Sales": table.filter(sales), "Clerks + Managers": table.filter(~sales)}
    assert {one.job_category: one.assessed for one in report.tables} == {
        category: len(part) for category, part in parts.items()
    }
    for category, part in parts.items():
        assert_counts(report.table("sex", category), part)
    assert any("counted together: Clerks; Managers" in note for note in report.notes)
    assert report.noisy_tables == ()
    assert daemons.modeler.job(job.id).wait().report == report


@pytest.mark.parametrize("by_job_category", [True, False])
def test_a_receipt_is_found_counted_whatever_became_of_its_job_category(
    daemons, hiring, by_job_category
):
    name, table = hiring
    receipts = daemons.modeler.sign_decisions(
        name, table, id="id", decision="hired", system=name, job_category="job"
    )
    plan = bf.AuditPlan(exact=True, system=name, by_job_category=by_job_category)
    report = daemons.regulator.audit(name, plan).report
    assert len(report.tables) == (3 if by_job_category else 1)
    assert_counts(report.table("sex"), table)
    for receipt in receipts[0], receipts[-1]:
        (finding,) = daemons.regulator.challenge(receipt).outcome.audits
        assert finding.result == "counted"
