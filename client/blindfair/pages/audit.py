"""An audit report as a page, and as the lines of a spreadsheet."""

from blindfair.audit import AuditReport, Row
from blindfair.audit.report import Live
from blindfair.pages import audit_findings, audit_tables
from blindfair.pages.layout import UNDEFINED, Cell, Line, Page, Table

NOT_GIVEN = "Not given"
_MOST_FLAGS = 8  # at the top of the page. Every flag is in its own table too.


def page(report: AuditReport) -> Page:
    identifiers = {
        "Audit id": report.id,
        "Certificate": report.plan.certificate,
        "Cohort": f"{report.cohort} ({report.cohort_id})",
    }
    return Page(
        "Bias audit",
        report.plan.tool or report.plan.system or report.cohort,
        *audit_findings.finding(report),
        lead=_flags(report),
        facts=_given(_facts(report)),
        statements=_given(_statements(report)),
        sections=[audit_tables.section(report, table) for table in report.tables],
        notes=list(report.notes),
        glossary=_glossary(report),
        identifiers=_given(identifiers),
        signer=report.parties.regulator,
    )


def records(report: AuditReport) -> list[Line]:
    """A line for each group, and for each table one for those who are in no group."""
    origin = "signed" if report.live else "supplied"
    basis = f"{report.basis} as the {report.parties.modeler} {origin} them"
    lines: list[Line] = []
    for table in report.tables:
        shared: Line = {"basis": basis, "noise": table.noise, "favourable": _favourable(report)}
        rows = report.table(table.grouping, table.job_category)
        lines += [_record(row, report) | shared for row in rows]
        place: Line = {"job_category": table.job_category, "grouping": table.grouping}
        lines.append({**place, "group": "unknown", "people": table.unknown, **shared})
    return lines


def _record(row: Row, report: AuditReport) -> Line:
    record: Line = {}
    for name in Row.model_fields:
        value = getattr(row, name)
        if name.endswith(("_interval", "_range")):
            record[f"{name}_low"] = value and value.low
            record[f"{name}_high"] = value and ("unbounded" if value.high is None else value.high)
        elif name in ("rate", "impact_ratio") and value is None:
            record[name] = UNDEFINED
        elif name != "categories":
            record[name] = " ".join(value) if name == "marks" else value
    if audit_tables.is_hidden(row, report):
        record |= {"people": None, "selected": None, "share": None}
    return record


def _flags(report: AuditReport) -> Table | None:
    flags = audit_findings.leading(audit_findings.flags(report))
    if not flags:
        return None
    caption = "Flagged groups"
    if len(flags) > _MOST_FLAGS:
        caption = f"The first {_MOST_FLAGS} of {len(flags)} flags"
    overall = "all job categories" if report.source.job_categories else ""
    return Table(
        caption,
        [Cell("Group"), Cell("Ratio", f"{report.plan.confidence:g}% interval"), Cell("Finding")],
        [
            [
                Cell(flag.row.group, flag.row.job_category or overall),
                Cell(
                    audit_findings.ratio_text(flag.ratio, report),
                    audit_tables.span(flag.interval),
                    flag.tone,
                ),
                Cell(f"{flag.measure}: {flag.words}"),
            ]
            for flag in flags[:_MOST_FLAGS]
        ],
        figures=False,
    )


def _facts(report: AuditReport) -> dict[str, str | None]:
    plan, (modeler, regulator) = report.plan, report.parties
    assessed = "People assessed" if plan.max_applications == 1 else "Applications assessed"
    facts = {
        "Date of audit": f"{report.issued:%Y-%m-%d}",
        "Distribution date": f"{plan.distribution_date or _required(report)}",
        modeler.capitalize(): report.modeler,
        regulator.capitalize(): report.regulator,
        assessed: f"{report.people + report.unmatched:,}",
        "Never answered": f"{report.unmatched:,}",
        "Counts": "Exact" if report.rho is None else "With privacy noise",
        "Threshold": f"{plan.threshold:g}%",
    }
    return {**facts, **(_live_facts(report, report.live) if report.live else {})}


