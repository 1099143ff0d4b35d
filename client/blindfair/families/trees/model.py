"""Tree ensembles: score = constant + Σ δ over the nodes at which a row goes right.

A node's δ is the leftmost leaf of its right branch less the leftmost leaf of its left branch.
The committed bits are every δ, the two parts of the constant, and the switches of switching.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import InputError
from blindfair.families.base import Family, Inputs, blocks, pack, unpack
from blindfair.families.public import ReasonMethod
from blindfair.families.trees.architecture import CONSTANTS, Forest, Test, TreeArchitecture
from blindfair.families.trees.bins import SplitEvaluator
from blindfair.families.trees.switching import SwitchingNetwork, switching_network

_LEAF = -1
_NEVER = Test(0, range(0))  # what a node gets from an unused input of the network

Indexes = NDArray[np.intp]
Item = TypeVar("Item", bound=np.generic)


@dataclass(frozen=True, repr=False, kw_only=True)
class Ensemble(Family):
    """`weights` are each node's δ, then the constant's low and high parts."""

    architecture: TreeArchitecture
    tests: tuple[int, ...]  # for each node, an index into the architecture's tests

    def __post_init__(self) -> None:
        nodes, limit = len(self.forest.nodes), 1 << (self.forest.leaf_bits - 1)
        if len(self.tests) != nodes or len(self.weights) != nodes + CONSTANTS:
            raise InputError("Each split of the trees needs one test and one weight.")
        if not all(0 <= test <= len(self.architecture.tests) for test in self.tests):
            raise InputError("A split names a test that is not in the public list.")
        if not all(-limit <= weight < limit for weight in self.weights):
            raise InputError("A weight does not fit the trees' leaf_bits.")

    @classmethod
    def from_committed(cls, architecture: TreeArchitecture, values: Sequence[int]) -> Self:
        """Any values of PACKED_BITS bits describe some ensemble."""
        numbers, settings = split_bits(architecture, unpack(values))
        places = 1 << np.arange(len(numbers))
        places[-1] *= -1
        tests = switches_of(architecture).chosen(settings)
        return cls(
            architecture=architecture,
            tests=tuple(tests),
            weights=tuple((places @ numbers).tolist()),
        )

    @property
    def forest(self) -> Forest:
        return self.architecture.trees

    def committed_values(self) -> tuple[int, ...]:
        numbers = np.array(self.weights) >> np.arange(self.forest.leaf_bits)[:, None] & 1
        bits = np.concatenate(
            [numbers.reshape(-1), switches_of(self.architecture).settings(self.tests)]
        )
        return pack(bits)

    def scores(self, inputs: Inputs) -> NDArray[np.int64]:
        scores = np.full(len(inputs), self.forest.constant(self.weights), np.int64)
        for rows, nodes, right in self._walk(inputs):
            np.add.at(scores, rows, self._deltas[nodes] * right)
        return scores

    def points_lost(self, inputs: Inputs, method: ReasonMethod) -> NDArray[np.float64]:
        """A branch costs the best, or the average, of the leaves before it less those after it."""
        costs = self._below_best if method == "points-below-best" else self._below_average
        width = len(self.encoding.columns)
        lost = np.zeros(len(inputs) * width)
        for rows, nodes, right in self._walk(inputs):
            cells = rows * width + self._splits.columns[nodes]
            np.add.at(lost, cells, costs[2 * nodes + right])
        return lost.reshape(-1, width)

    def _walk(self, inputs: Inputs) -> Iterator[tuple[Indexes, Indexes, NDArray[np.bool_]]]:
        """Every step of every row through every tree: the row, the node, and the way it goes."""
        roots, children = self._branches
        for block in blocks(len(inputs), len(roots)):
            rows = np.arange(*block.indices(len(inputs))).repeat(len(roots))
            nodes = np.resize(roots, len(rows))
            while len(nodes):
                right = self._splits.passes(nodes, inputs[rows, self._splits.columns[nodes]])
                yield rows, nodes, right
                nodes = children[2 * nodes + right]
                going_on = nodes != _LEAF
                rows, nodes = rows[going_on], nodes[going_on]

    @cached_property
    def _splits(self) -> SplitEvaluator:
        """Of each node's test."""
        public = [*self.architecture.tests, _NEVER]
        return SplitEvaluator([public[test] for test in self.tests])

    @cached_property
    def _deltas(self) -> NDArray[np.int64]:
        return np.array(self.weights[:-CONSTANTS], np.int64)

    @cached_property
    def _branches(self) -> tuple[Indexes, Indexes]:
        """The roots; and node k's left and right child at 2k and 2k + 1."""
        roots, children = [], np.full(2 * len(self.tests), _LEAF)
        for index, node in enumerate(self.forest.nodes):
            if node.parent < 0:
                roots.append(index)
            else:
                children[2 * node.parent + node.right] = index
        return np.array(roots), children

    @cached_property
    def _below_best(self) -> NDArray[np.float64]:
        return self._costs(lambda node, left, right: max(left, right))

    @cached_property
    def _below_average(self) -> NDArray[np.float64]:
        went = np.full(2 * len(self.tests), 0.5)  # so that a node that nobody reaches has odds too
        for _, nodes, right in self._walk(self.reference_population):
            np.add.at(went, 2 * nodes + right, 1)
        chances = (went[1::2] / (went[::2] + went[1::2])).tolist()
        return self._costs(lambda node, left, right: left + chances[node] * (right - left))

    def _costs(self, worth: Callable[[int, float, float], float]) -> NDArray[np.float64]:
        """Of each way out of each node, given what a node is worth by what its two ways are."""
        ways = [[0.0, float(delta)] for delta in self._deltas]
        worths = [0.0] * len(ways)
        for index, node in reversed(list(enumerate(self.forest.nodes))):
            worths[index] = worth(index, *ways[index])
            if node.parent >= 0:
                ways[node.parent][node.right] += worths[index]
        costs: NDArray[np.float64] = np.array(worths)[:, None] - ways
        return costs.reshape(-1)


def switches_of(architecture: TreeArchitecture) -> SwitchingNetwork:
    return switching_network(len(architecture.tests), len(architecture.trees.nodes))


def split_bits(
    architecture: TreeArchitecture, bits: NDArray[Item]
) -> tuple[NDArray[Item], NDArray[Item]]:
    """Committed bits or their labels, as the weights' (leaf_bits, weights) and the switches'."""
    forest, flat = architecture.trees, bits.reshape(-1)
    end = forest.leaf_bits * (len(forest.nodes) + CONSTANTS)
    switches = flat[end : end + forest.switch_count(len(architecture.tests))]
    return flat[:end].reshape(forest.leaf_bits, -1), switches
