"""Each modeler's part of the ports and the disk, so that none can crowd out the others."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.guard import RateLimit, TooFastError, caller, kind_of
from blindfair_services.runtime.waiting_room import request_of

CALLS_AT_ONCE = 16  # a modeler's daemon needs about four
CALLS_A_SECOND = 100
OFFERED_BYTES_AN_HOUR = 128 << 20
_LEAST_OFFER_BYTES = 16 << 10  # each also leaves entries in the log


class OfferRation:
    """One modeler's. A job is stored before it is checked, so refused ones could fill the disk."""

    def __init__(self) -> None:
        self._hour = self._bytes = 0

    def take(self, size: int) -> None:
        """Count a job whose spec has `size` bytes, or refuse it. Call this under a lock."""
        if (hour := int(time.monotonic() // 3600)) != self._hour:
            self._hour, self._bytes = hour, 0
        used = self._bytes + max(size, _LEAST_OFFER_BYTES)
        if used > OFFERED_BYTES_AN_HOUR:
            raise Refusal("offers", "The modeler has sent too many jobs within an hour.")
        self._bytes = used


class ModelerRations(grpc.ServerInterceptor):
    """Goes after the `Guard`, which names the caller and turns our errors into replies."""

    def __init__(self) -> None:
        self._rate = RateLimit(CALLS_A_SECOND, "modeler")
        self._lock = threading.Lock()
        self._open: Counter[str] = Counter()

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        """Takes every request as a stream, so that a call counts while it keeps us waiting."""
        handler = continuation(handler_call_details)
        if handler is None:
            return None
        behaviour = getattr(handler, kind_of(handler))

        def answer(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            with self._counted():
                return behaviour(request_of(handler, requests), context)

        def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
            with self._counted():
                yield from behaviour(request_of(handler, requests), context)

        return handler._replace(request_streaming=True, stream_unary=answer, stream_stream=stream)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        modeler = caller.get().modeler
        if not modeler:
            yield
            return
        self._rate.admit(modeler)
        with self._lock:
            if self._open[modeler] >= CALLS_AT_ONCE:
                raise TooFastError(
                    f"One modeler may have {CALLS_AT_ONCE} calls open. Wait for some to end."
                )
            self._open[modeler] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open[modeler] -= 1
