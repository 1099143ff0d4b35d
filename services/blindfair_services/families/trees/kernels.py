"""The loops of the tree protocol. engine/products.py has the method of its keyed products.

`mask_…` is the garbler's half and `unmask_…` the evaluator's. Labels and pads are flat words, two
for each wire. Nothing here checks bounds.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.compiling import compile_kernels, compiled
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW

BLOCK_ROWS = 128  # so many bits are one element of GF(2^128)
_ZERO, _ONE, _SIXTEEN, _TOP = (np.uint64(number) for number in (0, 1, 16, 63))
_PRIME, _BITS = np.uint64(NARROW.prime), np.uint64(NARROW.bits)
_ONES = np.uint64((1 << NARROW.bits) - 1)
_MODULUS = np.uint64(0b10000111)  # x^128 = x^7 + x^2 + x + 1
_FLAT, _TABLE, _CUBE = "u8[::1]", "u8[:, ::1]", "u8[:, :, ::1]"
_SWITCHES = "i4[::1], i4[::1], b1[::1]"
_Pair = tuple[np.uint64, np.uint64]


@compiled(f"void({_SWITCHES}, {_CUBE}, {_FLAT}, {_TABLE}, {_TABLE})")
def mask_switches(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    swaps: NDArray[np.bool_],
    pads: Words,
    labels: Words,
    gaps: Words,
    shares: Words,
) -> None:
    for s in range(len(first)):
        a, b = shares[first[s]], shares[second[s]]
        colour, swap = _ZERO - (labels[2 * s] & _ONE), _ZERO - np.uint64(swaps[s])
        for i in range(len(a)):
            difference = a[i] ^ b[i]
            gaps[s, i] = pads[0, s, i] ^ pads[1, s, i] ^ difference
            change = pads[0, s, i] ^ (colour & difference)
            a[i] ^= swap & change
            b[i] ^= change


@compiled(f"void({_SWITCHES}, u1[::1], {_TABLE}, {_FLAT}, {_TABLE}, {_TABLE})")
def unmask_switches(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    swaps: NDArray[np.bool_],
    settings: NDArray[np.uint8],
    pads: Words,
    labels: Words,
    gaps: Words,
    shares: Words,
) -> None:
    for s in range(len(first)):
        a, b = shares[first[s]], shares[second[s]]
        colour, swap = _ZERO - (labels[2 * s] & _ONE), _ZERO - np.uint64(swaps[s])
        setting = _ZERO - np.uint64(settings[s])
        for i in range(len(a)):
            change = pads[s, i] ^ (colour & gaps[s, i]) ^ (setting & (a[i] ^ b[i]))
            a[i] ^= swap & change
            b[i] ^= change


@numba.njit  # type: ignore[untyped-decorator]
def _times_x(low: np.uint64, high: np.uint64) -> _Pair:
    return (low << _ONE) ^ (_MODULUS & (_ZERO - (high >> _TOP))), (high << _ONE) | (low >> _TOP)


@compiled(f"{_CUBE}({_TABLE})")
def fold_labels(labels: Words) -> Words:
    """Σ x^i·label_i in GF(2^128), over each block of rows. `labels` has one row for each node."""
    nodes, rows = len(labels), labels.shape[1] // 2
    folded = np.empty((nodes, -(-rows // BLOCK_ROWS), 2), np.uint64)
    for node in range(nodes):
        for block in range(folded.shape[1]):
            low = high = _ZERO
            first = block * BLOCK_ROWS
            for row in range(min(first + BLOCK_ROWS, rows) - 1, first - 1, -1):
                low, high = _times_x(low, high)
                low, high = low ^ labels[node, 2 * row], high ^ labels[node, 2 * row + 1]
            folded[node, block, 0], folded[node, block, 1] = low, high
    return folded


@compiled(f"{_TABLE}({_CUBE}, {_FLAT})")
def combine(elements: Words, factors: Words) -> Words:
    """Σ factor_j·element_j in GF(2^128), for each row of `elements`. A factor is two words."""
    count, blocks, _ = elements.shape
    sums = np.empty((count, 2), np.uint64)
    for at in range(count):
        low = high = _ZERO
        for bit in range(127, -1, -1):
            low, high = _times_x(low, high)
            for j in range(blocks):
                taken = _ZERO - (factors[2 * j + (bit >> 6)] >> np.uint64(bit & 63) & _ONE)
                low, high = low ^ (taken & elements[at, j, 0]), high ^ (taken & elements[at, j, 1])
        sums[at, 0], sums[at, 1] = low, high
    return sums


@numba.njit  # type: ignore[untyped-decorator]
def _plus(a: np.uint64, b: np.uint64) -> np.uint64:
    return min(a + b, a + b - _PRIME)


@numba.njit  # type: ignore[untyped-decorator]
def _minus(a: np.uint64, b: np.uint64) -> np.uint64:
    return min(a - b, a - b + _PRIME)


@numba.njit  # type: ignore[untyped-decorator]
def _pad_pair(first: np.uint64, second: np.uint64) -> _Pair:
    """A 32-bit number and a residue, from different bits of one pad.

    Each word's low bits are within 2^-42 of a uniform residue. Adding two squares that.
    """
    residue = _plus(_plus(first & _ONES, _ZERO), _plus(second & _ONES, _ZERO))
    return (first >> _BITS) | (second >> _BITS << _SIXTEEN), residue


@compiled(f"void(i8, {_TABLE}, {_FLAT}, {_CUBE}, {_TABLE}, {_TABLE}, {_CUBE})")
def mask_pairs(
    width: int,
    pads: Words,
    labels: Words,
    values: Words,
    gaps: Words,
    sum_gaps: Words,
    shares: Words,
) -> None:
    ones, (nodes, rows) = np.uint64((1 << width) - 1), gaps.shape
    for node in range(nodes):
        at, own = 2 * node * rows, values[node % len(values)]
        pads0, pads1, zeros = pads[0, at:], pads[1, at:], labels[at:]
        for i in range(rows):
            pad0, sum_pad0 = _pad_pair(pads0[2 * i], pads0[2 * i + 1])
            pad1, sum_pad1 = _pad_pair(pads1[2 * i], pads1[2 * i + 1])
            colour = _ZERO - (zeros[2 * i] & _ONE)

            share = (colour & own[0, i]) - pad0
            shares[node, 0, i] = share & ones
            gaps[node, i] = (~colour & own[0, i]) - share - pad1

            share = _minus(colour & own[1, i], sum_pad0)
            shares[node, 1, i] = share
            sum_gaps[node, i] = _minus(_minus(~colour & own[1, i], share), sum_pad1)


@compiled(f"void(i8, {_FLAT}, {_FLAT}, {_TABLE}, {_TABLE}, {_CUBE})")
def unmask_pairs(
    width: int, pads: Words, labels: Words, gaps: Words, sum_gaps: Words, shares: Words
) -> None:
    ones, (nodes, rows) = np.uint64((1 << width) - 1), gaps.shape
    for node in range(nodes):
        own, held = pads[2 * node * rows :], labels[2 * node * rows :]
        for i in range(rows):
            pad, sum_pad = _pad_pair(own[2 * i], own[2 * i + 1])
            colour = _ZERO - (held[2 * i] & _ONE)
            shares[node, 0, i] = pad + (colour & gaps[node, i]) & ones
            shares[node, 1, i] = _plus(sum_pad, _plus(colour & sum_gaps[node, i], _ZERO))


compile_kernels(__name__)
