"""Which tokens speak for a person, at the regulator.

    rank of their record    valid tokens
    0 (none)                the invitation's. A hand-off ticket can make their first answer
    HANDED_OFF              the invitation's, and the one that came with that first answer
    HAND_OFF_ENDED          the invitation's, which has since been used to answer or withdraw
    a later time stamp      only that of the invitation that replaced all others at that time

An invitation's token is a MAC, so it can be given again and is not stored. A ticket never yields
it. The page that uses a ticket draws a token of its own, of which only a hash is stored. So even a
modeler that answers in a person's place has no hold on what that person does with an invitation.
"""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

import sqlalchemy as sa

from blindfair.crypto.shares import KEY, MAX_BATCH
from blindfair.errors import InputError, RefusedError
from blindfair.record import now
from blindfair.v1.peer_pb2 import LinkRecord
from blindfair.v1.public_pb2 import Ticket
from blindfair_services.cohorts import hand_off
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database

HANDED_OFF, HAND_OFF_ENDED = 1, 2
_RECALLED_AT_ONCE = 1000  # in one write, which holds up every other modeler's

# What a caller has shown. The last three are genuine hand-off tickets.
Shown = Literal["invitation", "own token", "ticket", "ticket-used", "ticket-expired"]
_REFUSALS: dict[Shown, str] = {
    "ticket": "A hand-off link can make a first answer, and nothing else.",
    "ticket-used": "A hand-off link can make only a first answer, and nothing was stored. "
    "Use your own link, or ask the regulator for a new one.",
    "ticket-expired": "This hand-off link has expired, and nothing was stored. Get a new one.",
}


@dataclass
class Tokens:
    database: Database
    cohorts: Cohorts
    shares: Shares
    records: LinkRecords
    outbox: Outbox

    def current(self, cohort: StoredCohort, subjects: Sequence[bytes]) -> list[bytes]:
        """The tokens of these people's invitations."""
        with self.database.read() as db:
            ranks = self.records.ranks(db, cohort.id, subjects)
        return [_token(cohort, *person) for person in zip(subjects, ranks, strict=True)]

    def check(self, cohort: StoredCohort, tickets: Sequence[Ticket], *, to_answer: bool) -> None:
        """This works in a closed cohort too, whose people keep their rights."""
        with self.database.read() as db:
            _require(self.identify(db, cohort, tickets), to_answer)

    def screen(self, cohort: StoredCohort, tickets: Sequence[Ticket]) -> None:
        """Keep strangers from waiting for a write, in which `admit_change` has the last word.

        Most people show their first invitation, which needs no read to be told from a forgery.
        """
        _check_form(tickets)
        if not all(_is_invitation(cohort, ticket, 0) for ticket in tickets):
            self.check(cohort, tickets, to_answer=True)

    def identify(
        self, db: sa.Connection, cohort: StoredCohort, tickets: Sequence[Ticket]
    ) -> list[tuple[Shown, int]]:
        """What each caller has shown, and the rank of their record."""
        cohort.require_unexpired()
        _check_form(tickets)
        ranks = self.records.ranks(db, cohort.id, [ticket.subject for ticket in tickets])
        return [
            (self._shown(db, cohort, ticket, rank), rank)
            for ticket, rank in zip(tickets, ranks, strict=True)
        ]

    def admit_change(
        self, db: sa.Connection, cohort: StoredCohort, tickets: Sequence[Ticket], *, to_answer: bool
    ) -> None:
        """Call this in the write that makes the change, so that no link can end in between."""
        found = self.identify(db, cohort, tickets)
        _require(found, to_answer)
        records = []
        for ticket, (shown, rank) in zip(tickets, found, strict=True):
            if shown == "ticket":
                records.append(_record(cohort, ticket.subject, HANDED_OFF, _hash(ticket)))
            elif shown == "invitation" and rank == HANDED_OFF:
                records.append(_record(cohort, ticket.subject, HAND_OFF_ENDED))
        if records:
            self._publish(db, cohort, records)

    def replace(self, db: sa.Connection, cohort: StoredCohort, subjects: Sequence[bytes]) -> None:
        """End all of these people's links and tickets. `current` then gives new tokens."""
        rank = clock.stamp(after=max(self.records.ranks(db, cohort.id, subjects)))
        self._publish(db, cohort, [_record(cohort, subject, rank) for subject in subjects])

    def recall(self, records: Sequence[LinkRecord]) -> None:
        """Those that the modeler remembers and that a restored backup of ours may lack."""
        for id in {record.cohort for record in records}:
            if (cohort := self.cohorts.get(id)) is None or cohort.state == "expired":
                continue
            genuine = [one for one in records if _is_genuine(cohort, one)]
            with self.database.read() as db:
                ranks = self.records.ranks(db, id, [one.subject for one in genuine])
            news = [one for one, rank in zip(genuine, ranks, strict=True) if one.rank > rank]
            for start in range(0, len(news), _RECALLED_AT_ONCE):
                with self.database.write() as db:
                    if cohort.state != "expired":
                        self.records.put(db, id, news[start : start + _RECALLED_AT_ONCE])

    def _shown(self, db: sa.Connection, cohort: StoredCohort, ticket: Ticket, rank: int) -> Shown:
        subject = ticket.subject
        if _is_invitation(cohort, ticket, rank):
            return "invitation"
        if rank == HANDED_OFF:
            stored = self.records.token_hash(db, cohort.id, subject)
            if hmac.compare_digest(_hash(ticket), stored):
                return "own token"
        if not ticket.HasField("hand_off") or not hand_off.is_genuine(cohort, ticket):
            raise _not_valid()
        if ticket.hand_off.expires <= now().timestamp():
            return "ticket-expired"
        # A withdrawal counts as a change, and its trace outlasts the answers.
        return "ticket-used" if rank or self.shares.latest(db, cohort.id, subject) else "ticket"

    def _publish(self, db: sa.Connection, cohort: StoredCohort, records: list[LinkRecord]) -> None:
        self.records.put(db, cohort.id, records)
        self.outbox.put_link_records(db, cohort.id, records)


