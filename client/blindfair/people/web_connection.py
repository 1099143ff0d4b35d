"""The public API over HTTP, as the holder of a link reaches it. See crypto/envelope.py."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPException
from ssl import SSLCertVerificationError
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from google.protobuf import json_format
from google.protobuf.message import Message

from blindfair import errors
from blindfair.crypto.envelope import Envelope
from blindfair.documents.briefing import Acknowledgement, Briefing
from blindfair.documents.page_host import Site, is_loopback
from blindfair.errors import RefusedError, UnavailableError, VerificationError
from blindfair.files import MAX_DOCUMENT_BYTES
from blindfair.people.link import CohortPage
from blindfair.rpc.connection import CALL_SECONDS

Stub = TypeVar("Stub")

_TRIES = 4  # one each for a new key and an earlier change, and one to spare


class _NewKeyError(UnavailableError):
    """The regulator has restarted since its briefing."""


class WebConnection:
    """Stands in for a gRPC connection, so the generated stub works on it."""

    def __init__(self, page: CohortPage) -> None:
        self._page = page
        no_proxy = [ProxyHandler({})] if is_loopback(urlsplit(page.url).hostname or "") else []
        self._opener = build_opener(*no_proxy)

    @cached_property
    def briefing(self) -> Briefing:
        text = self._fetch(f"{self._api}cohorts/{self._page.digest.hex()}")
        briefing = Briefing.from_json(text)
        briefing.verify(self._page.digest)
        named, pin = briefing.cohort.proposal, self._site.pin
        if pin and (pin.regulator, pin.modeler) != (named.regulator, named.modeler):
            raise VerificationError("The link names other parties than the page's host knows.")
        return briefing

    @contextmanager
    def call(self, service: Callable[[Any], Stub]) -> Iterator[Stub]:
        yield service(self)

    def unary_unary(
        self, path: str, response_deserializer: Callable[[bytes], Message], **_: object
    ) -> Callable[[Message], Message]:
        def method(request: Message) -> Message:
            response = self._exchange(path.rpartition("/")[2], message_json(request))
            return json_format.ParseDict(
                response, response_deserializer(b""), ignore_unknown_fields=True
            )

        return method

    @cached_property
    def _site(self) -> Site:
        return Site.from_json(self._fetch(f"{self._page.url}site.json"))

    @cached_property
    def _api(self) -> str:
        return f"{self._site.regulator or self._page.url}api/"

    def _exchange(self, method: str, message: bytes) -> dict[str, Any]:
        seen = 0
        for _ in range(_TRIES):
            try:
                reply = self._send(method, Envelope(message, seen))
            except _NewKeyError:
                self.__dict__.pop("briefing", None)
                continue
            if reply.fault:
                raise errors.named(reply.fault.kind, reply.fault.message)
            if reply.changed is None:
                return reply.response or {}
            seen = reply.changed
        raise UnavailableError(f"The call to {self._page.url} did not get through. Try again.")

    def _send(self, method: str, envelope: Envelope) -> Acknowledgement:
        briefing = self.briefing
        sealed = envelope.seal(method, X25519PublicKey.from_public_bytes(briefing.call_key))
        text = envelope.unseal_reply(self._fetch(self._api + method, sealed))
        if text is None:
            raise VerificationError("The reply did not come from the regulator. Try again.")
        reply = Acknowledgement.from_json(text)
        reply.check_signature(briefing.regulator, "regulator")
        if reply.request != hashlib.sha256(sealed).hexdigest():
            raise VerificationError("The regulator's reply is for another call. Try again.")
        return reply

    def _fetch(self, url: str, body: bytes | None = None) -> bytes:
        request = Request(url, body, {"Content-Type": "application/octet-stream"} if body else {})
        try:
            with self._opener.open(request, timeout=CALL_SECONDS) as response:
                content: bytes = response.read(MAX_DOCUMENT_BYTES + 1)
                return content
        except HTTPError as error:
            error.close()
            raise self._explain(error.code) from None
        except (OSError, HTTPException) as error:
            if isinstance(error, URLError) and isinstance(error.reason, SSLCertVerificationError):
                raise RefusedError(
                    f"{url} has a TLS certificate that this computer does not trust. "
                    "Check the link, or tell the regulator."
                ) from None
            raise UnavailableError(
                f"{self._page.url} does not answer. Check the connection, and try again."
            ) from None

    def _explain(self, status: int) -> errors.BlindfairError:
        url = self._page.url
        match status:
            case HTTPStatus.CONFLICT:
                return _NewKeyError(f"The regulator at {url} has restarted. Try again.")
            case HTTPStatus.NOT_FOUND:
                return RefusedError(
                    f"{url} has no such cohort. Check the link, or ask for another."
                )
            case HTTPStatus.TOO_MANY_REQUESTS:
                return RefusedError(f"{url} has had too many calls from this address. Slow down.")
            case HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return RefusedError(f"The request is too large for {url}. Send less at a time.")
        return UnavailableError(f"{url} answered with HTTP status {status}. Try again later.")


def message_json(message: Message) -> bytes:
    """The message as JSON with its zeros, so that an upload's length hides its purposes."""
    fields = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json.dumps(fields, separators=(",", ":")).encode()
