"""What every call passes through: protocol version, role, rate, and errors without secrets."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import grpc

from blindfair import errors
from blindfair.crypto.identity import Party
from blindfair.rpc.connection import ERROR_HEADER, PROTOCOL_VERSION, VERSION_HEADER
from blindfair_services.daemon import access, telemetry
from blindfair_services.daemon.access import Caller

caller: ContextVar[Caller] = ContextVar("caller")

_PUBLIC_VERSIONS = ["1", PROTOCOL_VERSION]  # people's calls are the same in both
_CODES = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.VerificationError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.RefusedError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
}

Identify = Callable[[grpc.ServicerContext], Caller]


class RateLimit:
    """Names the caller on the public port, and lets one address make `rate` calls a second."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._second = 0
        self._calls: dict[str, int] = {}

    def identify(self, context: grpc.ServicerContext) -> Caller:
        address = context.peer().rpartition(":")[0]
        with self._lock:
            if (second := int(time.monotonic())) != self._second:
                self._second, self._calls = second, {}
            calls = self._calls[address] = self._calls.get(address, 0) + 1
        if calls > self._rate:
            raise errors.RefusedError(
                f"One address may make {self._rate:,} calls a second. Slow down, or send batches."
            )
        return Caller(access.PUBLIC)


class Guard(grpc.ServerInterceptor):
    def __init__(self, party: Party, identify: Identify) -> None:
        self._party, self._identify = party, identify

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None:
            return None
        version = dict(handler_call_details.invocation_metadata).get(VERSION_HEADER)
        kind = "_".join(
            "stream" if streams else "unary"
            for streams in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, kind)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            with self._checked(method, version, context):
                return behaviour(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._checked(method, version, context):
                yield from behaviour(request, context)

        return handler._replace(**{kind: stream if handler.response_streaming else answer})

    @contextmanager
    def _checked(
        self, method: str, version: str | None, context: grpc.ServicerContext
    ) -> Iterator[None]:
        admitted = False
        try:
            self._admit(method, context)
            admitted = True
            spoken = _PUBLIC_VERSIONS if caller.get().role == access.PUBLIC else [PROTOCOL_VERSION]
            if version is not None and version not in spoken:
                raise errors.RefusedError(
                    f"The {self._party} speaks protocol version {PROTOCOL_VERSION}, and its caller "
                    "another. Run releases of the same protocol version."
                )
            yield
        except Exception as raw:
            if isinstance(raw, grpc.RpcError) and not context.is_active():
                return  # the caller went away
            error = telemetry.safe(raw)
            code = _CODES.get(errors.family(error), grpc.StatusCode.ABORTED)
            if not admitted:
                code = grpc.StatusCode.PERMISSION_DENIED
            telemetry.CALLS.labels(method, code.name).inc()
            context.set_trailing_metadata(((ERROR_HEADER, errors.family(error).__name__),))
            context.abort(code, str(error)[:1000])
        telemetry.CALLS.labels(method, "OK").inc()

    def _admit(self, method: str, context: grpc.ServicerContext) -> None:
        who = self._identify(context)
        allowed = access.allowed_roles(self._party, method)
        if who.role not in allowed:
            telemetry.log.warning("wrong role", method=method, role=who.role)
            raise errors.RefusedError(
                f"Your certificate is for the wrong role: {who.role}. "
                f"This call needs {' or '.join(sorted(allowed))}."
            )
        caller.set(who)
