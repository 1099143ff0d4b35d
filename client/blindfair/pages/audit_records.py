"""An audit report as the lines of a spreadsheet. Each line says whose audit it is from."""

from collections.abc import Callable

from blindfair.audit import AuditReport, Row
from blindfair.audit.report import AMOUNT_FIELDS
from blindfair.pages import audit, audit_tables
from blindfair.pages.audit_flags import row_flags
from blindfair.pages.layout import UNDEFINED, Line


def records(report: AuditReport) -> list[Line]:
    return lines(report, lambda row: _record(row, report))


def lines(report: AuditReport, record: Callable[[Row], Line]) -> list[Line]:
    """Each group's `record`, and for each table a line for those who are in no group."""
    found: list[Line] = []
    origin = "signed" if report.live else "supplied"
    basis = f"{report.basis} as the {report.parties.modeler} {origin} them"
    about = _about(report)
    for table in report.tables:
        shared: Line = {"basis": basis, "noise": table.noise, **about}
        found += [record(row) | shared for row in report.table(table.grouping, table.job_category)]
        place: Line = {"job_category": table.job_category, "grouping": table.grouping}
        found.append({**place, "group": "unknown", "people": table.unknown, **shared})
    return found


def _about(report: AuditReport) -> Line:
    plan = report.plan
    return {
        "favourable": audit.favourable(report),
        "audit_date": f"{report.issued:%Y-%m-%d}",
        "tool": plan.tool or plan.system or plan.certificate,
        "organisation": report.modeler,
        "auditor": report.regulator,
        "period": audit.period(report),
        "distribution_date": str(plan.distribution_date or ""),
        "counts": "exact" if report.rho is None else "with privacy noise",
        "answers_from": report.answers_from or "not recorded",
        "links_from": report.links_from,
        "cohort": report.cohort,
        "audit_id": report.id,
    }


def _record(row: Row, report: AuditReport) -> Line:
    record: Line = {}
    for name in Row.model_fields:
        if name in AMOUNT_FIELDS:
            continue
        value = getattr(row, name)
        if name.endswith(("_interval", "_range")):
            record[f"{name}_low"] = value and value.low
            record[f"{name}_high"] = value and ("unbounded" if value.high is None else value.high)
        elif name in ("rate", "impact_ratio") and value is None:
            record[name] = _why_missing(name, row, report)
        elif name != "categories":
            record[name] = " ".join(value) if name == "marks" else value
    if audit_tables.is_hidden(row, report):
        record |= {"people": None, "selected": None, "share": None}
    flag = row_flags(row, report).get("Impact ratio")
    return record | {"finding": flag.describe(report) if flag else None}


def _why_missing(figure: str, row: Row, report: AuditReport) -> str:
    if figure == "impact_ratio" and "excluded" in row.marks and row.rate is not None:
        return "excluded"
    return UNDEFINED if report.rho is None else "hidden"
