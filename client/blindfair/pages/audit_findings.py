"""What an audit report comes to: its flags, each as firm as its interval allows, and a headline."""

import math
from dataclasses import dataclass
from typing import Literal

from blindfair.audit import AuditReport, Interval, Row
from blindfair.pages.layout import UNDEFINED, Tone, counted

Measure = Literal["Impact ratio", "True-positive ratio", "False-positive ratio"]
Finding = tuple[Tone, str, str]  # the tone, the headline and the summary

_RULE_FINDINGS = {
    "holds": "The certificate's {rule:g}% rule still holds on these decisions.",
    "broken": "The certificate's {rule:g}% rule does not hold on these decisions.",
    "unclear": "This audit cannot tell whether the certificate's {rule:g}% rule still holds.",
}


@dataclass(frozen=True)
class Flag:
    row: Row
    measure: Measure
    ratio: float | None
    interval: Interval | None
    tone: Tone
    words: str
    below: bool = True  # otherwise the ratio meets the threshold, and the gap is significant

    @property
    def significant(self) -> bool:
        """Whether there is a gap at all, beyond what noise and chance would give."""
        if self.measure == "Impact ratio" and _significantly_lower(self.row):
            return True
        return self.interval is not None and self.interval.is_below(1)


def flags(report: AuditReport) -> list[Flag]:
    """The firmest first, and then the lowest."""
    found = [flag for row in report.rows for flag in row_flags(row, report).values()]
    return sorted(
        found,
        key=lambda flag: (
            flag.tone != "bad",
            not flag.significant,
            not flag.below,
            flag.ratio or 0,
        ),
    )


def leading(found: list[Flag]) -> list[Flag]:
    """Those that a reader should see first. Among many small groups, the rest are mostly chance."""
    if significant := [flag for flag in found if flag.significant]:
        return significant
    return [flag for flag in found if flag.measure == "Impact ratio"] or found


