"""What an audit report comes to, in sentences that claim no more than its tables show."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from blindfair.audit import AuditReport, Row
from blindfair.pages.audit_flags import Flag, chance, divisor, flags, is_divisor
from blindfair.pages.layout import UNDEFINED, Tone, counted, percent

_FEW = 30  # people, under which a sentence says "only"
_RULE_FINDINGS = {
    "holds": "The certificate's {rule:g}% rule still holds on these decisions.",
    "broken": "The certificate's {rule:g}% rule does not hold on these decisions.",
    "unclear": "This audit cannot tell whether the certificate's {rule:g}% rule still holds.",
}


class Finding(NamedTuple):
    tone: Tone
    headline: str
    summary: str  # what the headline means, and how sure it is
    points: list[str]  # the groups to look at, and what the audit could not see


def finding(report: AuditReport) -> Finding:
    found = flags(report)
    impact = [flag for flag in found if flag.measure == "Impact ratio"]
    tone, headline = _headline(report, found)
    sentences = [*_certainty(report, impact), _meaning(report)]
    doubts = list(_doubts(report, found))
    examples, errors = list(_examples(report, impact)), list(_error_flags(report, found))
    points = [*examples, *errors, *doubts]
    if _errors_lead(found):
        points = [*errors, *examples, *doubts]
        if below := [flag for flag in impact if flag.below]:
            sentences.insert(0, f"Whatever the outcomes, {_count(report, below)}.")
    if tone == "good" and doubts:
        tone = "unsure"
    if report.live and (gaps := report.live.open_gaps):
        lost = " and ".join(gap.describe() for gap in gaps)
        who = report.parties.modeler
        points.insert(0, f"The {who} lost its log of decisions {lost}, so any may be missing.")
        if not found:
            sentences.insert(0, f"Of those counted, {headline[0].lower()}{headline[1:]}.")
            tone, headline = "unsure", "This audit may have missed decisions"
    if report.live and report.live.rule_finding:
        rule = _RULE_FINDINGS[report.live.rule_finding].format(rule=report.live.rule)
        if report.live.rule_finding == "broken":
            sentences.insert(0, f"{headline}.")
            tone, headline = "bad", rule.removesuffix(".")
        else:
            points.insert(0, rule)
        if tone == "good" and report.live.rule_finding == "unclear":
            tone = "unsure"
    return Finding(tone, headline, " ".join(sentences), points)


def ratio_text(ratio: float | None, report: AuditReport) -> str:
    if ratio is None:
        return UNDEFINED
    if ratio < report.plan.threshold / 100 <= round(ratio, 3):  # never round up to a pass
        ratio = math.floor(ratio * 1000) / 1000
    return f"{ratio:.3f}"


def against_named_group(report: AuditReport) -> bool:
    """Whether the impact ratios may be to a named group, as they were in version 1."""
    return report.version == 1 and bool(report.plan.references)


def size_text(count: int, report: AuditReport) -> str:
    """So many people, or applications if a person may have several."""
    if report.plan.max_applications == 1:
        return counted(count, "person", "people")
    return counted(count, "application", "applications")


def about(report: AuditReport) -> str:
    """What goes before a count that carries noise."""
    return "" if report.rho is None else "about "


def _headline(report: AuditReport, found: list[Flag]) -> tuple[Tone, str]:
    """It counts every group of the kind that it names, however weak the evidence."""
    tone: Tone = "bad" if any(flag.clear for flag in found) else "unsure"
    shortfall, selected = _shortfall(report), _selected(report)
    impact = [flag for flag in found if flag.measure == "Impact ratio"]
    errors = [flag for flag in found if flag.measure != "Impact ratio"]

    if _errors_lead(found):
        return tone, _count(report, errors, " for people with the same real outcome")
    if below := [flag for flag in impact if flag.below]:
        return tone, _count(report, below)
    if impact:
        groups = counted(_groups(impact), "group was", "groups were")
        return tone, f"{groups} {selected} significantly less often, though not at {shortfall}"
    if not _compared(report):
        return "unsure", "No two groups could be compared"
    measured = "measured " if _hidden(report) or _excluded(report) else ""
    verb = "is" if report.rho is None else "was found to be"
    return "good", f"No {measured}group's rate {verb} {shortfall}"


def _errors_lead(found: list[Flag]) -> bool:
    """Whether the error rates' ratios give stronger findings than the impact ratios."""
    impact = [flag for flag in found if flag.measure == "Impact ratio"]
    if not impact:
        return bool(found)
    return any(flag.clear for flag in found) and not any(flag.clear for flag in impact)


def _count(report: AuditReport, below: list[Flag], among: str = "") -> str:
    groups, clear = _groups(below), _groups(flag for flag in below if flag.clear)
    subject = counted(groups, "group was", "groups were")
    if report.rho is not None and clear < groups:
        subject = f"{counted(groups, 'group', 'groups')} may have been"
    text = f"{subject} {_selected(report)} at {_shortfall(report)}{among}"
    return f"{text}, {clear:,} of them clearly" if 0 < clear < groups else text


