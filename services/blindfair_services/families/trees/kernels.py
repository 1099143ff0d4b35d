"""The keyed products of the tree protocol, as loops. engine/products.py has the method.

`mask_…` is the garbler's half and `unmask_…` the evaluator's. Labels and pads are flat words, two
for each wire. Nothing here checks bounds.
"""

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.kernels import PRIME, Words, compiled

_PRIME, _ZERO, _ONE, _PRIME_BITS = np.uint64(PRIME), np.uint64(0), np.uint64(1), np.uint64(61)
_FLAT, _TABLE, _CUBE = "u8[::1]", "u8[:, ::1]", "u8[:, :, ::1]"
_SWITCHES = "i4[::1], i4[::1], b1[::1]"


@compiled("u8(u8)")
def _reduced(value: np.uint64) -> np.uint64:
    """The same residue modulo the prime, at most 7 above it."""
    return (value & _PRIME) + (value >> _PRIME_BITS)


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


@compiled(f"{_FLAT}({_TABLE}, {_FLAT}, {_FLAT}, {_TABLE})")
def mask_test_sums(pads: Words, labels: Words, rho: Words, gaps: Words) -> Words:
    """Shares of ⊕ ρ·test for each node. `gaps` has shape (nodes, rows)."""
    nodes, rows = gaps.shape
    sums = np.zeros(nodes, np.uint64)
    for node in range(nodes):
        at = 2 * node * rows
        pads0, pads1, zeros, out, total = pads[0, at:], pads[1, at:], labels[at:], gaps[node], _ZERO
        for i in range(rows):
            out[i] = pads0[2 * i] ^ pads1[2 * i] ^ rho[i]
            total ^= pads0[2 * i] ^ (rho[i] & (_ZERO - (zeros[2 * i] & _ONE)))
        sums[node] = total
    return sums


@compiled(f"{_FLAT}({_FLAT}, {_FLAT}, {_TABLE})")
def unmask_test_sums(pads: Words, labels: Words, gaps: Words) -> Words:
    nodes, rows = gaps.shape
    sums = np.zeros(nodes, np.uint64)
    for node in range(nodes):
        own, held, gap, total = (
            pads[2 * node * rows :],
            labels[2 * node * rows :],
            gaps[node],
            _ZERO,
        )
        for i in range(rows):
            total ^= own[2 * i] ^ (gap[i] & (_ZERO - (held[2 * i] & _ONE)))
        sums[node] = total
    return sums


@compiled(f"{_FLAT}({_TABLE}, {_FLAT}, {_FLAT}, {_TABLE}, {_TABLE}, {_TABLE})")
def mask_branches(
    pads: Words, labels: Words, rho: Words, gaps: Words, sum_gaps: Words, shares: Words
) -> Words:
    """Fill `shares` of each y, and return shares of Σ ρ·y modulo the prime for each node.

    A pad's first word serves the former. 61 bits of its second serve the latter, and are within
    2^-61 of a uniform residue.
    """
    nodes, rows = gaps.shape
    sums = np.zeros(nodes, np.uint64)
    for node in range(nodes):
        at = 2 * node * rows
        pads0, pads1, zeros, total = pads[0, at:], pads[1, at:], labels[at:], _ZERO
        for i in range(rows):
            colour = zeros[2 * i] & _ONE
            share = colour - pads0[2 * i]
            shares[node, i] = share
            gaps[node, i] = _ONE - colour - share - pads1[2 * i]

            at_colour0 = (_ZERO - colour) & rho[i]
            kept = at_colour0 + _PRIME - (pads0[2 * i + 1] & _PRIME)
            gap = rho[i] - at_colour0 + np.uint64(3) * _PRIME - kept - (pads1[2 * i + 1] & _PRIME)
            sum_gaps[node, i] = gap % _PRIME
            total = _reduced(total + kept)
        sums[node] = total
    return sums


@compiled(f"{_FLAT}({_FLAT}, {_FLAT}, {_TABLE}, {_TABLE}, {_FLAT}, {_FLAT})")
def unmask_branches(
    pads: Words, labels: Words, gaps: Words, sum_gaps: Words, deltas: Words, scores: Words
) -> Words:
    """Add δ times each share of y to `scores`, and return shares of Σ ρ·y for each node."""
    nodes, rows = gaps.shape
    sums = np.zeros(nodes, np.uint64)
    for node in range(nodes):
        own, held, total = pads[2 * node * rows :], labels[2 * node * rows :], _ZERO
        for i in range(rows):
            colour = _ZERO - (held[2 * i] & _ONE)
            scores[i] += deltas[node] * (own[2 * i] + (colour & gaps[node, i]))
            kept = (own[2 * i + 1] & _PRIME) + (colour & sum_gaps[node, i] & _PRIME)
            total = _reduced(total + kept)
        sums[node] = total
    return sums
