"""The rows of an audit report that need a closer look, and how strong the evidence is for each."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from blindfair.audit import AuditReport, Interval, Row
from blindfair.audit.report import Mark
from blindfair.pages.layout import Tone

Measure = Literal["Impact ratio", "True-positive ratio", "False-positive ratio"]


@dataclass(frozen=True)
class Flag:
    row: Row
    measure: Measure
    ratio: float | None  # None: only its interval is known
    interval: Interval | None
    below: bool  # the ratio is under the threshold; otherwise only its gap is significant
    clear: bool  # the whole interval is under the threshold
    significant: bool  # there is a gap, beyond what chance and noise would give

    @property
    def tone(self) -> Tone:
        return "bad" if self.clear else "unsure"

    def describe(self, report: AuditReport) -> str:
        threshold = f"{report.plan.threshold:g}%"
        if self.clear:
            return f"clearly under {threshold}"
        if not self.below:
            return f"not under {threshold}, but a gap beyond {chance(report)}"
        if self.significant:
            return f"under {threshold}, and a gap beyond {chance(report)}"
        return f"under {threshold}, but {chance(report)} could explain it"


def flags(report: AuditReport) -> list[Flag]:
    """All of them. Significant ones come first, and among those the ones under the threshold.

    Within each kind, the gap that chance would least often give comes first.
    """
    found = [flag for row in report.rows for flag in row_flags(row, report).values()]
    return sorted(found, key=lambda flag: (not flag.significant, not flag.below, _p(flag, report)))


def row_flags(row: Row, report: AuditReport) -> dict[Measure, Flag]:
    measures: list[tuple[Measure, Mark, float | None, Interval | None]] = [
        ("Impact ratio", "below_threshold", row.impact_ratio, row.ratio_interval),
        (
            "True-positive ratio",
            "true_positive_below_threshold",
            row.true_positive_ratio,
            row.true_positive_ratio_interval,
        ),
        (
            "False-positive ratio",
            "false_positive_below_threshold",
            row.false_positive_ratio,
            row.false_positive_ratio_interval,
        ),
    ]
    found = {}
    for measure, mark, ratio, interval in measures:
        below, impact = mark in row.marks, measure == "Impact ratio"
        clear = below and bool(interval and interval.is_below(report.plan.threshold / 100))
        significant = bool(interval and interval.is_below(1)) or (impact and _tested_lower(row))
        if below or (impact and significant and ratio is not None):
            found[measure] = Flag(row, measure, ratio, interval, below, clear, significant)
    return found


def chance(report: AuditReport) -> str:
    """What could have made a gap, other than the audited system."""
    return "chance" if report.rho is None else "chance or noise"


def is_divisor(row: Row, report: AuditReport) -> bool:
    """Whether the impact ratios of its table divide by this row's rate."""
    return ("reference" if report.version == 1 else "highest") in row.marks


def divisor(row: Row, report: AuditReport) -> Row | None:
    table = report.table(row.grouping, row.job_category)
    return next((other for other in table if is_divisor(other, report)), None)


def _tested_lower(row: Row) -> bool:
    lower = row.impact_ratio is not None and row.impact_ratio < 1 and (row.z or 0) < 0
    return lower and "significant" in row.marks


def _p(flag: Flag, report: AuditReport) -> tuple[float, float]:
    """For ordering: the table's own test if it is of this gap, or else one from the interval."""
    row, ratio = flag.row, flag.ratio or 0
    top = divisor(row, report) if report.plan.references else None
    is_tested = flag.measure == "Impact ratio" and (top is None or "reference" in top.marks)
    if is_tested and row.adjusted_p is not None:
        return row.adjusted_p, ratio
    if flag.interval is None or flag.interval.high is None:
        return 1, ratio
    critical = NormalDist().inv_cdf(0.5 + report.plan.confidence / 200)
    z = critical * (1 - ratio) / max(flag.interval.high - ratio, 1e-9)
    return math.erfc(z / math.sqrt(2)), ratio
