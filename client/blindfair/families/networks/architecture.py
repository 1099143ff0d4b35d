"""The public part of a neural network: the width of each layer, and of each number in it.

A unit's sum is bias + Σ weight·input. The first layer's inputs are the encoding's terms, without
the intercept. A hidden unit's activation is its sum, shifted right and clamped to
[0, 2^activation_bits − 1]. The last layer has one unit, whose sum is the score.
"""

from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from blindfair.families import traffic
from blindfair.families.public import PACKED_BITS, Architecture
from blindfair.record import VerbatimRecord

MAX_LAYERS = 8  # hidden ones
MAX_UNITS = 1024  # in a layer; so a sum takes at most 43 bits
MAX_WEIGHTS = 1 << 17  # with the biases


class HiddenLayers(VerbatimRecord):
    activation_bits: int = Field(ge=1, le=16)
    units: tuple[Annotated[int, Field(ge=1, le=MAX_UNITS)], ...] = Field(
        min_length=1, max_length=MAX_LAYERS
    )
    shifts: tuple[Annotated[int, Field(ge=0)], ...] = Field(max_length=MAX_LAYERS)


class Layer(NamedTuple):
    input_shifts: tuple[int, ...]  # input j counts 2^input_shifts[j] times
    units: int
    weight_bits: int
    bias_bits: int  # Σ weight·input fits as many, whatever the weights and the inputs

    @property
    def inputs(self) -> int:
        return len(self.input_shifts)

    @property
    def sum_bits(self) -> int:
        return self.bias_bits + 1

    @property
    def committed_bits(self) -> int:
        return self.units * (self.inputs * self.weight_bits + self.bias_bits)


class NetworkArchitecture(Architecture):
    network: HiddenLayers

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not self.encoding.columns:
            raise ValueError("a network needs a column")
        if len(self.network.shifts) != len(self.network.units):
            raise ValueError("each hidden layer needs one shift")
        if self.secret_numbers > MAX_WEIGHTS:
            raise ValueError(f"a network may have at most {MAX_WEIGHTS:,} weights and biases")
        for layer, shift in zip(self.layers, self.network.shifts, strict=False):
            if shift + self.network.activation_bits >= layer.sum_bits:
                raise ValueError("a layer's shift and activation_bits must fit within its sums")
        return self

    @cached_property
    def layers(self) -> list[Layer]:
        """The hidden ones, and then the output."""
        shifts = tuple(term.shift for term in self.encoding.terms[1:])
        weight_bits, bias_bits = self.encoding.weight_bits, self.encoding.score_bits
        layers = []
        for units in (*self.network.units, 1):
            layers.append(Layer(shifts, units, weight_bits, bias_bits))
            shifts = (0,) * units
            bias_bits = (units - 1).bit_length() + self.network.activation_bits + weight_bits
        return layers

    @property
    def score_bits(self) -> int:
        return self.layers[-1].sum_bits

    @property
    def secret_numbers(self) -> int:
        return sum(layer.units * (layer.inputs + 1) for layer in self.layers)

    @property
    def commitment_count(self) -> int:
        return -(-sum(layer.committed_bits for layer in self.layers) // PACKED_BITS)

    def score_traffic(self, rows: int) -> float:
        per_row = sum(
            layer.units * traffic.secret_sum(layer.sum_bits, layer.inputs, layer.weight_bits)
            for layer in self.layers
        )
        for layer, shift, following in zip(
            self.layers, self.network.shifts, self.layers[1:], strict=False
        ):
            clamp = (layer.sum_bits - shift) * traffic.GATE
            shares = self.network.activation_bits * (traffic.CHECKED_BIT + following.sum_bits / 8)
            per_row += layer.units * (clamp + shares)
        return rows * per_row + self.commitment_count * PACKED_BITS * traffic.COMMITTED_BIT

    def describe(self) -> str:
        *earlier, last = (f"{units:,}" for units in self.network.units)
        layers = f"layers of {', '.join(earlier)} and {last}" if earlier else f"a layer of {last}"
        return f"a neural network with {layers} units, and {self.secret_numbers:,} secret weights"
