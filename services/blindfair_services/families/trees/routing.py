"""Each node's secret test on each row, on wires, and the test check that they are right.

Source: Mohassel and Sadeghian, "How to Hide Circuits in MPC" (2013), with committed switches.

1. The regulator evaluates every public test on its rows, in the clear.
2. The vectors go through the network as XOR shares. A switch s changes a vector by s·(a ⊕ b).
   For the regulator's shares that is a product keyed by the switch's label; the modeler knows s.
3. The modeler feeds its shares in by OT. Nothing so far makes it feed in the true ones.
4. With a secret 64-bit ρ for each row, the regulator routes ⊕ ρ·test of every public test. Products
   keyed by the nodes' labels give the same sums, so both parties end with equal shares of zero.
   Their digest is the evidence. A changed bit leaves a ⊕ ρ that the modeler cannot guess.
"""

import hashlib
from collections.abc import Iterator

import numpy as np

from blindfair.families.base import Inputs, blocks
from blindfair.families.trees.architecture import TreeArchitecture
from blindfair.families.trees.bins import SplitEvaluator
from blindfair.families.trees.model import Indexes, switches_of
from blindfair_services.engine.blocks import CACHE_BYTES, random_words, words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.wires import Bits, Wires
from blindfair_services.families.trees import kernels


class RoutingProver:
    def __init__(
        self, evaluator: Evaluator, architecture: TreeArchitecture, switches: Wires, settings: Bits
    ) -> None:
        self._evaluator, self._network = evaluator, switches_of(architecture)
        self._switches, self._settings = switches, settings
        self._sums = np.zeros(self._network.nodes, np.uint64)  # shares of ⊕ ρ·test

    def start(self, rows: int) -> None:
        self._rows, self._shares = rows, self._route(_words_for(rows))

    def feed(self, nodes: Indexes) -> Wires:
        """Of shape (nodes, rows). The garbler's share has label 0, so these are the tests."""
        return self._evaluator.evaluator_input(_unpacked(self._shares[nodes], self._rows))

    def fold(self, nodes: Indexes, tests: Wires) -> None:
        for part in cached_slices(tests):
            labels = words(tests.labels[part])
            pads = self._evaluator.pads(labels).reshape(-1)
            gaps = self._evaluator.channel.receive_array("test sums", tests[part].shape, np.uint64)
            self._sums[nodes[part]] ^= kernels.unmask_test_sums(pads, labels, gaps)

    def evidence(self) -> bytes:
        return _digest(self._sums ^ self._route(1)[:, 0])

    def _route(self, length: int) -> Words:
        network, channel = self._network, self._evaluator.channel
        shares = np.zeros((network.wires, length), np.uint64)
        for part in _switch_slices(self._switches, length):
            labels = words(self._switches.labels[part])
            pads = self._evaluator.pads(labels, _blocks_for(length))
            gaps = channel.receive_array("switches", (len(pads), length), np.uint64)
            switches = network.first[part], network.second[part], network.swaps[part]
            kernels.unmask_switches(*switches, self._settings[part], pads, labels, gaps, shares)
        return shares[: network.nodes]


class RoutingVerifier:
    def __init__(self, garbler: Garbler, architecture: TreeArchitecture, switches: Wires) -> None:
        self._garbler, self._network, self._switches = garbler, switches_of(architecture), switches
        self._splits = SplitEvaluator(architecture.tests)
        self._sums = np.zeros(self._network.nodes, np.uint64)
        self._public_sums = np.zeros(self._network.tests, np.uint64)

    def start(self, bins: Inputs) -> None:
        self._rows, self._rho = len(bins), random_words(len(bins))
        by_column, tests = np.ascontiguousarray(bins.T), np.arange(self._network.tests)
        vectors = np.zeros((len(tests), _words_for(len(bins))), np.uint64)
        for part in blocks(len(tests), len(bins)):
            passed = self._splits.passes(tests[part, None], by_column[self._splits.columns[part]])
            self._public_sums[part] ^= np.bitwise_xor.reduce(passed * self._rho, axis=1)
            packed = np.packbits(passed, axis=1, bitorder="little")
            vectors.view(np.uint8)[part, : packed.shape[1]] = packed
        self._shares = self._route(vectors)

    def feed(self, nodes: Indexes) -> Wires:
        return self._garbler.shared_input(_unpacked(self._shares[nodes], self._rows))

    def fold(self, nodes: Indexes, tests: Wires) -> None:
        for part in cached_slices(tests):
            labels, gaps = words(tests.labels[part]), np.empty(tests[part].shape, np.uint64)
            pads = self._garbler.pads(labels).reshape(2, -1)
            self._sums[nodes[part]] ^= kernels.mask_test_sums(pads, labels, self._rho, gaps)
            self._garbler.channel.send("test sums", gaps)

    def evidence(self) -> bytes:
        return _digest(self._sums ^ self._route(self._public_sums[:, None])[:, 0])

    def _route(self, vectors: Words) -> Words:
        network, length = self._network, vectors.shape[1]
        shares = np.zeros((network.wires, length), np.uint64)
        shares[: network.tests] = vectors
        for part in _switch_slices(self._switches, length):
            labels = words(self._switches.labels[part])
            pads = self._garbler.pads(labels, _blocks_for(length))
            gaps = np.empty((pads.shape[1], length), np.uint64)
            switches = network.first[part], network.second[part], network.swaps[part]
            kernels.mask_switches(*switches, pads, labels, gaps, shares)
            self._garbler.channel.send("switches", gaps)
        return shares[: network.nodes]


def cached_slices(wires: Wires) -> Iterator[slice]:
    """Of the first axis, so that the hashes of each stay in the cache."""
    count, rows = wires.shape
    return _slices(count, CACHE_BYTES // (32 * rows))


def _switch_slices(switches: Wires, length: int) -> Iterator[slice]:
    return _slices(len(switches), CACHE_BYTES // (32 * _blocks_for(length)))


def _slices(count: int, step: int) -> Iterator[slice]:
    step = max(1, step)
    return (slice(start, start + step) for start in range(0, count, step))


def _words_for(rows: int) -> int:
    return -(-rows // 64)


def _blocks_for(length: int) -> int:
    return -(-length // 2)


def _unpacked(shares: Words, rows: int) -> Bits:
    return np.unpackbits(shares.view(np.uint8), axis=1, count=rows, bitorder="little")


def _digest(sums: Words) -> bytes:
    return hashlib.sha256(sums.tobytes()).digest()
