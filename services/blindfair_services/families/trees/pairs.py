"""Shares of a bit in two forms at once: the bit modulo 2^width, and ρ·bit modulo a prime.

The first goes into the score, and the second into the product check. Arrays of such pairs have the
shape (nodes, 2, rows), and are always reduced.
"""

import numpy as np

from blindfair_services.engine import ring
from blindfair_services.engine.blocks import CACHE_BYTES, words
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW
from blindfair_services.engine.wires import Wires
from blindfair_services.families.trees import kernels

_WIDEST = 32  # a nearly uniform residue takes the other 96 of a pad's 128 bits


class Pairs:
    def __init__(self, party: Party, width: int) -> None:
        assert width <= _WIDEST
        self._party, self._width = party, width
        self._moduli = np.array([[1 << width], [NARROW.prime]], np.uint64)

    def add(self, a: Words, b: Words) -> Words:
        total = a + b
        np.minimum(total, total - self._moduli, out=total)
        return total

    def subtract(self, a: Words, b: Words) -> Words:
        difference = a - b
        np.minimum(difference, difference + self._moduli, out=difference)
        return difference

    def product(self, wires: Wires, values: Words, shares: Words) -> None:
        """Fill `shares` of each wire's bit times a pair of the garbler's.

        `values` has one pair for each row, or for each wire. The evaluator's are not read.
        """
        party, (count, rows) = self._party, wires.shape
        channel, bits = party.channel, NARROW.bits
        step = max(1, CACHE_BYTES // (32 * rows))
        for part in (slice(start, start + step) for start in range(0, count, step)):
            labels, shape = words(wires.labels[part]), wires[part].shape
            if isinstance(party, Garbler):
                pads, gaps = party.pads(labels).reshape(2, -1), np.empty((2, *shape), np.uint64)
                own = values if len(values) == 1 else values[part]
                kernels.mask_pairs(self._width, pads, labels, own, gaps[0], gaps[1], shares[part])
                ring.send_packed(channel, "turns", gaps[0], self._width)
                ring.send_packed(channel, "turn sums", gaps[1], bits)
            elif isinstance(party, Evaluator):
                held = party.pads(labels).reshape(-1)
                first = ring.receive_packed(channel, "turns", shape, np.uint64, self._width)
                second = ring.receive_packed(channel, "turn sums", shape, np.uint64, bits)
                kernels.unmask_pairs(self._width, held, labels, first, second, shares[part])


def add_row_sums(sums: Words, shares: Words) -> Words:
    """`sums`, plus each node's share of Σ ρ·bit. So few rows of 48 bits cannot overflow."""
    total: Words = (sums + shares[:, 1].sum(axis=1)) % np.uint64(NARROW.prime)
    return total
