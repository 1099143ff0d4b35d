"""Link check: the numbers on the wires are the ones in the commitments.

1. The modeler commits to a mask that is uniform modulo the group order, and takes its labels.
2. Only then the regulator sends a 128-bit challenge e_j for each θ_j. With a secret α, a keyed
   product on the labels gives shares of α·v, where v = mask + Σ e_j·θ_j.
3. The modeler opens v against the commitments. Its share of α·v is its evidence.

The regulator learns v and its blinding, which are uniform and depend on no label. The share does
depend on labels, so it is never sent. The modeler learns nothing.
"""

import os
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from blindfair.crypto import curve
from blindfair.crypto.commitment import Opening, commit
from blindfair.errors import CheckFailedError
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.products import integers, product_modulo
from blindfair_services.engine.wires import Wires

_MASK_BITS = curve.ORDER.bit_length()
_CHALLENGE_BYTES = 16
_SLICE_WIRES = 1 << 14


class LinkProver:
    """`numbers` has shape (bits, commitments)."""

    def __init__(self, evaluator: Evaluator, numbers: Wires, opening: Opening) -> None:
        channel = evaluator.channel
        value, blinding = curve.random_scalar(), curve.random_scalar()
        channel.send("mask commitment", commit(value, blinding))
        mask = evaluator.evaluator_input([value >> bit & 1 for bit in range(_MASK_BITS)])

        random = channel.receive("link challenges", _CHALLENGE_BYTES * len(opening.weights))
        challenges = integers(random, _CHALLENGE_BYTES)
        self._share = product_modulo(evaluator, mask, None, curve.ORDER)
        for part in _slices(numbers):
            self._share += product_modulo(evaluator, numbers[:, part], None, curve.ORDER)

        value += sum(e * weight for e, weight in zip(challenges, opening.weights, strict=True))
        blinding += sum(e * part for e, part in zip(challenges, opening.blindings, strict=True))
        self._channel = channel
        self._opening = curve.scalar_bytes(value) + curve.scalar_bytes(blinding)

    def evidence(self) -> bytes:
        self._channel.send("link opening", self._opening)
        return curve.scalar_bytes(self._share)


class LinkVerifier:
    def __init__(
        self, garbler: Garbler, numbers: Wires, commitments: Sequence[bytes], *, signed: bool
    ) -> None:
        self._channel = channel = garbler.channel
        self._points = [channel.receive("mask commitment", 32), *commitments]
        mask = garbler.evaluator_input(np.zeros(_MASK_BITS))

        random = os.urandom(_CHALLENGE_BYTES * len(commitments))
        channel.send("link challenges", random)
        self._challenges, self._key = integers(random, _CHALLENGE_BYTES), curve.random_scalar()
        factors = [self._key << bit for bit in range(_MASK_BITS)]
        self._share = product_modulo(garbler, mask, factors, curve.ORDER)
        places = [1 << bit for bit in range(len(numbers))]
        if signed:
            places[-1] *= -1
        for part in _slices(numbers):
            keyed = [self._key * e % curve.ORDER for e in self._challenges[part]]
            factors = [place * factor for place in places for factor in keyed]
            self._share += product_modulo(garbler, numbers[:, part], factors, curve.ORDER)

    def evidence(self) -> bytes:
        """The share that the modeler has if the labels hold the value that it opened."""
        try:
            terms = map(curve.times_received, [1, *self._challenges], self._points)
            combined = reduce(curve.add, terms)
        except ValueError:
            raise CheckFailedError("link") from None
        value, blinding = integers(self._channel.receive("link opening", 64), 32)
        check_opening(combined, value, blinding)
        return curve.scalar_bytes(self._key * value - self._share)


def check_opening(combined: bytes, value: int, blinding: int) -> None:
    """The value is the one that the commitments hold."""
    if commit(value, blinding) != combined:
        raise CheckFailedError("link")


def _slices(numbers: Wires) -> Iterator[slice]:
    bits, count = numbers.shape
    step = _SLICE_WIRES // bits
    return (slice(start, start + step) for start in range(0, count, step))
