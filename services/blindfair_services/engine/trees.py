"""Punctured trees: from one key per bit of a secret digit δ, to every seed but seed δ.

Source: the Goldreich-Goldwasser-Micali tree, as used by Roy, "SoftSpokenOT" (2022).

The builder has both keys of every bit, and gets all 16 leaves of each tree. The learner has the
keys of its digit's bits, and gets all leaves but one. Its leaves are in the order x ⊕ δ, so the
missing one comes first and has no bit set. Nothing flows back to the builder.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import kernels
from blindfair_services.engine.blocks import BLOCK, CACHE_BYTES, Blocks, Hasher, words, xor
from blindfair_services.engine.channel import Channel

DEPTH = 4
LEAVES = 1 << DEPTH
Sums = Iterator[tuple[slice, NDArray[Any], NDArray[Any]]]


def build(channel: Channel, hasher: Hasher, keys: Blocks) -> Blocks:
    """Keys of shape (bit value, DEPTH, trees) give leaves of shape (LEAVES, trees)."""
    nodes = keys[::-1, 0]  # the key for a bit opens the side that the bit does not take
    for level in range(1, DEPTH):
        children = _children(hasher, nodes)
        sums = np.stack([xor_all(side) for side in children])
        channel.send("tree level", xor(sums, keys[::-1, level]))
        nodes = np.concatenate(children)
    return nodes


def learn(channel: Channel, hasher: Hasher, keys: Blocks, bits: NDArray[np.uint8]) -> Blocks:
    """Keys and bits of shape (DEPTH, trees) give leaves; leaf 0 is meaningless."""
    nodes = np.stack([np.zeros_like(keys[0]), keys[0]])
    for level in range(1, DEPTH):
        left, right = _children(hasher, nodes)
        sums = channel.receive_array("tree level", (2, 2 * keys.shape[1]), np.uint64).view(BLOCK)
        bit = bits[level]
        taken, other = np.where(bit, right, left), np.where(bit, left, right)
        other[0] = xor(xor(np.where(bit, sums[0], sums[1]), keys[level]), xor_all(other[1:]))
        nodes = np.concatenate([taken, other])
    return nodes


def stream_sums(
    hasher: Hasher, leaves: Blocks, length: int, lane: type[np.generic], *, by_xor: bool = False
) -> Sums:
    """Stretch each leaf x to `length` fresh lanes r_x, and add them up, a few trees at a time.

    Yields which trees, Σ r_x of shape (trees, length), and for each bit j the sum over those x
    that have it, of shape (DEPTH, trees, length or a little more). The learner's sums by bit are
    thus over the x that differ from δ in that bit, and never involve the missing leaf.
    """
    width = -(-length * np.dtype(lane).itemsize // 16)
    step = max(1, CACHE_BYTES // (LEAVES * 16 * width))
    for start in range(0, leaves.shape[1], step):
        trees = slice(start, start + step)
        streams = hasher.expand(words(leaves[:, trees]).reshape(LEAVES, -1), width).view(lane)
        by_bit = np.empty((DEPTH, *streams.shape[1:]), lane)
        kernels.sum_by_bit(streams.reshape(LEAVES, -1), by_xor, by_bit.reshape(DEPTH, -1))
        yield trees, streams[0, :, :length], by_bit


def xor_all(blocks: Blocks) -> Blocks:
    """The XOR along the first axis."""
    total: Blocks = np.bitwise_xor.reduce(words(blocks).reshape(len(blocks), -1)).view(BLOCK)
    return total.reshape(blocks.shape[1:])


def _children(hasher: Hasher, nodes: Blocks) -> Blocks:
    """Each node's two children, of shape (side, nodes, trees)."""
    pairs = hasher.expand(words(nodes).reshape(len(nodes), -1), 2).view(BLOCK)
    return np.moveaxis(pairs, -1, 0).copy()