def _certainty(report: AuditReport, impact: list[Flag]) -> Iterator[str]:
    """How many of the impact ratios under the threshold are more than chance."""
    below = [flag for flag in impact if flag.below]
    if not below:
        return
    groups, real = _groups(below), _groups(flag for flag in below if flag.significant)
    if real == groups:
        which = "The gap" if groups == 1 else "For each of these groups, the gap"
        yield f"{which} in rates is too large to put down to {chance(report)}."
    elif real:
        yield (
            f"For {real:,} of the {groups:,}, the gap in rates is too large to put down to "
            f"{chance(report)}. For the other {groups - real:,}, it is not."
        )
    else:
        gaps = "the gap" if len(below) == 1 else "each of these gaps"
        yield f"{chance(report).capitalize()} could explain {gaps} in rates."
    if 0 < _groups(flag for flag in below if flag.clear) < groups:
        yield f"“Clearly” means under {report.plan.threshold:g}% even with the margin of error."
    if within := groups - _groups(flag for flag in below if not flag.row.job_category):
        yield (
            f"{counted(within, 'group is', 'groups are')} found under "
            f"{report.plan.threshold:g}% only within a job category."
        )


def _meaning(report: AuditReport) -> str:
    return f"A rate {_shortfall(report)} is a reason to look closer, and is not a legal finding."


def _examples(report: AuditReport, impact: list[Flag]) -> Iterator[str]:
    """The strongest evidence first, since the lowest ratio of all is often from a few people."""
    compared = _compared(report)
    if not compared:
        yield "Too few people answered or were selected to give an impact ratio."
        return
    first = impact[0] if impact and impact[0].significant else None
    if first:
        kind = f"of a rate under {report.plan.threshold:g}%" if first.below else "of a gap"
        yield f"The strongest evidence {kind} is for {_comparison(first.row, report)}"
    lowest = min(compared, key=lambda row: row.impact_ratio or 0)
    if first is None or first.row != lowest:
        measured = " that was measured" if _hidden(report) or _excluded(report) else ""
        yield f"The lowest impact ratio{measured} is for {_comparison(lowest, report)}"


def _comparison(row: Row, report: AuditReport) -> str:
    """A group, then its rate beside the one that it is divided by, each with its size."""

    def rate(of: Row) -> str:
        size = of.people or 0
        only = "only " if size < _FEW else ""
        return f"{percent(of.rate)} of {only}{about(report)}{size_text(size, report)}"

    text, top = f"{_place(row)}: {rate(row)} {_selected(report)}", divisor(row, report)
    if top:
        text += f", against {rate(top)} for {top.group}"
    if row.impact_ratio is None:
        return f"{text}."
    ratio = ratio_text(row.impact_ratio, report)
    return f"{text}. The ratio is {ratio}, or {float(ratio):.1%}."


def _error_flags(report: AuditReport, found: list[Flag]) -> Iterator[str]:
    for measure, outcome in (
        ("True-positive ratio", "positive"),
        ("False-positive ratio", "negative"),
    ):
        if alike := [flag for flag in found if flag.measure == measure]:
            clear = _groups(flag for flag in alike if flag.clear)
            yield (
                f"Among people whose real outcome was {outcome}, the ratio is under "
                f"{report.plan.threshold:g}% for {counted(_groups(alike), 'group', 'groups')}, and "
                f"clearly so for {clear or 'none'}. The tables call it the {measure.lower()}."
            )


def _doubts(report: AuditReport, found: list[Flag]) -> Iterator[str]:
    """Why the groups that are not flagged may not be in the clear."""
    threshold, all_rows = report.plan.threshold / 100, f"{len(report.rows):,} rows"
    if hidden := _hidden(report):
        yield (
            f"The noise that protects people's answers hides the ratio in {len(hidden):,} of the "
            f"tables' {all_rows}. A hidden ratio may be lower than any that is shown."
        )
    if excluded := _excluded(report):
        yield (
            f"Groups under 2% of their table were given no ratio: {len(excluded):,} of the tables' "
            f"{all_rows}. Theirs may be lower than any that is shown."
        )
    measured = [row for row in _compared(report) if "below_threshold" not in row.marks]
    other = "another" if found else "a"
    shortfall = f"{other} group's rate is under {report.plan.threshold:g}%"
    if any("uncertain" in row.marks for row in measured):
        yield f"The figures are not precise enough to rule out that {shortfall}."
    elif any(row.undisclosed_range and row.undisclosed_range.low < threshold for row in measured):
        yield f"Too many people's groups are unknown to rule out that {shortfall}."
    if above := [row for row in measured if (row.impact_ratio or 0) > 1]:
        top = max(above, key=lambda row: row.impact_ratio or 0)
        why = "not the reference" if against_named_group(report) else "too uncertain to divide by"
        yield f"The rate of {_place(top)} looks higher, but is {why}."


def _shortfall(report: AuditReport) -> str:
    rate = "reference" if against_named_group(report) else "highest"
    return f"under {report.plan.threshold:g}% of the {rate} rate"


def _selected(report: AuditReport) -> str:
    return "scored favourably" if report.basis == "scores" else "selected"


def _place(row: Row) -> str:
    return f"{row.group} in {row.job_category}" if row.job_category else row.group


def _compared(report: AuditReport) -> list[Row]:
    rated = [row for row in report.rows if row.impact_ratio is not None]
    return [row for row in rated if not is_divisor(row, report)]


def _hidden(report: AuditReport) -> list[Row]:
    unrated = [row for row in report.rows if row.impact_ratio is None and report.rho is not None]
    return [row for row in unrated if "excluded" not in row.marks or row.rate is None]


def _excluded(report: AuditReport) -> list[Row]:
    """Those with a rate. An empty group has no ratio to withhold."""
    return [row for row in report.rows if "excluded" in row.marks and row.rate is not None]


def _groups(found: Iterable[Flag]) -> int:
    """A group that is flagged in several job categories counts once."""
    return len({(flag.row.grouping, flag.row.group) for flag in found})
