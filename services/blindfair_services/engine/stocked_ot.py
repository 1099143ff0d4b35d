"""Correlated transfers for a few bits at a time, out of a stock that is made in bulk.

Source: Beaver, "Precomputing Oblivious Transfer" (1995).

The stock is transfers of `ot` whose choices r are random. To choose c, the receiver sends c ⊕ r,
and the sender adds that times Δ to its block. Each r is used once, so the sender learns nothing.
Whatever the receiver sends is some choice. Large requests go straight to `ot`.
"""

import os

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import ot
from blindfair_services.engine.blocks import BLOCK, Blocks, xor
from blindfair_services.engine.channel import Run

FEW = 1 << 12  # transfers; for so few, a batch's fixed cost is most of its cost
_LEAST, _MOST = 1 << 11, 1 << 16  # of a new stock


class _Stock:
    """Transfers made ahead. Both parties ask for the same counts, so they restock together."""

    def __init__(self) -> None:
        self._size = self._used = self._served = 0

    def take(self, count: int) -> tuple[int, slice]:
        """The size of a new stock to make first, or 0; and the transfers to use."""
        runs_out = self._used + count > self._size
        if runs_out:
            self._size, self._used = max(count, _LEAST, min(self._served, _MOST)), 0
        self._used += count
        self._served += count
        return self._size if runs_out else 0, slice(self._used - count, self._used)


class Receiver:
    def __init__(self, run: Run) -> None:
        self._channel, self.bulk, self._stock = run.channel, ot.Receiver(run), _Stock()
        self._choices, self._blocks = np.empty(0, np.uint8), np.empty(0, BLOCK)

    def extend(self, choices: NDArray[np.uint8]) -> Blocks:
        if len(choices) > FEW:
            return self.bulk.extend(choices)
        fresh, taken = self._stock.take(len(choices))
        if fresh:
            random = np.frombuffer(os.urandom(-(-fresh // 8)), np.uint8)
            self._choices = np.unpackbits(random, count=fresh)
            self._blocks = self.bulk.extend(self._choices)
        self._channel.send("OT choices", np.packbits(choices) ^ np.packbits(self._choices[taken]))
        return self._blocks[taken]


class Sender:
    def __init__(self, run: Run) -> None:
        self._channel, self.bulk, self._stock = run.channel, ot.Sender(run), _Stock()
        self._blocks = np.empty(0, BLOCK)
        self._offsets = np.concatenate([np.zeros(1, BLOCK), self.bulk.delta])

    def extend(self, count: int) -> Blocks:
        if count > FEW:
            return self.bulk.extend(count)
        fresh, taken = self._stock.take(count)
        if fresh:
            self._blocks = self.bulk.extend(fresh)
        flips = self._channel.receive_array("OT choices", (-(-count // 8),), np.uint8)
        return xor(self._blocks[taken], self._offsets.take(np.unpackbits(flips, count=count)))
