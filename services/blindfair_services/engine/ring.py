"""Integers modulo 2^width, for widths up to 64. Additive shares of them are uint64 arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.channel import Channel

Shares = NDArray[np.uint64]
_PIECES = (np.uint64, np.uint32, np.uint16, np.uint8)


def reduce(values: NDArray[np.integer[Any]], width: int) -> Shares:
    return values.astype(np.uint64) & np.uint64((1 << width) - 1)


def signed(values: NDArray[np.integer[Any]], width: int) -> NDArray[np.int64]:
    """Each value's representative in [−2^(width−1), 2^(width−1))."""
    return values.astype(np.int64) << 64 - width >> 64 - width


def send_share(channel: Channel, share: NDArray[np.integer[Any]], width: int) -> None:
    """Open a shared array to the other party, who calls `open_shares`."""
    send_packed(channel, "share", reduce(share, width), width)


def open_shares(channel: Channel, share: NDArray[np.integer[Any]], width: int) -> NDArray[np.int64]:
    theirs = receive_packed(channel, "share", share.shape, np.uint64, width)
    return signed(share.astype(np.uint64) + theirs, width)


def send_packed(channel: Channel, label: str, values: NDArray[Any], width: int) -> None:
    """Send only the bytes that hold each value's lowest `width` bits."""
    for shift, piece in _pieces(width):
        channel.send(label, (values >> shift if shift else values).astype(piece, copy=False))


def receive_packed(
    channel: Channel, label: str, shape: tuple[int, ...], lane: type[np.generic], width: int
) -> NDArray[Any]:
    (_, first), *others = _pieces(width)
    values: NDArray[Any] = channel.receive_array(label, shape, first).astype(lane, copy=False)
    for shift, piece in others:
        values |= np.left_shift(channel.receive_array(label, shape, piece), shift, dtype=lane)
    return values


def _pieces(width: int) -> list[tuple[int, type[np.generic]]]:
    """Whole numpy types that make up ⌈width/8⌉ bytes, each with its first bit."""
    size = -(-width // 8)
    return [
        (8 * (size & -2 * part), piece)
        for part, piece in zip((8, 4, 2, 1), _PIECES, strict=True)
        if size & part
    ]
