"""One table of an audit report, as a section of its page."""

import math
from collections.abc import Callable

from blindfair.audit import AuditReport, Interval, Row
from blindfair.audit.report import Coverage, Mark
from blindfair.pages.audit_findings import about, against_named_group, ratio_text, size_text
from blindfair.pages.audit_flags import Measure, is_divisor, row_flags
from blindfair.pages.charts import Axis, Strip, Strips
from blindfair.pages.layout import Cell, Section, Table, Tone, percent

NO_FIGURE = "–"
_MOST_PRINTED_STRIPS = 30  # what a sheet of paper holds
_LABELS: dict[Mark, str] = {
    "highest": "highest rate",
    "small": "under 2% of people",
    "excluded": "left out of ratios",
    "hidden_by_noise": "hidden by noise",
}


def section(report: AuditReport, table: Coverage) -> Section:
    rows = report.table(table.grouping, table.job_category)
    details = [_errors(report, rows), _precision(report, rows), _tests(rows)]
    return Section(
        title(report, table),
        _coverage(report, table),
        _rates(report, rows),
        _chart(report, rows),
        [detail for detail in details if detail.rows],
        print_chart=table.job_category is None and len(rows) <= _MOST_PRINTED_STRIPS,
    )


def title(report: AuditReport, table: Coverage) -> str:
    if not report.source.job_categories:
        return f"By {table.grouping}"
    overall = "All categories" if report.basis == "amounts" else "All job categories"
    return f"{table.job_category or overall}, by {table.grouping}"


def unknown(report: AuditReport, table: Coverage) -> str:
    text = f"Unknown: {about(report)}{table.unknown:,} of {size_text(table.assessed, report)}"
    if table.never_answered:
        text += f", including {table.never_answered:,} for whom the audit had no answers"
    return text


def is_hidden(row: Row, report: AuditReport) -> bool:
    """Whether the group's size is mostly noise. Version 1 stored its counts all the same."""
    return report.rho is not None and row.rate is None


def span(interval: Interval | None, show: Callable[[float], str] = "{:.2f}".format) -> str:
    if interval is None:
        return ""
    return f"{show(interval.low)}–{'∞' if interval.high is None else show(interval.high)}"


def _coverage(report: AuditReport, table: Coverage) -> str:
    text = unknown(report, table)
    if table.noise:
        text += f". Noise moves a group's number selected by about {table.noise:.0f}"
    return f"{text}."


def _rates(report: AuditReport, rows: list[Row]) -> Table:
    interval = f"{report.plan.confidence:g}% interval"
    scores = report.basis == "scores"
    side = "Below" if report.source.favourable == "low" else "Above"
    columns = [
        Cell("Group"),
        Cell("People" if report.plan.max_applications == 1 else "Applications"),
        Cell(f"{side} median" if scores else "Selected"),
        Cell("Scoring rate" if scores else "Selection rate", interval),
        Cell("Ratio to reference" if against_named_group(report) else "Impact ratio", interval),
    ]
    lines = [[Cell(row.group, _labels(row, report)), *_figures(row, report)] for row in rows]
    if any(row.reference_ratio is not None for row in rows):
        named = next(row.group for row in rows if "reference" in row.marks)
        columns.append(Cell(f"Ratio to {named}", interval))
        for line, row in zip(lines, rows, strict=True):
            line.append(ratio_cell(row.reference_ratio, row.reference_interval, "plain", report))
    return Table("Rates and impact ratios", columns, lines)


def _figures(row: Row, report: AuditReport) -> list[Cell]:
    tone = _tone(row, "Impact ratio", report)
    ratio = ratio_cell(row.impact_ratio, row.ratio_interval, tone, report)
    if is_hidden(row, report):
        return [Cell(NO_FIGURE), Cell(NO_FIGURE), Cell(NO_FIGURE), ratio]
    return [
        Cell(f"{row.people:,}"),
        Cell(f"{row.selected:,}"),
        _rate(row.rate, row.rate_interval, report),
        Cell("left out") if "excluded" in row.marks else ratio,
    ]


