"""Walking the trees: shares of y, "this row comes to this node and goes right".

Both parties run the same functions. At most nodes, one AND gate gives y on a wire, and a product
keyed by that wire gives its shares.

A node above two leaves passes no wire on, so it needs no gate. Its test is a ⊕ b, where a is the
colour of the evaluator's label and b is the garbler's, and

    y = came·b + a·(came − 2·came·b)

The shares of `came` follow from those of the nodes above. A product keyed by `came` gives came·b.
The evaluator multiplies its own share of the bracket by a, and a product keyed by a does so for the
garbler's. These are the half gates of Zahur, Rosulek and Evans (2015), on numbers.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.families.trees.architecture import Forest
from blindfair.families.trees.model import Indexes
from blindfair_services.engine.garbling import Evaluator, Party
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.wires import Wires
from blindfair_services.families.trees.pairs import Pairs


@dataclass(frozen=True)
class Level:
    """Nodes whose parents come before them. Positions are within their batch."""

    nodes: slice
    parents: Indexes
    sides: NDArray[np.intp]  # 1 for a right child


@dataclass(frozen=True)
class TreeBatch:
    """Whole trees that are computed together: their roots, then `levels`, then `last`."""

    nodes: Indexes
    right_branches: int  # how many times one row can go right
    roots: slice
    levels: tuple[Level, ...]  # by depth
    last: Level  # the nodes above two leaves, apart from roots


def tree_batches(forest: Forest, most_nodes: int) -> list[TreeBatch]:
    """Each has at most `most_nodes`, unless it is a single tree."""
    parents, sides, depths = (np.array(field, np.intp) for field in zip(*forest.nodes, strict=True))
    is_last = (parents >= 0) & ~np.isin(np.arange(len(parents)), parents)
    starts = [0]
    roots = np.flatnonzero(parents < 0).tolist()
    for root, end in zip(roots, [*roots[1:], len(parents)], strict=True):
        if root > starts[-1] and end - starts[-1] > most_nodes:
            starts.append(root)
    found = []
    for start, end in zip(starts, [*starts[1:], len(parents)], strict=True):
        last_rank = depths[start:end][~is_last[start:end]].max() + 1
        ranks = np.where(is_last[start:end], last_rank, depths[start:end])
        order = np.argsort(ranks, kind="stable")
        nodes, position = start + order, np.argsort(order)
        ends = np.cumsum(np.bincount(ranks, minlength=last_rank + 1)).tolist()
        *levels, last = (
            Level(level, position[parents[nodes[level]] - start], sides[nodes[level]])
            for level in map(slice, ends, ends[1:])
        )
        turns = sum(forest.right_branches[bisect_left(roots, start) : bisect_left(roots, end)])
        found.append(TreeBatch(nodes, turns, slice(ends[0]), tuple(levels), last))
    return found


def right_branches(
    party: Party, pairs: Pairs, batch: TreeBatch, tests: Wires, ones: Words
) -> Words:
    """Shares of each y, as pairs. `ones` is this party's share of (1, ρ), of shape (1, 2, rows)."""
    last, gated = batch.last, slice(batch.last.nodes.start)
    labels = _walk(batch, tests)

    ways = np.empty((2, len(tests), *ones.shape[1:]), np.uint64)  # to the left, to the right
    pairs.product(Wires(party, labels[1, gated]), ones, ways[1, gated])
    ways[0, batch.roots] = pairs.subtract(ones, ways[1, batch.roots])
    for level in batch.levels:
        came = ways[level.sides, level.parents]
        ways[0, level.nodes] = pairs.subtract(came, ways[1, level.nodes])

    came, came_wires = ways[last.sides, last.parents], labels[last.sides, last.parents]
    ways[1, last.nodes] = _without_gate(
        party, pairs, Wires(party, came_wires), came, tests[last.nodes], ones
    )
    branches: Words = ways[1]
    return branches


def _walk(batch: TreeBatch, tests: Wires) -> NDArray[np.void]:
    """The labels of who leaves each node to the left, and to the right. `last` is left out."""
    ways = np.empty((2, batch.last.nodes.start, tests.shape[1]), tests.labels.dtype)
    at_roots = tests[batch.roots]
    ways[0, batch.roots], ways[1, batch.roots] = (~at_roots).labels, at_roots.labels
    for level in batch.levels:
        came = Wires(tests.party, ways[level.sides, level.parents])
        went_right = came & tests[level.nodes]
        ways[0, level.nodes], ways[1, level.nodes] = (came ^ went_right).labels, went_right.labels
    return ways


def _without_gate(
    party: Party, pairs: Pairs, came_wires: Wires, came: Words, tests: Wires, ones: Words
) -> Words:
    colours = tests.colours  # a at the evaluator, and b at the garbler
    came_b, a_bracket = np.empty((2, *came.shape), np.uint64)
    pairs.product(came_wires, colours[:, None] * ones, came_b)
    bracket = pairs.subtract(came, pairs.add(came_b, came_b))
    pairs.product(tests ^ party.garbler_input(colours), bracket, a_bracket)
    if isinstance(party, Evaluator):
        a_bracket = pairs.add(a_bracket, colours[:, None] * bracket)
    return pairs.add(came_b, a_bracket)
