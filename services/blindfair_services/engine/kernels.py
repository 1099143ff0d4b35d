"""The loops that numpy cannot vectorise. Importing this module compiles them.

A 128-bit block is two consecutive uint64 words, and its colour is the first word's lowest bit.
Nothing here checks bounds: callers pass arrays of the stated sizes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.compiling import compile_kernels, compiled

Words = NDArray[np.uint64]

_ZERO, _ONE, _THREE, _FOUR = (np.uint64(number) for number in (0, 1, 3, 4))
_HALF, _HALF_BITS = np.uint64(2**32 - 1), np.uint64(32)
_FLAT, _TABLE = "u8[::1]", "u8[:, ::1]"
_LANES = ("u4", "u8")
_DIGIT_LANES = ("u2", *_LANES)


@compiled(f"void({_TABLE}, i8, i8, {_FLAT})")
def add_tweaks(seeds: Words, first: int, width: int, out: Words) -> None:
    """out[copy, i, j] = seeds[copy, i] ⊕ (first + i·width + j), for j < width."""
    count = seeds.shape[1] // 2
    for copy in range(len(seeds)):
        if width == 1:
            source, target = seeds[copy], out[2 * copy * count :]
            for i in range(count):
                target[2 * i] = source[2 * i] ^ np.uint64(first + i)
                target[2 * i + 1] = source[2 * i + 1]
            continue
        for i in range(count):
            low, high, tweak = seeds[copy, 2 * i], seeds[copy, 2 * i + 1], first + i * width
            start = np.uint64(2 * (copy * count + i) * width)
            for j in range(width):
                out[start + np.uint64(2 * j)] = low ^ np.uint64(tweak + j)
                out[start + np.uint64(2 * j + 1)] = high


@compiled(f"void({_FLAT}, {_FLAT}, b1, {_FLAT})")
def unchain(inputs: Words, chain: Words, add_input: bool, out: Words) -> None:
    """Turn CBC's π(x) ⊕ (the block before x) into π(x), or into π(x) ⊕ x. Advances `chain`."""
    if len(out):
        own, later, rest = _ZERO - np.uint64(add_input), inputs[2:], out[2:]
        for half in range(2):
            out[half] ^= chain[half] ^ own & inputs[half]
            chain[half] = inputs[len(inputs) - 2 + half]
        for i in range(len(rest)):
            rest[i] ^= inputs[i] ^ own & later[i]


@compiled(f"void({_TABLE}, {_FLAT})")
def transpose(columns: Words, rows: Words) -> None:
    """Turn 128 strings of n bits into n blocks. Overwrites `columns`."""
    length = columns.shape[1]
    for start in range(0, length, 256):  # a strip that stays in the cache
        size = min(256, length - start)
        step, mask = 32, np.uint64(0xFFFFFFFF)
        while step:
            shift = np.uint64(step)
            for column in range(128):
                if not column & step:
                    upper, lower = columns[column, start:], columns[column + step, start:]
                    for i in range(size):
                        swap = (upper[i] >> shift ^ lower[i]) & mask
                        upper[i] ^= swap << shift
                        lower[i] ^= swap
            step //= 2
            mask ^= mask << np.uint64(step)
        for word in range(start, start + size):
            target = rows[128 * word :]
            for i in range(64):
                target[2 * i] = columns[i, np.uint64(word)]
                target[2 * i + 1] = columns[64 + i, np.uint64(word)]


@compiled(f"void({_TABLE})")
def running_xor(rows: Words) -> None:
    for row in range(len(rows) - 1):
        for i in range(rows.shape[1]):
            rows[row + 1, i] ^= rows[row, i]


@compiled(f"void({_TABLE}, b1[:, ::1], {_TABLE})")
def xor_selected(rows: Words, selections: NDArray[np.bool_], sums: Words) -> None:
    """sums[s] ⊕= the rows that selections[s] names."""
    for s in range(len(sums)):
        for row in range(len(rows)):
            if selections[s, row]:
                for i in range(rows.shape[1]):
                    sums[s, i] ^= rows[row, i]


@compiled(*("void(T[:,::1], b1, T[:,::1])".replace("T", t) for t in _DIGIT_LANES))
def sum_by_bit(rows: NDArray[Any], xor: bool, by_bit: NDArray[Any]) -> None:
    """by_bit[j] is the sum, or the XOR, of the rows whose index has bit j. Row 0 gets all rows'."""
    for bit in range(len(by_bit) - 1, -1, -1):
        total = by_bit[bit]
        total[:] = 0
        for row in range(1 << bit):
            without, having = rows[row], rows[row + (1 << bit)]
            if xor:
                for i in range(len(total)):
                    total[i] ^= having[i]
                    without[i] ^= having[i]
            else:
                for i in range(len(total)):
                    total[i] += having[i]
                    without[i] += having[i]


@compiled(*("void(T[:,::1], T[::1], T[::1])".replace("T", t) for t in _DIGIT_LANES))
def add_weighted(rows: NDArray[Any], weights: NDArray[Any], total: NDArray[Any]) -> None:
    """total += weights @ rows, on as many columns as `total` has."""
    for row in range(len(rows)):
        source, weight = rows[row], weights[row]
        for i in range(len(total)):
            total[i] += weight * source[i]


