"""Integers modulo 2^width, for widths up to 64. Additive shares of them are uint64 arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import packing
from blindfair_services.engine.channel import Channel

Shares = NDArray[np.uint64]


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
    """Send only each value's lowest `width` bits."""
    lane, shape = packing.layout(values.size, width)
    packed = np.zeros(shape, lane)
    packing.pack(values.astype(lane, order="C", copy=False).reshape(-1), width, packed)
    channel.send(label, packed)


def receive_packed(
    channel: Channel, label: str, shape: tuple[int, ...], lane: type[np.generic], width: int
) -> NDArray[Any]:
    sent_lane, sent_shape = packing.layout(math.prod(shape), width)
    values = np.empty(shape, sent_lane)
    packing.unpack(channel.receive_array(label, sent_shape, sent_lane), width, values.reshape(-1))
    return values.astype(lane, copy=False)
