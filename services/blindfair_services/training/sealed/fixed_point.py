"""Fixed-point arrays that neither party can read. Both run the same expressions over them.

    Shared    additive shares. Sums and public factors are local.
    Private   the modeler's own numbers, as shares of which the regulator's is zero.
    Fixed     two's complement numbers on garbled wires.

    Fixed @ Private -> Shared     one keyed product
    Fixed @ Fixed   -> Shared     two keyed products
    Shared.fix()    -> Fixed      one OT message from the regulator, an adder and a clamp

Every value carries a public bound that holds for any inputs, and the adder is sized from it, so
nothing can wrap. Rounding is random and exactly unbiased. No operation reveals anything.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindfair_services.engine import arithmetic
from blindfair_services.engine.blocks import random_words
from blindfair_services.engine.garbling import Garbler, Party
from blindfair_services.engine.products import product
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires, concatenate, stack

Floats = NDArray[np.float64]
FINE = 22  # fraction bits of whatever decides if the constraint is met
# Up to these sizes, calls cost more than bytes do.
_FEW_NUMBERS = 8
_SMALL_PRODUCT = 1 << 15  # entries times bits


@dataclass(frozen=True)
class Format:
    """Multiples of 2^−fraction in [−2^whole, 2^whole)."""

    whole: int
    fraction: int

    @property
    def bits(self) -> int:
        return 1 + self.whole + self.fraction


@dataclass(frozen=True, repr=False, eq=False)
class Shared:
    party: Party
    share: Shares  # of the value times 2^fraction, modulo 2^width
    fraction: int
    bound: float  # on the magnitude of every entry
    width: int = 64

    def __add__(self, other: "Shared") -> "Shared":
        coarse, fine = (self, other) if self.fraction <= other.fraction else (other, self)
        shift = fine.fraction - coarse.fraction
        share = fine.share + (coarse.share << np.uint64(shift))
        width = min(fine.width, coarse.width + shift)
        return Shared(self.party, share, fine.fraction, self.bound + other.bound, width)

    def __neg__(self) -> "Shared":
        return self._holding(-self.share)

    def __sub__(self, other: "Shared") -> "Shared":
        return self + -other

    def __mul__(self, factor: float) -> "Shared":
        """Multiply by a public factor.

        Its fraction bits add to this value's, so choose a round one.
        """
        numerator, denominator = float(factor).as_integer_ratio()
        share = self.share * np.uint64(numerator % 2**64)
        fraction = self.fraction + denominator.bit_length() - 1
        return Shared(self.party, share, fraction, self.bound * abs(factor), self.width)

    def __getitem__(self, index: Any) -> "Shared":
        return self._holding(self.share[index])

    def total(self) -> "Shared":
        """The sum of the rows, as one row."""
        share = self.share.sum(axis=0, keepdims=True)
        return replace(self._holding(share), bound=self.bound * len(self.share))

    def fix(self, to: Format) -> "Fixed":
        """Round without bias. A value outside the format becomes its nearest end."""
        return self.begin_fix(to)()

    def begin_fix(self, to: Format) -> Callable[[], "Fixed"]:
        """The regulator sends its transfers now. Call the results in the order of beginning."""
        drop = self.fraction - to.fraction
        width = 1 + (math.ceil(self.bound * 2**to.fraction) + 2).bit_length()
        if drop < 0 or width + drop > self.width:
            raise OverflowError("the ring is too narrow for this value")
        own = arithmetic.to_bits(truncate(self.share, drop), width)
        sent = None if isinstance(self.party, Garbler) else self.party.evaluator_input(own)

        def finish() -> Fixed:
            chosen = self.party.evaluator_input(own) if sent is None else sent
            return Fixed(combine(chosen, self.party.garbler_input(own), to.bits), to.fraction)

        return finish

    def _holding(self, share: Shares) -> "Shared":
        return Shared(self.party, share, self.fraction, self.bound, self.width)


def truncate(share: Shares, drop: int) -> Shares:
    """One party's half of a division by 2^drop.

    With u uniform below 2^drop, ⌊(share + u) / 2^drop⌋ has the mean share / 2^drop exactly. The
    results are shares in a ring of `drop` fewer bits, where the carry out of the old ring vanishes.
    Their sum is less than 2 from the quotient.
    """
    dither = random_words(share.size).reshape(share.shape) & np.uint64((1 << drop) - 1)
    return (share + dither) >> np.uint64(drop)


def combine(a: Wires, b: Wires, bits: int) -> Wires:
    """The signed number of `bits` bits that is nearest to the sum of two shares."""
    x = _add_shallow(a, b) if a[0].labels.size <= _FEW_NUMBERS else arithmetic.add(a, b)
    if len(x) <= bits:
        return arithmetic.resize(x, bits, signed=True)
    sign = x[-1:]
    outside = arithmetic.any_of(x[bits - 1 : -1] ^ sign)
    return concatenate([arithmetic.select(outside, ~sign, x[: bits - 1]), sign])


def _add_shallow(a: Wires, b: Wires) -> Wires:
    """Kogge and Stone's adder: ten times the gates, in log(bits) layers."""
    either = a ^ b
    # Over each run of `span` bits: whether it makes a carry, and whether it passes one on.
    runs, span = stack([a & b, either]), 1
    while span < len(a) - 1:
        joined = runs[1:, span:] & runs[:, :-span]
        runs.labels[0, span:] = (runs[0, span:] ^ joined[0]).labels
        runs.labels[1, span:] = joined.labels[1]
        span *= 2
    return concatenate([either[:1], either[1:] ^ runs[0, :-1]])


