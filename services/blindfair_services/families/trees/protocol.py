"""Shares of a tree ensemble's scores. The test at each node and every leaf stay secret.

Inputs   Both: the public tests, the trees' shapes and the commitments.
         Modeler: the committed bits, which hold the switches and each node's δ.
         Regulator: each row's bins.

1. routing.py puts each node's test on wires, and traversal.py gives y, "this row goes right here".
2. One hash of y's label keys two products: with 1 modulo 2^width, and with the row's ρ modulo the
   prime. So the parties have shares of every y, and of Σ ρ·y for each node.
3. A score is constant + Σ δ·y. The modeler multiplies its own shares by δ, and a product keyed by
   δ's digits does so for the regulator's. The product check treats Σ ρ·y alike.

The modeler may compute its own parts with any δ. What the check then needs of it is still off by
Σ ρ·error. Any committed bits describe some ensemble whose scores fit the width, so whether the
checks pass never depends on the rows.
"""

from collections import deque
from collections.abc import Sequence
from operator import mul

import numpy as np

from blindfair.crypto.commitment import Opening
from blindfair.families.base import Inputs, unpack
from blindfair.families.public import PACKED_BITS
from blindfair.families.trees.architecture import CONSTANTS, Forest, TreeArchitecture
from blindfair.families.trees.model import split_bits
from blindfair_services.engine import digit_product, ring
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.blocks import words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import PRIME, Words
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires
from blindfair_services.families.link import LinkProver, LinkVerifier
from blindfair_services.families.scores import Evidence, ScoreProver, ScoreVerifier
from blindfair_services.families.trees import kernels
from blindfair_services.families.trees.routing import RoutingProver, RoutingVerifier, cached_slices
from blindfair_services.families.trees.traversal import TreeBatch, right_branches, tree_batches

_CHUNK_ROWS = 1024
_TREE_WIRES = 1 << 21  # a larger tree takes fewer rows at once
_BATCH_NODES = 128
_BATCHES_AHEAD = 4  # the modeler feeds these in early, so that the regulator need not wait


