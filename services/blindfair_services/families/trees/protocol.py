"""Shares of a tree ensemble's scores. The test at each node and every leaf stay secret.

Inputs   Both: the public tests, the trees' shapes and the commitments.
         Modeler: the committed bits, which hold the switches and each node's δ.
         Regulator: each row's bins.

1. routing.py puts each node's test on wires.
2. traversal.py gives shares of y, "this row goes right here", modulo 2^width, and of ρ·y modulo the
   prime, with the row's ρ.
3. A few trees together are a *part*, whose sum Σ δ·y is narrower than the score. The modeler
   multiplies its own shares by δ, and a product keyed by δ's digits does so for the regulator's.
   The product check treats Σ ρ·y alike.
4. The sums go on wires, where the circuit adds them and the committed constant.

The modeler may compute its own shares with any δ. What the check then needs of it is still off by
Σ ρ·error. Each part has its own ρ for each row: otherwise errors in two parts could cancel, or not,
according to the row. Any committed bits describe some ensemble whose sums fit their width, so
whether the checks pass never depends on the rows.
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
from blindfair_services.engine import digit_product
from blindfair_services.engine.arithmetic import add, add_up, from_bits, resize
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires, concatenate
from blindfair_services.families.link import LinkProver, LinkVerifier
from blindfair_services.families.scores import Evidence, ScoreProver, ScoreVerifier
from blindfair_services.families.trees.pairs import Pairs, add_row_sums
from blindfair_services.families.trees.routing import RoutingProver, RoutingVerifier
from blindfair_services.families.trees.traversal import TreeBatch, right_branches, tree_batches

_CHUNK_ROWS = 1024
_TREE_WIRES = 1 << 21  # a larger tree takes fewer rows at once
_BATCH_NODES = 128
_PART_BRANCHES = 255  # so that a sum is 8 bits wider than a δ; one batch has at most 128
_BATCHES_AHEAD = 4  # the modeler feeds these in early, so that the regulator need not wait


def chunk_rows(forest: Forest) -> int:
    largest = max(shape.count("1") for shape in forest.shapes)
    return min(_CHUNK_ROWS, _TREE_WIRES // largest)


class _Parts:
    """The public order of the work, and the circuit that ends it."""

    def __init__(self, model: TreeArchitecture, constants: Wires) -> None:
        self.batches = tree_batches(model.trees, _BATCH_NODES)
        self.of_batch: list[int] = []
        branches = [0]
        for batch in self.batches:
            if branches[-1] + batch.right_branches > _PART_BRANCHES:
                branches.append(0)
            branches[-1] += batch.right_branches
            self.of_batch.append(len(branches) - 1)
        self.count, self.width = len(branches), model.trees.leaf_bits + max(branches).bit_length()

        low, high = resize(constants, model.score_bits, signed=True).swapaxes(0, 1)
        shift = model.trees.constant_shift
        self._constant = add(low, concatenate([low.party.zeros(shift), high[:-shift]]))

    def scores(self, sums: Wires) -> Wires:
        by_part = sums.reshape(self.width, self.count, -1)
        total = add_up(by_part, len(self._constant), signed=True)
        return add(total, self._constant[:, None])


class TreeProver(ScoreProver):
    rows_ahead = 1  # `begin` talks both ways, so no other chunk may be under way

    def __init__(self, evaluator: Evaluator, model: TreeArchitecture, opening: Opening) -> None:
        self.chunk_rows = chunk_rows(model.trees)
        bits = unpack(opening.weights)
        committed = evaluator.evaluator_input(bits)
        link = LinkProver(evaluator, committed.swapaxes(0, 1), opening)
        deltas, constants, switches = _split(model, committed)
        self._parts = parts = _Parts(model, constants)
        super().__init__(evaluator, link, deltas, parts.width)

        weight_bits, settings = split_bits(model, bits)
        self._routing = RoutingProver(evaluator, model, switches, settings)
        self._pairs = Pairs(evaluator, parts.width)
        self._deltas = from_bits(weight_bits[:, :-CONSTANTS], signed=True)
        hasher = evaluator.new_hasher()
        self._products = [
            digit_product.Receiver(
                evaluator,
                deltas[:, batch.nodes],
                self._deltas[batch.nodes],
                _no_shifts(batch),
                parts.width,
                hasher,
            )
            for batch in parts.batches
        ]
        self._folded = np.zeros(len(self._deltas), np.uint64)  # shares of Σ ρ·y

    def score_shares(self, rows: int) -> Shares:
        parts, batches = self._parts, self._parts.batches
        sums, ones = np.zeros((parts.count, rows), np.uint64), np.zeros((1, 2, rows), np.uint64)
        self._routing.start(rows)
        fed = deque(self._routing.feed(batch.nodes) for batch in batches[:_BATCHES_AHEAD])
        later = deque(batches[_BATCHES_AHEAD:])
        for batch, part, product in zip(batches, parts.of_batch, self._products, strict=True):
            if later:
                fed.append(self._routing.feed(later.popleft().nodes))
            y = right_branches(self._evaluator, self._pairs, batch, fed.popleft(), ones)
            self._folded[batch.nodes] = add_row_sums(self._folded[batch.nodes], y)
            sums[part] += np.einsum("n,nr", self._deltas[batch.nodes].astype(np.uint64), y[:, 0])
            sums[part] += product.multiply(rows)
        self._routing.finish()
        return sums.reshape(-1)

    def take(self, rows: slice) -> Wires:
        return self._parts.scores(super().take(rows))

    def checks(self) -> Evidence:
        self._share -= sum(map(mul, self._deltas.tolist(), self._folded.tolist()))
        tests = self._routing.evidence()
        return super().checks()._replace(intermediate=tests)


class TreeVerifier(ScoreVerifier):
    rows_ahead = 1

    def __init__(
        self, garbler: Garbler, model: TreeArchitecture, commitments: Sequence[bytes], bins: Inputs
    ) -> None:
        self.chunk_rows, self._bins = chunk_rows(model.trees), bins
        committed = garbler.evaluator_input(np.zeros((len(commitments), PACKED_BITS), bool))
        link = LinkVerifier(garbler, committed.swapaxes(0, 1), commitments, signed=False)
        deltas, constants, switches = _split(model, committed)
        self._parts = parts = _Parts(model, constants)
        super().__init__(garbler, link, deltas, parts.width)
        self.sums_per_row = parts.count

        self._routing = RoutingVerifier(garbler, model, switches)
        self._pairs = Pairs(garbler, parts.width)
        hasher = garbler.new_hasher()
        self._products = [
            digit_product.Sender(
                garbler, deltas[:, batch.nodes], _no_shifts(batch), parts.width, hasher
            )
            for batch in parts.batches
        ]
        self._folded = np.zeros(len(model.trees.nodes), np.uint64)

    def score_shares(self, rows: slice, rho: Words) -> Shares:
        parts, batches = self._parts, self._parts.batches
        rho = rho.reshape(parts.count, -1)
        sums, ones = np.zeros_like(rho), np.stack([np.ones_like(rho), rho], axis=1)
        self._routing.start(self._bins[rows])
        for batch, part, product in zip(batches, parts.of_batch, self._products, strict=True):
            tests = self._routing.feed(batch.nodes)
            y = right_branches(self._garbler, self._pairs, batch, tests, ones[part, None])
            self._folded[batch.nodes] = add_row_sums(self._folded[batch.nodes], y)
            sums[part] += product.multiply(y[:, 0].T)
        self._routing.finish()
        return sums.reshape(-1)

    def take(self, rows: slice) -> Wires:
        return self._parts.scores(super().take(rows))

    def folded(self) -> Words:
        return self._folded

    def checks(self) -> Evidence:
        tests = self._routing.evidence()
        return super().checks()._replace(intermediate=tests)


def _split(model: TreeArchitecture, committed: Wires) -> tuple[Wires, Wires, Wires]:
    """The wires of each δ, of the constant's two halves, and of the switches."""
    weights, switches = (Wires(committed.party, one) for one in split_bits(model, committed.labels))
    return weights[:, :-CONSTANTS], weights[:, -CONSTANTS:], switches


def _no_shifts(batch: TreeBatch) -> list[int]:
    return [0] * len(batch.nodes)
