"""People's answers on wires, and the share check that the modeler fed in the bits it was given.

For each bit the modeler holds m and the user's key K_m, and takes the label L_m by OT. With
H(L, K) the first 64 bits of hash(L ⊕ K), the regulator sends d = H(L_0, K_0) ⊕ H(L_1, K_1). The
modeler's digest of every H(L_m, K_m) ⊕ m·d must be the regulator's digest of every H(L_0, K_0).
With the other label it would have neither hash. A digest is never sent: the caller puts it into a
private equality test, which allows one guess.

Neither side learns anything. Users' keys never encrypt a label, so a modeler that knows both keys
of a submission can change that one answer, and still learns nothing about Δ.
"""

import hashlib
from collections import deque

import numpy as np

from blindfair_services.engine.blocks import BLOCK, words
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Wires


class ShareProver:
    def __init__(self, evaluator: Evaluator, shares: ModelerShares) -> None:
        self._evaluator, self._shares = evaluator, shares
        self._begun: deque[Wires] = deque()
        self._digest = hashlib.sha256(evaluator.run.id)

    def begin(self, rows: slice) -> None:
        self._begun.append(self._evaluator.evaluator_input(self._shares.bits[rows]))

    def take(self, rows: slice) -> Wires:
        mine = self._begun.popleft()
        keyed = words(mine.labels) ^ words(self._shares.keys[rows])
        gaps = self._evaluator.channel.receive_array("share gaps", (mine.labels.size,), np.uint64)
        gaps *= self._shares.bits[rows].reshape(-1)
        self._digest.update((self._evaluator.pads(keyed)[:, 0] ^ gaps).data)
        return mine.swapaxes(0, 1)  # adding the garbler's share leaves these labels as they are

    def digest(self) -> bytes:
        return self._digest.digest()


class ShareVerifier:
    def __init__(self, garbler: Garbler, shares: RegulatorShares) -> None:
        self._garbler, self._shares = garbler, shares
        self._digest = hashlib.sha256(garbler.run.id)

    def begin(self, rows: slice) -> None:
        """The modeler speaks first."""

    def take(self, rows: slice) -> Wires:
        bits = self._shares.bits[rows]
        theirs = self._garbler.evaluator_input(bits)
        labels = np.stack([words(theirs.labels), words((~theirs).labels)])
        keys = words(words(self._shares.keys[rows]).view(BLOCK).reshape(-1, 2).T).reshape(2, -1)
        at_zero, at_one = self._garbler.hasher.hash(labels ^ keys)[..., 0].copy()
        self._garbler.channel.send("share gaps", at_zero ^ at_one)
        self._digest.update(at_zero.data)
        return (theirs ^ self._garbler.garbler_input(bits)).swapaxes(0, 1)

    def digest(self) -> bytes:
        return self._digest.digest()
