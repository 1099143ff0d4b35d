"""Each node's secret test on each row, on wires, and the test check that they are right.

Source: Mohassel and Sadeghian, "How to Hide Circuits in MPC" (2013), with committed switches.

1. The regulator evaluates every public test on its rows, in the clear.
2. The vectors go through the network as XOR shares. A switch s changes a vector by s·(a ⊕ b).
   For the regulator's shares that is a product keyed by the switch's label; the modeler knows s.
3. The modeler feeds its shares in by OT. Nothing so far makes it feed in the true ones.
4. The parties' labels of a test differ by test·Δ. Once the bits are in, the regulator picks a
   random linear hash h over GF(2^128). Each party hashes its labels of each node, which gives
   shares of Δ·h(test) at no cost. The regulator routes Δ·h(test) of every public test, so both
   parties end with equal shares of zero. Their digest is the evidence. Each chunk has a new h.

A changed bit leaves Δ·h(change), which the modeler cannot guess. It knows what it changed, so
whether the check passes does not depend on the rows.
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
        self._sums = np.zeros((self._network.nodes, 2), np.uint64)  # shares of Δ·h(test)

    def start(self, rows: int) -> None:
        self._rows, self._shares = rows, self._route(_words_for(rows))
        self._folded = _elements(self._network.nodes, rows)

    def feed(self, nodes: Indexes) -> Wires:
        """Of shape (nodes, rows). The garbler's share has label 0, so these are the tests."""
        tests = self._evaluator.evaluator_input(_unpacked(self._shares[nodes], self._rows))
        self._folded[nodes] = _fold(tests)
        return tests

    def finish(self) -> None:
        """Call this once all nodes have been fed."""
        shape = (self._folded[0].size,)
        factors = self._evaluator.channel.receive_array("test hash", shape, np.uint64)
        self._sums ^= kernels.combine(self._folded, factors.copy())

    def evidence(self) -> bytes:
        return _digest(self._sums ^ self._route(2))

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
        self._sums = np.zeros((self._network.nodes, 2), np.uint64)
        self._hashes = np.zeros((self._network.tests, 2), np.uint64)  # h of each public test

    def start(self, bins: Inputs) -> None:
        self._rows, tests = len(bins), np.arange(self._network.tests)
        self._passed = _elements(len(tests), len(bins))
        self._folded = _elements(self._network.nodes, len(bins))
        by_column, vectors = np.ascontiguousarray(bins.T), self._passed.reshape(len(tests), -1)
        for part in blocks(len(tests), len(bins)):
            passed = self._splits.passes(tests[part, None], by_column[self._splits.columns[part]])
            packed = np.packbits(passed, axis=1, bitorder="little")
            vectors.view(np.uint8)[part, : packed.shape[1]] = packed
        self._shares = self._route(vectors[:, : _words_for(len(bins))])

    def feed(self, nodes: Indexes) -> Wires:
        tests = self._garbler.shared_input(_unpacked(self._shares[nodes], self._rows))
        self._folded[nodes] = _fold(tests)
        return tests

    def finish(self) -> None:
        """Only once all nodes have been fed, or the modeler could make a change that h misses."""
        factors = random_words(self._folded[0].size)
        self._garbler.channel.send("test hash", factors)
        self._sums ^= kernels.combine(self._folded, factors)
        self._hashes ^= kernels.combine(self._passed, factors)

    def evidence(self) -> bytes:
        delta = words(self._garbler.constant([1]).labels)
        keyed = kernels.combine(self._hashes.reshape(-1, 1, 2), delta)
        return _digest(self._sums ^ self._route(keyed))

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


def _elements(count: int, rows: int) -> Words:
    """Zeros of GF(2^128): for each of `count` vectors, one for each block of its rows."""
    return np.zeros((count, -(-rows // kernels.BLOCK_ROWS), 2), np.uint64)


def _fold(tests: Wires) -> Words:
    return kernels.fold_labels(words(tests.labels).reshape(len(tests), -1))


def _switch_slices(switches: Wires, length: int) -> Iterator[slice]:
    step = max(1, CACHE_BYTES // (32 * _blocks_for(length)))
    return (slice(start, start + step) for start in range(0, len(switches), step))


def _words_for(rows: int) -> int:
    return -(-rows // 64)


def _blocks_for(length: int) -> int:
    return -(-length // 2)


def _unpacked(shares: Words, rows: int) -> Bits:
    return np.unpackbits(shares.view(np.uint8), axis=1, count=rows, bitorder="little")


def _digest(sums: Words) -> bytes:
    return hashlib.sha256(sums.tobytes()).digest()
