"""People's submissions, withdrawals and status."""

import hmac
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from blindfair.crypto import shares
from blindfair.crypto.shares import SealedShare
from blindfair.documents.terms import purpose_mask
from blindfair.errors import BlindfairError, InputError, RefusedError, UnavailableError
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.tokens import Tokens, by_another_link
from blindfair_services.runtime import clock, telemetry
from blindfair_services.runtime.database import Database

_RECALLED_AT_ONCE = 200  # in one write, which holds up every other modeler's


@dataclass
class _Call:
    """One call's submissions, while they wait for their turn at the disk."""

    cohort: StoredCohort
    tickets: list[pb.Ticket]
    ours: list[Share]
    sealed: list[bytes]
    from_records: bool = False
    done: bool = False
    error: BlindfairError | None = None


@dataclass
class Intake:
    database: Database
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox
    tokens: Tokens

    def __post_init__(self) -> None:
        self._waiting: list[_Call] = []
        self._turn = threading.Lock()

    def submit(self, cohort: StoredCohort, request: pb.SubmitRequest) -> None:
        """Durable on return. Calls that arrive together share one write to the disk."""
        submissions = request.submissions
        tickets = [one.ticket for one in submissions]
        self.tokens.screen(cohort.require_open(), tickets)
        if request.notice_version != cohort.notice_version:
            raise InputError("That is not the cohort's notice. Fetch the cohort and show its own.")
        mine = _accept(cohort, submissions)
        # Whoever sends several people's answers at once has held them, whatever it declares.
        mine.from_records = request.from_records or len(submissions) > 1
        self._waiting.append(mine)
        with self._turn:
            if not mine.done:
                self._write([self._waiting.pop(0) for _ in range(len(self._waiting))])
        if mine.error:
            raise mine.error
        telemetry.SUBMISSIONS.labels(self.cohorts.modeler).inc(len(mine.ours))
        self.outbox.background.wake()

    def withdraw(self, cohort: StoredCohort, ticket: pb.Ticket) -> None:
        """Our share is erased on return, and the modeler's too if it can be reached."""
        if cohort.state == "expired":
            return
        self.tokens.check(cohort, [ticket], to_answer=False)  # so no stranger waits for a write
        try:
            with self.database.write() as db:
                if cohort.state == "expired":
                    return
                self.tokens.admit_change(db, cohort, [ticket], to_answer=False)
                self._withdraw(db, cohort, ticket.subject)
        except UnavailableError:
            self.outbox.background.wake()  # the write may stand, with only our key left to destroy
            raise
        self.outbox.expedite(ticket.subject, cohort.id)

    def withdraw_answers(
        self, db: sa.Connection, cohort: StoredCohort, subjects: Sequence[bytes]
    ) -> None:
        """On the operator's word, for those of these people who have answers here."""
        for subject in subjects:
            change = self.shares.latest(db, cohort.id, subject)
            if change and change.state in ("submitted", "unreadable"):
                self._withdraw(db, cohort, subject)

    def _withdraw(self, db: sa.Connection, cohort: StoredCohort, subject: bytes) -> None:
        update = ShareUpdate(cohort=cohort.id, subject=subject, stamp=clock.stamp())
        update.withdrawal = _withdrawal_mac(cohort, update)
        self.shares.withdraw(db, cohort, update)
        self.outbox.put_withdrawal(db, update)

    def recall_withdrawals(self, updates: Sequence[ShareUpdate]) -> None:
        """Those that the modeler remembers and that a restored backup of ours may lack."""
        for start in range(0, len(updates), _RECALLED_AT_ONCE):
            with self.database.write() as db:
                for update in updates[start : start + _RECALLED_AT_ONCE]:
                    self._recall_withdrawal(db, update)

    def _recall_withdrawal(self, db: sa.Connection, update: ShareUpdate) -> None:
        cohort = self.cohorts.get(update.cohort)
        if cohort is None or cohort.state == "expired":
            return
        genuine = hmac.compare_digest(update.withdrawal, _withdrawal_mac(cohort, update))
        if genuine and self.shares.withdraw(db, cohort, update):
            self.outbox.put_withdrawal(db, update)

    def status(self, cohort: StoredCohort, ticket: pb.Ticket) -> pb.GetStatusResponse:
        if cohort.state == "expired":
            return pb.GetStatusResponse(state="expired")
        with self.database.read() as db:
            ((shown, rank),) = self.tokens.identify(db, cohort, [ticket])
            if shown not in ("invitation", "own token"):
                return pb.GetStatusResponse(state="invited" if shown == "ticket" else shown)
            change = self.shares.latest(db, cohort.id, ticket.subject)
            pending = self.outbox.is_pending(db, cohort.id, ticket.subject)
        if change is None:
            return pb.GetStatusResponse(state="invited", link_from_hand_off=shown == "own token")
        is_lost = cohort.state == "lost" and change.state == "submitted"
        return pb.GetStatusResponse(
            state="unreadable" if is_lost else change.state,
            at=clock.timestamp(change.stamp),
            purposes=change.purposes,
            notice_version=change.notice or "",
            pending=pending,
            by_another_link=by_another_link(shown, rank, change.stamp),
            link_from_hand_off=shown == "own token",
        )

    def _write(self, calls: list[_Call]) -> None:
        by_cohort = defaultdict(list)
        for call in calls:
            by_cohort[call.cohort.id].append(call)
        for alike in by_cohort.values():
            error = None
            try:
                self._store(alike[0].cohort, alike)
            except Exception as raw:
                error = telemetry.safe(raw)
            for call in alike:
                call.done, call.error = True, call.error or error

    def _store(self, cohort: StoredCohort, calls: list[_Call]) -> None:
        # Hand-offs go first, or a ticket could replace an answer that is in this same write.
        calls = sorted(calls, key=lambda call: not call.tickets[0].HasField("hand_off"))
        with self.database.write() as db:
            cohort.require_open()  # it may have been erased meanwhile
            for call in calls:
                try:
                    self.tokens.admit_change(db, cohort, call.tickets, to_answer=True)
                except RefusedError as error:
                    call.error = error
            calls = [call for call in calls if call.error is None]
            if not calls:
                return
            ours = [share for call in calls for share in call.ours]
            sealed = [one for call in calls for one in call.sealed]
            if any(call.from_records for call in calls):
                self.cohorts.update(db, cohort.id, answers_from="records")
            stamps = clock.stamps(len(ours))
            slots = self.shares.put(db, cohort, ours, stamps)
            subjects = [share.subject for share in ours]
            self.outbox.put_shares(db, cohort.id, subjects, stamps, slots, sealed)


def _accept(cohort: StoredCohort, submissions: Sequence[pb.Submission]) -> _Call:
    bits, allowed = cohort.terms.answer_bits, purpose_mask(cohort.terms.purposes)
    size = shares.regulator_share_size(bits)
    call = _Call(cohort, [one.ticket for one in submissions], [], [])
    for submission in submissions:
        subject, purposes = submission.ticket.subject, submission.purposes
        ours, theirs = submission.regulator_share, submission.sealed_share
        sealed = SealedShare.parse(theirs, bits)
        if sealed is None or len(ours) != size or purposes & ~allowed:
            raise InputError("A submission does not fit this cohort's attributes and purposes.")
        if sealed.version == 1:
            raise RefusedError("Shares of version 1 are no longer taken. Update the client.")
        content = shares.accept_upload(ours, sealed, bits, purposes, subject)
        if content is None:
            raise InputError("A submission's two shares do not belong together. Split it again.")
        call.ours.append(Share(subject, purposes, content))
        call.sealed.append(theirs)
    return call


def _withdrawal_mac(cohort: StoredCohort, update: ShareUpdate) -> bytes:
    return cohort.mac(b"withdrawal", update.stamp.to_bytes(8, signed=True) + update.subject)
