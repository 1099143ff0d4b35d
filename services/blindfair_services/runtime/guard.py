"""What every call passes through: protocol version, role, scope, rate, and errors without secrets.

`checked` knows no transport. `Guard` applies it to gRPC.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

import grpc

from blindfair import errors
from blindfair.crypto.identity import PARTIES, Party
from blindfair.rpc.connection import ERROR_HEADER, PROTOCOL_VERSION, VERSION_HEADER
from blindfair_services.runtime import access, telemetry
from blindfair_services.runtime.access import Caller

caller: ContextVar[Caller] = ContextVar("caller")

_CLIENT_VERSIONS = ["2", PROTOCOL_VERSION]  # only the calls between daemons differ
_MESSAGE_CHARACTERS = 1000
_CODES = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.VerificationError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.RefusedError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
}
_HTTP_STATUSES = {  # as in google/rpc/code.proto
    grpc.StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    grpc.StatusCode.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    grpc.StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    grpc.StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    grpc.StatusCode.ABORTED: HTTPStatus.CONFLICT,
}

Identify = Callable[[grpc.ServicerContext], Caller]


class TooFastError(errors.RefusedError):
    pass


class Rejection(Exception):
    """How a call failed, in words that its caller may see."""

    def __init__(self, code: grpc.StatusCode, error: errors.BlindfairError) -> None:
        self.code, self.http_status = code, _HTTP_STATUSES[code]
        if isinstance(error, TooFastError):
            self.http_status = HTTPStatus.TOO_MANY_REQUESTS
        self.family = errors.family(error).__name__
        self.message = str(error)[:_MESSAGE_CHARACTERS]


class RateLimit:
    """Names a caller of the public API, and lets one address make `rate` calls a second."""

    def __init__(self, rate: int, who: str = "address") -> None:
        self._rate, self._who = rate, who
        self._lock = threading.Lock()
        self._second = 0
        self._calls: dict[str, int] = {}

    def admit(self, address: str) -> Caller:
        with self._lock:
            if (second := int(time.monotonic())) != self._second:
                self._second, self._calls = second, {}
            calls = self._calls[address] = self._calls.get(address, 0) + 1
        if calls > self._rate:
            raise TooFastError(
                f"One {self._who} may make {self._rate:,} calls a second. "
                "Slow down, or send batches."
            )
        return Caller(access.PUBLIC)

    def identify(self, context: grpc.ServicerContext) -> Caller:
        return self.admit(address_of(context))


def address_of(context: grpc.ServicerContext) -> str:
    """The IP address in a peer such as ipv4:192.0.2.1:443 or ipv6:%5B::1%5D:443."""
    host = context.peer().partition(":")[2].rpartition(":")[0]
    return host.removeprefix("%5B").removesuffix("%5D")


@contextmanager
def checked(
    party: Party, method: str, identify: Callable[[], Caller], version: str | None = None
) -> Iterator[None]:
    """Admit a call to "/package.Service/Method" and set `caller`. Every error is a `Rejection`.

    `method` becomes a metric's label, so it must be one that exists.
    """
    admitted = False
    try:
        _admit(party, method, identify())
        admitted = True
        spoken = [PROTOCOL_VERSION] if caller.get().role in PARTIES else _CLIENT_VERSIONS
        if version is not None and version not in spoken:
            raise errors.RefusedError(
                f"The {party} speaks protocol version {PROTOCOL_VERSION}, and its caller "
                "another. Run releases of the same protocol version."
            )
        yield
    except Exception as raw:
        error = telemetry.safe(raw)
        code = _CODES.get(errors.family(error), grpc.StatusCode.ABORTED)
        if not admitted:
            code = grpc.StatusCode.PERMISSION_DENIED
        telemetry.CALLS.labels(method, code.name).inc()
        raise Rejection(code, error) from None
    telemetry.CALLS.labels(method, "OK").inc()


def _admit(party: Party, method: str, who: Caller) -> None:
    allowed = access.allowed_roles(party, method)
    if who.role not in allowed:
        telemetry.log.warning("wrong role", method=method, role=who.role)
        raise errors.RefusedError(
            f"Your certificate is for the wrong role: {who.role}. "
            f"This call needs {' or '.join(sorted(allowed))}."
        )
    if who.is_operator:
        who.require(*access.allowed_scopes(method))
    caller.set(who)


class Guard(grpc.ServerInterceptor):
    def __init__(self, party: Party, identify: Identify) -> None:
        self._party, self._identify = party, identify

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None:
            return None
        version = dict(handler_call_details.invocation_metadata).get(VERSION_HEADER)
        kind = kind_of(handler)
        behaviour = getattr(handler, kind)

        def run(request: Any, context: grpc.ServicerContext) -> Any:
            if handler.request_streaming:
                request = self._while_admitted(request, context)
            return behaviour(request, context)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with self._checked(method, version, context):
                return run(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._checked(method, version, context):
                yield from self._while_admitted(run(request, context), context)

        return handler._replace(**{kind: stream if handler.response_streaming else answer})

    def _while_admitted(self, messages: Any, context: grpc.ServicerContext) -> Any:
        """An operator's stream ends at the first message after their credential was removed."""

        def rechecked() -> Iterator[Any]:
            for message in messages:
                self._identify(context)
                yield message
            self._identify(context)  # or the end of an upload would still store it

        return rechecked() if caller.get().is_operator else messages

    @contextmanager
    def _checked(
        self, method: str, version: str | None, context: grpc.ServicerContext
    ) -> Iterator[None]:
        try:
            with checked(self._party, method, lambda: self._identify(context), version):
                try:
                    yield
                except grpc.RpcError:
                    if context.is_active():
                        raise
                    raise errors.JobError("The caller went away.") from None
        except Rejection as rejection:
            context.set_trailing_metadata(((ERROR_HEADER, rejection.family),))
            context.abort(rejection.code, rejection.message)


def kind_of(handler: Any) -> str:
    """The field of a gRPC method handler that holds its function, such as "unary_stream"."""
    streams = (handler.request_streaming, handler.response_streaming)
    return "_".join("stream" if one else "unary" for one in streams)
