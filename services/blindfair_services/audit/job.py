"""An audit: its plan and cost, and each party's side. Both get the report."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic import AwareDatetime

from blindfair.audit import AuditReport
from blindfair.audit.preview import AuditPreview
from blindfair.crypto import identity
from blindfair.crypto.shares import KEY
from blindfair.errors import CheckFailedError, InputError, VerificationError
from blindfair.record import Binary, Record, now
from blindfair.v1.job_pb2 import JobResult, JobSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.audit import deposit, protocol
from blindfair_services.audit.applications import Applications
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.exact_guard import ExactGuard, pooled
from blindfair_services.audit.plan import AuditJobPlan, plan_job
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.protocol.layout import CountLayout, Shape, Tally
from blindfair_services.audit.report.precision import table_noise
from blindfair_services.audit.report.reporting import Setting, build_report, check_report
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import matching, tables
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Bytes, Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions.decision_log import DecisionLog
from blindfair_services.engine.channel import Channel, Run
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.kind import JobKind
from blindfair_services.runtime import clock
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.server import Identity

KIND = JobKind(
    "audit",
    started_by="regulator",
    discloses=frozenset(["people", "unmatched", "bytes", "report_json"]),
    released=lambda result: "a report, to both parties" if result.report_json else "nothing",
    result_is_owed=True,
)
_CHECKED = b"checked counts"  # what they are sealed as
_MAX_SHAPE_BYTES = 1 << 17
_MAX_CLOCK_LAG = timedelta(seconds=20)


class CheckedCounts(Record):
    """What the modeler keeps of a run until the signed report has come, to check that against."""

    report_id: str
    until: AwareDatetime | None
    budget: float | None = None
    over_budget: int = 0
    shape: Shape
    counts: Binary  # little-endian 64-bit integers
    applications: tuple[int, ...]

    def tally(self, layout: CountLayout) -> Tally:
        counts = np.frombuffer(self.counts, "<i8").astype(np.int64)
        return Tally(counts.reshape(layout.released_shape), np.array(self.applications, np.int64))


@dataclass(frozen=True)
class ModelerAudit(JobHandler):
    kind = KIND
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares
    certificates: Certificates
    decision_log: DecisionLog
    bindings: Bindings
    exact_guard: ExactGuard

    def play(self, attempt: Attempt) -> None:
        plan = plan_job(attempt.spec, self.cohorts, self.certificates)
        cohort, channel = plan.cohort, attempt.channel
        attempt.greet(cohort)
        until = _receive_end(channel, plan) if plan.source else None
        applications = self._from_log(plan, until) if until else self._from_table(plan)
        own = self.shares.load(cohort, "audit", among=applications.subjects, keys=True)
        # The regulator says which of the listed people it holds, and could say so of just one. So
        # nothing that is sent or refused before it has paid may depend on its reply.
        shape, indexes = applications.arrange(own.subjects, plan.plan.max_applications)
        match = matching.lead(channel, applications.subjects, own)
        held = match.listed[match.held]
        bill = attempt.bill("modeler", cohort, match, plan.cost)
        plan, people = plan.at(bill.charge.cost.budget), bill.match.records
        over_budget = held[_among(held, bill.over_budget)]
        try:
            CountLayout(plan.plan, plan.resolved, shape)
        except InputError as error:
            raise Refusal("too-large", str(error)) from None
        if plan.cost.exact:
            shape, indexes = applications.arrange(bill.payers, plan.plan.max_applications)
            self.exact_guard.check(cohort.terms.name, attempt.status.id, shape, indexes)
        outline = shape.outline().to_json().encode()
        channel.send("shape", outline)
        if attempt.spec.audit.preview:
            channel.flush()
            attempt.finish(JobResult(people=len(people), over_budget=len(over_budget)))
            return

        run = attempt.reserve(cohort, bill, _agreed(outline, until))
        shape, indexes = applications.arrange(
            people.subjects, plan.plan.max_applications, over_budget
        )
        if plan.cost.exact:
            shape = pooled(shape, indexes)
        channel.send("shape", shape.to_json().encode())
        layout = CountLayout(plan.plan, plan.resolved, shape)
        keeper = binding.Keeper(enabled=until is not None)
        shares = ModelerShares(people.bits, people.keys.reshape(len(people), -1, KEY))
        setting = _setting(self.identity, plan, _report_id(run), until)
        key = self.database.vault.cohort_key(cohort.id)
        bound = plan.bound(setting, shape, until) if until else None
        kept = cache(lambda: binding.pack_modeler(indexes, keeper.hashes()))

        def send_deposit() -> None:
            if bound:
                deposit.send(channel, key, bound, people.subjects, kept())

        tally = protocol.modeler(
            run, layout, cohort.terms.privacy, shares, indexes, keeper.watch, send_deposit
        )
        checked = CheckedCounts(
            report_id=setting.id,
            until=until,
            budget=plan.plan.budget,
            over_budget=len(over_budget),
            shape=shape,
            counts=tally.counts.astype("<i8").tobytes(),
            applications=tuple(tally.applications.tolist()),
        )

        def bind(db: sa.Connection) -> None:
            if bound:  # now, since the regulator may publish the report before we hear of it
                self.bindings.add(db, bound)
                self.bindings.keep(db, bound, people.subjects, people.slots, kept())

        self.await_result(attempt, key.seal(checked.model_dump_json().encode(), _CHECKED), bind)

    def accept_result(self, spec: JobSpec, kept: bytes, disclosed: JobResult) -> JobResult:
        plan = plan_job(spec, self.cohorts, self.certificates)
        key = self.database.vault.cohort_key(plan.cohort.id)
        checked = CheckedCounts.from_json(key.open(kept, _CHECKED))
        plan, signed = plan.at(checked.budget), self._signed(disclosed.report_json)
        setting = _setting(self.identity, plan, checked.report_id, checked.until)
        setting = replace(setting, issued=signed.issued, without_decision=signed.without_decision)
        setting = replace(
            setting, answers_from=signed.answers_from, over_budget=checked.over_budget
        )
        layout = CountLayout(plan.plan, plan.resolved, checked.shape)
        check_report(signed, build_report(setting, layout, checked.tally(layout)))
        return _result(signed)

    def _from_table(self, plan: AuditJobPlan) -> Applications:
        with tables.opened(self.database, plan.cohort, plan.table, "audit") as table:
            return Applications.from_table(table, plan.plan)

    def _from_log(self, plan: AuditJobPlan, until: datetime) -> Applications:
        since = clock.micros(plan.plan.since) if plan.plan.since else 0
        if plan.certificate:  # so that a gap from before its time is not held against it
            since = max(since, clock.micros(plan.certificate.starts or until))
        period = (since, clock.micros(until))
        logged = self.decision_log.read(plan.cohort.id, [plan.source], *period)
        if logged is None and self.decision_log.has_open_gap(plan.cohort.id, *period):
            raise Refusal(
                "decisions",
                "The log holds no such decision, and part of it was lost in that period. "
                "Put kept receipts back with `blindfair recover decisions`.",
            )
        if logged is None:
            raise Refusal(
                "decisions",
                "No such decision was signed in that period while the cohort was open. "
                "Check the name and the dates.",
            )
        return Applications.from_log(logged, plan.plan)

    def _signed(self, document: str) -> AuditReport:
        try:
            report = AuditReport.from_json(document)
            report.check_signature(self.identity.roots["regulator"], "regulator")
        except (InputError, VerificationError):
            raise CheckFailedError("report") from None
        return report


@dataclass(frozen=True)
class RegulatorAudit(JobHandler):
    kind = KIND
    identity: Identity
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox
    certificates: Certificates
    bindings: Bindings

    def admit(self, request: StartJobRequest) -> None:
        plan_job(request.spec, self.cohorts, self.certificates)

    def play(self, attempt: Attempt) -> None:
        plan = plan_job(attempt.spec, self.cohorts, self.certificates)
        cohort, channel = plan.cohort, attempt.channel
        delivered = self.outbox.deliver()
        attempt.greet(cohort)
        until = _send_end(channel, plan) if plan.source else None
        load = partial(self.shares.load, cohort, "audit", keys=True, until=delivered)
        match = matching.follow(channel, load)
        held, key_slots = match.listed[match.held], match.records.slots
        bill = attempt.bill("regulator", cohort, match, plan.cost)
        plan, people = plan.at(bill.charge.cost.budget), bill.match.records
        cannot_pay = _among(held, bill.over_budget)
        over_budget = int(cannot_pay.sum())
        answered = max(self.shares.count(cohort.id, "audit", delivered), len(held)) - over_budget
        outline = channel.receive_up_to("shape", _MAX_SHAPE_BYTES)
        agreed = checked_layout(plan, outline)
        if not len(people):
            raise Refusal("people", "No decision matches a submission for audits. Check the ids.")
        if attempt.spec.audit.preview:
            attempt.finish(_preview(plan, agreed, len(people), over_budget, answered))
            return

        run = attempt.reserve(cohort, bill, _agreed(outline, until))
        layout = checked_layout(plan, channel.receive_up_to("shape", _MAX_SHAPE_BYTES))
        if layout.shape.outline() != agreed.shape.outline():
            raise CheckFailedError("message")
        keeper = binding.Keeper(enabled=until is not None)
        shares = RegulatorShares(people.bits, people.keys.reshape(len(people), -1, 2, KEY))
        deposits = []

        def take_deposit() -> None:
            if until:
                slots, index_bits = plan.plan.max_applications, layout.shape.index_bits
                deposits.append(deposit.receive(channel, len(people), slots, index_bits))

        tally = protocol.regulator(
            run, layout, cohort.terms.privacy, shares, keeper.watch, take_deposit
        )

        # A person who is listed with only empty slots has been left out all the same.
        counted = min(len(people), int(tally.applications.sum()))
        setting = _setting(self.identity, plan, _report_id(run), until)
        setting = replace(setting, without_decision=answered - counted, over_budget=over_budget)
        setting = replace(setting, answers_from=self.cohorts.answers_from(cohort.id))
        report = build_report(setting, layout, tally).sign(self.identity.signer)

        def bind(db: sa.Connection) -> None:
            if until:
                (deposited,) = deposits
                bound = plan.bound(setting, layout.shape, until)
                bound = bound.model_copy(
                    update={"deposited": deposited.audit, "answered_by": delivered}
                )
                kept = binding.pack_regulator(keeper.hashes(), deposited.people)
                self.bindings.add(db, bound)
                self.bindings.keep(db, bound, people.subjects, people.slots, kept)
                marks = binding.pack_over_budget(over_budget)
                self.bindings.keep(db, bound, held[cannot_pay], key_slots[cannot_pay], marks)

        attempt.commit(_result(report), bind)


def checked_layout(plan: AuditJobPlan, stated: bytes) -> CountLayout:
    """The bounds on what the modeler may state, which also bound our time and memory."""
    try:
        return CountLayout(plan.plan, plan.resolved, Shape.from_json(stated))
    except InputError:
        raise CheckFailedError("message") from None


def _send_end(channel: Channel, plan: AuditJobPlan) -> datetime:
    """The regulator ends the period, or the modeler could end it before any decision it likes."""
    until = min(plan.plan.until or now(), now())
    channel.send("period", np.array([clock.micros(until)], "<i8"))
    return clock.moment(clock.micros(until))


def _receive_end(channel: Channel, plan: AuditJobPlan) -> datetime:
    until = wait_until(int(channel.receive_array("period", (1,), np.int64)[0]))
    if plan.plan.until and until > plan.plan.until:
        raise CheckFailedError("message")
    return until


def wait_until(micros: int) -> datetime:
    """Returns once that time has passed here too, so that no later decision falls before it."""
    if not 0 <= micros <= clock.micros(now() + _MAX_CLOCK_LAG):
        raise Refusal("clock", "The regulator's clock is ahead of ours. Set both, or give --until.")
    until = clock.moment(micros)
    time.sleep(max((until - now()).total_seconds(), 0))
    return until


def _among(subjects: Bytes, others: Bytes) -> NDArray[np.bool_]:
    return matching.find(subjects, others) >= 0


def _agreed(outline: bytes, until: datetime | None) -> bytes:
    return outline + (until.isoformat().encode() if until else b"")


def _report_id(run: Run) -> str:
    return run.id[:16].hex()


def _setting(
    parties: Identity, plan: AuditJobPlan, report_id: str, until: datetime | None
) -> Setting:
    return Setting(
        id=report_id,
        terms=plan.cohort.terms,
        cohort_id=plan.cohort.id.hex(),
        modeler=identity.name_of(parties.roots["modeler"]),
        regulator=identity.name_of(parties.roots["regulator"]),
        issued=now().replace(microsecond=0),
        until=until,
        certificate=plan.certificate,
    )


def _preview(
    plan: AuditJobPlan, layout: CountLayout, people: int, over_budget: int, answered: int
) -> JobResult:
    exact = plan.plan.exact
    preview = AuditPreview(
        cohort=plan.cohort.terms.name,
        people=people,
        over_budget=over_budget,
        not_listed=answered - people,
        budget=None if exact else plan.plan.budget,
        tables=() if exact else table_noise(layout),
    )
    return JobResult(people=people, over_budget=over_budget, preview_json=preview.to_json())


def _result(report: AuditReport) -> JobResult:
    return JobResult(
        people=report.people,
        unmatched=report.unmatched,
        over_budget=report.over_budget,
        report_json=report.to_json(),
    )
