"""Audits that may have counted a decision, and whose record of each person is gone.

Expiry erases that record, and a restore can lose it. The ledger outlives both.
"""

from datetime import UTC
from functools import lru_cache
from typing import NamedTuple

from blindfair.audit import AuditReport
from blindfair.audit.report import Live
from blindfair.documents.audit_finding import AuditFinding
from blindfair.v1.operator_pb2 import LedgerEntry
from blindfair_services.audit.signed_decision import SignedDecision
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.decisions.decision_log import certificate_source, system_source
from blindfair_services.jobs.history import JobHistory

_MOST_LOST = 20  # in one cohort: the modeler can report any number


class _Scope(NamedTuple):
    source: str
    live: Live
    finding: AuditFinding


class UnboundAudits:
    def __init__(self, ledger: Ledger, history: JobHistory) -> None:
        self._ledger, self._history = ledger, history
        self._scope = lru_cache(1024)(self._read_report)

    def findings(self, cohort: StoredCohort, signed: SignedDecision) -> list[AuditFinding]:
        later = [
            entry
            for entry in self._ledger.entries(cohort.id)
            if entry.kind == "audit" and entry.at.ToDatetime(UTC) > signed.date
        ]
        known = {job for job in {entry.job for entry in later} if self._history.spec(job)}
        lost = [entry for entry in later if entry.job not in known]
        findings = [_lost(cohort, entry) for entry in lost[-_MOST_LOST:]]
        if cohort.state == "expired":
            for source, live, finding in filter(None, map(self._scope, known)):
                in_period = (live.since or signed.date) <= signed.date < live.until
                if source == signed.source and in_period:
                    findings.append(finding)
        return findings

    def _read_report(self, job: str) -> _Scope | None:
        """None unless the job gave a report on signed decisions."""
        document = self._history.status(job).result.report_json
        if not document or not (live := (report := AuditReport.from_json(document)).live):
            return None
        finding = AuditFinding(
            audit=report.id,
            cohort=report.cohort,
            issued=report.issued,
            result="erased",
            sentence=f"The audit of {report.issued:%Y-%m-%d} in cohort {report.cohort} covered "
            "this decision's date. How it counted the decision can no longer be checked, because "
            "the cohort has expired and is erased.",
        )
        if live.certificate_digest:
            return _Scope(certificate_source(live.certificate_digest), live, finding)
        return _Scope(system_source(report.plan.system or ""), live, finding)


def _lost(cohort: StoredCohort, entry: LedgerEntry) -> AuditFinding:
    at, name = entry.at.ToDatetime(UTC), cohort.terms.name
    return AuditFinding(
        audit=entry.run[:16].hex(),
        cohort=name,
        issued=at,
        result="not-on-record",
        sentence=f"The modeler reports an audit of {at:%Y-%m-%d} in cohort {name}. The regulator "
        "has no record of it, as happens when a backup is restored. Whether that audit counted "
        "this decision cannot be checked.",
    )
