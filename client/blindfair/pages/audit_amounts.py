"""An audit of amounts, such as prices or pay, as a page and as the lines of a spreadsheet."""

from blindfair.audit import AuditReport, Interval, Row
from blindfair.audit.report import Coverage, Mark
from blindfair.pages import amount_findings, audit, audit_records, audit_tables
from blindfair.pages.amount_findings import Gap, amount_name, amount_text
from blindfair.pages.audit_tables import NO_FIGURE
from blindfair.pages.layout import Cell, Line, Page, Section, Table

_LABELS: dict[Mark, str] = {
    "reference": "reference",
    "small": "under 2% of people",
    "excluded": "left out of the gaps",
}


def page(report: AuditReport) -> Page:
    gaps = _by_row(report)
    sections = [_section(report, table, gaps) for table in report.tables]
    return audit.framed(report, amount_findings.finding(report), sections, _glossary(report))


def records(report: AuditReport) -> list[Line]:
    """A line for each group, and for each table one for those who are in no group."""
    gaps = _by_row(report)
    return audit_records.lines(report, lambda row: _record(row, gaps.get(row), report))


def _by_row(report: AuditReport) -> dict[Row, Gap]:
    return {gap.row: gap for gap in amount_findings.gaps(report)}


def _record(row: Row, gap: Gap | None, report: AuditReport) -> Line:
    record: Line = row.model_dump(include={"job_category", "grouping", "group", "people", "share"})
    record["mean"] = "hidden" if row.mean is None else row.mean
    record |= _ends("mean", row.mean_interval) | {"gap": row.gap} | _ends("gap", row.gap_interval)
    record |= row.model_dump(include={"standardised_difference", "z", "z_p", "adjusted_p"})
    for place, level in enumerate(report.plan.amount_levels):
        record[f"band_{level:.12g}"] = row.bands[place].proportion if row.bands else None
    return record | {"marks": " ".join(row.marks), "finding": gap.words if gap else None}


def _ends(name: str, interval: Interval | None) -> Line:
    return {
        f"{name}_interval_low": interval.low if interval else None,
        f"{name}_interval_high": interval.high if interval else None,
    }


def _section(report: AuditReport, table: Coverage, gaps: dict[Row, Gap]) -> Section:
    rows = report.table(table.grouping, table.job_category)
    interval = f"{report.plan.confidence:g}% interval"
    columns = [
        Cell("Group"),
        Cell("People" if report.plan.max_applications == 1 else "Applications"),
        Cell("Mean", interval),
        Cell("Gap", interval),
    ]
    means = [_line(row, gaps.get(row), report) for row in rows]
    details = [_differences(rows), _bands(rows, report)]
    return Section(
        audit_tables.title(report, table),
        f"{audit_tables.unknown(report, table)}.",
        Table(f"The mean {amount_name(report)}, and its gap to the reference", columns, means),
        details=[detail for detail in details if detail.rows],
    )


def _line(row: Row, gap: Gap | None, report: AuditReport) -> list[Cell]:
    if row.mean is None:
        return [Cell(row.group, "too few to measure through the noise"), *[Cell(NO_FIGURE)] * 3]
    labels = [_LABELS[mark] for mark in row.marks if mark in _LABELS]
    name = Cell(row.group, "; ".join([*labels, gap.words] if gap else labels))
    mean = Cell(amount_text(row.mean, report), _span(row.mean_interval, report))
    cells = [name, Cell(f"{row.people:,}"), mean]
    if row.gap is None:
        return [*cells, Cell(NO_FIGURE)]
    tone = gap.tone if gap else "plain"
    return [*cells, Cell(amount_text(row.gap, report, "+"), _span(row.gap_interval, report), tone)]


def _differences(rows: list[Row]) -> Table:
    lines = [
        [Cell(row.group), Cell(f"{row.standardised_difference:+z.2f}".replace("-", "−"))]
        for row in rows
        if row.standardised_difference is not None
    ]
    columns = [Cell("Group"), Cell("Standardised difference")]
    return Table("Each gap beside the spread of the amounts", columns, lines)


def _span(interval: Interval | None, report: AuditReport) -> str:
    if interval is None or interval.high is None:
        return ""
    return f"{amount_text(interval.low, report)} to {amount_text(interval.high, report)}"


def _bands(rows: list[Row], report: AuditReport) -> Table:
    """In one column, since a phone or a terminal has no room for one for each level."""

    def cell(row: Row) -> Cell:
        bands = zip(row.bands, report.plan.amount_levels, strict=True)
        parts = [f"{band.proportion:.0%} at {amount_text(level, report)}" for band, level in bands]
        margin = max(max(b.high - b.proportion, b.proportion - b.low) for b in row.bands)
        return Cell("; ".join(parts), f"each within about {100 * margin:.1f} points")

    lines = [[Cell(row.group), cell(row)] for row in rows if row.bands]
    columns = [Cell("Group"), Cell("The part of it at each level")]
    return Table("Bands", columns, lines, figures=False, technical=True)


def _glossary(report: AuditReport) -> dict[str, str]:
    return {
        "Mean": "The average amount in a group.",
        "Gap": "A group's mean, less that of the reference. The reference is the group that the "
        "request named, or else the one that is most clearly best off.",
        "Interval": "The small figures beside a mean or a gap. They are the range that fits "
        "the counts, allowing for chance, noise and rounding.",
        "Beyond chance or noise": "Equal treatment would seldom give so large a gap in any table "
        "of this report.",
        "Standardised difference": "The gap, divided by the standard deviation of all the amounts "
        f"in its table. One under {amount_findings.SMALL_DIFFERENCE:g} is called small.",
        "Band": "The people whose amount was rounded to one level. An amount between two levels "
        "goes to either, and more often to the nearer one.",
        "Noise": "Random numbers are added to the counts, to protect people's answers "
        f"(zero-concentrated differential privacy, ρ = {report.rho:.3g}). A group that is too "
        "small to measure through them has no figures, and may be the best or worst off.",
    }
