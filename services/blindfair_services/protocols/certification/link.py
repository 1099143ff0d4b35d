"""Link check: the weights on the wires are the ones in the commitments.

1. The modeler commits to a mask that is uniform modulo the group order, and takes its labels.
2. The regulator sends a 128-bit challenge e_j per weight. With a secret α, a keyed product on the
   labels gives shares of α·v, where v = mask + Σ e_j·θ_j.
3. The modeler opens v against the commitments, and sends its share of α·v.

The regulator learns v and its blinding, which are uniform. The modeler learns nothing.
"""

import os
from collections.abc import Sequence

import numpy as np

from blindfair.crypto import curve
from blindfair.crypto.commitment import Opening, commit
from blindfair.errors import CheckFailedError
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.products import integers, product_modulo
from blindfair_services.engine.wires import Wires, concatenate

_MASK_BITS = curve.ORDER.bit_length()


class Modeler:
    def __init__(self, evaluator: Evaluator, weights: Wires, opening: Opening) -> None:
        self._channel = channel = evaluator.channel
        value, blinding = curve.random_scalar(), curve.random_scalar()
        channel.send("mask commitment", commit(value, blinding))
        mask = evaluator.evaluator_input([value >> bit & 1 for bit in range(_MASK_BITS)])

        challenges = integers(channel.receive("link challenges", 16 * len(opening.weights)), 16)
        tag = product_modulo(evaluator, concatenate([mask, weights.reshape(-1)]), None, curve.ORDER)
        value += sum(e * weight for e, weight in zip(challenges, opening.weights, strict=True))
        blinding += sum(e * part for e, part in zip(challenges, opening.blindings, strict=True))
        self._answer = b"".join(map(curve.scalar_bytes, (value, blinding, tag)))

    def prove(self) -> None:
        self._channel.send("link opening", self._answer)


class Regulator:
    def __init__(self, garbler: Garbler, weights: Wires, commitments: Sequence[bytes]) -> None:
        self._channel = channel = garbler.channel
        self._points = [channel.receive("mask commitment", 32), *commitments]
        mask = garbler.evaluator_input(np.zeros(_MASK_BITS))

        random = os.urandom(16 * len(commitments))
        channel.send("link challenges", random)
        self._challenges, self._key = integers(random, 16), curve.random_scalar()
        places = [1 << bit for bit in range(len(weights) - 1)] + [-1 << len(weights) - 1]
        factors = [self._key << bit for bit in range(_MASK_BITS)]
        factors += [self._key * place * e for place in places for e in self._challenges]
        wires = concatenate([mask, weights.reshape(-1)])
        self._share = product_modulo(garbler, wires, factors, curve.ORDER)

    def verify(self) -> None:
        if not all(map(curve.is_point, self._points)):
            raise CheckFailedError("link")
        combined = curve.add(self._points[0], curve.combine(self._challenges, self._points[1:]))
        value, blinding, tag = integers(self._channel.receive("link opening", 96), 32)
        check_opening(combined, value, blinding)
        check_tag(tag + self._share, self._key * value)


def check_opening(combined: bytes, value: int, blinding: int) -> None:
    """The value is the one that the commitments hold."""
    if commit(value, blinding) != combined:
        raise CheckFailedError("link")


def check_tag(tag: int, expected: int) -> None:
    """The value is the one that the labels hold."""
    if (tag - expected) % curve.ORDER:
        raise CheckFailedError("link")
