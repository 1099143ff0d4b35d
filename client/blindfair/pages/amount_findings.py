"""What an audit of amounts comes to: the gaps between groups' means, and a headline."""

import math
from dataclasses import dataclass

from blindfair.audit import AuditReport, Interval, Row
from blindfair.pages.audit_findings import Finding, size_text
from blindfair.pages.layout import Tone, counted

SMALL_DIFFERENCE = 0.2  # in standard deviations (Cohen 1988)
_FEW_UNKNOWN = 0.05


@dataclass(frozen=True)
class Gap:
    """A significant gap, as seen from the group that is worse off. That may be the reference."""

    row: Row
    worse: Row
    better: Row
    size: float
    interval: tuple[float, float]
    firm: bool  # significant even after allowing for every table of the report

    @property
    def small(self) -> bool:
        difference = self.row.standardised_difference
        return difference is not None and abs(difference) < SMALL_DIFFERENCE

    @property
    def tone(self) -> Tone:
        return "bad" if self.firm and not self.small else "unsure"

    @property
    def words(self) -> str:
        side = "worse" if self.worse is self.row else "better"
        if not self.firm:
            return f"may be {side} off than the reference"
        return f"{'slightly ' * self.small}{side} off than the reference"


def gaps(report: AuditReport) -> list[Gap]:
    """Those that are firm and not small first, and then by the strength of their evidence."""
    references = {_table(row): row for row in report.rows if "reference" in row.marks}
    most_p = (1 - report.plan.confidence / 100) / len(report.tables)
    found = []
    for row in report.rows:
        span = row.gap_interval
        if "significant" not in row.marks or not row.gap or span is None or span.high is None:
            continue
        if span.low <= 0 <= span.high:
            continue
        pair = row, references[_table(row)]
        worse, better = pair if (row.gap > 0) == lower_is_better(report) else pair[::-1]
        low, high = sorted([abs(span.low), abs(span.high)])
        firm = (row.adjusted_p or 0) < most_p
        found.append(Gap(row, worse, better, abs(row.gap), (low, high), firm))
    return sorted(found, key=lambda gap: (gap.tone != "bad", not gap.firm, -abs(gap.row.z or 0)))


def finding(report: AuditReport) -> Finding:
    found, doubts = gaps(report), _doubts(report)
    if found:
        summary = " ".join(_strongest(found[0], report))
        points = [*_others(found, report), *doubts]
        return Finding(found[0].tone, _headline(found[0], report), summary, points)
    compared = [row for row in report.rows if row.gap is not None]
    if not compared:
        summary = "Too few people answered to give a gap between two means."
        return Finding("unsure", "No two groups could be compared", summary, doubts)
    widest = max(compared, key=lambda row: _reach(row.gap_interval))
    if any(_may_be_large(row) for row in compared):
        reach = amount_text(_reach(widest.gap_interval), report)
        doubts.insert(0, f"A gap of up to {reach} is not ruled out for {_place(widest)}.")
    headline = f"No gap in the mean {amount_name(report)} was found"
    summary = f"{counted(len(compared), 'comparison was', 'comparisons were')} made."
    return Finding("unsure" if doubts else "good", headline, summary, doubts)


def lower_is_better(report: AuditReport) -> bool:
    return report.source.favourable == "low"


def amount_name(report: AuditReport) -> str:
    return f"'{report.source.column}'" if report.source.column else "amount"


def amount_text(amount: float, report: AuditReport, sign: str = "") -> str:
    """To about a hundredth of the step between two levels."""
    first, second, *_ = report.plan.amount_levels
    decimals = max(2 - math.floor(math.log10(second - first)), 0)
    return f"{amount:{sign}z,.{decimals}f}".replace("-", "−")


def _headline(gap: Gap, report: AuditReport) -> str:
    side = "higher" if lower_is_better(report) else "lower"
    where = f", in {gap.row.job_category}" if gap.row.job_category else ""
    return (
        f"The mean {amount_name(report)} {'is' if gap.firm else 'may be'} about "
        f"{amount_text(gap.size, report)} {side} for {gap.worse.group} than for "
        f"{gap.better.group}{where}"
    )


def _strongest(gap: Gap, report: AuditReport) -> list[str]:
    low, high = (amount_text(end, report) for end in gap.interval)
    sentences = [
        f"{'Lower' if lower_is_better(report) else 'Higher'} amounts are better for the person.",
        f"The gap is between {low} and {high}, by its {report.plan.confidence:g}% interval.",
        f"The two groups have about {gap.worse.people:,} and "
        f"{size_text(gap.better.people or 0, report)}.",
    ]
    if not gap.firm:
        sentences.append("With this many tables, chance or noise could explain it.")
    elif gap.small:
        sentences.append("That is small beside the spread of the amounts.")
    return sentences


def _others(found: list[Gap], report: AuditReport) -> list[str]:
    firm = [gap for gap in found if gap.firm]
    sentences = []
    if len(firm) > 1:
        sentences.append(f"The tables show {len(firm):,} gaps beyond chance or noise.")
    if firm and report.source.job_categories and not any(gap.row.job_category for gap in firm):
        sentences.append(
            "Within each single category, chance or noise could explain any gap. The groups may "
            "be in different categories, or each category may have too few people to tell."
        )
    return [*sentences, "The audit does not show why there is a gap."]


def _doubts(report: AuditReport) -> list[str]:
    """Why there may be gaps that the tables do not show."""
    doubts, assessed = [], report.people + report.unmatched
    if (outside := report.outside_bounds) and (clipped := outside.below + outside.above):
        doubts.append(
            f"{clipped:,} of {assessed:,} amounts fell outside the audit's bounds, and any gap "
            "out there is not seen."
        )
    if hidden := sum(row.mean is None for row in report.rows):
        doubts.append(f"Noise hides the mean in {hidden:,} of {len(report.rows):,} rows.")
    if report.plan.references and all(row.gap is None for row in report.rows):
        doubts.append("The named reference has too few people, or nobody to be compared with.")
    unknown = max(table.unknown for table in report.tables)
    if unknown > _FEW_UNKNOWN * assessed:
        doubts.append(f"The group is unknown for up to {unknown / assessed:.0%} of those assessed.")
    return doubts


def _may_be_large(row: Row) -> bool:
    if not row.gap or not row.standardised_difference:
        return True
    return _reach(row.gap_interval) * row.standardised_difference / row.gap >= SMALL_DIFFERENCE


def _reach(interval: Interval | None) -> float:
    return max(abs(interval.low), abs(interval.high or 0)) if interval else 0


def _table(row: Row) -> tuple[str | None, str]:
    return row.job_category, row.grouping


def _place(row: Row) -> str:
    return f"{row.group}, in {row.job_category}" if row.job_category else row.group
