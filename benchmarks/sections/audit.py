"""A city-sized audit: its speed, its power in a small job category, and its false flags.

The million-person audit is in the scale section.
"""

import numpy as np

from benchmarks.deployment import deployed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, random_set
from blindfair import AuditPlan, AuditReport, Privacy, local_law_144
from blindfair.audit.source import Source
from blindfair.pages import audit_flags
from blindfair.record import now
from blindfair_services.audit.protocol.layout import CountLayout, Shape, Tally
from blindfair_services.audit.report.reporting import Setting, build_report

TERMS = local_law_144("hiring", privacy=Privacy())
JOBS = {"Managers": 330, "Professionals": 1100, "Sales": 1570}  # of 5,000, those who answered
SEXES = [0.02, 0.5, 0.48]  # the undisclosed first
RACES = [0.02, 0.16, 0.48, 0.2, 0.004, 0.11, 0.006, 0.02]
WHITE, BLACK, ASIAN = 2, 3, 5


def run(options: Options, report: Report) -> None:
    data = random_set("hiring", options.size(5000), 2, TERMS.attributes)
    with deployed() as daemons:
        cohort = daemons.gather(data.terms, data.people)
        daemons.load_decisions(cohort)
        cost = daemons.audit(cohort, options.repeats)
    report.table("An audit by sex, race and their 14 intersections", [cost.row()], "Random data.")
    work = f"Audit {len(data.people):,} people in 14 intersections"
    report.target(work, cost.seconds, "under", 1.5, "s")
    simulate(options.size(400, quick=10), report)


def simulate(runs: int, report: Report) -> None:
    rng = np.random.default_rng(0)
    even, near = np.full(len(RACES), 0.3), np.full(len(RACES), 0.3)
    near[[BLACK, ASIAN]] *= 0.88
    rows = [
        {"true ratios": name, "budget": budget}
        | _flag_rates([_report(_applicants(rates, rng), budget, rng) for _ in range(runs)])
        for name, rates in (("all 1", even), ("two races at 0.88", near))
        for budget in (0.2, 0.75)
    ]
    report.table(
        "False flags",
        rows,
        f"{runs} simulated audits each, of 3,000 answers in three job categories: 92 rows a "
        "report. Every true ratio meets the rule. Noise is a rounded normal.",
    )
    found = np.mean([_finds_the_managers(rng) for _ in range(runs)])
    work = "Flag 2 of 66 against 41 of 149 in one of three job categories"
    report.target(work, 100 * float(found), "at least", 90, "% of runs")
    for rate in 0.1, 0.2, 0.3, 0.5:
        reports = [small_employers_report(rate, rng) for _ in range(runs)]
        setting = f"800 applicants, of whom most groups have {rate:.0%} selected"
        found = np.mean([shows_and_flags(one) for one in reports])
        work = f"{setting}: flag a group of 17% at a ratio of 0.3"
        report.target(work, 100 * float(found), "at least", 95, "% of runs")
        covered = np.mean([holds for one in reports for holds in _coverage(one)])
        report.target(f"{setting}: cover the true ratio", 100 * float(covered), "at least", 95, "%")


def shows_and_flags(report: AuditReport) -> bool:
    row = report.table("race/ethnicity")[BLACK - 1]
    return row.impact_ratio is not None and "below_threshold" in row.marks


def _coverage(report: AuditReport) -> list[bool]:
    """For each interval of a ratio by race or intersection, whether it holds the true one."""
    return [
        span.low <= (0.3 if "Black" in row.group else 1) <= (span.high or np.inf)
        for row in report.rows
        if row.grouping != "sex" and (span := row.ratio_interval)
    ]


def small_employers_report(rate: float, rng: np.random.Generator) -> AuditReport:
    """With defaults: 800 applicants in three job categories, of whom 60% answer."""
    races = [0.02, 0.16, 0.51, 0.17, 0.004, 0.11, 0.006, 0.02]
    chances = np.multiply.outer([0.11, 0.37, 0.52], np.outer(SEXES, races))
    people = rng.multinomial(rng.binomial(800, 0.6), chances.reshape(-1)).reshape(chances.shape)
    selected = rng.binomial(people, rate * np.where(np.arange(len(races)) == BLACK, 0.3, 1))
    return _report(np.stack([selected, people - selected], axis=1), None, rng)


def simulated_tally(layout: CountLayout, counts: np.ndarray, rng: np.random.Generator) -> Tally:
    """What the protocol would release of `counts`, by job category, case and counted cell."""
    strata = np.tensordot(layout.pooling, counts, 1)
    released = np.tensordot(layout.stratum_sums, strata, 1) @ layout.cell_sums.T
    noise = np.rint(rng.normal(0, layout.variance**0.5, released.shape)).astype(np.int64)
    return Tally(released + noise, strata[:, :, : layout.first_cells].sum(axis=(1, 2)))


def _applicants(rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts by job category, decision, sex and race."""
    chances = np.outer(SEXES, RACES)
    people = rng.multinomial(list(JOBS.values()), chances.reshape(-1)).reshape(-1, *chances.shape)
    selected = rng.binomial(people, rates)
    return np.stack([selected, people - selected], axis=1)


def _report(counts: np.ndarray, budget: float | None, rng: np.random.Generator) -> AuditReport:
    plan = AuditPlan(budget=budget)
    shape = Shape(source=Source(job_categories=list(JOBS)), unmatched=[0] * len(JOBS))
    layout, counts = CountLayout(plan, plan.resolve(TERMS), shape), counts.reshape(len(JOBS), 2, -1)
    tally = simulated_tally(layout, counts, rng)
    return build_report(Setting("", TERMS, "", "", "", now()), layout, tally)


def _flag_rates(reports: list[AuditReport]) -> Row:
    flags = [audit_flags.flags(report) for report in reports]
    firm = [any(flag.tone == "bad" for flag in found) for found in flags]
    significant = [any(flag.significant for flag in found) for found in flags]
    return {
        "% of reports with a firm flag": 100 * float(np.mean(firm)),
        "% with a significant gap": 100 * float(np.mean(significant)),
        "'may be' flags a report": float(np.mean([sum(f.below for f in found) for found in flags])),
    }


def _finds_the_managers(rng: np.random.Generator) -> bool:
    counts = _applicants(np.full(len(RACES), 0.25), rng)
    counts[0, :, :, WHITE] = [[0, 21, 20], [0, 54, 54]]
    counts[0, :, :, BLACK] = [[0, 1, 1], [0, 32, 32]]
    ratio = _report(counts, 1, rng).table("race/ethnicity", "Managers")[BLACK - 1].impact_ratio
    return ratio is not None and ratio < 0.8