class Private(Shared):
    """Here `bound` holds for the sum of the magnitudes down each column."""

    @classmethod
    def of(cls, party: Party, values: ArrayLike, fraction: int, bound: float) -> Self:
        """The regulator's `values` give only the shape. A column past the bound is scaled down."""
        scaled = np.atleast_2d(values)
        if not isinstance(party, Garbler):
            return cls(party, np.zeros(scaled.shape, np.uint64), fraction, bound)
        room = bound * 2**fraction - len(scaled)  # rounding may lengthen every entry
        lengths = np.abs(scaled).sum(axis=0)
        scaled = scaled * (room / np.maximum(lengths, room / 2**fraction))
        return cls(party, np.rint(scaled).astype(np.int64).view(np.uint64), fraction, bound)


def public(party: Party, values: ArrayLike) -> Private:
    """Numbers that both parties know."""
    bound = float(np.abs(np.atleast_2d(values)).sum(axis=0).max())
    return Private.of(party, values, FINE, math.floor(bound) + 2)


class Fixed:
    def __init__(self, wires: Wires, fraction: int) -> None:
        self.wires = wires  # of shape (bits, rows, columns); a vector is one row
        self.fraction = fraction
        self._shared: Shared | None = None

    @property
    def party(self) -> Party:
        return cast(Party, self.wires.party)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.wires.shape[1:]

    @property
    def bound(self) -> float:
        return 2.0 ** (len(self.wires) - 1 - self.fraction)

    @property
    def T(self) -> "Fixed":
        turned = Fixed(self.wires.swapaxes(1, 2), self.fraction)
        turned._shared = replace(self.shared, share=self.shared.share.T)
        return turned

    @property
    def shared(self) -> Shared:
        # Python 3.11's cached_property would hold one lock for all threads while it waits.
        if self._shared is None:
            column = self.wires.reshape(len(self.wires), -1, 1)
            share = _keyed_product(column, np.ones((1, 1), np.uint64), 64).reshape(self.shape)
            self._shared = Shared(self.party, share, self.fraction, self.bound)
        return self._shared

    def __getitem__(self, index: tuple[slice, slice]) -> "Fixed":
        return Fixed(self.wires[:, *index], self.fraction)

    def reshape(self, rows: int, columns: int) -> "Fixed":
        return Fixed(self.wires.reshape(len(self.wires), rows, columns), self.fraction)

    def shortened(self, fraction: int) -> "Fixed":
        """The value with fewer fraction bits, at no cost.

        The last is set, or the result would be too low.
        """
        if fraction == self.fraction:
            return self
        kept = self.wires[self.fraction - fraction + 1 :]
        return Fixed(concatenate([~self.party.zeros(1, *self.shape), kept]), fraction)

    def positive_part(self) -> "Fixed":
        return Fixed(self.wires & ~self.wires[-1], self.fraction)

    def times(self, matrix: Private, width: int) -> Shared:
        """`self @ matrix` in a ring of `width` bits. A narrow ring costs fewer bytes."""
        share = _keyed_product(self.wires, matrix.share, width)
        fraction = self.fraction + matrix.fraction
        return Shared(self.party, share, fraction, self.bound * matrix.bound, width)

    def __matmul__(self, other: "Fixed | Private") -> Shared:
        if isinstance(other, Private):
            return self.times(other, 64)
        # With the modeler's shares a₀, b₀ and the regulator's a₁, b₁:
        # a·b = a·b₀ + a₀·b − a₀·b₀ + a₁·b₁, so only the modeler ever supplies a matrix.
        a, b = self.shared.share, other.shared.share
        share = _keyed_product(self.wires, b, 64) + _keyed_product(other.T.wires, a.T, 64).T
        share += -(a @ b) if isinstance(self.party, Garbler) else a @ b
        bound = self.bound * other.bound * len(b)
        return Shared(self.party, share, self.fraction + other.fraction, bound)


def _keyed_product(numbers: Wires, matrix: Shares, width: int) -> Shares:
    party, (bits, rows, inner), columns = cast(Party, numbers.party), numbers.shape, matrix.shape[1]
    garbling, signed = isinstance(party, Garbler), True
    if numbers.labels.size * columns <= _SMALL_PRODUCT:
        # One call for all bits: each wire becomes a number, and its row takes the bit's weight.
        numbers, signed = numbers.swapaxes(0, 1).reshape(1, rows, bits * inner), False
        if garbling:
            matrix = matrix << np.arange(bits, dtype=np.uint64)[:, None, None]
            matrix[-1] = -matrix[-1]
            matrix = matrix.reshape(bits * inner, columns)
    return product(party, numbers, matrix if garbling else columns, width, signed=signed)


def inverse(matrix: Fixed, lowest: float, highest: float, fraction: int, error: float) -> Fixed:
    """Invert a symmetric matrix with eigenvalues in [lowest, highest], to a relative `error`.

    Newton's iteration X ← X(2 − MX), with the scaling of Pan and Schreiber, "An Improved Newton
    Iteration for the Generalized Inverse of a Matrix, with Applications" (1991).
    """
    identity = public(matrix.party, np.eye(matrix.shape[0]))
    result = Format(math.ceil(math.log2(1.5 / lowest)), fraction)
    estimate, least = (identity * (1 / highest)).fix(result), lowest / highest
    while least < 1 - error:  # the eigenvalues of MX lie within 1 − least of 1
        correction = (identity * 2 - matrix @ estimate).fix(Format(2, FINE))
        least *= 2 - least
        stretch = min(math.floor(32 / (1 + least)), 30) / 16
        estimate, least = (estimate @ correction * stretch).fix(result), least * stretch
    return estimate
