"""The public API in sealed envelopes. Each call goes to the same service as over gRPC."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from google.protobuf import json_format, message_factory
from google.protobuf.message import Message

from blindfair.crypto.envelope import Envelope
from blindfair.documents import earlier_notice
from blindfair.documents.agreement import Cohort
from blindfair.documents.briefing import Acknowledgement, Briefing, Fault
from blindfair.errors import InputError, JobError
from blindfair.record import parse_json
from blindfair.v1 import public_pb2 as pb
from blindfair_services.cohorts.shares import last_change
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import guard
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.server import Identity

SERVICE = pb.DESCRIPTOR.services_by_name["PublicService"]
METHODS = {
    method.name: message_factory.GetMessageClass(method.input_type)
    for method in SERVICE.methods
    if not method.client_streaming and not method.server_streaming
}

_MAX_VALUES = 50_000  # a full batch of submissions has a third as many


class SealedCalls:
    def __init__(
        self,
        identity: Identity,
        database: Database,
        cohorts: Callable[[], Iterable[StoredCohort]],
        service: Any,
    ) -> None:
        self._identity, self._database = identity, database
        self._cohorts, self._service = cohorts, service
        self._key = X25519PrivateKey.generate()  # so recorded calls cannot be opened later
        self.call_key = self._key.public_key().public_bytes_raw()
        self._turns = _Turns()
        self._brief = cache(self._sign_briefing)

    def briefing(self, digest: bytes) -> bytes | None:
        cohort = next((one for one in self._cohorts() if one.digest == digest), None)
        return self._brief(cohort.countersigned) if cohort else None

    def answer(self, method: str, sealed: bytes, identify: Callable[[], Caller]) -> bytes:
        """The sealed reply. Raises a `Rejection` if the call ends before its envelope is open."""
        envelope, request = None, hashlib.sha256(sealed).hexdigest()
        try:
            with guard.checked("regulator", f"/{SERVICE.full_name}/{method}", identify):
                envelope = Envelope.unseal(sealed, method, self._key)
                if envelope is None:
                    raise JobError("The call does not open. Fetch the briefing, and seal it again.")
                reply = self._carry_out(method, envelope, request)
        except guard.Rejection as rejection:
            if envelope is None:
                raise
            fault = Fault(kind=rejection.family, message=rejection.message)
            reply = Acknowledgement(request=request, fault=fault)
        return envelope.seal_reply(reply.sign(self._identity.signer).model_dump_json().encode())

    def _carry_out(self, method: str, envelope: Envelope, request: str) -> Acknowledgement:
        try:
            fields = parse_json(envelope.message, _MAX_VALUES)
            message = json_format.ParseDict(fields, METHODS[method]())
        except (json_format.ParseError, TypeError, ValueError, RecursionError):
            raise InputError(f"The call holds no {method} request in protobuf's JSON.") from None
        cohort, tickets = _changes(message)
        with self._turns.of([cohort + ticket.subject + ticket.token for ticket in tickets]):
            if (changed := self._last_change(cohort, tickets)) > envelope.seen:
                return Acknowledgement(request=request, changed=changed)
            response = getattr(self._service, method)(message, None)
        return Acknowledgement(request=request, response=json_format.MessageToDict(response))

    def _last_change(self, cohort: bytes, tickets: Sequence[pb.Ticket]) -> int:
        """When any of these people last submitted or withdrew. Only they may learn it."""
        stored = next((one for one in self._cohorts() if one.id == cohort), None)
        if not tickets or stored is None or stored.state == "expired":
            return 0  # the service answers these, and changes nothing
        self._service.CheckTickets(pb.CheckTicketsRequest(cohort=cohort, tickets=tickets), None)
        return last_change(self._database, cohort, [ticket.subject for ticket in tickets])

    def _sign_briefing(self, countersigned: str) -> bytes:
        cohort = Cohort.from_json(countersigned)
        terms = cohort.proposal.terms
        briefing = Briefing(
            signed_cohort=cohort.canonical("signature").decode(),
            countersignature=cohort.signature,
            cohort_id=cohort.proposal.id,
            regulator_root=self._identity.roots["regulator"].public_bytes(Encoding.DER),
            call_key=self.call_key,
            explanation=None if terms.explanation else earlier_notice.explain(terms.exposure),
        )
        return briefing.sign(self._identity.signer).model_dump_json().encode()


def _changes(message: Message) -> tuple[bytes, list[pb.Ticket]]:
    """The cohort and the people whose answers a request would change."""
    if isinstance(message, pb.SubmitRequest):
        return message.cohort, [submission.ticket for submission in message.submissions]
    if isinstance(message, pb.WithdrawRequest):
        return message.cohort, [message.ticket]
    return b"", []


class _Turns:
    """One change at a time for each person, or a held-back answer could overtake a withdrawal."""

    def __init__(self) -> None:
        self._busy: set[bytes] = set()
        self._freed = threading.Condition()

    @contextmanager
    def of(self, people: Sequence[bytes]) -> Iterator[None]:
        with self._freed:
            self._freed.wait_for(lambda: self._busy.isdisjoint(people))
            self._busy.update(people)
        try:
            yield
        finally:
            with self._freed:
                self._busy.difference_update(people)
                self._freed.notify_all()
