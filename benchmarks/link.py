"""A wide-area link between two sites, as TCP proxies on loopback that delay and pace.

All connections share the link's two directions. It loses nothing and has no TCP slow start, so the
only windows that hold a sender back are gRPC's own.
"""

import math
import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

_CHUNK = 128 << 10
_BACKLOG_SECONDS = 0.01  # enough to keep the link busy while a thread oversleeps


@dataclass(frozen=True)
class Traffic:
    outward: int  # bytes
    inward: int
    streaming: float  # seconds for the middle 90% of the bytes, which leaves out opening rounds
    use: float  # the fraction of that time in which the busier direction was sending


class Link:
    def __init__(self, round_trip: float = 0, rate: float = math.inf) -> None:
        """In seconds, and in bits a second each way. Both may be changed between jobs."""
        self.round_trip, self.rate = round_trip, rate
        self._lock = threading.Lock()
        self._free_at = {True: 0.0, False: 0.0}
        self._chunks: list[tuple[float, float, int, bool]] = []  # start, end, bytes, outward
        self._listeners: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
            listener.close()

    def to(self, address: str, *, outward: bool) -> str:
        """An address that leads over the link to `address`, in the given direction."""
        listener = socket.create_server(("127.0.0.1", 0))
        self._listeners.append(listener)
        _spawn(self._accept, listener, address, outward)
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def forget(self) -> None:
        self._chunks = []

    def traffic(self) -> Traffic:
        """Since `forget`."""
        starts, ends, sizes, outward = np.array(sorted(self._chunks)).T
        first, last = np.searchsorted(sizes.cumsum(), np.array([0.05, 0.95]) * sizes.sum())
        begin, end = starts[first], ends[first : last + 1].max()
        busy = ends.clip(begin, end) - starts.clip(begin, end)
        busier = max(busy @ outward, busy @ (1 - outward))
        sent = int(sizes @ outward), int(sizes @ (1 - outward))
        return Traffic(*sent, float(end - begin), float(busier / (end - begin)))

    def _accept(self, listener: socket.socket, address: str, outward: bool) -> None:
        with suppress(OSError):
            while True:
                _spawn(self._connect, listener.accept()[0], address, outward)

    def _connect(self, near: socket.socket, address: str, outward: bool) -> None:
        host, _, port = address.rpartition(":")
        with near, suppress(OSError), socket.create_connection((host, int(port))) as far:
            back = _spawn(self._carry, far, near, not outward)
            self._carry(near, far, outward)
            back.join()

    def _carry(self, source: socket.socket, sink: socket.socket, outward: bool) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        flying: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()
        landing = _spawn(_land, flying, sink)
        with suppress(OSError):
            while chunk := source.recv(_CHUNK):
                with self._lock:
                    start = max(time.perf_counter(), self._free_at[outward])
                    end = self._free_at[outward] = start + 8 * len(chunk) / self.rate
                    self._chunks.append((start, end, len(chunk), outward))
                flying.put((end + self.round_trip / 2, chunk))
                _sleep_until(end - _BACKLOG_SECONDS)
        flying.put(None)
        landing.join()


def _land(flying: queue.SimpleQueue, sink: socket.socket) -> None:
    with suppress(OSError):
        for arrival, chunk in iter(flying.get, None):
            _sleep_until(arrival)
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


def _sleep_until(moment: float) -> None:
    if (seconds := moment - time.perf_counter()) > 0:
        time.sleep(seconds)


def _spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
