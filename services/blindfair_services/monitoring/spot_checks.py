"""How was this person counted? The regulator's side; the modeler's is audit/binding_service.py.

Inputs   A person's handle, from their link or from an id in the lender's register.
Output   For each monitored kind or system: the person's slot in the audit of their period.

The modeler opens the slot's binding, so it cannot show anything but what it fed in. The regulator
learns that one decision, and does not store it. The modeler learns who was asked about.

Only an examiner's word on the register makes a miscount. Any applicant could claim anything.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import cast, get_args

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair import cells
from blindfair.crypto import shares
from blindfair.documents.certificate import CohortName
from blindfair.documents.monitoring_terms import Monitored
from blindfair.errors import BlindfairError, InputError, RefusedError, UnavailableError
from blindfair.monitoring.history import MonitoringReport
from blindfair.monitoring.spot_check import Counted, SpotCheck, SpotFinding, SpotResult
from blindfair.monitoring.wording import spot_finding
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import audit_pb2, audit_pb2_grpc, cases_pb2
from blindfair_services.audit.bindings import COUNTED, Bindings, BoundAudit
from blindfair_services.audit.miscounts import Miscounts
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.question_ration import Pool, month_of, take_question
from blindfair_services.cohorts import first_answers
from blindfair_services.cohorts.shares import auditable_since
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.monitoring.periods import Periods
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity

_ANSWER_SECONDS = 10
_LOOK_SECONDS = 60
_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=2), timedelta(hours=1)

open_questions = sa.Table(
    "open_questions",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("subject", sa.LargeBinary, primary_key=True),  # blinded
    sa.Column("audit", sa.Text, primary_key=True),
    sa.Column("asked", sa.BigInteger, nullable=False),
    sa.Column("due", sa.BigInteger, nullable=False),
    sa.Column("retry_at", sa.BigInteger, nullable=False),
    info=schema.ERASED_WITH_PERSON,
)


@dataclass
class _Question:
    cohort: StoredCohort
    handle: bytes = field(repr=False)
    actor: Caller
    reachable: bool = True  # once it is not, or each kind would hold the call for long


@dataclass
class SpotChecks:
    identity: Identity
    database: Database
    cohorts: Cohorts
    periods: Periods
    bindings: Bindings
    miscounts: Miscounts
    modeler: Connection
    log: Log
    time_to_answer: timedelta

    def __post_init__(self) -> None:
        self.background = BackgroundTask("spot checks", self._retry)

    def Examine(
        self, request: cases_pb2.ExamineRequest, context: Context
    ) -> cases_pb2.ExamineResponse:
        cohort = self.cohorts.named(request.cohort)
        chosen = [
            one
            for one in _monitored(cohort)
            if cells.key(request.monitored) in ("", cells.key(one.name))
        ]
        if not chosen or (request.register and len(chosen) > 1):
            choices = cells.listed([one.name for one in cohort.terms.monitored])
            raise InputError(f"Name the kind of decision or the system, one of {choices}.")
        if request.register not in ("", *get_args(Counted)):
            raise InputError("Give what the register shows as accepted, refused or no decision.")
        handle = shares.handle(cohort.id, request.subject.strip(cells.SPACES))
        question = _Question(cohort, handle, caller.get())
        register = cast(Counted, request.register) or None
        findings = [self._finding(question, one, register) for one in chosen]
        return cases_pb2.ExamineResponse(check_json=self._signed(question, findings).to_json())

    def ask(self, cohort: StoredCohort, handle: bytes, actor: Caller) -> SpotCheck:
        """For a person whose token has been checked."""
        question = _Question(cohort, handle, actor)
        return self._signed(question, [self._finding(question, one) for one in _monitored(cohort)])

    def _signed(self, question: _Question, findings: list[SpotFinding]) -> SpotCheck:
        cohort = question.cohort
        for finding in findings:
            if finding.report:
                details = {"report": finding.report, "result": finding.result}
                self.log.count(question.actor, "spot check", 1, cohort=cohort.terms.name, **details)
        return SpotCheck(
            cohort=CohortName(name=cohort.terms.name, id=cohort.id.hex()),
            person=question.handle.hex(),
            findings=findings,
            issued=now(),
        ).sign(self.identity.signer)

    def _finding(
        self, question: _Question, monitored: Monitored, register: Counted | None = None
    ) -> SpotFinding:
        cohort, handle, name = question.cohort, question.handle, monitored.name
        first = first_answers.of(self.database, cohort.id, handle)
        answered = auditable_since(self.database, cohort.id, handle)
        periods = self.periods.of(cohort, monitored) if first and answered else []
        period = next((one for one in periods if one.since <= (first or 0) < one.until), None)
        if period is None or (answered or 0) > period.audit_at:
            return spot_finding(name, "not-monitored")
        if period.report is None:
            if period.waiting:
                return spot_finding(name, "waiting", until=clock.moment(period.audit_at))
            return spot_finding(name, "lost")
        report = MonitoringReport.from_json(period.report).id
        audit = self.bindings.get(cohort.id, report)
        row = self.bindings.kept_for(audit, handle) if audit else None
        if audit is None or row is None:
            return spot_finding(name, "left-out", report=report)

        index, due = self._open(question, audit, row)
        result: SpotResult
        counted = None if index is None else COUNTED.get(index)
        if due:
            result = "pending" if now() < due else "no-answer"
        elif counted is None:
            result = "left-out"
        else:
            result = "counted" if register in (None, counted) else "counted-otherwise"
            if register:  # so an examiner who was mistaken can take it back
                self.miscounts.record(
                    audit, handle, "register", register != counted, question.actor
                )
        window = {"since": audit.since, "until": audit.until}
        return spot_finding(name, result, report=report, counted=counted, due=due, **window)

    def _open(
        self, question: _Question, audit: BoundAudit, row: binding.Octets
    ) -> tuple[int | None, datetime | None]:
        """The index that the modeler shows, or else when its time to show one ends or ended."""
        if self.modeler.refusal:  # it cannot be asked, so it is not to blame
            raise RefusedError(f"This needs the modeler's answer. {self.modeler.refusal}")
        cohort, handle, actor = question.cohort, question.handle, question.actor
        wanted = Pool(month_of(now()), actor.is_operator)
        pool = take_question(self.database, cohort, handle, wanted, audit.people)
        if pool is None:
            raise RefusedError(
                "This month's questions about how people were counted are used up. Ask again next "
                "month, or challenge the decision's receipt, which is never rationed."
            )
        hashes, deposited = binding.split_regulator(row, audit.slots, audit.index_bits)
        request = audit_pb2.OpenSlotRequest(
            cohort=cohort.id,
            handle=handle,
            deposited_audit=audit.deposited,
            deposited_binding=deposited,
            **pool._asdict(),
        )
        index = None
        try:
            if question.reachable:
                with self.modeler.call(audit_pb2_grpc.BindingServiceStub) as modeler:
                    shown = modeler.OpenSlot(request, timeout=_ANSWER_SECONDS).hashes
                index = binding.shown_index(hashes, audit.index_bits, 0, shown)
        except BlindfairError as error:
            question.reachable = not isinstance(error, UnavailableError)
        due = self._keep_open(question, audit, is_answered=index is not None)
        if due is None or due <= now():
            self.miscounts.record(audit, handle, "silence", due is not None, actor)
        return index, due

    def _keep_open(
        self, question: _Question, audit: BoundAudit, *, is_answered: bool
    ) -> datetime | None:
        """Store or end an unanswered question. A refusal, or a false answer, ends the time left."""
        subject = self.bindings.cohort_key(question.cohort.id).blind(question.handle)
        key = {"cohort": question.cohort.id, "subject": subject, "audit": audit.id}
        with self.database.write() as db:
            if is_answered:
                db.execute(sa.delete(open_questions).filter_by(**key))
                return None
            earlier = db.execute(sa.select(open_questions).filter_by(**key)).first()
            present = now()
            asked = clock.moment(earlier.asked) if earlier else present
            due = clock.moment(earlier.due) if earlier else present + self.time_to_answer
            due = min(due, present) if question.reachable else due
            later = present + min(max((present - asked) / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            times = {"asked": asked, "due": due}
            times["retry_at"] = min(later, due) if present < due else later
            row = key | {column: clock.micros(moment) for column, moment in times.items()}
            db.execute(self.database.upsert(open_questions), row)
        self.background.wake()
        return due

    def _retry(self) -> float:
        """Ask again about one open question. Returns the seconds to wait before the next."""
        ours = {one.id: one for one in list(self.cohorts) if one.state != "expired"}
        query = sa.select(open_questions).where(open_questions.c.cohort.in_(ours))
        with self.database.read() as db:
            stored = db.execute(query.order_by(open_questions.c.retry_at).limit(1)).first()
        if stored is None or self.modeler.refusal:
            return _LOOK_SECONDS
        if stored.retry_at > clock.micros(now()):
            return _SHORTEST_PAUSE.total_seconds()
        handle = self.bindings.cohort_key(stored.cohort).unblind(stored.subject)
        question = _Question(ours[stored.cohort], handle, DAEMON)
        audit = self.bindings.get(stored.cohort, stored.audit)
        assert audit  # both go when the cohort expires
        if (row := self.bindings.kept_for(audit, handle)) is None:  # withdrawn meanwhile
            self._keep_open(question, audit, is_answered=True)
        else:
            self._open(question, audit, row)
        return 0


def _monitored(cohort: StoredCohort) -> tuple[Monitored, ...]:
    cohort.require_unexpired()
    if not cohort.terms.monitored:
        raise RefusedError(
            f"Cohort {cohort.terms.name} is not monitored, so nobody is counted each month. "
            "Challenge a decision's receipt to see how an audit counted it."
        )
    return cohort.terms.monitored
