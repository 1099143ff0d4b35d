"""The loops that numpy cannot vectorise. Importing this module compiles them.

A 128-bit block is two consecutive uint64 words, and its colour is the first word's lowest bit.
Nothing here checks bounds: callers pass arrays of the stated sizes.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Function = TypeVar("Function", bound=Callable[..., Any])

PRIME = 2**61 - 1
_PRIME, _ZERO, _ONE = np.uint64(PRIME), np.uint64(0), np.uint64(1)
_FLAT, _TABLE = "u8[::1]", "u8[:, ::1]"
_LANES = ("u4", "u8")


def compiled(*signatures: str) -> Callable[[Function], Function]:
    def compile_now(function: Function) -> Function:
        try:
            kernel = numba.njit(list(signatures), nogil=True, cache=True)(function)
        except RuntimeError:  # no folder for the cache can be written
            kernel = numba.njit(list(signatures), nogil=True)(function)
        return cast(Function, kernel)

    return compile_now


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


@compiled(f"u8({_TABLE}, {_FLAT}, {_FLAT}, {_FLAT})")
def mask_modulo_prime(pads: Words, labels: Words, factors: Words, corrections: Words) -> np.uint64:
    """`mask_rows` for one column and one sum, modulo PRIME."""
    total = _ZERO
    for i in range(len(factors)):
        # Adding the residues of two words leaves a pad within 2^-120 of uniform.
        pad0 = pads[0, 2 * i] % _PRIME + pads[0, 2 * i + 1] % _PRIME
        pad1 = pads[1, 2 * i] % _PRIME + pads[1, 2 * i + 1] % _PRIME
        at_colour0 = (labels[2 * i] & _ONE) * factors[i]
        share = at_colour0 + _PRIME + _PRIME - pad0
        total = (total + share) % _PRIME
        corrections[i] = (factors[i] - at_colour0 + np.uint64(5) * _PRIME - share - pad1) % _PRIME
    return total


@compiled(f"u8({_FLAT}, {_FLAT}, {_FLAT})")
def unmask_modulo_prime(pads: Words, labels: Words, corrections: Words) -> np.uint64:
    total = _ZERO
    for i in range(len(corrections)):
        pad = pads[2 * i] % _PRIME + pads[2 * i + 1] % _PRIME
        total = (total + pad + (labels[2 * i] & _ONE) * corrections[i]) % _PRIME
    return total
