"""The public half of a tree ensemble: the tests that a node may make, and the trees' shapes.

A cell is read as its *place*. A number's place is its bin, and the last bin is for blanks. A
category's place is 0 for the reference, then one for each listed category, then one for all others.

Each cut gives two tests, "above it" and "above it or blank". Each place of a category, each listed
set of places, and a number's being blank give one. A row goes right at a node whose test is true.
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from blindfair.encoding import MAX_TERMS, Encoding
from blindfair.record import VerbatimRecord

MAX_NODES = 1 << 16  # that make a test
MAX_TESTS = 1 << 16
MAX_DEPTH = 128
PACKED_BITS = 252  # in one commitment: every such number is below the group's order
CONSTANTS = 2  # the score's constant is committed as a low and a high part

Shape = Annotated[str, StringConstraints(pattern="^[01]+$", max_length=2 * MAX_NODES + 1)]
Set = Annotated[tuple[int, ...], Field(max_length=MAX_TERMS)]  # of places
Sets = Annotated[tuple[Set, ...], Field(max_length=MAX_TESTS)]


class Test(NamedTuple):
    """True for a row whose place in the column is one of `places`."""

    column: int
    places: range | tuple[int, ...]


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
    def most_turns(self) -> int:
        """How many times one row can go right, in all trees together."""
        turns: list[int] = []
        most: list[int] = []
        for node in self.nodes:
            if node.parent < 0:
                most.append(0)
            turns.append(0 if node.parent < 0 else turns[node.parent] + node.right)
            most[-1] = max(most[-1], turns[-1] + 1)
        return sum(most)

    @property
    def constant_shift(self) -> int:
        """Of the constant's high part, so that the constant can outweigh all the trees."""
        return (self.most_turns + 1).bit_length()

    def constant(self, weights: Sequence[int]) -> int:
        low, high = weights[-CONSTANTS:]
        return low + (high << self.constant_shift)

    @property
    def score_bits(self) -> int:
        """The two's complement width of a score, for any row and any committed bits."""
        return self.leaf_bits + self.constant_shift + 1

    def tests(self, encoding: Encoding) -> list[Test]:
        """Raises ValueError unless the forest and the encoding belong together."""
        if len(self.sets) != len(encoding.columns):
            raise ValueError("the trees need a list of sets for each column")
        tests: list[Test] = []
        for index, (column, sets) in enumerate(zip(encoding.columns, self.sets, strict=True)):
            places: list[range | tuple[int, ...]]
            if column.kind == "bins" and not (sets or column.special) and column.blank is None:
                blank = column.blank_bin
                places = [range(low, end) for low in range(1, blank) for end in (blank, blank + 1)]
                places.append(range(blank, blank + 1))
            elif column.kind == "category":
                count = column.width + 1
                if not all(0 <= place < count for chosen in sets for place in chosen):
                    raise ValueError("a set names a category that its column lacks")
                places = [*(range(place, place + 1) for place in range(count)), *sets]
            else:
                raise ValueError("trees cut numbers into plain bins, and sort categories into sets")
            tests += [Test(index, chosen) for chosen in places]
            if len(tests) > MAX_TESTS:
                raise ValueError(f"the trees may choose among at most {MAX_TESTS:,} tests")
        if not tests:
            raise ValueError("the trees need a column")
        return tests

    def switch_count(self, tests: int) -> int:
        """Of the network in network.py, which brings that many tests to the nodes."""
        nodes = len(self.nodes)
        return _permuting_switches(max(tests, nodes)) + nodes - 1 + _permuting_switches(nodes)

    def commitment_count(self, tests: int) -> int:
        bits = self.leaf_bits * (len(self.nodes) + CONSTANTS) + self.switch_count(tests)
        return -(-bits // PACKED_BITS)


def places_of(encoding: Encoding, features: Mapping[str, str]) -> list[int]:
    """One person's places. `features` come from `encoding.select`."""
    places = []
    for column in encoding.columns:
        if column.kind == "category":
            places.append(column.place(features[column.name]) + 1)
        elif column.kind == "bins":
            places.append(column.bin(features[column.name]))
    return places


@cache
def _permuting_switches(wires: int) -> int:
    if wires <= 2:
        return wires - 1
    half = wires // 2
    return 2 * half + _permuting_switches(half) + _permuting_switches(wires - half)
