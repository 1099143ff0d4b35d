"""Every row's score on wires, and the product check that the scores are right.

1. A product keyed by the weights' digits gives shares of X·θ. The modeler feeds its shares in by
   OT, and an adder gives the scores. Nothing so far makes it feed in the true ones.
2. With a secret random ρ, keyed products modulo 2^61 − 1 give shares of ρ·scores − (ρᵀX)·θ. The
   modeler sends its share, and the sum must be zero.

Neither side learns anything: the regulator can predict an honest modeler's share, and a wrong
score is caught whatever X is.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.errors import CheckFailedError
from blindfair_services.engine import digit_product
from blindfair_services.engine.arithmetic import add, from_shares, to_bits
from blindfair_services.engine.blocks import random_words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import PRIME
from blindfair_services.engine.products import product_modulo_prime
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires

# Limbs of ρ times 16-bit levels add up exactly in float64, for chunks of up to 2^16 rows.
_LIMB_BITS = 21
_LIMBS = np.arange(0, 61, _LIMB_BITS, dtype=np.uint64)[:, None]


class Modeler:
    def __init__(
        self, evaluator: Evaluator, weights: Wires, values: NDArray[np.int64], encoding: Encoding
    ) -> None:
        self._evaluator, self._weights, self._width = evaluator, weights, encoding.score_bits
        shifts = [term.shift for term in encoding.terms]
        self._product = digit_product.Receiver(evaluator, weights, values, shifts, self._width)
        self._begun: deque[Wires] = deque()
        self._share = 0

    def begin(self, rows: slice) -> None:
        share = self._product.multiply(rows.stop - rows.start)
        self._begun.append(self._evaluator.evaluator_input(to_bits(share, self._width)))

    def take(self, rows: slice) -> Wires:
        mine = self._begun.popleft()
        scores = add(mine, self._evaluator.zeros(*mine.shape))  # the garbler's share has label 0
        self._share += product_modulo_prime(self._evaluator, scores, None)
        return scores

    def prove(self) -> None:
        self._share -= product_modulo_prime(self._evaluator, self._weights, None)
        self._evaluator.channel.send("product share", (self._share % PRIME).to_bytes(8, "little"))


class Regulator:
    def __init__(
        self, garbler: Garbler, weights: Wires, levels: NDArray[np.uint16], encoding: Encoding
    ) -> None:
        self._garbler, self._weights, self._width = garbler, weights, encoding.score_bits
        self._levels, self._shifts = levels, [term.shift for term in encoding.terms]
        self._product = digit_product.Sender(garbler, weights, self._shifts, self._width)
        self._begun: deque[Shares] = deque()
        self._share = 0
        self._folded = np.zeros((len(_LIMBS), len(self._shifts)), np.uint64)  # ρᵀ·levels

    def begin(self, rows: slice) -> None:
        self._begun.append(self._product.multiply(self._levels[rows]))

    def take(self, rows: slice) -> Wires:
        scores = from_shares(self._garbler, self._begun.popleft(), self._width)
        rho = random_words(rows.stop - rows.start) % np.uint64(PRIME)
        self._share += product_modulo_prime(self._garbler, scores, rho)
        limbs = rho >> _LIMBS & np.uint64((1 << _LIMB_BITS) - 1)
        folded = limbs.astype(np.float64) @ self._levels[rows].astype(np.float64)
        self._folded = (self._folded + folded.astype(np.uint64)) % np.uint64(PRIME)
        return scores

    def verify(self) -> None:
        shifts = _LIMBS.astype(object) + np.array(self._shifts, object)
        factors = (self._folded.astype(object) << shifts).sum(axis=0) % PRIME
        self._share -= product_modulo_prime(self._garbler, self._weights, factors.astype(np.uint64))
        theirs = self._garbler.channel.receive("product share", 8)
        check_product(self._share + int.from_bytes(theirs, "little"))


def check_product(difference: int) -> None:
    if difference % PRIME:
        raise CheckFailedError("product")