@compiled(f"void({_FLAT}, {_FLAT}, {_TABLE})")
def order_by_colour(labels: Words, delta: Words, out: Words) -> None:
    """out[c] holds whichever of label and label ⊕ Δ has colour c."""
    delta_low, delta_high = delta[0], delta[1]
    for i in range(len(labels) // 2):
        swap = _ZERO - (labels[2 * i] & _ONE)
        low, high = labels[2 * i] ^ (swap & delta_low), labels[2 * i + 1] ^ (swap & delta_high)
        out[0, 2 * i], out[0, 2 * i + 1] = low, high
        out[1, 2 * i], out[1, 2 * i + 1] = low ^ delta_low, high ^ delta_high


@compiled(
    *("void(T[:,:,::1], T[::1], T[:,::1], T[:,::1], T[:,::1])".replace("T", t) for t in _LANES)
)
def mask_rows(
    pads: NDArray[Any],
    colours: NDArray[Any],
    matrix: NDArray[Any],
    corrections: NDArray[Any],
    shares: NDArray[Any],
) -> None:
    """The garbler's half of a keyed product. Wire s·len(matrix) + r adds row r to sum s."""
    for s in range(len(shares)):
        for r in range(len(matrix)):
            wire = np.uint64(s * len(matrix) + r)
            colour = colours[wire]
            for j in range(matrix.shape[1]):
                share = colour * matrix[r, j] - pads[0, wire, j]
                shares[s, j] += share
                corrections[wire, j] = (
                    matrix[r, j] - colour * matrix[r, j] - share - pads[1, wire, j]
                )


@compiled(*("void(T[:,::1], T[::1], T[:,::1], T[:,::1])".replace("T", t) for t in _LANES))
def unmask_rows(
    pads: NDArray[Any], colours: NDArray[Any], corrections: NDArray[Any], shares: NDArray[Any]
) -> None:
    """The evaluator's half of a keyed product."""
    rows = len(colours) // len(shares)
    for s in range(len(shares)):
        for r in range(rows):
            wire = np.uint64(s * rows + r)
            colour = colours[wire]
            for j in range(shares.shape[1]):
                shares[s, j] += pads[wire, j] + colour * corrections[wire, j]


@compiled(f"{_TABLE}(u8, u8, {_TABLE}, {_FLAT}, {_TABLE}, {_TABLE})")
def mask_modulo_prime(
    bits: np.uint64, prime: np.uint64, pads: Words, labels: Words, factors: Words, gaps: Words
) -> Words:
    """`mask_rows` for one column, modulo a prime just under 2^bits. Each row of `gaps` is a sum.

    `factors` has one row, or one for each sum. A share comes as the sums of two 32-bit halves.
    """
    ones, (sums, rows) = (_ONE << bits) - _ONE, gaps.shape
    halves, excess = np.zeros((sums, 2), np.uint64), ones + _ONE - prime
    for s in range(sums):
        at, low, high = 2 * s * rows, _ZERO, _ZERO
        pads0, pads1, zeros = pads[0, at:], pads[1, at:], labels[at:]
        own, out = factors[s % len(factors)], gaps[s]
        for i in range(rows):
            # Each word's low bits are within excess/2^bits of uniform. Adding two squares that.
            pad0 = (pads0[2 * i] & ones) + (pads0[2 * i + 1] & ones)
            pad1 = (pads1[2 * i] & ones) + (pads1[2 * i + 1] & ones)
            at_colour0 = (_ZERO - (zeros[2 * i] & _ONE)) & own[i]
            share = at_colour0 + _THREE * prime - pad0
            low, high = low + (share & _HALF), high + (share >> _HALF_BITS)
            gap = own[i] + _FOUR * prime + pad0 - at_colour0 - at_colour0 - pad1
            gap = (gap & ones) + excess * (gap >> bits)
            out[i] = gap - prime if gap >= prime else gap
        halves[s, 0], halves[s, 1] = low, high
    return halves


@compiled(f"{_TABLE}(u8, {_FLAT}, {_FLAT}, {_TABLE})")
def unmask_modulo_prime(bits: np.uint64, pads: Words, labels: Words, gaps: Words) -> Words:
    ones, (sums, rows) = (_ONE << bits) - _ONE, gaps.shape
    halves = np.zeros((sums, 2), np.uint64)
    for s in range(sums):
        own, held, gap, low, high = (
            pads[2 * s * rows :],
            labels[2 * s * rows :],
            gaps[s],
            _ZERO,
            _ZERO,
        )
        for i in range(rows):
            share = (own[2 * i] & ones) + (own[2 * i + 1] & ones)
            share += (_ZERO - (held[2 * i] & _ONE)) & gap[i] & ones
            low, high = low + (share & _HALF), high + (share >> _HALF_BITS)
        halves[s, 0], halves[s, 1] = low, high
    return halves


compile_kernels(__name__)
