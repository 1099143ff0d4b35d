"""An audit report in words and tables."""

import math
from collections.abc import Callable

from blindfair.audit import AuditReport, Interval, Row
from blindfair.audit.report import Mark
from blindfair.documents.terms import UNDISCLOSED
from blindfair.pages.charts import Axis, Strip, Strips
from blindfair.pages.layout import (
    UNDEFINED,
    Cell,
    Line,
    Page,
    Section,
    Table,
    Tone,
    counted,
    percent,
)

LABELS: dict[Mark, str] = {
    "reference": "reference",
    "below_threshold": "below threshold",
    "small": "under 2%",
    "excluded": "left out of ratios",
    "hidden_by_noise": "hidden by noise",
}


def page(report: AuditReport) -> Page:
    plan = report.plan
    facts = {
        "Date": f"{report.issued:%Y-%m-%d}",
        "People audited": f"{report.people:,}",
        "Based on": "Scores above the median" if report.basis == "scores" else "Decisions",
        "Counts": "Exact" if report.rho is None else f"Noisy, ρ = {report.rho:.3g}",
        "Threshold": f"{plan.threshold:g}%",
        "Cohort": report.cohort,
        "Modeler": report.modeler,
        "Regulator": report.regulator,
    }
    remarks = [f"Remarks given with the request: {plan.remarks}"] if plan.remarks else []
    return Page(
        "Bias audit",
        plan.tool or report.cohort,
        *_finding(report),
        facts={name: value for name, value in facts.items() if value},
        sections=[_section(report, grouping) for grouping in report.undisclosed],
        notes=[*report.notes, *remarks],
        glossary=_glossary(report),
        identifiers={"Cohort id": report.cohort_id},
    )


def records(report: AuditReport) -> list[Line]:
    shared: Line = {"basis": f"{report.basis} as the modeler supplied them", "noise": report.noise}
    lines: list[Line] = []
    for grouping, undisclosed in report.undisclosed.items():
        lines += [_record(row) | shared for row in report.table(grouping)]
        lines.append({"grouping": grouping, "group": UNDISCLOSED, "people": undisclosed, **shared})
    return lines


def _record(row: Row) -> Line:
    record: Line = {}
    for name, value in row:
        if name.endswith(("_interval", "_range")):
            record[f"{name}_low"] = value and value.low
            record[f"{name}_high"] = value and ("unbounded" if value.high is None else value.high)
        elif name in ("rate", "impact_ratio") and value is None:
            record[name] = UNDEFINED
        elif name != "categories":
            record[name] = " ".join(value) if name == "marks" else value
    return record


def _finding(report: AuditReport) -> tuple[Tone, str, str]:
    """The tone, the headline and the summary."""
    compared = [row for row in report.rows if "reference" not in row.marks]
    below = [row for row in compared if _tone(row, report) == "bad"]
    rest = [row for row in compared if _tone(row, report) != "bad"]
    measured = [(row.impact_ratio, row) for row in compared if row.impact_ratio is not None]
    if not measured and not below:
        cause = "Too few people answered or were selected"
        return "unsure", "No two groups could be compared", f"{cause} to give an impact ratio."

    sentences = []
    if measured:
        ratio, row = min(measured, key=lambda pair: pair[0])
        sentences.append(
            f"The lowest impact ratio is {_ratio(ratio, report)}, for {row.group} "
            f"({_people(row.people, report)})."
        )
    if by_chance := sum("uncertain" in row.marks for row in below):
        sentences.append(f"Chance could explain {_groups(by_chance)} being under the threshold.")
    if doubtful := sum("uncertain" in row.marks for row in rest):
        groups = _groups(doubtful, "other " if below else "")
        sentences.append(f"The intervals do not rule out a shortfall for {groups}.")
    sure = [row.undisclosed_range for row in rest if "uncertain" not in row.marks]
    if fragile := sum(span.low < report.plan.threshold / 100 for span in sure if span):
        sentences.append(f"Non-answers could hide a shortfall for {_groups(fragile)}.")
    if undefined := sum(row.impact_ratio is None for row in rest):
        sentences.append(f"There is no ratio for {_groups(undefined)}.")
    summary = " ".join(sentences)

    shortfall = f"selected at under {report.plan.threshold:g}% of the reference rate"
    if below:
        return "bad", f"{counted(len(below), 'group is', 'groups are')} {shortfall}", summary
    if suspected := sum(_tone(row, report) == "unsure" for row in rest):
        seem = counted(suspected, "group seems", "groups seem")
        return "unsure", f"{seem} to be {shortfall}", f"Noise or chance could explain it. {summary}"
    tone: Tone = "unsure" if doubtful or fragile else "good"
    return tone, f"No group that was measured is {shortfall}", summary


def _section(report: AuditReport, grouping: str) -> Section:
    rows, plan = report.table(grouping), report.plan
    interval = f"{plan.confidence:g}% interval"
    scores = report.basis == "scores"
    reference = next((row.group for row in rows if "reference" in row.marks), None)
    text = f"Reference group: {reference}." if reference else "No group can be the reference."
    text += f" Undisclosed: {_people(report.undisclosed[grouping], report)}."
    table = Table(
        "Rates and impact ratios",
        [
            Cell("Group"),
            Cell("People"),
            Cell("Above median" if scores else "Selected"),
            Cell("Scoring rate" if scores else "Selection rate", interval),
            Cell("Impact ratio", interval),
        ],
        [
            [
                Cell(row.group, _labels(row, report)),
                Cell(f"{row.people:,}"),
                Cell(f"{row.selected:,}"),
                _rate(row.rate, row.rate_interval),
                Cell(
                    _impact(row, report),
                    _span(row.ratio_interval, "{:.2f}".format),
                    _tone(row, report),
                ),
            ]
            for row in rows
        ],
    )
    details = [_tests(rows), *([_errors(rows, interval)] if report.has_outcomes else [])]
    details = [detail for detail in details if detail.rows]
    return Section(f"By {grouping}", text, table, _chart(report, rows), details)