def chunk_rows(forest: Forest) -> int:
    largest = max(shape.count("1") for shape in forest.shapes)
    return min(_CHUNK_ROWS, _TREE_WIRES // largest)


class TreeProver(ScoreProver):
    rows_ahead = 1  # `begin` talks both ways, so no other chunk may be under way

    def __init__(self, evaluator: Evaluator, model: TreeArchitecture, opening: Opening) -> None:
        forest, width = model.trees, model.score_bits
        self.chunk_rows = chunk_rows(forest)
        bits = unpack(opening.weights)
        committed = evaluator.evaluator_input(bits)
        link = LinkProver(evaluator, committed.swapaxes(0, 1), opening)
        weights, switches = _split(model, committed)
        super().__init__(evaluator, link, weights, width)

        weight_bits, settings = split_bits(model, bits)
        self._routing = RoutingProver(evaluator, model, switches, settings)
        values = from_bits(weight_bits, signed=True)
        self._deltas, self._constant = values[:-CONSTANTS], forest.constant(values.tolist())
        self._batches = tree_batches(forest, _BATCH_NODES)
        hasher = evaluator.new_hasher()
        self._products = [
            digit_product.Receiver(
                evaluator,
                weights[:, batch.nodes],
                values[batch.nodes],
                _no_shifts(batch),
                width,
                hasher,
            )
            for batch in self._batches
        ]
        self._folded = np.zeros(len(self._deltas), np.uint64)  # shares of Σ ρ·y

    def score_shares(self, rows: int) -> Shares:
        scores = np.full(rows, self._constant).astype(np.uint64)
        self._routing.start(rows)
        fed = deque(self._routing.feed(batch.nodes) for batch in self._batches[:_BATCHES_AHEAD])
        later = deque(self._batches[_BATCHES_AHEAD:])
        for batch, product in zip(self._batches, self._products, strict=True):
            if later:
                fed.append(self._routing.feed(later.popleft().nodes))
            tests = fed.popleft()
            self._routing.fold(batch.nodes, tests)
            self._add_own_part(batch, right_branches(batch, tests), scores)
            scores += product.multiply(rows)
        return scores

    def checks(self) -> Evidence:
        self._share -= sum(map(mul, self._deltas.tolist(), self._folded.tolist()))
        tests = self._routing.evidence()
        return super().checks()._replace(intermediate=tests)

    def _add_own_part(self, batch: TreeBatch, branches: Wires, scores: Shares) -> None:
        channel = self._evaluator.channel
        for part in cached_slices(branches):
            nodes, labels, shape = (
                batch.nodes[part],
                words(branches.labels[part]),
                branches[part].shape,
            )
            pads = self._evaluator.pads(labels).reshape(-1)
            gaps = ring.receive_packed(channel, "turns", shape, np.uint64, self._width)
            sum_gaps = channel.receive_array("turn sums", shape, np.uint64)
            deltas = self._deltas[nodes].astype(np.uint64)
            sums = kernels.unmask_branches(pads, labels, gaps, sum_gaps, deltas, scores)
            self._folded[nodes] = (self._folded[nodes] + sums) % np.uint64(PRIME)


class TreeVerifier(ScoreVerifier):
    rows_ahead = 1

    def __init__(
        self, garbler: Garbler, model: TreeArchitecture, commitments: Sequence[bytes], bins: Inputs
    ) -> None:
        forest, width = model.trees, model.score_bits
        self.chunk_rows = chunk_rows(forest)
        committed = garbler.evaluator_input(np.zeros((len(commitments), PACKED_BITS), bool))
        link = LinkVerifier(garbler, committed.swapaxes(0, 1), commitments, signed=False)
        weights, switches = _split(model, committed)
        super().__init__(garbler, link, weights, width)

        self._routing = RoutingVerifier(garbler, model, switches)
        self._bins, self._constant_shift = bins, forest.constant_shift
        self._batches = tree_batches(forest, _BATCH_NODES)
        hasher = garbler.new_hasher()
        self._products = [
            digit_product.Sender(garbler, weights[:, batch.nodes], _no_shifts(batch), width, hasher)
            for batch in self._batches
        ]
        self._folded = np.zeros(len(forest.nodes), np.uint64)
        self._rho_sum = 0

    def score_shares(self, rows: slice, rho: Words) -> Shares:
        scores = np.zeros(len(rho), np.uint64)
        self._rho_sum += sum(rho.tolist())
        self._routing.start(self._bins[rows])
        for batch, product in zip(self._batches, self._products, strict=True):
            tests = self._routing.feed(batch.nodes)
            self._routing.fold(batch.nodes, tests)
            scores += product.multiply(self._shares_of(batch, right_branches(batch, tests), rho).T)
        return scores

    def folded(self) -> Words:
        constants = [self._rho_sum % PRIME, (self._rho_sum << self._constant_shift) % PRIME]
        return np.concatenate([self._folded, np.array(constants, np.uint64)])

    def checks(self) -> Evidence:
        tests = self._routing.evidence()
        return super().checks()._replace(intermediate=tests)

    def _shares_of(self, batch: TreeBatch, branches: Wires, rho: Words) -> Shares:
        channel, shares = self._garbler.channel, np.empty(branches.shape, np.uint64)
        for part in cached_slices(branches):
            nodes, labels = batch.nodes[part], words(branches.labels[part])
            pads = self._garbler.pads(labels).reshape(2, -1)
            gaps, sum_gaps = np.empty((2, *branches[part].shape), np.uint64)
            sums = kernels.mask_branches(pads, labels, rho, gaps, sum_gaps, shares[part])
            ring.send_packed(channel, "turns", gaps, self._width)
            channel.send("turn sums", sum_gaps)
            self._folded[nodes] = (self._folded[nodes] + sums) % np.uint64(PRIME)
        return shares


def _split(model: TreeArchitecture, committed: Wires) -> tuple[Wires, Wires]:
    weights, switches = split_bits(model, committed.labels)
    return Wires(committed.party, weights), Wires(committed.party, switches)


def _no_shifts(batch: TreeBatch) -> list[int]:
    return [0] * len(batch.nodes)
