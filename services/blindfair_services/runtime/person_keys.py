"""A key for each person in a cohort, so that a withdrawal can erase that person alone.

The file is an array of random 16-byte keys, and a key's place is its slot. It grows ahead of need,
so a submission waits for no second write to the disk. A destroyed key is all zeros, and its slot is
never used again.

A million boxes must open at once, each under its own key, so the stream cipher is built from one
AES key. With π for AES under a key derived from the cohort's, and k for the person's key:

    pad(j) = π(x) ⊕ x,  where x = k ⊕ (nonce ‖ j)

This is the Matyas–Meyer–Oseas function, pseudorandom in k even for someone who knows π (Guo, Katz,
Wang and Yu 2020). A box is slot ‖ nonce ‖ check ‖ content ⊕ pad(1), pad(2), …, where the check is
the start of pad(0). It tells a wrong key from the right one, and does not authenticate the content.
"""

import fcntl
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from blindfair_services.runtime import disk

Bytes = NDArray[np.uint8]
Slots = NDArray[np.uint32]

HEADER = np.dtype([("slot", "<u4"), ("nonce", "<u8"), ("check", "<u4")])
_KEY = np.dtype("V16")
_WORD = np.dtype("<u8")
_LEAST_GROWTH, _MOST_GROWTH = 256, 1 << 16  # keys
_PIECE_BYTES = 128 << 10  # pads of this size stay in the L2 cache