def _tests(rows: list[Row]) -> Table:
    columns = [Cell("Group"), Cell("Z"), Cell("p", "Z test"), Cell("p", "Fisher")]
    columns += [Cell("p", "adjusted"), Cell("Ratio's range", "given non-answers")]
    return Table(
        "Tests against the reference group",
        columns,
        [
            [
                Cell(row.group, "significant" if "significant" in row.marks else ""),
                Cell("–" if row.z is None else f"{row.z:z.2f}".replace("-", "−")),
                *(Cell(_p(p)) for p in (row.z_p, row.fisher_p, row.adjusted_p)),
                Cell(_span(row.undisclosed_range, "{:.2f}".format) or "–"),
            ]
            for row in rows
            if "reference" not in row.marks and (row.undisclosed_range or row.fisher_p is not None)
        ],
    )


def _errors(rows: list[Row], interval: str) -> Table:
    return Table(
        "Against the true outcomes",
        [
            Cell("Group"),
            Cell("True-positive rate", interval),
            Cell("False-positive rate", interval),
        ],
        [
            [
                Cell(row.group),
                _rate(row.true_positive_rate, row.true_positive_interval),
                _rate(row.false_positive_rate, row.false_positive_interval),
            ]
            for row in rows
        ],
    )


def _chart(report: AuditReport, rows: list[Row]) -> Strips:
    strips = []
    for row in rows:
        span = row.ratio_interval
        ends = (span.low, math.inf if span.high is None else span.high) if span else None
        style = "reference" if "reference" in row.marks else _tone(row, report)
        strips.append(Strip(row.group, _impact(row, report), row.impact_ratio, ends, style))
    # One wide interval must not squeeze the rest, so past 2 only the dots stretch the axis.
    reach = [min(strip.span[1], 2) for strip in strips if strip.span]
    axis = Axis.around([0, 1, *reach, *(row.impact_ratio or 0 for row in rows)])
    caption = (
        f"Impact ratios with their {report.plan.confidence:g}% intervals. The shaded area is under "
        f"the threshold of {report.plan.threshold / 100:g}. A hollow dot is the reference group."
    )
    return Strips(caption, axis, report.plan.threshold / 100, strips)


def _glossary(report: AuditReport) -> dict[str, str]:
    glossary = {
        "Impact ratio": "A group's rate divided by the reference group's. The reference is the "
        "group with the highest rate, unless the request named one. A ratio under the threshold "
        "is a reason to look closer. It is not a legal finding.",
        "Interval": "The values that fit the counts, allowing for chance and any noise. Where the "
        "reference is the highest rate, it also allows for another group being truly the highest.",
        "Z and p": "How unusual the gap to the reference would be if the two true rates were "
        "equal. The highest of many rates is partly luck, so the adjusted p multiplies Fisher's by "
        "the number of comparisons. A gap is called significant if the adjusted p is under "
        f"{1 - report.plan.confidence / 100:.2g}.",
        "Range given non-answers": "How low or high the ratio could be if everyone who did not "
        "answer were placed in the groups where they change it most.",
        "Undefined": "There is nothing to divide by: the group is empty, or nobody in the "
        "reference group was selected.",
    }
    if report.rho is not None:
        glossary["Hidden by noise"] = (
            "There are too few people or selections to tell the ratio from the noise. "
            "The interval still holds."
        )
    if report.has_outcomes:
        glossary["True and false positives"] = (
            "The share selected among people whose true outcome was positive, and among the others."
        )
    return glossary


def _tone(row: Row, report: AuditReport) -> Tone:
    """A noisy ratio counts as below the threshold only if its whole interval is."""
    if "below_threshold" not in row.marks:
        return "plain"
    return "unsure" if report.rho is not None and "uncertain" in row.marks else "bad"


def _labels(row: Row, report: AuditReport) -> str:
    hedged = {"below_threshold": "may be below threshold"} if _tone(row, report) == "unsure" else {}
    return ", ".join(hedged.get(mark, LABELS[mark]) for mark in row.marks if mark in LABELS)


def _groups(number: int, kind: str = "") -> str:
    return counted(number, f"{kind}group", f"{kind}groups")


def _people(number: int, report: AuditReport) -> str:
    return ("" if report.rho is None else "about ") + counted(number, "person", "people")


def _impact(row: Row, report: AuditReport) -> str:
    return "left out" if "excluded" in row.marks else _ratio(row.impact_ratio, report)


def _ratio(ratio: float | None, report: AuditReport) -> str:
    if ratio is None:
        return UNDEFINED
    if ratio < report.plan.threshold / 100 <= round(ratio, 3):  # never round up to a pass
        ratio = math.floor(ratio * 1000) / 1000
    return f"{ratio:.3f}"


def _rate(rate: float | None, interval: Interval | None) -> Cell:
    return Cell(percent(rate), _span(interval, lambda end: f"{100 * end:.1f}"))


def _span(interval: Interval | None, show: Callable[[float], str]) -> str:
    if interval is None:
        return ""
    return f"{show(interval.low)}–{'∞' if interval.high is None else show(interval.high)}"


def _p(p: float | None) -> str:
    if p is None:
        return "–"
    return "<0.001" if p < 0.001 else f"{p:.3f}"
