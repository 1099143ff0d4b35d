"""Random oblivious transfers on the curve.

Source: Chou and Orlandi, "The Simplest Protocol for Oblivious Transfer" (2015), with the run, the
index and the transcript in every hash.

The sender gets two random keys per transfer and learns nothing: each B is a uniform point whatever
the choice. The receiver gets the key that it chose. Both also get a digest of the transcript.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair_services.engine.blocks import Blocks, from_bytes
from blindfair_services.engine.channel import Run


def send(run: Run, count: int) -> tuple[Blocks, bytes]:
    """Keys of shape (2, count), and the digest."""
    a = curve.random_scalar()
    offer = curve.times_base(a)
    run.channel.send("base OT offer", offer)
    replies = run.channel.receive("base OT replies", 32 * count)
    session = _digest(run, offer, replies)
    gap = curve.times_base(a * a)
    shared = [_times(a, replies[32 * i : 32 * i + 32]) for i in range(count)]
    shifted = [curve.subtract(point, gap) for point in shared]
    return np.stack([_keys(session, shared), _keys(session, shifted)]), session


def receive(run: Run, choices: NDArray[np.uint8]) -> tuple[Blocks, bytes]:
    """The chosen keys, and the digest."""
    secrets = [curve.random_scalar() for _ in choices]
    points = [curve.times_base(b) for b in secrets]
    offer = _valid(run.channel.receive("base OT offer", 32))
    replies = b"".join(
        (point, curve.add(point, offer))[choice]
        for point, choice in zip(points, choices, strict=True)
    )
    run.channel.send("base OT replies", replies)
    run.channel.flush()  # so that both sides multiply at the same time
    session = _digest(run, offer, replies)
    return _keys(session, [curve.times(b, offer) for b in secrets]), session


def _valid(point: bytes) -> bytes:
    if not curve.is_point(point):
        raise CheckFailedError("ot")
    return point


def _times(scalar: int, point: bytes) -> bytes:
    try:
        return curve.times_received(scalar, point)
    except ValueError:
        raise CheckFailedError("ot") from None


def _digest(run: Run, offer: bytes, replies: bytes) -> bytes:
    return hashlib.sha256(b"blindfair base OT" + run.id + offer + replies).digest()


def _keys(session: bytes, points: list[bytes]) -> Blocks:
    digests = (
        hashlib.sha256(session + b"key" + index.to_bytes(4, "little") + point).digest()[:16]
        for index, point in enumerate(points)
    )
    return from_bytes(b"".join(digests))