def _live_facts(report: AuditReport, live: Live) -> dict[str, str | None]:
    start = max(live.since or live.logged_since, live.logged_since)
    outside = None
    if live.outside_schema is not None:
        decisions = max(report.people + report.unmatched + live.over_cap, 1)
        outside = f"{live.outside_schema:,} ({live.outside_schema / decisions:.1%})"
    return {
        "Decisions from": f"{start:%Y-%m-%d %H:%M %Z}",
        "Decisions until": f"{live.until:%Y-%m-%d %H:%M %Z}",
        "Decisions left out": f"{live.over_cap + live.withdrawn:,}",
        "Outside the schema": outside,
    }


def _statements(report: AuditReport) -> dict[str, str | None]:
    plan, source = report.plan, report.source
    exclusions = None
    if any("excluded" in row.marks for row in report.rows):
        exclusions = "Groups under 2% of their table are left out of the impact ratios. Reason: "
        exclusions += plan.exclusion_reason or NOT_GIVEN
    outcome = f"'{source.positive}' in the column '{source.outcome_column}'"
    return {
        "Source of the data": plan.data_source or _required(report),
        "Counted as favourable": _favourable(report),
        "Positive outcome": outcome if source.outcome_column else None,
        "Exclusions": exclusions,
        "Remarks": plan.remarks,
    }


def _favourable(report: AuditReport) -> str:
    source = report.source
    column = f" in the column '{source.column}'" if source.column else ""
    if report.plan.certificate:
        return f"A favourable decision under certificate {report.plan.certificate}"
    if report.plan.system:
        return f"A favourable decision in a receipt for {report.plan.system}"
    if report.basis == "scores":
        return f"A score {'below' if source.favourable == 'low' else 'above'} the median{column}"
    return f"The value '{source.favourable}'{column}" if column else "A favourable decision"


def _required(report: AuditReport) -> str:
    """The city's law wants these items published, so their absence must show."""
    return NOT_GIVEN if report.template == "local-law-144" else ""


def _given(items: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in items.items() if value}


def _glossary(report: AuditReport) -> dict[str, str]:
    glossary = {
        "Impact ratio": "A group's rate divided by the highest rate in its table. A ratio under "
        "the threshold is a reason to look closer. It is not a legal finding.",
        "Interval": "The values that fit the counts, allowing for chance, for any noise, and for "
        "another measured group being truly the highest. A flag is firm only if the whole interval "
        "is under the threshold.",
        "Unknown": "Those who were assessed and are in none of the table's groups: they declined "
        "the question, or never answered at all.",
        "Z and p": "How unusual the gap to the reference would be if the two true rates were "
        "equal. The highest of many rates is partly luck, so the adjusted p multiplies Fisher's by "
        "the number of comparisons. A gap is called significant if the adjusted p is under "
        f"{1 - report.plan.confidence / 100:.2g}.",
        "Range given non-answers": "How low or high the ratio could be if all the unknown were "
        "placed in the groups where they change it most.",
        "Undefined": "There is nothing to divide by: the group is empty, or nobody was selected.",
    }
    if audit_findings.against_named_group(report):
        glossary["Ratio to reference"] = (
            "A group's rate divided by that of the group that the request named. The four-fifths "
            "rule divides by the highest rate, which can give lower ratios."
        )
    if report.rho is not None:
        glossary["Noise"] = (
            "Random numbers are added to the counts, to protect people's answers "
            f"(zero-concentrated differential privacy, ρ = {report.rho:.3g}). A group that is too "
            "small to measure through them has no figures, and may have the highest or lowest rate."
        )
    if report.has_outcomes:
        glossary["Error rates"] = (
            "The true-positive rate is the share selected among those whose outcome was positive, "
            "and the false-positive rate that among those whose outcome was negative. Each ratio "
            "is to the highest such rate."
        )
    return glossary
