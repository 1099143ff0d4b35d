"""The two ends of a garbled circuit, streamed one layer of gates at a time.

Source: Yao's circuits, with the free XOR of Kolesnikov and Schneider (2008) and `and_gates`.

The garbler is the OT sender, and its Δ is the free-XOR offset, so a correlated transfer is already
an input label. Neither side learns a wire's value until it is revealed. An evaluator that deviates
can choose its inputs and do no more. A garbler that deviates can garble another circuit, so each
job limits what the evaluator sends back.
"""

import itertools
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindfair.errors import CheckFailedError
from blindfair_services.engine import and_gates, kernels, stocked_ot
from blindfair_services.engine.blocks import BLOCK, CACHE_BYTES, Blocks, Hasher, RandomBytes, words
from blindfair_services.engine.channel import Run
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.wires import Backend, Bits, Wires

GATE_BYTES = 25
_SLICE = 2 * (CACHE_BYTES // 128)  # in words of one input; a gate hashes six blocks


class Party(Backend):
    """Either end. Both parties call the same methods in the same order, on the same shapes."""

    def __init__(self, run: Run, session: bytes, one: Blocks) -> None:
        super().__init__(one)
        self.run, self.channel = run, run.channel
        self._session, self._streams = session, itertools.count()
        self.hasher = self.new_hasher()

    def new_hasher(self) -> Hasher:
        """A separate hasher, for work that the parties interleave with the circuit differently."""
        return Hasher(self._session, f"stream {next(self._streams)}")

    def garbler_input(self, bits: ArrayLike) -> Wires:
        """Free: the evaluator's label is 0 whatever the bit. Its `bits` give only the shape."""
        return self.constant(bits)

    @abstractmethod
    def evaluator_input(self, bits: ArrayLike) -> Wires:
        """Wires for the evaluator's bits, by oblivious transfer.

        The garbler's `bits` give only the shape.
        """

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
        self._ot = stocked_ot.Sender(run)
        self._delta, self._random = words(self._ot.bulk.delta), RandomBytes()
        super().__init__(run, self._ot.bulk.session, self._ot.bulk.delta)

    def evaluator_input(self, bits: ArrayLike) -> Wires:
        return Wires(self, self._ot.extend(int(np.size(bits))).reshape(np.shape(bits)))

    def pads(self, labels: Words, width: int = 1) -> Words:
        """Fresh hashes of both labels of each wire, of shape (colour, wires, 2·width)."""
        both = np.empty((2, len(labels)), np.uint64)
        kernels.order_by_colour(labels, self._delta, both)
        return self.hasher.hash(both, width)

    def _gates(self, a: Words, b: Words, out: Words) -> None:
        gates, inputs = len(a) // 2, np.empty((2, 3, len(a)), np.uint64)
        and_gates.hash_inputs(a, b, self._delta, inputs)
        hashes = self.hasher.hash(inputs.reshape(2, -1)).reshape(inputs.shape)
        message = np.empty(GATE_BYTES * gates, np.uint8)
        table, controls = _fields(message)
        controls[:] = self._random(gates)
        and_gates.garble(a, b, hashes, self._delta, controls, table)
        and_gates.evaluate(a, b, hashes[0], controls, table, out)
        self.channel.send("gates", message)

    def reveal_to_garbler(self, wires: Wires) -> Bits:
        labels = self.channel.receive_array("output labels", (2 * wires.labels.size,), np.uint64)
        active = Wires(self, labels.view(BLOCK).reshape(wires.shape))
        bits = active.colours ^ wires.colours
        check_labels(active, wires ^ self.constant(bits))
        return bits


class Evaluator(Party):
    def __init__(self, run: Run) -> None:
        self._ot = stocked_ot.Receiver(run)
        super().__init__(run, self._ot.bulk.session, np.zeros(1, BLOCK))

    def evaluator_input(self, bits: ArrayLike) -> Wires:
        choices = np.asarray(bits, np.uint8)
        return Wires(self, self._ot.extend(choices.reshape(-1)).reshape(choices.shape))

    def pads(self, labels: Words, width: int = 1) -> Words:
        """Fresh hashes of the label of each wire, of shape (wires, 2·width)."""
        return self.hasher.hash(labels[None], width).reshape(-1, 2 * width)

    def _gates(self, a: Words, b: Words, out: Words) -> None:
        hashes = self.pads(np.concatenate([a, b, a ^ b])).reshape(3, -1)
        message = self.channel.receive_array("gates", (GATE_BYTES * len(a) // 2,), np.uint8)
        table, controls = _fields(message)
        and_gates.evaluate(a, b, hashes, controls, table, out)

    def reveal_to_garbler(self, wires: Wires) -> None:
        self.channel.send("output labels", words(wires.labels))


def _fields(message: NDArray[np.uint8]) -> tuple[Words, NDArray[np.uint8]]:
    """Views of the gates' G0, G1 and G2, and of their control bytes."""
    gates = len(message) // GATE_BYTES
    return message[: 24 * gates].view(np.uint64).reshape(3, gates), message[24 * gates :]


def check_labels(returned: Wires, expected: Wires) -> None:
    """The evaluator knows one label of each wire, and would have to guess Δ to give the other."""
    if words((returned ^ expected).labels).any():
        raise CheckFailedError("verdict")