def _errors(report: AuditReport, rows: list[Row]) -> Table:
    def line(row: Row) -> list[Cell]:
        true, false = (_tone(row, name, report) for name in _ERROR_MEASURES)
        return [
            Cell(row.group),
            _rate(row.true_positive_rate, row.true_positive_interval, report),
            ratio_cell(row.true_positive_ratio, row.true_positive_ratio_interval, true, report),
            _rate(row.false_positive_rate, row.false_positive_interval, report),
            ratio_cell(row.false_positive_ratio, row.false_positive_ratio_interval, false, report),
        ]

    names = ["Group", "True-positive rate", "Its ratio", "False-positive rate", "Its ratio"]
    measured = [row for row in rows if row.true_positive_interval or row.false_positive_interval]
    return Table("Error rates", [Cell(name) for name in names], [line(row) for row in measured])


_ERROR_MEASURES: tuple[Measure, ...] = ("True-positive ratio", "False-positive ratio")


def _precision(report: AuditReport, rows: list[Row]) -> Table:
    return Table(
        "Outcomes of those selected",
        [Cell("Group"), Cell("Proportion with a positive outcome")],
        [
            [Cell(row.group), _rate(row.precision, row.precision_interval, report)]
            for row in rows
            if row.precision is not None
        ],
    )


def _tests(rows: list[Row]) -> Table:
    reference = next((row.group for row in rows if "reference" in row.marks), "the reference")
    columns = [Cell("Group"), Cell("Z"), Cell("p", "Z test"), Cell("p", "Fisher")]
    columns += [Cell("p", "adjusted"), Cell("Ratio's range", "given non-answers")]
    return Table(
        f"Tests against {reference}",
        columns,
        [
            [
                Cell(row.group, "significant" if "significant" in row.marks else ""),
                Cell(NO_FIGURE if row.z is None else f"{row.z:z.2f}".replace("-", "−")),
                *(Cell(_p(p)) for p in (row.z_p, row.fisher_p, row.adjusted_p)),
                Cell(span(row.undisclosed_range) or NO_FIGURE),
            ]
            for row in rows
            if row.fisher_p is not None
        ],
        technical=True,
    )


def _chart(report: AuditReport, rows: list[Row]) -> Strips | None:
    strips = []
    for row in rows:
        if row.impact_ratio is None:
            continue
        ends = None
        if interval := row.ratio_interval:
            ends = interval.low, math.inf if interval.high is None else interval.high
        style = "reference" if is_divisor(row, report) else _tone(row, "Impact ratio", report)
        text = ratio_text(row.impact_ratio, report)
        strips.append(Strip(row.group, text, row.impact_ratio, ends, style))
    if len(strips) < 2:
        return None
    # One wide interval must not squeeze the rest, so past 2 only the dots stretch the axis.
    reach = [min(strip.span[1], 2) for strip in strips if strip.span]
    axis = Axis.around([0, 1, *reach, *(strip.value or 0 for strip in strips)])
    caption = (
        f"Impact ratios with their {report.plan.confidence:g}% intervals. The shaded area is under "
        f"{report.plan.threshold / 100:g}. The other groups are compared with the hollow dot."
    )
    return Strips(caption, axis, report.plan.threshold / 100, strips)


def _tone(row: Row, measure: Measure, report: AuditReport) -> Tone:
    flag = row_flags(row, report).get(measure)
    return flag.tone if flag else "plain"


def _labels(row: Row, report: AuditReport) -> str:
    if is_hidden(row, report):
        return "too few to measure through the noise"
    labels = [_LABELS[mark] for mark in row.marks if mark in _LABELS]
    if "reference" in row.marks and "highest" not in row.marks:
        labels.insert(0, "reference")
    if report.version > 1 and (row.impact_ratio or 0) > 1:
        labels.append("too noisy to count as the highest rate")
    if flag := row_flags(row, report).get("Impact ratio"):
        labels.append(flag.describe(report))
    return "; ".join(labels)


def ratio_cell(
    ratio: float | None, interval: Interval | None, tone: Tone, report: AuditReport
) -> Cell:
    if ratio is None and report.rho is None and interval:  # blank outcomes leave only a range
        return Cell(NO_FIGURE, span(interval), tone)
    if ratio is None and report.rho is not None:
        return Cell(NO_FIGURE, "" if tone == "plain" else span(interval), tone)
    return Cell(ratio_text(ratio, report), span(interval), tone)


def _rate(rate: float | None, interval: Interval | None, report: AuditReport) -> Cell:
    ends = span(interval, lambda end: f"{100 * end:.1f}")
    if rate is None and (interval or report.rho is not None):
        return Cell(NO_FIGURE, ends)
    return Cell(percent(rate), ends)


def _p(p: float | None) -> str:
    if p is None:
        return NO_FIGURE
    return "<0.001" if p < 0.001 else f"{p:.3f}"
