"""Counting set wires without gates, and the count check that the counts are right.

1. One hash of each wire's label keys two products (engine/products.py): with 1 modulo 2^width, and
   with a secret α modulo a prime. Each count has its own α. For a row that the regulator leaves out
   of a count, both factors are 0, which the modeler cannot tell.
2. The modeler feeds in its share of each count by OT, and an adder gives the counts.
3. A keyed product on those gives shares of Σ α·count again. The modeler's difference between the
   two is its evidence.

A wrong count leaves Σ α·error, which the modeler cannot guess, whatever the counts are.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import products, ring
from blindfair_services.engine.arithmetic import from_shares
from blindfair_services.engine.blocks import words
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW
from blindfair_services.engine.wires import Wires

Lanes = NDArray[np.uint32]


class Counter(Protocol):
    """Counts of shape (selections, columns): how many of the selected rows set each column."""

    def add(self, wires: Wires, selected: NDArray[np.bool_]) -> None:
        """`wires` has shape (columns, rows), and `selected` (selections, rows)."""

    def counts(self) -> Wires: ...


class CountProver:
    def __init__(self, evaluator: Evaluator, shape: tuple[int, int], width: int) -> None:
        self._evaluator, self._width = evaluator, width
        self._shares, self._keyed = np.zeros(shape, np.uint32), 0

    def add(self, wires: Wires, selected: NDArray[np.bool_]) -> None:
        channel, labels = self._evaluator.channel, words(wires.labels)
        for shares in self._shares:
            pads = self._evaluator.pads(labels).reshape(-1)
            gaps = ring.receive_packed(channel, "count", wires.shape, np.uint32, self._width)
            shares += (_spare(pads, wires) + wires.colours * gaps).sum(axis=1, dtype=np.uint32)
            self._keyed += sum(NARROW.unmask(channel, pads, wires))

    def counts(self) -> Wires:
        counts = from_shares(self._evaluator, self._shares, self._width)
        flat = counts.reshape(self._width, -1)
        self._keyed -= products.product_modulo_prime(
            self._evaluator, flat, None, NARROW, signed=False
        )
        return counts

    def evidence(self) -> bytes:
        return NARROW.residue(self._keyed)


class CountVerifier:
    def __init__(self, garbler: Garbler, shape: tuple[int, int], width: int) -> None:
        self._garbler, self._width, self._keys = garbler, width, NARROW.random(*shape)
        self._shares, self._keyed = np.zeros(shape, np.uint32), 0

    def add(self, wires: Wires, selected: NDArray[np.bool_]) -> None:
        channel, labels = self._garbler.channel, words(wires.labels)
        for shares, keys, rows in zip(self._shares, self._keys, selected, strict=True):
            pads = self._garbler.pads(labels).reshape(2, -1)
            at_colour0 = wires.colours & rows
            kept = at_colour0 - _spare(pads[0], wires)
            gaps = (rows - at_colour0) - kept - _spare(pads[1], wires)
            ring.send_packed(channel, "count", gaps, self._width)
            shares += kept.sum(axis=1, dtype=np.uint32)
            self._keyed += sum(NARROW.mask(channel, pads, wires, keys[:, None] * rows))

    def counts(self) -> Wires:
        counts = from_shares(self._garbler, self._shares, self._width)
        flat, keys = counts.reshape(self._width, -1), self._keys.reshape(-1)
        self._keyed -= products.product_modulo_prime(
            self._garbler, flat, keys, NARROW, signed=False
        )
        return counts

    def evidence(self) -> bytes:
        return NARROW.residue(-self._keyed)


def _spare(pads: Words, wires: Wires) -> Lanes:
    """The 32 bits of each pad that the narrow field leaves unused: the top 16 of both words."""
    tops = np.ascontiguousarray(pads.view(np.uint16)[3::4])
    return tops.view(np.uint32).reshape(wires.shape)
