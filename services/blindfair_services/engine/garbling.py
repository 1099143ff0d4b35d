"""The two ends of a garbled circuit, streamed one layer of gates at a time.

Source: Zahur, Rosulek and Evans, "Two Halves Make a Whole" (2015), with free XOR.

The garbler is the OT sender, and its Δ is the free-XOR offset, so a correlated transfer is already
an input label. Neither side learns a wire's value until it is revealed. An evaluator that deviates
can choose its inputs and do no more; the garbler is trusted to garble the agreed circuit.
"""

import itertools
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from blindfair.errors import CheckFailedError
from blindfair_services.engine import kernels, ot
from blindfair_services.engine.blocks import BLOCK, CACHE_BYTES, Blocks, Hasher, words
from blindfair_services.engine.channel import Run
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.wires import Backend, Bits, Wires

_SLICE = CACHE_BYTES // 32  # in words of one input; a gate hashes four blocks


class Party(Backend):
    """Either end. Both parties call the same methods in the same order, on the same shapes."""

    def __init__(self, run: Run, session: bytes, one: Blocks) -> None:
        super().__init__(one)
        self.run, self.channel = run, run.channel
        self._session, self._streams = session, itertools.count()
        self.hasher = self.new_hasher()

    def new_hasher(self) -> Hasher:
        """For work that the two parties interleave with the circuit in different orders."""
        return Hasher(self._session, f"stream {next(self._streams)}")

    def garbler_input(self, bits: ArrayLike) -> Wires:
        """Free: the evaluator's label is 0 whatever the bit. Its `bits` give only the shape."""
        return self.constant(bits)

    @abstractmethod
    def evaluator_input(self, bits: ArrayLike) -> Wires:
        """By OT: one message from the evaluator. The garbler's `bits` give only the shape."""

    def shared_input(self, share: ArrayLike) -> Wires:
        """The XOR of the two parties' bits."""
        return self.evaluator_input(share) ^ self.garbler_input(share)

    @abstractmethod
    def reveal_to_garbler(self, wires: Wires) -> Bits | None: ...

    def conjoin(self, a: Words, b: Words) -> Words:
        out = np.empty_like(a)
        for start in range(0, len(a), _SLICE):
            part = slice(start, start + _SLICE)
            self._gates(a[part], b[part], out[part])
        return out

    @abstractmethod
    def _gates(self, a: Words, b: Words, out: Words) -> None: ...


class Garbler(Party):
    def __init__(self, run: Run) -> None:
        self._ot = ot.Sender(run)
        self._delta = words(self._ot.delta)
        super().__init__(run, self._ot.session, self._ot.delta)

    def evaluator_input(self, bits: ArrayLike) -> Wires:
        return Wires(self, self._ot.extend(int(np.size(bits))).reshape(np.shape(bits)))

    def pads(self, labels: Words, width: int = 1) -> Words:
        """Fresh hashes of both labels of each wire, of shape (colour, wires, 2·width)."""
        both = np.empty((2, len(labels)), np.uint64)
        kernels.order_by_colour(labels, self._delta, both)
        return self.hasher.hash(both, width)

    def _gates(self, a: Words, b: Words, out: Words) -> None:
        hashes = self.pads(np.concatenate([a, b])).reshape(2, 2, -1)
        table = np.empty((2, len(a)), np.uint64)
        kernels.garble(a, b, hashes, self._delta, table, out)
        self.channel.send("gates", table)

    def reveal_to_garbler(self, wires: Wires) -> Bits:
        labels = self.channel.receive_array("output labels", (2 * wires.labels.size,), np.uint64)
        active = Wires(self, labels.view(BLOCK).reshape(wires.shape))
        bits = active.colours ^ wires.colours
        check_labels(active, wires ^ self.constant(bits))
        return bits


class Evaluator(Party):
    def __init__(self, run: Run) -> None:
        self._ot = ot.Receiver(run)
        super().__init__(run, self._ot.session, np.zeros(1, BLOCK))

    def evaluator_input(self, bits: ArrayLike) -> Wires:
        choices = np.asarray(bits, np.uint8)
        return Wires(self, self._ot.extend(choices.reshape(-1)).reshape(choices.shape))

    def pads(self, labels: Words, width: int = 1) -> Words:
        """Fresh hashes of the label of each wire, of shape (wires, 2·width)."""
        return self.hasher.hash(labels[None], width).reshape(-1, 2 * width)

    def _gates(self, a: Words, b: Words, out: Words) -> None:
        hashes = self.pads(np.concatenate([a, b])).reshape(2, -1)
        table = self.channel.receive_array("gates", (2, len(a)), np.uint64)
        kernels.evaluate(a, b, hashes, table, out)

    def reveal_to_garbler(self, wires: Wires) -> None:
        self.channel.send("output labels", words(wires.labels))


def check_labels(returned: Wires, expected: Wires) -> None:
    """The evaluator knows one label of each wire, and would have to guess Δ to give the other."""
    if words((returned ^ expected).labels).any():
        raise CheckFailedError("verdict")
