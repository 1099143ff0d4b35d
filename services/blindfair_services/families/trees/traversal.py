"""The circuit that walks the trees: one AND for each node below a root, and each row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.families.trees.architecture import Forest
from blindfair.families.trees.model import Indexes
from blindfair_services.engine.wires import Wires


@dataclass(frozen=True)
class Level:
    """The nodes of one depth. Positions are within their batch."""

    nodes: slice
    parents: Indexes
    right: NDArray[np.bool_]


@dataclass(frozen=True)
class TreeBatch:
    """Whole trees that are computed together, with their nodes in order of depth."""

    nodes: Indexes
    levels: tuple[Level, ...]  # below the roots


def tree_batches(forest: Forest, most_nodes: int) -> list[TreeBatch]:
    """Each has at most `most_nodes`, unless it is a single tree."""
    parents, right, depths = (np.array(field) for field in zip(*forest.nodes, strict=True))
    starts = [0]
    roots = np.flatnonzero(parents < 0).tolist()
    for root, end in zip(roots, [*roots[1:], len(parents)], strict=True):
        if root > starts[-1] and end - starts[-1] > most_nodes:
            starts.append(root)
    found = []
    for start, end in zip(starts, [*starts[1:], len(parents)], strict=True):
        order = np.argsort(depths[start:end], kind="stable")
        nodes, position = start + order, np.argsort(order)
        ends = np.cumsum(np.bincount(depths[nodes])).tolist()
        levels = (
            Level(level, position[parents[nodes[level]] - start], right[nodes[level]])
            for level in map(slice, ends, ends[1:])
        )
        found.append(TreeBatch(nodes, tuple(levels)))
    return found


def right_branches(batch: TreeBatch, tests: Wires) -> Wires:
    """Whether each row comes to each node and goes right there. Shapes are (nodes, rows)."""
    party, count = tests.party, len(tests)
    ways = np.empty((2, *tests.shape), tests.labels.dtype)  # who leaves to the left, to the right
    roots = slice(batch.levels[0].nodes.start if batch.levels else count)
    ways[0, roots], ways[1, roots] = (~tests[roots]).labels, tests.labels[roots]
    for level in batch.levels:
        came = Wires(party, ways[level.right.astype(np.intp), level.parents])
        went_right = came & tests[level.nodes]
        ways[0, level.nodes], ways[1, level.nodes] = (came ^ went_right).labels, went_right.labels
    return Wires(party, ways[1])
