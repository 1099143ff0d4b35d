"""Hand-off tickets, with which the modeler's own site sends an applicant to the page.

    regulator   key = MAC(the cohort's secret, "ticket key"), if the terms allow a hand-off
    modeler     ticket = handle, expiry, MAC(key, handle ‖ expiry)

The modeler can make a ticket for anyone at any time. So all rests on how little a ticket can do,
which tokens.py settles: it makes a person's first answer, and nothing else.
"""

import hmac
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair import cells
from blindfair.crypto import shares
from blindfair.crypto.shares import KEY, MAX_SUBJECT
from blindfair.errors import InputError, RefusedError, UnavailableError
from blindfair.people.link import CohortPage, HandOffLink
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import links_pb2 as pb
from blindfair.v1.links_pb2_grpc import TicketKeyServiceStub
from blindfair.v1.public_pb2 import Ticket
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata

LIFETIME = timedelta(hours=1)
_LOOK_SECONDS = 10  # for a cohort that was opened without its key, as after a restore
_CONTEXT = b"ticket key"

ticket_keys = sa.Table(
    "ticket_keys",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("box", sa.LargeBinary, nullable=False),  # sealed under the cohort's key
    info=ERASED_WITH_COHORT,
)


def _ticket_key(cohort: StoredCohort) -> bytes:
    return cohort.mac(b"ticket key", b"")


def _mac(key: bytes, handle: bytes, expires: int) -> bytes:
    content = handle + expires.to_bytes(8)
    return blake2b(content, digest_size=KEY, key=key, person=b"ticket").digest()


def is_genuine(cohort: StoredCohort, ticket: Ticket) -> bool:
    """The regulator's check."""
    expected = _mac(_ticket_key(cohort), ticket.subject, ticket.hand_off.expires)
    return cohort.terms.hand_off is not None and hmac.compare_digest(expected, ticket.hand_off.mac)


@dataclass
class TicketKeyService:
    """The regulator's side."""

    cohorts: Cohorts

    def GetTicketKey(
        self, request: pb.GetTicketKeyRequest, context: Context
    ) -> pb.GetTicketKeyResponse:
        cohort = self.cohorts.get(request.cohort)
        if cohort is None or not cohort.terms.hand_off:
            raise RefusedError("The regulator has no such cohort that allows hand-offs.")
        return pb.GetTicketKeyResponse(key=_ticket_key(cohort.require_open()))


class HandOffs:
    """The modeler's side. Making a link neither writes nor waits for the regulator."""

    def __init__(
        self,
        database: Database,
        cohorts: Cohorts,
        regulator: Connection,
        web_url: Callable[[], str | None],
    ) -> None:
        self._database, self._cohorts, self._regulator = database, cohorts, regulator
        self._web_url = web_url
        self._keys = {one.id: key for one in self._allowing() if (key := self._load(one))}
        self.background = BackgroundTask("ticket keys", self._fetch_missing)

    def link(self, cohort: str, subject: str) -> HandOffLink:
        """For the person with this id. `cohort` may be empty if just one allows hand-offs."""
        stored, subject = self._cohort(cohort), subject.strip(cells.SPACES)
        if not 1 <= len(subject) <= MAX_SUBJECT or not subject.isprintable():
            raise InputError(f"The subject id needs 1 to {MAX_SUBJECT} printable characters.")
        host, key = stored.terms.page_host, self._keys.get(stored.id)
        url = host.url if host else self._web_url()
        if not (key and url and stored.digest):
            self.background.wake()
            raise UnavailableError(
                f"The regulator has yet to give the ticket key or the page of cohort "
                f"{stored.terms.name}. It must be running, with its page on. Then try again."
            )
        handle, expires = shares.handle(stored.id, subject), int((now() + LIFETIME).timestamp())
        page = CohortPage(url, stored.digest)
        return HandOffLink(page, handle, _mac(key, handle, expires), expires)

    def MakeHandOffLink(
        self, request: pb.MakeHandOffLinkRequest, context: Context
    ) -> pb.MakeHandOffLinkResponse:
        return pb.MakeHandOffLinkResponse(link=str(self.link(request.cohort, request.subject)))

    def fetch_key(self, cohort: StoredCohort) -> None:
        """Ask the regulator for it, if the cohort's terms allow hand-offs."""
        if not cohort.terms.hand_off or cohort.id in self._keys:
            return
        with self._regulator.call(TicketKeyServiceStub) as regulator:
            key = regulator.GetTicketKey(pb.GetTicketKeyRequest(cohort=cohort.id)).key
        if len(key) != KEY:
            raise RefusedError("The regulator sent no usable ticket key. Run the same release.")
        with self._database.write() as db:
            box = self._database.vault.cohort_key(cohort.id).seal(key, _CONTEXT)
            db.execute(self._database.upsert(ticket_keys), {"cohort": cohort.id, "box": box})
        self._keys[cohort.id] = key

    def _cohort(self, name: str) -> StoredCohort:
        if not name:
            if len(allowing := self._allowing()) != 1:
                raise InputError(f"Name the cohort: {len(allowing)} open ones allow hand-offs.")
            return allowing[0]
        cohort = self._cohorts.named(name).require_open()
        if not cohort.terms.hand_off:
            raise RefusedError(
                f"The terms of cohort {name} allow no hand-off. The regulator must propose a "
                "cohort with a return address."
            )
        return cohort

    def _allowing(self) -> list[StoredCohort]:
        return [one for one in list(self._cohorts) if one.terms.hand_off and one.state == "open"]

    def _load(self, cohort: StoredCohort) -> bytes | None:
        with self._database.read() as db:
            box = db.scalar(sa.select(ticket_keys.c.box).where(ticket_keys.c.cohort == cohort.id))
        return box and self._database.vault.cohort_key(cohort.id).open(box, _CONTEXT)

    def _fetch_missing(self) -> float:
        for cohort in self._allowing():
            with suppress(RefusedError):  # or one that a restored regulator lost would bar the rest
                self.fetch_key(cohort)
        return _LOOK_SECONDS
