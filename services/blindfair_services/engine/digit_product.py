"""The garbler's tall matrix times the evaluator's few numbers, at one payload per 4-bit digit.

Source: the small-field vector OLE of Roy, "SoftSpokenOT" (2022), over the integers modulo 2^w.

The labels of a digit δ open every leaf of a tree but leaf δ, and each leaf x gives a stream r_x.
For a column m of its matrix, the garbler keeps Σ x·r_x and sends c = m − Σ r_x, which r_δ hides.
The evaluator keeps Σ (δ − x)·r_x + δ·c, where r_δ has the factor 0. The shares add up to δ·m.
The top digit is signed. Nothing flows back to the garbler.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import kernels, ring, trees
from blindfair_services.engine.arithmetic import resize, to_bits
from blindfair_services.engine.blocks import BLOCK, Hasher, words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.trees import DEPTH
from blindfair_services.engine.wires import Wires


@dataclass(frozen=True)
class _Digits:
    """Digits whose products have the same place in the result, and so need the same width."""

    columns: NDArray[np.intp]
    trees: NDArray[np.intp]
    shift: int
    width: int
    lane: type[np.generic]
    places: NDArray[Any]  # of a digit's bits, of shape (DEPTH, 1)


class Sender:
    """The garbler's side, for signed numbers of shape (bits, columns).

    Column j counts 2^shifts[j] times. A hasher holds large buffers, so products that both parties
    use in one order may share one.
    """

    def __init__(
        self,
        garbler: Garbler,
        numbers: Wires,
        shifts: Sequence[int],
        width: int,
        hasher: Hasher | None = None,
    ) -> None:
        self._channel = garbler.channel
        self._hasher = hasher or garbler.new_hasher()
        self._digits = _plan(len(numbers), shifts, width)
        wires = _by_digit(numbers)
        pads = garbler.pads(words(wires.labels)).view(BLOCK).reshape(2, *wires.shape)
        keys = np.where(wires.colours, pads[::-1], pads)
        self._leaves = trees.build(self._channel, self._hasher, keys)

    def multiply(self, matrix: NDArray[np.integer[Any]]) -> Shares:
        """Shares of matrix @ (numbers << shifts), which are right in their lowest `width` bits."""
        rows, by_column = len(matrix), np.ascontiguousarray(matrix.T)
        result = np.zeros(rows, np.uint64)
        for digits in self._digits:
            leaves, lane = self._leaves[:, digits.trees], digits.lane
            places, kept = digits.places.repeat(len(digits.trees), 1), np.zeros(rows, lane)
            masked = by_column[digits.columns].astype(lane, copy=False)
            for part, total, by_bit in trees.stream_sums(self._hasher, leaves, rows, lane):
                masked[part] -= total
                _add_weighted(by_bit, places[:, part], kept)
            ring.send_packed(self._channel, "digit product", masked, digits.width)
            result += kept.astype(np.uint64) << np.uint64(digits.shift)
        return result


class Receiver:
    """`values` are the numbers that the wires carry."""

    def __init__(
        self,
        evaluator: Evaluator,
        numbers: Wires,
        values: NDArray[np.int64],
        shifts: Sequence[int],
        width: int,
        hasher: Hasher | None = None,
    ) -> None:
        self._channel = evaluator.channel
        self._hasher = hasher or evaluator.new_hasher()
        self._digits = _plan(len(numbers), shifts, width)
        wires = _by_digit(numbers)
        bits = to_bits(values, DEPTH * _count(len(numbers)))
        self._bits = bits.reshape(-1, DEPTH, len(values)).swapaxes(0, 1).reshape(DEPTH, -1)
        keys = evaluator.pads(words(wires.labels)).view(BLOCK).reshape(wires.shape).copy()
        self._leaves = trees.learn(self._channel, self._hasher, keys, self._bits)

    def multiply(self, rows: int) -> Shares:
        result = np.zeros(rows, np.uint64)
        for digits in self._digits:
            leaves, lane = self._leaves[:, digits.trees], digits.lane
            of_digit = digits.places * self._bits[:, digits.trees]
            # Where x differs from δ in a bit, that bit adds ± its place to δ − x.
            differences, kept = of_digit + of_digit - digits.places, np.zeros(rows, lane)
            for part, _, by_bit in trees.stream_sums(self._hasher, leaves, rows, lane):
                _add_weighted(by_bit, differences[:, part], kept)
            shape = (len(digits.trees), rows)
            masked = ring.receive_packed(self._channel, "digit product", shape, lane, digits.width)
            _add_weighted(masked, of_digit.sum(axis=0, dtype=lane), kept)
            result += kept.astype(np.uint64) << np.uint64(digits.shift)
        return result


def _add_weighted(streams: NDArray[Any], weights: NDArray[Any], total: NDArray[Any]) -> None:
    kernels.add_weighted(streams.reshape(weights.size, -1), weights.flatten(), total)


def _count(bits: int) -> int:
    return -(-bits // DEPTH)


def _by_digit(numbers: Wires) -> Wires:
    """The digits, of shape (DEPTH, trees), where tree p·columns + j is digit p of number j."""
    count = _count(len(numbers))
    whole = resize(numbers, DEPTH * count, signed=True)
    return whole.reshape(count, DEPTH, -1).swapaxes(0, 1).reshape(DEPTH, -1)


def _plan(bits: int, shifts: Sequence[int], width: int) -> list[_Digits]:
    plan = []
    for shift in sorted(set(shifts)):
        columns = np.flatnonzero(np.equal(shifts, shift))
        for position in range(min(_count(bits), _count(width - shift))):
            place = shift + DEPTH * position
            lane = np.min_scalar_type((1 << max(width - place, 16)) - 1).type
            places = 1 << np.arange(DEPTH)[:, None]
            if position == _count(bits) - 1:
                places[-1] *= -1
            indexes = position * len(shifts) + columns
            plan.append(_Digits(columns, indexes, place, width - place, lane, places.astype(lane)))
    return plan
