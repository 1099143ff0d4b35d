"""The audit of one period. Both parties get the report.

Inputs   Regulator: the people who first answered in the period. Modeler: its log of decisions.
Output   To both: noisy counts of those people by group, as accepted, refused or with no decision;
         how many of them were not counted; and the modeler's totals of those who never answered.

1. The regulator sends its list, which is the same in every run of this job.
2. The parties match the shares of those who agreed to audits. The modeler can say that it lacks
   anyone's, and the report then calls them missing.
3. Each charges the whole list, so that nothing the modeler says can change the ledger's entry. A
   party that has not been exposed repeats a run under that entry as often as it takes.
4. They run an audit's protocol, with its bindings. An empty slot counts as missing too.

A run that stops after the regulator was exposed is never repeated: the period is lost.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import sqlalchemy as sa

from blindfair.crypto.shares import KEY
from blindfair.documents.certificate import CohortName
from blindfair.documents.monitoring_terms import Monitored
from blindfair.errors import CheckFailedError, InputError, RefusedError, VerificationError
from blindfair.monitoring.history import MonitoringReport, Totals
from blindfair.v1.job_pb2 import JobResult, JobSpec, MonitorSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.audit import deposit, protocol
from blindfair_services.audit.bindings import Bindings, BoundAudit
from blindfair_services.audit.job import wait_until
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.protocol.counting import Indexes
from blindfair_services.audit.protocol.layout import CountLayout, Tally
from blindfair_services.audit.report.raw_counts import noisy_tables
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import first_answers, matching
from blindfair_services.cohorts.accounts import MONITORING, Cost, Mask
from blindfair_services.cohorts.ledger import Charge
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Bytes, Records, Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.decisions.decision_log import DecisionLog, certificate_source, system_source
from blindfair_services.engine.channel import Channel
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.jobs.attempt import Attempt, Bill
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.kind import JobKind, Write
from blindfair_services.monitoring import counting
from blindfair_services.monitoring.histories import heading
from blindfair_services.monitoring.periods import DAY, Period, Periods
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.server import Identity

KIND = JobKind(
    MONITORING,
    started_by="regulator",
    discloses=frozenset(["people", "missing", "bytes", "report_json"]),
    released=lambda result: "a period's report, to both parties and the public",
    result_is_owed=True,
)
_LOOK_BACK = 31 * DAY  # people may answer some weeks after their decision
_MAX_TOTALS_BYTES, _MAX_TOTAL = 100, 10**10
_NO_TOTALS = Totals(accepted=0, refused=0)
# The modeler checks all of a report but these.
_REGULATORS_WORD = ("issued", "missing", "answers_from", "signature")


def spec_of(cohort: StoredCohort, monitored: Monitored, period: Period) -> JobSpec:
    times = {"since": period.since, "until": period.until, "audit_at": period.audit_at}
    return JobSpec(cohort=cohort.terms.name, monitor=MonitorSpec(monitored=monitored.key, **times))


@dataclass(frozen=True)
class _Plan:
    cohort: StoredCohort
    monitored: Monitored
    spec: MonitorSpec
    layout: CountLayout

    @classmethod
    def of(cls, job: JobSpec, cohorts: Cohorts) -> "_Plan":
        cohort, spec = cohorts.for_job(job.cohort), job.monitor
        found = [one for one in cohort.terms.monitored if one.key == spec.monitored]
        if not found or not 0 <= spec.since <= spec.until <= spec.audit_at:
            raise RefusedError(f"The terms of cohort {job.cohort} allow no such monitoring.")
        return cls(cohort, found[0], spec, counting.layout_of(cohort.terms))

    @property
    def cost(self) -> Cost:
        return Cost(KIND.name, self.cohort.terms.period_budget)

    @property
    def decided_since(self) -> int:
        return max(self.spec.since - _LOOK_BACK, 0)

    def report(
        self, identity: Identity, id: str, tally: Tally | None, totals: Totals
    ) -> MonitoringReport:
        """As far as both parties know it. `tally` is None if nobody could be counted."""
        return MonitoringReport(
            **heading(identity, self.monitored),
            id=id,
            cohort=CohortName(name=self.cohort.terms.name, id=self.cohort.id.hex()),
            since=clock.moment(self.spec.since),
            until=clock.moment(self.spec.until),
            people=int(tally.applications.sum()) if tally else 0,
            missing=0,
            never_answered=totals,
            links_from=self.cohort.terms.links_from,
            noisy_tables=noisy_tables(self.layout, tally) if tally else (),
        )

    def bound(self, id: str, people: int) -> BoundAudit:
        """The ration grows with the matched `people`, not with a list that could be padded."""
        since = clock.moment(self.decided_since)
        return BoundAudit(
            id=id,
            cohort_id=self.cohort.id.hex(),
            cohort=self.cohort.terms.name,
            source=self.monitored.key,
            issued=clock.moment(clock.stamp()),
            since=since,
            until=clock.moment(self.spec.audit_at),
            logged_since=since,
            slots=1,
            index_bits=self.layout.shape.index_bits,
            over_cap=0,
            job_categories=(),
            by_job_category=False,
            people=people,
        )


@dataclass(frozen=True)
class ModelerMonitoring(JobHandler):
    kind = KIND
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares
    certificates: Certificates
    decision_log: DecisionLog
    bindings: Bindings

    def play(self, attempt: Attempt) -> None:
        plan, channel = _Plan.of(attempt.spec, self.cohorts), attempt.channel
        cohort, layout = plan.cohort, plan.layout
        attempt.greet(cohort)
        wait_until(plan.spec.audit_at)
        listed = matching.receive_list(channel, "period", KEY)
        own = _payable(attempt, plan, self.shares, listed)
        match = matching.follow(channel, lambda **_: own)
        people = match.records
        if not len(people):
            expected = plan.report(self.identity, attempt.status.id, None, _NO_TOTALS)
            self.await_result(attempt, _digest(expected))
            return

        run = attempt.reserve(cohort, _bill(attempt, plan, listed, match))
        indexes, totals = self._decisions(plan, people.subjects)
        channel.send("totals", totals.model_dump_json().encode())
        keeper, bound = binding.Keeper(enabled=True), plan.bound(run.id[:16].hex(), len(people))
        shares = ModelerShares(people.bits, people.keys.reshape(len(people), -1, KEY))
        kept = cache(lambda: binding.pack_modeler(indexes, keeper.hashes()))

        def send_deposit() -> None:
            key = self.bindings.cohort_key(cohort.id)
            deposit.send(channel, key, bound, people.subjects, kept())

        def bind(db: sa.Connection) -> None:
            self.bindings.add(db, bound)
            self.bindings.keep(db, bound, people.subjects, people.slots, kept())

        tally = protocol.modeler(
            run, layout, cohort.terms.privacy, shares, indexes, keeper.watch, send_deposit
        )
        expected = plan.report(self.identity, bound.id, tally, totals)
        self.await_result(attempt, _digest(expected), bind)

    def accept_result(self, spec: JobSpec, kept: bytes, disclosed: JobResult) -> JobResult:
        try:
            report = MonitoringReport.from_json(disclosed.report_json)
            report.verify(self.identity.roots["regulator"])
        except (InputError, VerificationError):
            raise CheckFailedError("report") from None
        if _digest(report) != kept:
            raise CheckFailedError("report")
        return _result(report)

    def _decisions(self, plan: _Plan, people: Bytes) -> tuple[Indexes, Totals]:
        """The slots of `people`, and the totals of those with a decision and no answer."""
        name, spec = plan.monitored.name, plan.spec
        sources = [system_source(name)]
        if not plan.monitored.is_system:
            with self.database.read() as db:
                sources = list(map(certificate_source, self.certificates.starts(db, name)))
        logged = self.decision_log.read(plan.cohort.id, sources, plan.decided_since, spec.audit_at)
        if logged is None:
            return counting.indexes_of(people, people[:0], np.zeros(0, np.bool_)), _NO_TOTALS
        in_period = (spec.since <= logged.dates) & (logged.dates < spec.until)
        subjects, favourable = logged.subjects[in_period], logged.favourable[in_period]
        answered = self.shares.load(plan.cohort, "audit", among=subjects)
        never = matching.find(subjects, answered.subjects) < 0
        totals = counting.totals_of(subjects[never], favourable[never])
        return counting.indexes_of(people, logged.subjects, logged.favourable), totals


@dataclass(frozen=True)
class RegulatorMonitoring(JobHandler):
    kind = KIND
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox
    periods: Periods
    bindings: Bindings

    def admit(self, request: StartJobRequest) -> None:
        self._due(request.job, request.spec)

    def play(self, attempt: Attempt) -> None:
        plan, period = self._due(attempt.status.id, attempt.spec)
        cohort, layout, channel = plan.cohort, plan.layout, attempt.channel
        if attempt.was_exposed(cohort):  # a second run would spend another kind's part
            raise RefusedError(
                "That period is lost: its audit broke off after counts could be read."
            )
        delivered = self.outbox.deliver()
        attempt.greet(cohort)
        listed, answered = first_answers.between(self.database, cohort, period.since, period.until)
        own = _payable(attempt, plan, self.shares, listed, answered)
        if not len(own):  # their answers have lapsed, or were counted by a run that a restore lost
            with self.database.write() as db:
                lost = clock.stamp() if answered.any() else None
                self.periods.settle(db, cohort, period, lost=lost, empty=lost is None)
            raise RefusedError("Nobody who first answered in that period can still be counted.")
        channel.send("period", listed)
        match = matching.lead(channel, listed, own)
        people = match.records

        def commit(id: str, tally: Tally | None, totals: Totals, bind: Write | None) -> None:
            report = plan.report(self.identity, id, tally, totals)
            missing = max(int(answered.sum()) - report.people, 0)
            ours = {"missing": missing, "answers_from": self.cohorts.answers_from(cohort.id)}
            result = _result(report.model_copy(update=ours).sign(self.identity.signer))

            def store(db: sa.Connection) -> None:
                self.periods.settle(db, cohort, period, report=result.report_json)
                if bind:
                    bind(db)

            attempt.commit(result, store)

        if not len(people):
            commit(attempt.status.id, None, _NO_TOTALS, None)
            return

        run = attempt.reserve(cohort, _bill(attempt, plan, listed, match))
        totals = _receive_totals(channel)
        keeper, deposits = binding.Keeper(enabled=True), []
        shares = RegulatorShares(people.bits, people.keys.reshape(len(people), -1, 2, KEY))

        def take_deposit() -> None:
            deposits.append(deposit.receive(channel, len(people), 1, layout.shape.index_bits))

        tally = protocol.regulator(
            run, layout, cohort.terms.privacy, shares, keeper.watch, take_deposit
        )
        (deposited,) = deposits
        ours = {"deposited": deposited.audit, "answered_by": delivered}
        bound = plan.bound(run.id[:16].hex(), len(people)).model_copy(update=ours)

        def bind(db: sa.Connection) -> None:
            kept = binding.pack_regulator(keeper.hashes(), deposited.people)
            self.bindings.add(db, bound)
            self.bindings.keep(db, bound, people.subjects, people.slots, kept)

        commit(bound.id, tally, totals, bind)

    def _due(self, job: str, spec: JobSpec) -> tuple[_Plan, Period]:
        """Only the daemon chooses the periods, also when an operator starts or retries the job."""
        plan = _Plan.of(spec, self.cohorts)
        for period in self.periods.waiting(plan.cohort, plan.monitored):
            is_this = (period.job, spec_of(plan.cohort, plan.monitored, period)) == (job, spec)
            if is_this and period.audit_at <= clock.stamp():
                return plan, period
        raise RefusedError("No period is waiting for this audit. Use `blindfair monitor`.")


def _payable(
    attempt: Attempt, plan: _Plan, shares: Shares, listed: Bytes, wanted: Mask | bool = True
) -> Records:
    """Our shares of the `wanted` people of the list, as far as they can pay by our own count."""
    among = listed[attempt.can_pay(plan.cohort, listed, plan.cost) & wanted]
    own = shares.load(plan.cohort, "audit", among=among, keys=True)
    return own.keep(np.flatnonzero(matching.find(own.subjects, among) >= 0))


def _bill(attempt: Attempt, plan: _Plan, listed: Bytes, match: matching.Match) -> Bill:
    charge = Charge.of(attempt.status.id, plan.cost, listed, np.ones(len(listed), np.bool_))
    return Bill(charge, match, over_budget=listed[:0], payers=listed)


def _receive_totals(channel: Channel) -> Totals:
    try:
        totals = Totals.from_json(channel.receive_up_to("totals", _MAX_TOTALS_BYTES))
    except InputError:
        raise CheckFailedError("message") from None
    if totals.accepted + totals.refused > _MAX_TOTAL:
        raise CheckFailedError("message")
    return totals


def _digest(report: MonitoringReport) -> bytes:
    return hashlib.sha256(report.canonical(*_REGULATORS_WORD)).digest()


def _result(report: MonitoringReport) -> JobResult:
    return JobResult(people=report.people, missing=report.missing, report_json=report.to_json())
