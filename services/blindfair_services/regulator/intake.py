"""People's submissions, withdrawals and status."""

import hmac
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa

from blindfair.crypto import shares
from blindfair.crypto.shares import KEY, MAX_BATCH
from blindfair.documents.terms import purpose_mask
from blindfair.errors import BlindfairError, InputError, RefusedError
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.daemon import clock, telemetry
from blindfair_services.daemon.database import Database
from blindfair_services.store import schema
from blindfair_services.store.cohorts import Cohorts, StoredCohort
from blindfair_services.store.erasure import Janitor
from blindfair_services.store.outbox import Outbox
from blindfair_services.store.shares import Shares, share_row


def token(cohort: StoredCohort, subject: bytes) -> bytes:
    return _mac(cohort, b"token", subject)


def check_tickets(cohort: StoredCohort, tickets: Sequence[pb.Ticket]) -> None:
    cohort.require_open()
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
class _Waiting:
    cohort: StoredCohort
    rows: list[dict[str, Any]]
    updates: list[ShareUpdate]
    done: bool = False
    error: BlindfairError | None = None


@dataclass
class Intake:
    database: Database
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox
    janitor: Janitor

    def __post_init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._turn = threading.Lock()
        with self.database.read() as db:  # or a clock that was set back would drop changes
            for table in (schema.shares, schema.outbox):
                clock.stamp(after=db.scalar(sa.select(sa.func.max(table.c.stamp))) or 0)

    def submit(self, cohort: StoredCohort, request: pb.SubmitRequest) -> None:
        """Durable on return. Calls that arrive together share one write to the disk."""
        check_tickets(cohort, [submission.ticket for submission in request.submissions])
        if request.notice_version != cohort.notice_version:
            raise InputError("That is not the cohort's notice. Fetch the cohort and show its own.")
        mine = self._prepare(cohort, request.submissions)
        self._waiting.append(mine)
        with self._turn:
            if not mine.done:
                self._write([self._waiting.pop(0) for _ in range(len(self._waiting))])
        if mine.error:
            raise mine.error
        telemetry.SUBMISSIONS.inc(len(mine.rows))
        self.outbox.chore.wake()

    def withdraw(self, cohort: StoredCohort, ticket: pb.Ticket) -> None:
        if cohort.state == "expired":
            return
        check_tickets(cohort, [ticket])
        with self.database.write() as db:
            update = ShareUpdate(cohort=cohort.id, subject=ticket.subject, stamp=clock.stamp())
            update.withdrawal = _withdrawal_mac(cohort, update)
            self.shares.withdraw(db, cohort, update)
            self.outbox.put_shares(db, [update])
        self.janitor.scrub()
        self.outbox.expedite(ticket.subject, cohort.id)

    def recall_withdrawal(self, db: sa.Connection, update: ShareUpdate) -> None:
        """One that the modeler remembers and that a restored backup of ours may lack."""
        cohort = self.cohorts.get(update.cohort)
        if cohort is None or cohort.state != "open":
            return
        genuine = hmac.compare_digest(update.withdrawal, _withdrawal_mac(cohort, update))
        if genuine and self.shares.withdraw(db, cohort, update):
            self.outbox.put_shares(db, [update])

    def status(self, cohort: StoredCohort, ticket: pb.Ticket) -> pb.GetStatusResponse:
        if cohort.state == "expired":
            return pb.GetStatusResponse(state="expired")
        check_tickets(cohort, [ticket])
        stored, waiting = schema.shares.c, schema.outbox.c
        pending = sa.exists().where(waiting.cohort == cohort.id, waiting.item == ticket.subject)
        query = sa.select(stored.stamp, stored.purposes, stored.notice, pending.label("pending"))
        with self.database.read() as db:
            person = (stored.cohort == cohort.id, stored.subject == ticket.subject)
            row = db.execute(query.where(*person)).first()
        if row is None:
            return pb.GetStatusResponse(state="invited")
        return pb.GetStatusResponse(
            state="submitted" if row.notice else "withdrawn",
            at=clock.timestamp(row.stamp),
            purposes=row.purposes,
            notice_version=row.notice,
            pending=row.pending,
        )

    def _prepare(self, cohort: StoredCohort, submissions: Sequence[pb.Submission]) -> _Waiting:
        bits, allowed = cohort.terms.answer_bits, purpose_mask(cohort.terms.purposes)
        sizes = (shares.regulator_share_size(bits), shares.sealed_share_size(bits))
        waiting = _Waiting(cohort, [], [])
        for submission in submissions:
            subject, purposes = submission.ticket.subject, submission.purposes
            ours, sealed = submission.regulator_share, submission.sealed_share
            if (len(ours), len(sealed)) != sizes or purposes & ~allowed:
                raise InputError("A submission does not fit this cohort's attributes and purposes.")
            share = shares.accept(ours, bits, purposes, subject)
            waiting.rows.append(share_row(cohort, subject, 0, purposes, share))
            waiting.updates.append(
                ShareUpdate(cohort=cohort.id, subject=subject, sealed_share=sealed)
            )
        return waiting

    def _write(self, batch: list[_Waiting]) -> None:
        try:
            with self.database.write() as db:
                rows, updates = [], []
                for waiting in batch:
                    if waiting.cohort.state == "open":  # it may have been erased meanwhile
                        rows += waiting.rows
                        updates += waiting.updates
                    else:
                        waiting.error = RefusedError("The cohort has just expired.")
                for row, update in zip(rows, updates, strict=True):
                    row["stamp"] = update.stamp = clock.stamp()
                self.shares.put(db, rows)
                self.outbox.put_shares(db, updates)
        except Exception as error:
            for waiting in batch:
                waiting.error = telemetry.safe(error)
        for waiting in batch:
            waiting.done = True


def _withdrawal_mac(cohort: StoredCohort, update: ShareUpdate) -> bytes:
    return _mac(cohort, b"withdrawal", update.stamp.to_bytes(8, signed=True) + update.subject)


def _mac(cohort: StoredCohort, purpose: bytes, content: bytes) -> bytes:
    return blake2b(content, digest_size=KEY, key=cohort.secret, person=purpose).digest()
