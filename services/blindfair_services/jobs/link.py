"""One job's gRPC stream, as the transport of a channel.

Threads of their own read and write the stream, or back-pressure would deadlock two parties that
both send. Each direction buffers a bounded number of bytes.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

import grpc

from blindfair.errors import BlindfairError, JobError, UnavailableError
from blindfair.v1.peer_pb2 import LinkRequest, LinkResponse
from blindfair_services.engine.channel import Channel
from blindfair_services.runtime import codes

BUFFER_BYTES = 32 << 20
_FRAME_OVERHEAD = 64  # so that empty frames fill a buffer too

Message = TypeVar("Message", LinkRequest, LinkResponse)


class SlowError(JobError):
    pass


class _Buffer:
    def __init__(self, lock: "threading.RLock") -> None:
        self.changed = threading.Condition(lock)
        self.frames: deque[bytes] = deque()
        self.size = 0
        self.ended = False

    def push(self, frame: bytes) -> None:
        self.frames.append(frame)
        self.size += len(frame) + _FRAME_OVERHEAD
        self.changed.notify_all()

    def pop(self) -> bytes:
        frame = self.frames.popleft()
        self.size -= len(frame) + _FRAME_OVERHEAD
        self.changed.notify_all()
        return frame


class PeerLink:
    def __init__(self, peer: str, patience: float) -> None:
        self._peer, self.patience = peer, patience
        self._lock = threading.RLock()
        self._incoming, self._outgoing = _Buffer(self._lock), _Buffer(self._lock)
        self._changed = threading.Condition(self._lock)  # anything but a frame
        self._abort_code = ""
        self.channel = Channel(self)
        self.failure: BlindfairError | None = None
        self.allow()

    def allow(self, patiences: int = 1) -> None:
        """Set the deadline of what comes next, which holds however frames trickle in."""
        self._deadline = time.monotonic() + patiences * self.patience

    def write(self, frame: bytes) -> None:
        with self._lock:
            self._wait_on(self._outgoing, lambda: self._outgoing.size < BUFFER_BYTES)
            self._outgoing.push(frame)

    def read(self) -> bytes:
        incoming = self._incoming
        with self._lock:
            self._wait_on(incoming, lambda: bool(incoming.frames) or incoming.ended)
            if not incoming.frames:
                raise self.broken()
            return incoming.pop()

    def wait(self, ready: Callable[[], bool], seconds: float | None) -> bool:
        """Block until `ready`, tested at each `notify`. Raise the link's failure if it has one."""
        with self._lock:
            in_time = self._changed.wait_for(lambda: self.failure or ready(), seconds)
            if self.failure:
                raise self.failure
            return bool(in_time)

    def notify(self) -> None:
        with self._lock:
            for changed in (self._changed, self._incoming.changed, self._outgoing.changed):
                changed.notify_all()

    def fail(self, error: BlindfairError, *, tell_peer: bool = True) -> None:
        """Stop the job. The first failure is the one that counts."""
        with self._lock:
            if self.failure is None and not self._outgoing.ended:
                self.failure = error
                self._abort_code = codes.code_of(error) if tell_peer else ""
                self._outgoing.frames.clear()
                self.close()

    def close(self) -> None:
        """End our direction, once what is buffered has left, and drop what still comes."""
        with self._lock:
            self._outgoing.ended = True
            self._incoming.frames.clear()
            self.notify()

    def wait_for_peer_to_close(self, seconds: float) -> None:
        with self._lock:
            self._changed.wait_for(lambda: self._incoming.ended, seconds)

    def outgoing(self, message: type[Message]) -> Iterator[Message]:
        """What gRPC sends."""
        outgoing = self._outgoing
        while True:
            with self._lock:
                outgoing.changed.wait_for(lambda: outgoing.frames or outgoing.ended)
                if not outgoing.frames:
                    break
                frame = outgoing.pop()
            yield message(frame=frame)
        if self._abort_code:
            yield message(abort=self._abort_code)

    def listen(
        self, messages: Iterator[Message], explain: Callable[[grpc.RpcError], BlindfairError]
    ) -> None:
        """Start taking what gRPC receives."""

        def take() -> None:
            try:
                for message in messages:
                    if message.abort:
                        self.fail(codes.error_of(message.abort, self._peer), tell_peer=False)
                    else:
                        self._buffer(message.frame)
            except grpc.RpcError as error:
                self.fail(explain(error), tell_peer=False)
            finally:
                self._incoming.ended = True
                self.notify()

        threading.Thread(target=take, name="link", daemon=True).start()

    def broken(self) -> BlindfairError:
        return UnavailableError(
            f"The link to the {self._peer} broke. Check that it is running, then retry the job."
        )

    def _buffer(self, frame: bytes) -> None:
        incoming = self._incoming
        with self._lock:
            incoming.changed.wait_for(lambda: incoming.size < BUFFER_BYTES or self._outgoing.ended)
            if not self._outgoing.ended:
                incoming.push(frame)

    def _wait_on(self, buffer: _Buffer, ready: Callable[[], bool]) -> None:
        left = min(self._deadline - time.monotonic(), self.patience)
        in_time = left > 0 and buffer.changed.wait_for(lambda: self.failure or ready(), left)
        if self.failure:
            raise self.failure
        if not in_time:
            raise SlowError(
                f"The {self._peer} was silent or slow for too long. Retry the job, or raise "
                "patience_seconds if it is a very large one."
            )
