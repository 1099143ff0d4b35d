"""People's submissions, withdrawals and status."""

import hmac
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import sqlalchemy as sa

from blindfair.crypto import shares
from blindfair.crypto.shares import KEY, MAX_BATCH, SealedShare
from blindfair.documents.terms import purpose_mask
from blindfair.errors import BlindfairError, InputError, RefusedError, UnavailableError
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime import clock, telemetry
from blindfair_services.runtime.database import Database

_RECALLED_AT_ONCE = 200  # in one write, which holds up every other modeler's


def token(cohort: StoredCohort, subject: bytes) -> bytes:
    return _mac(cohort, b"token", subject)


def check_tickets(cohort: StoredCohort, tickets: Sequence[pb.Ticket]) -> None:
    """Check people's tokens. This works in a closed cohort too, whose people keep their rights."""
    cohort.require_unexpired()
    if not 1 <= len(tickets) <= MAX_BATCH:
        raise InputError(f"A call takes from 1 to {MAX_BATCH:,} people.")
    for ticket in tickets:
        subject = ticket.subject
        if len(subject) != KEY or not hmac.compare_digest(token(cohort, subject), ticket.token):
            raise RefusedError(
                "An invitation's token is not valid, and nothing was stored. "
                "Use the invitation exactly as the regulator issued it."
            )


@dataclass
class _Call:
    """One call's submissions, while they wait for their turn at the disk."""

    cohort: StoredCohort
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

    def __post_init__(self) -> None:
        self._waiting: list[_Call] = []
        self._turn = threading.Lock()

    def submit(self, cohort: StoredCohort, request: pb.SubmitRequest) -> None:
        """Durable on return. Calls that arrive together share one write to the disk."""
        submissions = request.submissions
        check_tickets(cohort.require_open(), [one.ticket for one in submissions])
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
        check_tickets(cohort, [ticket])
        try:
            with self.database.write() as db:
                if cohort.state == "expired":
                    return
                update = ShareUpdate(cohort=cohort.id, subject=ticket.subject, stamp=clock.stamp())
                update.withdrawal = _withdrawal_mac(cohort, update)
                self.shares.withdraw(db, cohort, update)
                self.outbox.put_withdrawal(db, update)
        except UnavailableError:
            self.outbox.background.wake()  # the write may stand, with only our key left to destroy
            raise
        self.outbox.expedite(ticket.subject, cohort.id)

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
        check_tickets(cohort, [ticket])
        with self.database.read() as db:
            change = self.shares.latest(db, cohort.id, ticket.subject)
            pending = self.outbox.is_pending(db, cohort.id, ticket.subject)
        if change is None:
            return pb.GetStatusResponse(state="invited")
        is_lost = cohort.state == "lost" and change.state == "submitted"
        return pb.GetStatusResponse(
            state="unreadable" if is_lost else change.state,
            at=clock.timestamp(change.stamp),
            purposes=change.purposes,
            notice_version=change.notice or "",
            pending=pending,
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
                call.done, call.error = True, error

    def _store(self, cohort: StoredCohort, calls: list[_Call]) -> None:
        ours = [share for call in calls for share in call.ours]
        sealed = [one for call in calls for one in call.sealed]
        with self.database.write() as db:
            cohort.require_open()  # it may have been erased meanwhile
            if any(call.from_records for call in calls):
                self.cohorts.update(db, cohort.id, answers_from="records")
            stamps = clock.stamps(len(ours))
            slots = self.shares.put(db, cohort, ours, stamps)
            subjects = [share.subject for share in ours]
            self.outbox.put_shares(db, cohort.id, subjects, stamps, slots, sealed)


def _accept(cohort: StoredCohort, submissions: Sequence[pb.Submission]) -> _Call:
    bits, allowed = cohort.terms.answer_bits, purpose_mask(cohort.terms.purposes)
    size, call = shares.regulator_share_size(bits), _Call(cohort, [], [])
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
    return _mac(cohort, b"withdrawal", update.stamp.to_bytes(8, signed=True) + update.subject)


def _mac(cohort: StoredCohort, purpose: bytes, content: bytes) -> bytes:
    return blake2b(content, digest_size=KEY, key=cohort.secret, person=purpose).digest()