class PersonKeys:
    def __init__(self, path: Path, cipher_key: bytes) -> None:
        self._path = path
        self._cipher = Cipher(algorithms.AES(cipher_key), modes.ECB())
        self._lock = threading.Lock()
        self._spare = range(0)  # those of an earlier run are skipped: a lost row may have used one
        self._mapped = np.empty(0, _KEY)

    @property
    def capacity(self) -> int:
        """A number above every slot that was ever given out."""
        return self._path.stat().st_size // _KEY.itemsize if self._path.exists() else 0

    def allocate(self, count: int) -> Slots:
        with self._lock, disk.plain_errors():
            if len(self._spare) < count:
                self._grow(count)
            taken, self._spare = self._spare[:count], self._spare[count:]
        return np.arange(taken.start, taken.stop, dtype=np.uint32)

    def destroy(self, slots: Sequence[int]) -> None:
        capacity = self.capacity
        if held := [slot for slot in slots if slot < capacity]:
            with disk.plain_errors(), disk.editing(self._path) as file:
                for slot in held:
                    file.seek(slot * _KEY.itemsize)
                    file.write(bytes(_KEY.itemsize))

    def alive(self, slots: Slots) -> NDArray[np.bool_]:
        return _alive(self._keys(slots))

    def seal(self, slots: Slots, rows: Bytes) -> Bytes:
        """A box for each row. One for a destroyed key is empty."""
        boxes = np.empty((len(rows), HEADER.itemsize + rows.shape[1]), np.uint8)
        header, content, keys = headers(boxes), boxes[:, HEADER.itemsize :], self._keys(slots)
        header["slot"] = slots
        header["nonce"] = np.frombuffer(os.urandom(_WORD.itemsize * len(rows)), _WORD)
        header["check"] = self._add_pads(keys, header["nonce"], rows, content)
        content[~_alive(keys)] = 0
        return boxes

    def open(self, boxes: Bytes) -> tuple[Bytes, NDArray[np.bool_]]:
        """The rows, and whose key still exists. A box may be cut short, which cuts its row."""
        header, content = headers(boxes), boxes[:, HEADER.itemsize :]
        keys, rows = self._keys(header["slot"]), np.empty(content.shape, np.uint8)
        wrong = self._add_pads(keys, header["nonce"], content, rows) != header["check"]
        if wrong.any() and self.alive(header["slot"][wrong]).any():  # not destroyed meanwhile
            raise disk.mismatch()
        alive = _alive(keys) & ~wrong
        rows[np.flatnonzero(~alive)] = 0
        return rows, alive

    def seal_each(self, slots: Slots, contents: Sequence[bytes]) -> list[bytes]:
        """`seal` for contents of any lengths."""
        boxes = [b""] * len(contents)
        for places, rows in _by_length(contents):
            for place, box in zip(places, _split(self.seal(slots[places], rows)), strict=True):
                boxes[place] = box
        return boxes

    def open_each(self, boxes: Sequence[bytes]) -> list[bytes | None]:
        contents: list[bytes | None] = [None] * len(boxes)
        for places, alike in _by_length(boxes):
            rows, alive = self.open(alike)
            for place, row, exists in zip(places, _split(rows), alive.tolist(), strict=True):
                contents[place] = row if exists else None
        return contents

    def seal_one(self, slot: int, content: bytes) -> bytes:
        return self.seal_each(np.array([slot], np.uint32), [content])[0]

    def open_one(self, box: bytes) -> bytes | None:
        return self.open_each([box])[0]

    def _grow(self, needed: int) -> None:
        if not self._path.exists():
            disk.create(self._path, b"")
        with disk.editing(self._path) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            end = self.capacity
            added = needed + min(max(end, _LEAST_GROWTH), _MOST_GROWTH)
            file.seek(end * _KEY.itemsize)
            file.write(os.urandom(added * _KEY.itemsize))
        adjoining = self._spare.stop == end
        self._spare = range(self._spare.start if adjoining else end, end + added)

    def _keys(self, slots: Slots) -> NDArray[np.void]:
        last = int(slots.max()) if len(slots) else -1
        if last >= len(self._mapped):
            with self._lock, disk.plain_errors():
                if last >= (capacity := self.capacity):
                    raise disk.mismatch()
                self._mapped = np.asarray(np.memmap(self._path, _KEY, "r", shape=capacity))
        return self._mapped.take(slots)

    def _add_pads(
        self, keys: NDArray[np.void], nonces: NDArray[np.uint64], rows: Bytes, out: Bytes
    ) -> NDArray[np.uint32]:
        """Writes rows ⊕ pads to `out`, and returns the checks."""
        count, width = rows.shape
        blocks = 1 + -(-width // _KEY.itemsize)
        seeds = keys.copy()
        seeds.view(_WORD)[::2] ^= nonces
        step = max(_PIECE_BYTES // (blocks * _KEY.itemsize), 1)
        counters = _counters(step, blocks)
        permute, checks = self._cipher.encryptor().update, np.empty(count, np.uint32)
        for start in range(0, count, step):
            piece = slice(start, start + step)
            x = seeds[piece].repeat(blocks).view(_WORD)
            x ^= counters[: len(x)]
            x ^= np.frombuffer(permute(x.view(np.uint8).data), _WORD)
            pads = x.reshape(-1, 2 * blocks)
            checks[piece] = pads.view("<u4")[:, 0]
            np.bitwise_xor(rows[piece], pads[:, 2:].view(np.uint8)[:, :width], out=out[piece])
        return checks


def headers(boxes: Bytes) -> NDArray[np.void]:
    return boxes[:, : HEADER.itemsize].view(HEADER)[:, 0]


@lru_cache(maxsize=16)
def _counters(rows: int, blocks: int) -> NDArray[np.uint64]:
    """Each block's number within its row, in the block's second word."""
    counters = np.zeros((rows, blocks, 2), _WORD)
    counters[:, :, 1] = np.arange(blocks)
    return counters.reshape(-1)


def _alive(keys: NDArray[np.void]) -> NDArray[np.bool_]:
    words = keys.view(_WORD)
    return (words[::2] | words[1::2]).astype(np.bool_)


def _by_length(items: Sequence[bytes]) -> Iterator[tuple[list[int], Bytes]]:
    groups = defaultdict(list)
    for place, item in enumerate(items):
        groups[len(item)].append(place)
    for length, places in groups.items():
        joined = b"".join([items[place] for place in places])
        yield places, np.frombuffer(joined, np.uint8).reshape(len(places), length)


def _split(rows: Bytes) -> list[bytes]:
    content, width = rows.tobytes(), rows.shape[1]
    return [content[row * width : (row + 1) * width] for row in range(len(rows))]