def modeler_may_hold_link(
    db: sa.Connection, cohort: StoredCohort, subject: bytes, records: LinkRecords, shares: Shares
) -> bool:
    """Whether a ticket has given someone a link in this person's name, or still can."""
    if not cohort.terms.hand_off:
        return False
    (rank,) = records.ranks(db, cohort.id, [subject])
    return rank == HANDED_OFF or not (rank or shares.latest(db, cohort.id, subject))


def by_another_link(shown: Shown, rank: int, changed: int) -> bool:
    """Whether the change with the stamp `changed` was made with another link than the one shown."""
    return shown == "invitation" and (rank == HANDED_OFF or rank > changed)


def _check_form(tickets: Sequence[Ticket]) -> None:
    if not 1 <= len(tickets) <= MAX_BATCH:
        raise InputError(f"A call takes from 1 to {MAX_BATCH:,} people.")
    if any(len(one.subject) != KEY or len(one.token) != KEY for one in tickets):
        raise _not_valid()


def _is_invitation(cohort: StoredCohort, ticket: Ticket, rank: int) -> bool:
    return hmac.compare_digest(ticket.token, _token(cohort, ticket.subject, rank))


def _require(found: list[tuple[Shown, int]], to_answer: bool) -> None:
    may_use_ticket = to_answer and len(found) == 1
    for shown, _ in found:
        if shown in _REFUSALS and not (shown == "ticket" and may_use_ticket):
            raise RefusedError(_REFUSALS[shown])


def _not_valid() -> RefusedError:
    return RefusedError(
        "An invitation's token is not valid, and nothing was stored. A newer link may have "
        "replaced it. Use the latest one, exactly as the regulator issued it."
    )


def _token(cohort: StoredCohort, subject: bytes, rank: int) -> bytes:
    replaced_at = rank.to_bytes(8) if rank > HAND_OFF_ENDED else b""
    return cohort.mac(b"token", subject + replaced_at)


def _hash(ticket: Ticket) -> bytes:
    return blake2b(ticket.token, digest_size=KEY, salt=ticket.subject, person=b"own token").digest()


def _record(cohort: StoredCohort, subject: bytes, rank: int, token_hash: bytes = b"") -> LinkRecord:
    mac = cohort.mac(b"link record", rank.to_bytes(8, signed=True) + subject + token_hash)
    return LinkRecord(cohort=cohort.id, subject=subject, rank=rank, token_hash=token_hash, mac=mac)


def _is_genuine(cohort: StoredCohort, record: LinkRecord) -> bool:
    if record.cohort != cohort.id or len(record.subject) != KEY:
        return False
    ours = _record(cohort, record.subject, record.rank, record.token_hash)
    return hmac.compare_digest(record.mac, ours.mac)
