"""Audits of prices and pay, against the same figures in the clear."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import blindfair as bf
from benchmarks.sections.audit import simulated_tally
from blindfair.audit.source import Source
from blindfair_services.audit import rounding
from blindfair_services.audit.protocol.layout import Shape
from blindfair_services.audit.report.precision import table_noise
from tests.audit.examples import layout_of, reported, terms_of
from tests.system.world import SEX

TERMS = terms_of(race=["a", "b", "c"], sex=["f", "m"])
APR = {"bounds": (0, 36), "budget": 0.75}


def layout_for(amounts, favourable="low", **plan):
    described = rounding.describe(amounts, np.zeros(len(amounts)), 0, bf.AuditPlan(**APR | plan))
    source = Source(column="apr", favourable=favourable)
    shape = Shape(basis="amounts", source=source, cases=(), amounts=described)
    return layout_of(TERMS, shape, **APR | plan)


def report_on(by_race, rng, favourable="low", **plan):
    """From each race's amounts. The sexes take turns, and the noise is a rounded normal."""
    layout = layout_for(np.concatenate(by_race), favourable, **plan)
    counts = np.zeros((1, layout.plan.levels, 4, 3), np.int64)
    for race, amounts in enumerate(by_race, 1):
        levels = rounding.round_at_random(amounts, layout.plan)
        np.add.at(counts, (0, levels, race, 1 + np.arange(len(levels)) % 2), 1)
    return reported(TERMS, layout, simulated_tally(layout, counts.reshape(1, -1, 12), rng))


def rates(rng, sizes, means):
    """Skewed, as prices are. Hardly any is over 36."""
    return [mean - 6 + rng.gamma(3, 2, size) for size, mean in zip(sizes, means, strict=True)]


@pytest.fixture
def rng(monkeypatch):
    """It seeds the rounding too."""
    seeded = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda *seed: seeded)
    return seeded


def test_rounding_keeps_the_mean_and_takes_a_neighbouring_level(rng):
    plan = bf.AuditPlan(**APR)
    for amount, neighbours in [(10, {9, 13.5}), (0.1, {0, 4.5}), (18, {18}), (36, {36})]:
        places = rounding.round_at_random(np.full(100_000, float(amount)), plan)
        levels = np.array(plan.amount_levels)[places]
        assert set(levels) == neighbours
        assert levels.mean() == pytest.approx(amount, abs=0.03)
    assert rounding.round_at_random(np.array([-5.0, 99.0]), plan).tolist() == [0, 8]


def test_large_groups_get_the_usual_figures(rng):
    """On amounts that are levels already, so that rounding changes nothing."""
    groups = [4.5 * rng.binomial(8, chance, 200_000) for chance in (0.3, 0.35, 0.3)]
    first, second, _ = report_on(groups, rng, references={"race": "a"}).table("race")
    assert (first.marks, first.gap) == (("reference",), None)
    assert second.mean == pytest.approx(groups[1].mean(), abs=0.005)
    welch = stats.ttest_ind(groups[1], groups[0], equal_var=False).confidence_interval()
    assert (second.gap_interval.low, second.gap_interval.high) == pytest.approx(welch, abs=0.008)
    gap = groups[1].mean() - groups[0].mean()
    assert second.standardised_difference == pytest.approx(gap / np.std(groups), abs=0.002)
    assert [band.proportion for band in second.bands] == pytest.approx(
        stats.binom.pmf(range(9), 8, 0.35), abs=0.004
    )


def test_intervals_cover_and_a_gap_of_two_and_a_half_points_is_seen(rng):
    means, runs = (12, 14.5, 12), 200
    tables = [
        report_on(rates(rng, (2000, 500, 100), means), rng).table("race") for _ in range(runs)
    ]
    most = 0.05 + 2 * (0.05 * 0.95 / runs) ** 0.5
    for group, mean in enumerate(means):
        rows = [table[group] for table in tables if table[group].people]
        assert len(rows) > 0.9 * runs
        assert (
            np.mean([not r.mean_interval.low <= mean <= r.mean_interval.high for r in rows]) < most
        )
        assert np.mean([row.bands[-1].low > 0.003 for row in rows]) < most
        gaps = [row.gap_interval for row in rows if row.gap is not None]
        assert sum(not gap.low <= mean - 12 <= gap.high for gap in gaps) < most * runs
    assert np.mean(["significant" in table[1].marks for table in tables]) > 0.95
    assert np.mean(["significant" in table[2].marks for table in tables]) < most


