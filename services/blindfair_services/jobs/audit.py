"""An audit: its plan and cost, and each party's side. Both get the report."""

from dataclasses import dataclass

from blindfair.audit import AuditPlan, AuditReport, Decisions, ResolvedPlan, build_report
from blindfair.crypto import identity
from blindfair.documents.terms import Terms
from blindfair.errors import CheckFailedError, RefusedError
from blindfair.v1.job_pb2 import AuditSpec, JobResult
from blindfair.v1.operator_pb2 import TABLE_KIND_SCORES, StartJobRequest
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.daemon.codes import Refusal
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.server import Identity
from blindfair_services.jobs import matching
from blindfair_services.jobs.attempt import Attempt, receive
from blindfair_services.jobs.kind import JobKind
from blindfair_services.jobs.side import Side
from blindfair_services.protocols import audit
from blindfair_services.store import tables
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.ledger import Cost
from blindfair_services.store.outbox import Outbox
from blindfair_services.store.shares import Shares

KIND = JobKind(
    "audit",
    started_by="regulator",
    discloses=frozenset(["people", "unmatched", "bytes", "report_json"]),
    released=lambda result: "a report, to both parties",
)


@dataclass(frozen=True)
class Plan:
    plan: AuditPlan
    resolved: ResolvedPlan
    cost: Cost


def plan_job(terms: Terms, spec: AuditSpec) -> Plan:
    plan = AuditPlan.from_json(spec.plan_json or "{}")
    return Plan(plan, plan.resolve(terms), Cost("audit", plan.budget, plan.exact))


@dataclass(frozen=True)
class ModelerAudit(Side):
    kind = KIND
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares

    def play(self, attempt: Attempt) -> None:
        spec = attempt.spec.audit
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, spec)
        attempt.greet(cohort, plan.cost)
        with tables.opened(self.database, cohort, spec.table or "decisions", "audit") as table:
            match = matching.lead(
                attempt.channel, table.subjects, self.shares.load(cohort, "audit")
            )
            places, scores = match.places[: len(match.records)], table.kind == TABLE_KIND_SCORES
            values = table.values(places)
            outcomes = table.labels(places) if table.has_labels else None
        decisions = (
            Decisions.from_scores(values, outcomes) if scores else Decisions(values == 1, outcomes)
        )
        if plan.cost.exact:
            try:
                audit.check_exact(decisions)
            except RefusedError as error:
                raise Refusal("too-few", str(error)) from None
        shape = Shape(scores=scores, outcomes=outcomes is not None, rows=table.rows)
        attempt.channel.send("shape", shape.SerializeToString())

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        audit.modeler(
            run, match.records.bits, plan.resolved.groupings, decisions, plan.resolved.rho
        )

        result = attempt.await_result()
        AuditReport.from_json(result.report_json).check_signature(
            self.identity.roots["regulator"], "regulator"
        )
        attempt.finish(result)


@dataclass(frozen=True)
class RegulatorAudit(Side):
    kind = KIND
    identity: Identity
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox

    def admit(self, request: StartJobRequest) -> None:
        plan_job(self.cohorts.for_job(request.spec.cohort).terms, request.spec.audit)

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.audit)
        self.outbox.deliver()
        attempt.greet(cohort, plan.cost)
        own = self.shares.load(cohort, "audit")
        match = matching.follow(attempt.channel, own)
        shape, people = receive(attempt.channel, "shape", Shape), len(match.records)
        if shape.rows < people:
            raise CheckFailedError("message")

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        groupings, rho = plan.resolved.groupings, plan.resolved.rho
        counts = audit.regulator(run, match.records.bits, groupings, shape.outcomes, rho)

        report = build_report(
            cohort.terms,
            cohort.id.hex(),
            plan.plan,
            counts,
            audit.noise_variance(groupings, rho),
            "scores" if shape.scores else "decisions",
            people,
            unmatched=shape.rows - people,
            without_decision=len(own) - people,
            modeler=identity.name_of(self.identity.roots["modeler"]),
            regulator=identity.name_of(self.identity.roots["regulator"]),
        ).sign(self.identity.signer)
        result = JobResult(people=people, unmatched=report.unmatched, report_json=report.to_json())
        attempt.commit(result)
