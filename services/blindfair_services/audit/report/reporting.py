"""The report that a tally gives. The regulator signs it, and the modeler checks that it did."""

import math
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from blindfair import cells
from blindfair.audit.report import AuditReport, Live, OutsideBounds, RuleFinding
from blindfair.audit.source import AnswersFrom
from blindfair.documents.certificate import Certificate
from blindfair.documents.terms import Terms
from blindfair.errors import CheckFailedError
from blindfair.templates import template_of
from blindfair_services.audit.protocol.layout import CountLayout, Tally
from blindfair_services.audit.report import amounts, analysis, notes
from blindfair_services.audit.report.analysis import GroupTable
from blindfair_services.audit.report.raw_counts import noisy_tables


@dataclass(frozen=True)
class Setting:
    """What a report says beside the counts."""

    id: str
    terms: Terms
    cohort_id: str
    modeler: str
    regulator: str
    issued: datetime
    without_decision: int = 0
    over_budget: int = 0
    answers_from: AnswersFrom | None = None
    until: datetime | None = None  # for signed decisions: the end of the period
    certificate: Certificate | None = None


def build_report(setting: Setting, layout: CountLayout, tally: Tally) -> AuditReport:
    """The unsigned report."""
    shape, groupings = layout.shape, len(layout.resolved.groupings)
    rates = [] if shape.amounts else analysis.tables(layout, tally)
    tables = rates or amounts.tables(layout, tally)
    overall = tables[:groupings]
    report = AuditReport(
        id=setting.id,
        cohort=setting.terms.name,
        cohort_id=setting.cohort_id,
        template=template_of(setting.terms),
        modeler=setting.modeler,
        regulator=setting.regulator,
        issued=setting.issued,
        plan=layout.plan,
        basis=shape.basis,
        source=shape.source,
        answers_from=setting.answers_from,
        links_from=setting.terms.links_from,
        live=_live(setting, layout, rates[:groupings]),
        outside_bounds=shape.amounts
        and OutsideBounds(below=shape.amounts.below, above=shape.amounts.above),
        has_outcomes=any(case.outcome is not None for case in shape.cases),
        people=int(tally.applications.sum()),
        unmatched=sum(shape.unmatched),
        without_decision=setting.without_decision,
        over_budget=setting.over_budget,
        rho=layout.resolved.rho,
        noise=overall[0].coverage().noise,
        undisclosed={table.grouping.name: table.declined for table in overall},
        coverage=tuple(table.coverage() for table in tables),
        rows=tuple(row for table in tables for row in table.rows()),
        pooled=[shape.source.job_categories[job] for job in shape.pooled],
        noisy_tables=noisy_tables(layout, tally),
        notes=(),
    )
    return report.model_copy(update={"notes": notes.notes(report, shape.cases)})


def check_report(signed: AuditReport, expected: AuditReport) -> None:
    """Raise unless the signed report says what our own decoded counts give."""
    if not _same(signed.written() | {"signature": None}, expected.written()):
        raise CheckFailedError("report")


def _same(theirs: object, ours: object) -> bool:
    """Of JSON values. Two machines' floating point may differ in the last places."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs.keys() == ours.keys() and all(_same(theirs[key], ours[key]) for key in ours)
    if isinstance(theirs, list) and isinstance(ours, list):
        return len(theirs) == len(ours) and all(map(_same, theirs, ours))
    if isinstance(theirs, float) and isinstance(ours, float):
        return math.isclose(theirs, ours, rel_tol=1e-6, abs_tol=1e-9)
    return theirs == ours


def _live(setting: Setting, layout: CountLayout, overall: list[GroupTable]) -> Live | None:
    log, certificate = layout.shape.log, setting.certificate
    if log is None or setting.until is None:
        return None
    has_rule = certificate is not None and certificate.policy.rule > 0
    finding = _rule_finding(certificate, overall) if certificate and has_rule else None
    if finding == "holds" and not all(gap.closed for gap in log.gaps):
        finding = "unclear"
    return Live(
        since=layout.plan.since,
        until=setting.until,
        logged_since=log.logged_since,
        over_cap=log.over_cap,
        withdrawn=log.withdrawn,
        outside_schema=log.outside_schema if certificate and certificate.table_schema else None,
        certificate_digest=certificate.digest if certificate else None,
        rule=certificate.policy.rule if certificate and has_rule else None,
        rule_finding=finding,
        gaps=log.gaps,
    )


def _rule_finding(certificate: Certificate, overall: list[GroupTable]) -> RuleFinding:
    """A grouping of the certificate's that the audit did not count leaves the rule unclear."""
    policy = certificate.policy
    tables = {_attributes(table.grouping.name): table for table in overall}
    findings = {
        table.rule_finding(Fraction(str(policy.rule)) / 100, policy.min_group)
        if (table := tables.get(_attributes(tested.name)))
        else "unclear"
        for tested in certificate.groupings
    }
    return "broken" if "broken" in findings else "unclear" if "unclear" in findings else "holds"


def _attributes(grouping: str) -> frozenset[str]:
    return frozenset(map(cells.key, grouping.split(" × ")))