@pytest.mark.parametrize(("favourable", "best"), [("low", 0), ("high", 1)])
def test_the_reference_is_the_best_off(rng, favourable, best):
    rows = report_on(rates(rng, (3000, 3000, 5), (12, 15, 12)), rng, favourable).table("race")
    assert "reference" in rows[best].marks
    assert (rows[2].people, rows[2].mean, rows[2].bands) == (None, None, ())


def test_the_foretold_size_is_the_one_that_is_hidden(rng):
    hidden_below = table_noise(layout_for(np.full(50, 12.0)))[0].hidden_below
    sizes = (1000, 1000, hidden_below)
    shown = [report_on(rates(rng, sizes, [12] * 3), rng).rows[2].people for _ in range(40)]
    assert min(filter(None, shown)) >= hidden_below
    assert 8 < shown.count(None) < 32


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"bounds": (36, 0)}, "lower bound and then"),
        ({"bounds": (1, 1)}, "lower bound and then"),
        ({"bounds": (0, 1e300)}, "lower bound and then"),
        ({"bounds": (0, float("nan"))}, "finite"),
        ({"bounds": (0, 36), "exact": True}, "always noisy"),
        ({"bounds": (0, 36), "system": "a"}, "have no amounts"),
        ({"bounds": (0, 36), "threshold": 90}, "only to rates"),
        ({"levels": 5}, "give bounds"),
    ],
)
def test_a_bad_plan_is_named(plan, message):
    with pytest.raises(bf.InputError, match=message):
        bf.AuditPlan(**plan)


def test_prices_through_real_daemons(daemons):
    """Women pay 2.5 points more in each tier. A large budget keeps the cohort small."""
    rng, count = np.random.default_rng(0), 2400
    female, prime = rng.random((2, count)) < 0.5
    table = pl.DataFrame(
        {
            "id": [f"borrower-{row}" for row in range(count)],
            "sex": np.where(female, "Female", "Male"),
            "tier": np.where(prime, "Prime", "Subprime"),
            "apr": np.where(prime, 8, 20) + 2.5 * female + rng.normal(0, 1, count),
        }
    ).with_columns(apr=pl.when(pl.col("id") == "borrower-0").then(50).otherwise("apr"))
    name, invitations = daemons.open(table["id"], [SEX], privacy=bf.Privacy(epsilon=20))
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    plan = bf.AuditPlan(bounds=(0, 36), references={"sex": "Male"})

    for options, message in [({}, "'low' for a price"), ({"outcome": "tier"}, "no error rates")]:
        with pytest.raises(bf.InputError, match=message):
            daemons.modeler.load_decisions(name, table, id="id", amount="apr", **options)
    daemons.modeler.load_decisions(name, table, id="id", score="apr")
    with pytest.raises(bf.RefusedError, match="holds no amounts"):
        daemons.regulator.audit(name, plan)
    daemons.modeler.load_decisions(
        name, table, id="id", amount="apr", selected="low", job_category="tier"
    )
    with pytest.raises(bf.RefusedError, match="Give --bounds"):
        daemons.regulator.audit(name)
    with pytest.raises(bf.RefusedError, match="outside the bounds"):
        daemons.regulator.audit(name, bf.AuditPlan(bounds=(0, 0.36)))
    assert not daemons.regulator.cohort(name).ledger

    job = daemons.regulator.audit(name, plan)
    report, table = job.report, table.with_columns(pl.col("apr").clip(0, 36))
    assert daemons.modeler.job(job.id).wait().report == report
    assert (report.outside_bounds.below, report.outside_bounds.above) == (0, 1)
    for tier in None, "Prime", "Subprime":
        here = table.filter(tier=tier) if tier else table
        rows = {row.group: row for row in report.table("sex", tier)}
        for sex, row in rows.items():
            assert row.mean == pytest.approx(here.filter(sex=sex)["apr"].mean(), abs=0.7)
        women = rows["Female"]
        assert "significant" in women.marks
        assert women.standardised_difference == pytest.approx(
            women.gap / here["apr"].std(), rel=0.01
        )
