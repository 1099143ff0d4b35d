"""Keeping callers who stall from using up a port that anyone may call.

A call holds a thread while it waits for its caller: until its request has arrived, or for as long
as a stream such as a health watch stays open. Such calls get a fixed number of places. When those
are full, the address that holds the most loses its oldest. So there is always room for a caller who
sends a request promptly, even one behind the same proxy as the caller who stalls.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from blindfair.errors import InputError
from blindfair_services.runtime.guard import address_of, kind_of

Cancel = Callable[[], object]


class WaitingRoom(grpc.ServerInterceptor):
    def __init__(self, places: int) -> None:
        self._free = places
        self._lock = threading.Lock()
        self._waiting: dict[str, list[Cancel]] = {}  # for each address, oldest first

    @contextmanager
    def place(self, address: str, cancel: Cancel) -> Iterator[None]:
        """Wait for a caller inside this block. `cancel` must end that wait."""
        evicted = None
        with self._lock:
            if not self._free:
                greediest = max(self._waiting, key=lambda one: len(self._waiting[one]))
                evicted = self._waiting[greediest][0]
                self._leave(greediest, evicted)
            self._waiting.setdefault(address, []).append(cancel)
            self._free -= 1
        try:
            if evicted:
                evicted()
            yield
        finally:
            with self._lock:
                if cancel in self._waiting.get(address, ()):
                    self._leave(address, cancel)

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        """Takes every request as a stream: gRPC waits for a single one before we see the call."""
        handler = continuation(handler_call_details)
        if handler is None:
            return None
        behaviour = getattr(handler, kind_of(handler))

        def answer(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            with self.place(address_of(context), context.cancel):
                request = _arrived(handler, requests, context)
            return behaviour(request, context)

        def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
            with self.place(address_of(context), context.cancel):
                yield from behaviour(_arrived(handler, requests, context), context)

        return handler._replace(request_streaming=True, stream_unary=answer, stream_stream=stream)

    def _leave(self, address: str, cancel: Cancel) -> None:
        self._waiting[address].remove(cancel)
        self._free += 1
        if not self._waiting[address]:
            del self._waiting[address]


def request_of(handler: Any, requests: Iterator[Any]) -> Any:
    """What a handler takes, from a call that was received as a stream."""
    request = requests if handler.request_streaming else next(requests, None)
    if request is None:
        raise InputError("The call has no request.")
    return request


def _arrived(handler: Any, requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
    try:
        return request_of(handler, requests)
    except InputError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
