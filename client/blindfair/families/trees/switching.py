"""A switching network that copies and routes the public tests to the nodes.

Source: the extended permutation of Mohassel and Sadeghian, "How to Hide Circuits in MPC" (2013),
on Beneš networks of any size (Chang and Melhem 1997).

The network works in place on max(tests, nodes) wires, of which those beyond the tests start false.
A permutation gives each test that is used the first of as many adjacent wires as it has nodes, a
chain of switches copies it along them, and a second permutation takes the copies to their nodes.
Whatever the settings, each node ends with one test or with false.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SwitchingNetwork:
    """Switches in order. One that is set gives `second` the value of `first`, or swaps the two."""

    tests: int
    nodes: int
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    swaps: NDArray[np.bool_]

    @property
    def wires(self) -> int:
        return max(self.tests, self.nodes)

    def settings(self, chosen: Sequence[int]) -> NDArray[np.uint8]:
        """The settings that bring test chosen[k] to node k."""
        order = np.argsort(chosen, kind="stable")
        in_order = np.asarray(chosen)[order]
        copies = in_order[1:] == in_order[:-1]
        heads = np.flatnonzero(np.r_[True, ~copies])
        sources = np.full(self.wires, -1)
        sources[heads] = in_order[heads]
        sources[sources < 0] = np.setdiff1d(np.arange(self.wires), in_order)
        gather, spread = _route(sources.tolist()), _route(np.argsort(order).tolist())
        return np.concatenate([gather, copies, spread]).astype(np.uint8)

    def chosen(self, settings: NDArray[np.uint8]) -> list[int]:
        """The test that reaches each node. The number `tests` stands for false."""
        held = [min(wire, self.tests) for wire in range(self.wires)]
        on = np.flatnonzero(settings)
        switches = (part[on].tolist() for part in (self.first, self.second, self.swaps))
        for first, second, swaps in zip(*switches, strict=True):
            held[first], held[second] = held[second if swaps else first], held[first]
        return held[: self.nodes]


@lru_cache(maxsize=4)
def switching_network(tests: int, nodes: int) -> SwitchingNetwork:
    gather = list(_switches(range(max(tests, nodes))))
    chain = (range(nodes - 1), range(1, nodes))
    firsts, seconds = zip(*gather, chain, *_switches(range(nodes)), strict=True)
    first, second = (
        np.fromiter((wire for layer in side for wire in layer), np.int32)
        for side in (firsts, seconds)
    )
    swaps = np.ones(len(first), np.bool_)
    chain_start = sum(len(wires) for wires, _ in gather)
    swaps[chain_start : chain_start + nodes - 1] = False
    return SwitchingNetwork(tests, nodes, first, second, swaps)


def _switches(wires: range) -> Iterator[tuple[range, range]]:
    """Neighbours may swap, the even and the odd wires are each permuted, neighbours may swap."""
    if len(wires) < 2:
        return
    neighbours = (wires[:-1:2], wires[1::2])
    yield neighbours
    if len(wires) > 2:
        yield from _switches(wires[::2])
        yield from _switches(wires[1::2])
        yield neighbours


def _route(sources: list[int]) -> list[int]:
    """Settings for `_switches` that leave wire i with the value of wire sources[i]."""
    count = len(sources)
    if count <= 2:
        return sources[: count - 1]
    targets = [0] * count
    for target, source in enumerate(sources):
        targets[source] = target

    # Each value goes through the even or the odd half, and neighbours at either end must part.
    # A last wire without a neighbour is in the even half, so the walk that starts there is first.
    half_of = [-1] * count  # by source
    for start in reversed(range(count)):
        source = start
        while source < count and half_of[source] < 0:
            half_of[source] = 0
            beside = targets[source] ^ 1
            if beside == count:
                break
            half_of[sources[beside]] = 1
            source = sources[beside] ^ 1

    halves: tuple[list[int], list[int]] = ([], [])
    for source in sources:
        halves[half_of[source]].append(source // 2)
    leaving = [half_of[source] for source in sources[:-1:2]]
    return [*half_of[:-1:2], *_route(halves[0]), *_route(halves[1]), *leaving]
