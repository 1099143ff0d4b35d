"""Every row's score on wires, and the product check that the scores are right.

In every family a score is Σ weight·x, over committed weights and some x for each row. Trees give
it in parts, each of which is a score here, with its own ρ.

1. The family gives additive shares of the scores. The modeler feeds its shares in by OT, and an
   adder gives the scores. Nothing so far makes it feed in the true ones.
2. With a secret random ρ for each row, keyed products modulo a prime give shares of
   Σ ρ·score − Σ weight·(Σ ρ·x), which must be zero. The modeler's share is its evidence.

A wrong score leaves Σ ρ·error, which the modeler cannot guess, whatever the rows hold.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindfair.families.base import Inputs
from blindfair_services.engine.arithmetic import add, from_shares, to_bits
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW, Field, product_modulo_prime
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires
from blindfair_services.families.link import LinkProver, LinkVerifier


class Evidence(NamedTuple):
    """Each part is the same at both parties if its check passes."""

    link: bytes
    product: bytes
    intermediate: bytes = b""  # of a family's own check on the steps before the score


class FoldedLevels:
    """Σ ρ·(level << shift) for each term, over the regulator's rows, modulo the field's prime."""

    MOST_ROWS = 1 << 16  # at once: limbs of ρ times 16-bit levels then add up exactly in float64
    _LIMB_BITS = 21

    def __init__(self, field: Field, shifts: Sequence[int]) -> None:
        self._prime, self._shifts = field.prime, np.array(shifts, object)
        self._limbs = np.arange(0, field.bits, self._LIMB_BITS, dtype=np.uint64)[:, None]
        self._sums = np.zeros((len(self._limbs), len(shifts)), np.uint64)

    def add(self, levels: Inputs, rho: Words) -> None:
        limbs = rho >> self._limbs & np.uint64((1 << self._LIMB_BITS) - 1)
        sums = limbs.astype(np.float64) @ levels.astype(np.float64)
        self._sums = (self._sums + sums.astype(np.uint64)) % np.uint64(self._prime)

    def total(self) -> Words:
        by_limb = self._sums.astype(object) << self._limbs.astype(object) + self._shifts
        return np.asarray(by_limb.sum(axis=0) % self._prime, np.uint64)


class ScoreProver(ABC):
    """The modeler's side. Chunks of rows are begun in order, and taken in the same order."""

    field = NARROW  # of the product check; its prime exceeds any error in a score
    chunk_rows: int  # the most that `begin` takes at once
    rows_ahead: int  # a chunk may be begun if it starts fewer rows than this after the next to take

    def __init__(self, evaluator: Evaluator, link: LinkProver, weights: Wires, width: int) -> None:
        self._evaluator, self._link, self._weights, self._width = evaluator, link, weights, width
        self._begun: deque[Wires] = deque()
        self._share = 0  # of the difference that must be zero

    @abstractmethod
    def score_shares(self, rows: int) -> Shares: ...

    def begin(self, rows: slice) -> None:
        share = self.score_shares(rows.stop - rows.start)
        self._begun.append(self._evaluator.evaluator_input(to_bits(share, self._width)))

    def take(self, rows: slice) -> Wires:
        mine = self._begun.popleft()
        scores = add(mine, self._evaluator.zeros(*mine.shape))  # the garbler's share has label 0
        self._share += product_modulo_prime(self._evaluator, scores, None, self.field)
        return scores

    def checks(self) -> Evidence:
        self._share -= product_modulo_prime(self._evaluator, self._weights, None, self.field)
        return Evidence(self._link.evidence(), self.field.residue(self._share))

    def evidence(self) -> bytes:
        return b"".join(self.checks())


class ScoreVerifier(ABC):
    """The regulator's side."""

    field = NARROW
    sums_per_row = 1  # if a family gives a score in parts, each has its own ρ
    chunk_rows: int
    rows_ahead: int

    def __init__(self, garbler: Garbler, link: LinkVerifier, weights: Wires, width: int) -> None:
        self._garbler, self._link, self._weights, self._width = garbler, link, weights, width
        self._begun: deque[tuple[Shares, Words]] = deque()
        self._share = 0

    @abstractmethod
    def score_shares(self, rows: slice, rho: Words) -> Shares: ...

    @abstractmethod
    def folded(self) -> Words:
        """For each weight, Σ ρ·x over all rows modulo the prime, or this party's share of it."""

    def begin(self, rows: slice) -> None:
        rho = self.field.random(self.sums_per_row * (rows.stop - rows.start))
        self._begun.append((self.score_shares(rows, rho), rho))

    def take(self, rows: slice) -> Wires:
        share, rho = self._begun.popleft()
        scores = from_shares(self._garbler, share, self._width)
        self._share += product_modulo_prime(self._garbler, scores, rho, self.field)
        return scores

    def checks(self) -> Evidence:
        self._share -= product_modulo_prime(self._garbler, self._weights, self.folded(), self.field)
        return Evidence(self._link.evidence(), self.field.residue(-self._share))

    def evidence(self) -> bytes:
        return b"".join(self.checks())
