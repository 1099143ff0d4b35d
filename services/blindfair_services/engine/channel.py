"""Labelled messages between the two parties, over any ordered stream of frames.

Small messages share a frame and large ones span several. A receiver says which message comes
next and how long it may be, so the other party can neither reorder messages nor fill memory.
"""

import math
import struct
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import CheckFailedError

FRAME_BYTES = 1 << 20
_FRAME_MESSAGES = 48  # so that a deep circuit is evaluated while it is still being garbled
_HEADER = struct.Struct("<IQ")  # the label's checksum, the message's length
Scalar = TypeVar("Scalar", bound=np.generic)


class Transport(Protocol):
    def write(self, frame: bytes) -> None: ...
    def read(self) -> bytes: ...


class Channel:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._outgoing: list[bytes] = []
        self._waiting = 0
        self._incoming = memoryview(b"")
        self.bytes = 0  # both ways

    def send(self, label: str, message: bytes | NDArray[Any]) -> None:
        """Queue a copy of a message. It leaves with a full frame, `flush` or the next receive."""
        if isinstance(message, np.ndarray):
            rest = message.ravel().view(np.uint8).data
        else:
            rest = memoryview(message)
        self._outgoing.append(_HEADER.pack(zlib.crc32(label.encode()), len(rest)))
        self._waiting += _HEADER.size
        while self._waiting + len(rest) >= FRAME_BYTES:
            room = max(FRAME_BYTES - self._waiting, 0)
            self._write(rest[:room])
            rest = rest[room:]
        self._outgoing.append(bytes(rest))
        self._waiting += len(rest)
        if len(self._outgoing) >= 2 * _FRAME_MESSAGES:  # a header and a body each
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._write(memoryview(b""))

    def receive(self, label: str, size: int) -> bytes:
        """The next message, which must have exactly `size` bytes."""
        return self.receive_array(label, (size,), np.uint8).tobytes()

    def receive_up_to(self, label: str, limit: int) -> bytes:
        size = self._read_header(label)
        if size > limit:
            raise CheckFailedError("message")
        return bytes(self._read(size))

    def receive_array(
        self, label: str, shape: tuple[int, ...], dtype: type[Scalar]
    ) -> NDArray[Scalar]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if self._read_header(label) != size:
            raise CheckFailedError("message")
        return np.ndarray(shape, dtype, self._read(size))

    def _write(self, last: memoryview) -> None:
        frame = b"".join([*self._outgoing, last])
        self._outgoing, self._waiting = [], 0
        self.bytes += len(frame)
        self._transport.write(frame)

    def _read_header(self, label: str) -> int:
        self.flush()
        checksum, size = _HEADER.unpack(self._read(_HEADER.size))
        if checksum != zlib.crc32(label.encode()):
            raise CheckFailedError("message")
        return int(size)

    def _read(self, size: int) -> bytearray:
        message = bytearray(self._incoming[:size])
        self._incoming = self._incoming[size:]
        while len(message) < size:
            frame, lacking = memoryview(self._transport.read()), size - len(message)
            self.bytes += len(frame)
            message += frame[:lacking]
            self._incoming = frame[lacking:]
        return message


@dataclass(frozen=True)
class Run:
    """One party's end of one attempt at a job."""

    channel: Channel
    id: bytes  # 32 bytes over the agreed parameters, the rows and a nonce from each party
    progress: Callable[[float], None] = lambda fraction: None
    # Call this just before the other party can gain by stopping, as when it can decode an output
    # that we do not have yet. If the job stops before ours is stored, the cohort is suspended here.
    expose: Callable[[], None] = lambda: None
    # Encloses the steps in which the other party can learn that a guess was wrong, while we have
    # not yet recorded it. If the job stops within them, the cohort is suspended here.
    guess: Callable[[], AbstractContextManager[object]] = nullcontext