def row_flags(row: Row, report: AuditReport) -> dict[Measure, Flag]:
    measures: list[tuple[Measure, str, float | None, Interval | None]] = [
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
    found = {
        measure: Flag(row, measure, ratio, interval, *_firmness(interval, report))
        for measure, mark, ratio, interval in measures
        if mark in row.marks
    }
    if "Impact ratio" not in found and _significantly_lower(row):
        words = "meets the threshold, but the gap is significant"
        found["Impact ratio"] = Flag(
            row, "Impact ratio", row.impact_ratio, row.ratio_interval, "unsure", words, below=False
        )
    return found


def finding(report: AuditReport) -> Finding:
    found = leading(flags(report))
    tone, headline = _headline(report, found)
    doubts = _doubts(report)
    sentences = [*_lowest(report, found), *_error_flags(found), *doubts]
    if tone == "good" and doubts:
        tone = "unsure"
    if report.live and (gaps := report.live.open_gaps):
        lost = " and ".join(gap.describe() for gap in gaps)
        who = report.parties.modeler
        sentences.insert(0, f"The {who} lost its log of decisions {lost}, so any may be missing.")
        if tone == "good":
            sentences.append(f"Of those counted: {headline[0].lower()}{headline[1:]}.")
            tone, headline = "unsure", "This audit may have missed decisions"
    if report.live and report.live.rule_finding:
        rule = _RULE_FINDINGS[report.live.rule_finding].format(rule=report.live.rule)
        if report.live.rule_finding == "broken":
            return "bad", rule.removesuffix("."), " ".join([f"{headline}.", *sentences])
        sentences.insert(0, rule)
        if tone == "good" and report.live.rule_finding == "unclear":
            tone = "unsure"
    return tone, headline, " ".join(sentences)


def ratio_text(ratio: float | None, report: AuditReport) -> str:
    if ratio is None:
        return UNDEFINED
    if ratio < report.plan.threshold / 100 <= round(ratio, 3):  # never round up to a pass
        ratio = math.floor(ratio * 1000) / 1000
    return f"{ratio:.3f}"


def place(row: Row) -> str:
    return f"{row.group}, in {row.job_category}" if row.job_category else row.group


def against_named_group(report: AuditReport) -> bool:
    """Whether the impact ratios may be to a named group, as they were in version 1."""
    return report.version == 1 and bool(report.plan.references)


def _firmness(interval: Interval | None, report: AuditReport) -> tuple[Tone, str]:
    if interval and interval.is_below(report.plan.threshold / 100):
        return "bad", "below the threshold"
    if report.rho is None:  # true of these people, whatever it would be of others
        return "unsure", "below the threshold, but chance could explain it"
    return "unsure", "may be below the threshold; noise or chance could explain it"


def _significantly_lower(row: Row) -> bool:
    if row.impact_ratio is None or row.impact_ratio >= 1:
        return False
    tested = "significant" in row.marks and (row.z or 0) < 0
    return tested or bool(row.ratio_interval and row.ratio_interval.is_below(1))


def _headline(report: AuditReport, found: list[Flag]) -> tuple[Tone, str]:
    rate = "reference" if against_named_group(report) else "highest"
    shortfall = f"under {report.plan.threshold:g}% of the {rate} rate"
    selected = "favourably scored" if report.basis == "scores" else "selected"
    impact = [flag for flag in found if flag.measure == "Impact ratio"]
    errors = [flag for flag in found if flag.measure != "Impact ratio"]

    if firm := _groups([flag for flag in impact if flag.tone == "bad"]):
        return "bad", f"{counted(firm, 'group is', 'groups are')} {selected} at {shortfall}"
    if firm := _groups([flag for flag in errors if flag.tone == "bad"]):
        return "bad", f"{counted(firm, 'group has', 'groups have')} an error rate {shortfall}"
    if doubtful := _groups([flag for flag in impact if flag.below]):
        groups = counted(doubtful, "group", "groups")
        if report.rho is None:
            return "unsure", f"{groups} fell {shortfall}, which chance could explain"
        return "unsure", f"{groups} may be {selected} at {shortfall}"
    if gaps := _groups(impact):
        groups = counted(gaps, "group is", "groups are")
        return "unsure", f"{groups} {selected} significantly less often, though not at {shortfall}"
    if doubtful := _groups(errors):
        return (
            "unsure",
            f"{counted(doubtful, 'group', 'groups')} may have an error rate {shortfall}",
        )
    if not _compared(report):
        return "unsure", "No two groups could be compared"
    return "good", f"No group that was measured is {selected} at {shortfall}"


def _lowest(report: AuditReport, found: list[Flag]) -> list[str]:
    """The firmest flag's ratio too, since the lowest of all is often the noisiest."""
    compared = _compared(report)
    if not compared:
        return ["Too few people answered or were selected to give an impact ratio."]
    row = min(compared, key=lambda row: row.impact_ratio or 0)
    sentences = [
        f"The lowest impact ratio is {ratio_text(row.impact_ratio, report)}, for {place(row)}."
    ]
    first = next((flag for flag in found if flag.measure == "Impact ratio"), None)
    if first and first.ratio is not None and first.row != row:
        ratio = ratio_text(first.ratio, report)
        sentences.append(f"The firmest finding is {ratio}, for {place(first.row)}.")
    return sentences


def _error_flags(found: list[Flag]) -> list[str]:
    sentences = []
    for measure in ("True-positive ratio", "False-positive ratio"):
        if alike := [flag for flag in found if flag.measure == measure]:
            verb = "is" if alike[0].tone == "bad" else "may be"
            groups = _groups([flag for flag in alike if flag.tone == alike[0].tone])
            sentences.append(
                f"The {measure.lower()} {verb} under the threshold for "
                f"{counted(groups, 'group', 'groups')}."
            )
    return sentences


def _doubts(report: AuditReport) -> list[str]:
    """Why the groups that are not flagged may not be in the clear."""
    threshold = report.plan.threshold / 100
    rest = [row for row in report.rows if "below_threshold" not in row.marks]
    measured = [row for row in rest if row.impact_ratio is not None]
    doubts = []
    if unled := len(flags(report)) - len(leading(flags(report))):
        ratios = counted(unled, "other ratio is", "other ratios are")
        doubts.append(f"{ratios} under the threshold, where chance or noise could explain it.")
    elif any("uncertain" in row.marks for row in measured):
        doubts.append("Intervals do not rule out a shortfall for groups that are not flagged.")
    elif any(row.undisclosed_range and row.undisclosed_range.low < threshold for row in measured):
        doubts.append("Non-answers could hide a shortfall for groups that are not flagged.")
    if above := [row for row in measured if (row.impact_ratio or 0) > 1]:
        top = max(above, key=lambda row: row.impact_ratio or 0)
        why = "not the reference" if against_named_group(report) else "too noisy to divide by"
        doubts.append(f"The rate of {place(top)} looks higher, but is {why}.")
    if hidden := sum("hidden_by_noise" in row.marks or row.people is None for row in rest):
        doubts.append(f"Noise hides the ratio in {hidden:,} of {len(report.rows):,} rows.")
    return doubts


def _compared(report: AuditReport) -> list[Row]:
    divisor = "reference" if report.version == 1 else "highest"
    return [row for row in report.rows if row.impact_ratio is not None and divisor not in row.marks]


def _groups(found: list[Flag]) -> int:
    """A group that is flagged in several job categories counts once."""
    return len({(flag.row.grouping, flag.row.group) for flag in found})
