"""What an audit is to count and what it costs. Each party works this out before it spends."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from blindfair import cells
from blindfair.audit import AuditPlan, ResolvedPlan
from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError
from blindfair.v1.job_pb2 import JobSpec
from blindfair_services.audit.bindings import BoundAudit
from blindfair_services.audit.protocol.layout import Shape
from blindfair_services.audit.report.reporting import Setting
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts.accounts import Cost
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.decisions.decision_log import certificate_source, system_source


@dataclass(frozen=True)
class AuditJobPlan:
    cohort: StoredCohort
    plan: AuditPlan
    resolved: ResolvedPlan
    table: str
    certificate: Certificate | None

    @property
    def cost(self) -> Cost:
        return Cost("audit", self.plan.budget, self.plan.exact)

    def at(self, budget: float | None) -> Self:
        """With the `budget` that the parties have agreed on, which the report then states."""
        plan = self.plan.model_copy(update={"budget": budget})
        return replace(self, plan=plan, resolved=plan.resolve(self.cohort.terms))

    @property
    def source(self) -> str:
        """Which of the logged decisions to count. Empty for an audit of a loaded table."""
        if self.certificate:
            return certificate_source(self.certificate.digest)
        return system_source(self.plan.system) if self.plan.system else ""

    def bound(self, setting: Setting, shape: Shape, until: datetime) -> BoundAudit:
        assert shape.log is not None
        return BoundAudit(
            id=setting.id,
            cohort_id=setting.cohort_id,
            cohort=setting.terms.name,
            source=self.source,
            issued=setting.issued,
            since=self.plan.since,
            until=until,
            logged_since=shape.log.logged_since,
            slots=self.plan.max_applications,
            index_bits=shape.index_bits,
            over_cap=shape.log.over_cap,
            job_categories=shape.source.job_categories,
            by_job_category=self.plan.by_job_category,
            open_gaps=tuple(gap for gap in shape.log.gaps if not gap.closed),
        )


def plan_job(spec: JobSpec, cohorts: Cohorts, certificates: Certificates) -> AuditJobPlan:
    cohort = cohorts.for_job(spec.cohort)
    plan = AuditPlan.from_json(spec.audit.plan_json or "{}")
    if plan.live and spec.audit.table:
        raise InputError("An audit of signed decisions reads no table. Leave the table out.")
    certificate = certificates.get(plan.certificate) if plan.certificate else None
    if certificate and not may_audit(cohort, certificate):
        raise InputError(
            f"The certificate is for the decision {certificate.decision!r}, which the terms of "
            f"cohort {cohort.terms.name} do not name. Use a cohort that does."
        )
    table = spec.audit.table or "decisions"
    return AuditJobPlan(cohort, plan, plan.resolve(cohort.terms), table, certificate)


def may_audit(cohort: StoredCohort, certificate: Certificate) -> bool:
    """Whether the cohort's terms name this kind of decision."""
    return cells.key(certificate.decision) in map(cells.key, cohort.terms.decisions)
