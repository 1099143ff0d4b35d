"""Noise that is drawn in the circuit, so that neither party knows it or can bias it.

The caller passes in random wires: the XOR of both parties' `coins`. They are a uniform number u,
and a draw is the place of u in a public table of the cumulative distribution. A binary search finds
it: a one-hot vector of the steps so far selects the next threshold for free, so a draw costs one
gate for each entry of the table, and one for each bit of u in each step.

Tables are built in decimal arithmetic whose every operation is correctly rounded, so both parties
get the same ones. `distance` bounds the total variation between a draw and the ideal distribution:
it covers the cut tails and the rounded thresholds, and the caller counts it in δ.

A wide Gaussian is x + 4·y for a narrow x and a Gaussian y, again and again (Peikert, "An Efficient
and Parallel Gaussian Sampler for Lattices", 2010, Theorem 3.1). With τ² = σx²·σy²/σ² ≥ 16 each
probability is then right within a factor of 1 ± 5·exp(−2π²τ²), which is less than 2^−450.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import kernels
from blindfair_services.engine.arithmetic import add, less, resize
from blindfair_services.engine.blocks import BLOCK, words
from blindfair_services.engine.wires import Bits, Wires, concatenate, stack

MIN_DISTANCE = 2.0**-400
_ARITHMETIC = Context(prec=160)  # 530 bits
_MIN_BITS = 64
_NARROW_VARIANCE = 512  # of x. Variances up to twice this have a single table.
_SHIFT = 2  # y is multiplied by 2^2
_VARIANCE_BITS = 20


@dataclass(frozen=True)
class NoiseTable:
    """A distribution on the numbers of `width` bits in two's complement."""

    width: int
    bits: int  # of u
    thresholds: tuple[int, ...]  # u gives the lowest number, plus 1 for each that it reaches

    @cached_property
    def _digits(self) -> NDArray[np.bool_]:
        """The thresholds' bits, of shape (bits, thresholds)."""
        size = -(-self.bits // 8)
        joined = b"".join(threshold.to_bytes(size, "little") for threshold in self.thresholds)
        octets = np.frombuffer(joined, np.uint8).reshape(-1, size).T
        return np.unpackbits(octets, axis=0, count=self.bits, bitorder="little").view(np.bool_)

    def draw(self, random: Wires) -> Wires:
        hot = ~random.party.zeros(1, *random.shape[1:])  # which part of the table holds u
        steps: list[Wires] = []
        for step in range(self.width):
            if steps:
                upper = hot & steps[-1]
                hot = stack([hot ^ upper, upper], 1).reshape(2 * len(hot), *hot.shape[1:])
            part = 1 << self.width - step
            middles = self._digits[:, part // 2 - 1 :: part]
            steps.append(~less(random, _selected(hot, middles)))
        return stack([*steps[:0:-1], ~steps[0]])  # the upper half of the table is not negative


@dataclass(frozen=True)
class Noise:
    """Σ 4^i · (a draw from table i)."""

    tables: tuple[NoiseTable, ...]

    @property
    def random_bits(self) -> int:
        return sum(table.bits for table in self.tables)

    @property
    def width(self) -> int:
        """The bits of a draw. Its magnitude is at most 2^(width − 1), whatever the random bits."""
        widest = max(table.width + _SHIFT * place for place, table in enumerate(self.tables))
        return widest + (len(self.tables) - 1).bit_length()

    def coins(self, draws: int) -> Bits:
        """One party's fresh share of the random bits for `draws` draws."""
        octets = np.frombuffer(os.urandom(self.random_bits * draws), np.uint8)
        return (octets & np.uint8(1)).reshape(self.random_bits, draws)

    def draw(self, random: Wires) -> Wires:
        """Wires of shape (random_bits, draws) give signed numbers of shape (width, draws)."""
        if len(random) != self.random_bits:
            raise ValueError("the random wires do not match the noise")
        parts = []
        for place, table in enumerate(self.tables):
            low = random.party.zeros(_SHIFT * place, *random.shape[1:])
            scaled = concatenate([low, table.draw(random[: table.bits])])
            parts.append(resize(scaled, self.width, signed=True))
            random = random[table.bits :]
        noise, *others = parts
        for other in others:
            noise = add(noise, other)
        return noise


@lru_cache(maxsize=8)
def laplace(epsilon: float, distance: float) -> Noise:
    """The discrete Laplace distribution: x has a chance in proportion to exp(−ε·|x|)."""
    _check(epsilon, distance)
    reach = math.log(4 / distance) / epsilon  # both tails together are under distance/2
    return Noise((_table(lambda x: -abs(x) * Decimal(repr(epsilon)), reach, distance),))


@lru_cache(maxsize=8)
def gaussian(variance: float, distance: float) -> Noise:
    """The discrete Gaussian: x has a chance in proportion to exp(−x²/(2·variance)).

    The variance is rounded up, by two millionths at most, so that parties whose floating point
    differs in the last place still agree.
    """
    _check(variance, distance)
    mantissa, exponent = math.frexp(variance)
    rest = math.ldexp(math.ceil(math.ldexp(mantissa, _VARIANCE_BITS)), exponent - _VARIANCE_BITS)
    variances: list[float] = []
    while rest > 2 * _NARROW_VARIANCE:
        variances.append(_NARROW_VARIANCE)
        rest = (rest - _NARROW_VARIANCE) / 4**_SHIFT
    variances.append(rest)
    each = distance / (len(variances) + 1)  # the spare part covers the sums
    return Noise(tuple(_gaussian_table(one, each) for one in variances))


@lru_cache(maxsize=8)
def _gaussian_table(variance: float, distance: float) -> NoiseTable:
    # Pr[x ≥ r] ≤ exp(−r²/(2·variance)): Canonne, Kamath and Steinke (2020), Corollary 17.
    reach = math.sqrt(2 * variance * math.log(4 / distance))
    return _table(lambda x: -x * x / (2 * Decimal(variance)), reach, distance)


def _table(log_weight: Callable[[int], Decimal], reach: float, distance: float) -> NoiseTable:
    """A table within `distance` of the ideal: half is for the tails, and half for rounding."""
    width = (math.ceil(reach) - 1).bit_length() + 1
    bits = max(_MIN_BITS, width + math.ceil(math.log2(2 / distance)))
    half = 1 << width - 1
    with localcontext(_ARITHMETIC):
        *sums, whole = accumulate(log_weight(x).exp() for x in range(-half, half))
        scaled = [int(part / whole * (1 << bits)) for part in sums]
    return NoiseTable(width, bits, tuple(min(threshold, (1 << bits) - 1) for threshold in scaled))


def _selected(hot: Wires, digits: NDArray[np.bool_]) -> Wires:
    """The public number, of those in the columns of `digits`, whose wire in `hot` is set."""
    labels = words(hot.labels).reshape(len(hot), -1)
    sums = np.zeros((len(digits), labels.shape[1]), np.uint64)
    kernels.xor_selected(labels, np.ascontiguousarray(digits), sums)
    return Wires(hot.party, sums.view(BLOCK).reshape(len(digits), *hot.shape[1:]))


def _check(parameter: float, distance: float) -> None:
    if not (0 < parameter < math.inf and MIN_DISTANCE <= distance < 1):
        raise ValueError("no table can be built for this noise")
