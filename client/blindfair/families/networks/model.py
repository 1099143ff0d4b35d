"""A neural network's secret weights, its scores and its reasons.

Every sum is an integer below 2^53, so float64 holds it exactly in any order of addition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Column
from blindfair.errors import InputError
from blindfair.families.base import Family, Inputs, blocks, pack, unpack
from blindfair.families.networks.architecture import NetworkArchitecture
from blindfair.families.public import ReasonMethod

_ALTERNATIVES = 16  # values of a column that a person's own is compared with

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Item = TypeVar("Item", bound=np.generic)


@dataclass(frozen=True, repr=False, kw_only=True)
class Network(Family):
    """`weights` go layer by layer: each unit's weights in turn, and then the layer's biases."""

    architecture: NetworkArchitecture

    def __post_init__(self) -> None:
        if len(self.weights) != self.architecture.secret_numbers:
            raise InputError("Each unit of the network needs a weight for each input, and a bias.")
        if not all(abs(weight) < 1 << 62 for weight in self.weights):
            raise _too_wide()
        for layer, parameters in zip(self.architecture.layers, self.parameters, strict=True):
            for numbers, bits in zip(parameters, (layer.weight_bits, layer.bias_bits), strict=True):
                if not -(1 << bits - 1) <= numbers.min() <= numbers.max() < 1 << bits - 1:
                    raise _too_wide()

    @cached_property
    def parameters(self) -> list[tuple[Integers, Integers]]:
        """Each layer's weights, of shape (units, inputs), and its biases."""
        rest, found = np.array(self.weights, np.int64), []
        for layer in self.architecture.layers:
            count = layer.units * layer.inputs
            weights, biases, rest = np.split(rest, [count, count + layer.units])
            found.append((weights.reshape(layer.units, -1), biases))
        return found

    @classmethod
    def from_committed(cls, architecture: NetworkArchitecture, values: Sequence[int]) -> Self:
        """Any values of PACKED_BITS bits describe some network."""
        weights: list[int] = []
        for layer in split_bits(architecture, unpack(values)):
            for bits in layer:
                places = 1 << np.arange(len(bits))
                places[-1] *= -1
                weights += (places @ bits.reshape(len(bits), -1)).tolist()
        return cls(architecture=architecture, weights=tuple(weights))

    def committed_values(self) -> tuple[int, ...]:
        bits = []
        for layer, (weights, biases) in zip(self.architecture.layers, self.parameters, strict=True):
            for numbers, width in (weights, layer.weight_bits), (biases, layer.bias_bits):
                bits += [numbers.ravel() >> place & 1 for place in range(width)]
        return pack(np.concatenate(bits))

    def scores(self, inputs: Inputs) -> Integers:
        scores = np.empty(len(inputs), np.int64)
        for rows in blocks(len(inputs), self._widest):
            scores[rows] = self._from_first_sums(self._first_sums(inputs[rows]))
        return scores

    def points_lost(self, inputs: Inputs, method: ReasonMethod) -> Floats:
        """What the score would gain if one column alone held its best or its usual values."""
        best = method == "points-below-best"
        weights = self._floats[0][0]
        lost = np.empty((len(inputs), len(self._terms)))
        for rows in blocks(len(inputs), self._widest * _ALTERNATIVES):
            sums = self._first_sums(inputs[rows])
            scores = self._from_first_sums(sums)
            for index, terms in enumerate(self._terms):
                levels, counts = (self._possible if best else self._usual)[index]
                without = sums - inputs[rows, terms] @ weights[terms]
                others = self._from_first_sums(without[:, None] + levels @ weights[terms])
                mark = others.max(axis=1) if best else others @ counts / counts.sum()
                lost[rows, index] = mark - scores
        return lost

    def _first_sums(self, inputs: Inputs) -> Floats:
        weights, biases = self._floats[0]
        return inputs @ weights + biases

    def _from_first_sums(self, sums: Floats) -> Floats:
        """The scores, for any leading axes."""
        hidden, shape = self.architecture.network, sums.shape[:-1]
        sums = sums.reshape(-1, sums.shape[-1])
        for shift, (weights, biases) in zip(hidden.shifts, self._floats[1:], strict=True):
            sums = activations(sums, shift, hidden.activation_bits) @ weights + biases
        return sums.reshape(shape)

    @cached_property
    def _floats(self) -> list[tuple[Floats, Floats]]:
        """Weights of shape (inputs, units), and biases. The first take all of a row's levels."""
        (first, biases), *later = self.parameters
        by_level = np.pad(first << self.architecture.layers[0].input_shifts, ((0, 0), (1, 0)))
        layers = [(by_level, biases), *later]
        return [(weights.T.astype(float, "C"), biases.astype(float)) for weights, biases in layers]

    @property
    def _widest(self) -> int:
        return max(self.architecture.network.units)

    @cached_property
    def _usual(self) -> list[tuple[Inputs, Integers]]:
        """For each column, its levels at evenly spaced quantiles, and how often each occurs."""
        people = self.reference_population
        quantiles = (2 * np.arange(_ALTERNATIVES) + 1) * len(people) // (2 * _ALTERNATIVES)
        columns = (people[:, terms] for terms in self._terms)
        picked = (levels[np.lexsort(levels.T)[quantiles]] for levels in columns)
        return [np.unique(levels, axis=0, return_counts=True) for levels in picked]

    @cached_property
    def _possible(self) -> list[tuple[Inputs, Integers]]:
        """As `_usual`, for every category or bin, and for numbers across their range."""
        found = (np.array(list(_possible_levels(one)), np.uint16) for one in self.encoding.columns)
        return [np.unique(levels, axis=0, return_counts=True) for levels in found]


def activations(sums: Floats, shift: int, bits: int) -> Floats:
    return np.floor(sums * 0.5**shift).clip(0, (1 << bits) - 1)


def split_bits(
    architecture: NetworkArchitecture, bits: NDArray[Item]
) -> Iterator[tuple[NDArray[Item], NDArray[Item]]]:
    """Committed bits or their labels: each layer's (bits, units, inputs) and (bits, units)."""
    rest = bits.reshape(-1)
    for layer in architecture.layers:
        count = layer.weight_bits * layer.units * layer.inputs
        weights, biases, rest = np.split(rest, [count, layer.committed_bits])
        yield weights.reshape(-1, layer.units, layer.inputs), biases.reshape(-1, layer.units)


def _possible_levels(column: Column) -> Iterator[list[int]]:
    if column.kind == "number":
        numbers = [*np.linspace(column.low, column.high, _ALTERNATIVES).tolist(), *column.extremes]
        yield from map(column.encode, ["", *map(repr, numbers)])
    else:  # a cell sets one indicator, or none
        yield from np.eye(column.width + 1, column.width, dtype=int).tolist()


def _too_wide() -> InputError:
    return InputError("A weight or a bias does not fit the bits that the network has for it.")
