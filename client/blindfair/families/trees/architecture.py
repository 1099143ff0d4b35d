"""The public half of a tree ensemble: the tests that a node may make, and the trees' shapes.

A cell is read as the index of its bin. A number's last bin is for blanks. A category's bins are the
reference, then one for each listed category, then one for all others.

Each cut gives two tests, "above it" and "above it or blank". Each bin of a category, each listed
set of bins, and a number's being blank give one. A row goes right at a node whose test is true.
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from blindfair.encoding import MAX_TERMS, Encoding
from blindfair.families import traffic
from blindfair.families.public import PACKED_BITS, Architecture
from blindfair.record import VerbatimRecord
from blindfair.table_source import TableSource

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_NODES = 1 << 16  # that make a test
MAX_TESTS = 1 << 16
MAX_DEPTH = 128
CONSTANTS = 2  # the score's constant is committed as a low and a high part
_NODE_BYTES, _GATE_BYTES = 32, 16  # for each row; a gate takes the place of one keyed product

Shape = Annotated[str, StringConstraints(pattern="^[01]+$", max_length=2 * MAX_NODES + 1)]
Set = Annotated[tuple[int, ...], Field(max_length=MAX_TERMS)]  # of bins
Sets = Annotated[tuple[Set, ...], Field(max_length=MAX_TESTS)]


class Test(NamedTuple):
    """True for a row whose bin in the column is one of `bins`."""

    column: int
    bins: range | tuple[int, ...]


class Node(NamedTuple):
    parent: int  # -1 at a root
    right: bool  # whether it is its parent's right child
    depth: int


class Forest(VerbatimRecord):
    leaf_bits: int = Field(ge=2, le=24, description="of a difference between leaves")
    sets: tuple[Sets, ...] = Field(max_length=MAX_TERMS, description="for each column")
    shapes: tuple[Shape, ...] = Field(
        min_length=1, max_length=MAX_NODES, description="in preorder: 1 is a test, 0 a leaf"
    )

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(shape.count("1") for shape in self.shapes) > MAX_NODES:
            raise ValueError(f"the trees may have at most {MAX_NODES:,} splits in all")
        if max(node.depth for node in self.nodes) >= MAX_DEPTH:
            raise ValueError(f"a tree may be at most {MAX_DEPTH} deep")
        return self

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Those that make a test, tree after tree, each in preorder."""
        nodes: list[Node] = []
        for shape in self.shapes:
            vacant = [Node(-1, False, 0)]
            for mark in shape:
                if not vacant or shape == "0":
                    raise ValueError("a shape must be one whole tree, with a split")
                node = vacant.pop()
                if mark == "1":
                    vacant += [Node(len(nodes), right, node.depth + 1) for right in (True, False)]
                    nodes.append(node)
            if vacant:
                raise ValueError("a shape must be one whole tree, with a split")
        return tuple(nodes)

    @cached_property
    def right_branches(self) -> tuple[int, ...]:
        """How many times one row can go right, in each tree."""
        taken: list[int] = []
        most: list[int] = []
        for node in self.nodes:
            if node.parent < 0:
                most.append(0)
            taken.append(0 if node.parent < 0 else taken[node.parent] + node.right)
            most[-1] = max(most[-1], taken[-1] + 1)
        return tuple(most)

    @property
    def most_right_branches(self) -> int:
        return sum(self.right_branches)

    @property
    def constant_shift(self) -> int:
        """Of the constant's high part, so that the constant can outweigh all the trees."""
        return (self.most_right_branches + 1).bit_length()

    def constant(self, weights: Sequence[int]) -> int:
        low, high = weights[-CONSTANTS:]
        return low + (high << self.constant_shift)

    def tests(self, encoding: Encoding) -> list[Test]:
        """Raises ValueError unless the forest and the encoding belong together."""
        if len(self.sets) != len(encoding.columns):
            raise ValueError("the trees need a list of sets for each column")
        tests: list[Test] = []
        for index, (column, sets) in enumerate(zip(encoding.columns, self.sets, strict=True)):
            bins: list[range | tuple[int, ...]]
            if column.kind == "bins" and not (sets or column.special) and column.blank is None:
                blank = column.blank_bin
                bins = [range(low, end) for low in range(1, blank) for end in (blank, blank + 1)]
                bins.append(range(blank, blank + 1))
            elif column.kind == "category":
                count = column.width + 1
                if not all(0 <= one < count for chosen in sets for one in chosen):
                    raise ValueError("a set names a category that its column lacks")
                bins = [*(range(one, one + 1) for one in range(count)), *sets]
            else:
                raise ValueError("trees cut numbers into plain bins, and sort categories into sets")
            tests += [Test(index, chosen) for chosen in bins]
            if len(tests) > MAX_TESTS:
                raise ValueError(f"the trees may choose among at most {MAX_TESTS:,} tests")
        if not tests:
            raise ValueError("the trees need a column")
        return tests

    def switch_count(self, tests: int) -> int:
        """Of the network in switching.py, which brings that many tests to the nodes."""
        nodes = len(self.nodes)
        return _permuting_switches(max(tests, nodes)) + nodes - 1 + _permuting_switches(nodes)


class TreeArchitecture(Architecture):
    has_decoys = True

    trees: Forest

    @model_validator(mode="after")
    def _tests_fit(self) -> Self:
        self.tests  # noqa: B018
        return self

    @cached_property
    def tests(self) -> list[Test]:
        return self.trees.tests(self.encoding)

    @property
    def score_bits(self) -> int:
        return self.trees.leaf_bits + self.trees.constant_shift + 1

    @property
    def secret_numbers(self) -> int:
        return len(self.trees.nodes) + CONSTANTS

    @property
    def commitment_count(self) -> int:
        bits = self.trees.leaf_bits * self.secret_numbers + self.trees.switch_count(len(self.tests))
        return -(-bits // PACKED_BITS)

    def score_traffic(self, rows: int) -> float:
        nodes = self.trees.nodes
        with_child = {node.parent for node in nodes}
        gates = sum(index in with_child and node.parent >= 0 for index, node in enumerate(nodes))
        switches = self.trees.switch_count(len(self.tests)) / 8
        per_row = len(nodes) * _NODE_BYTES + gates * _GATE_BYTES + switches
        return rows * per_row + self.commitment_count * PACKED_BITS * traffic.COMMITTED_BIT

    def describe(self) -> str:
        trees, splits = len(self.trees.shapes), len(self.trees.nodes)
        return f"{trees:,} tree{'s' * (trees != 1)} with {splits:,} secret splits"

    def read(self, table: TableSource, *, strict: bool = True) -> "NDArray[np.uint16]":
        from blindfair.families.trees import bins  # loads numpy

        return bins.read(self.encoding, table, strict)

    def read_row(self, features: Mapping[str, str]) -> list[int]:
        bins = []
        for column in self.encoding.columns:
            if column.kind == "category":
                bins.append(column.place(features[column.name]) + 1)
            elif column.kind == "bins":
                bins.append(column.bin(features[column.name]))
        return bins


@cache
def _permuting_switches(wires: int) -> int:
    if wires <= 2:
        return wires - 1
    half = wires // 2
    return 2 * half + _permuting_switches(half) + _permuting_switches(wires - half)
