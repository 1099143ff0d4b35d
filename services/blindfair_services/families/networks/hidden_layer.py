"""One hidden layer, from shares of its sums to shares of its activations. Both parties run this.

The regulator passes ρ and what it folded with ρ. The modeler passes None for both.
"""

import numpy as np

from blindfair.families.networks.architecture import Layer
from blindfair_services.engine.arithmetic import add, any_of, to_bits
from blindfair_services.engine.blocks import CACHE_BYTES, words
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW, product
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires

Residues = np.ndarray[tuple[int], np.dtype[np.object_]]  # one integer for each unit

_BATCH = 1 << 13  # sums that go through the circuit together
_ONE = np.ones((1, 1), np.uint64)


class HiddenLayer:
    def __init__(
        self, party: Party, layer: Layer, shift: int, activation_bits: int, next_width: int
    ) -> None:
        self._party, self._layer, self._next_width = party, layer, next_width
        self._shift, self._bits = shift, activation_bits
        # This party's shares of Σ ρ·sum and Σ ρ·activation, over all rows so far.
        self.folded_sums: Residues = np.zeros(layer.units, object)
        self.folded_activations: Residues = np.zeros(layer.units, object)

    def activate(self, shares: Shares, rho: Words | None) -> Shares:
        """Both have shape (units, rows). The result is modulo 2^next_width."""
        party, bits = self._party, to_bits(shares, self._layer.sum_bits)
        modelers = party.evaluator_input(bits)  # all at once, so that only one side is ever sending
        result, step = np.empty_like(shares), max(1, _BATCH // shares.shape[1])
        for start in range(0, len(shares), step):
            units = slice(start, start + step)
            sums = add(modelers[:, units], party.garbler_input(bits[:, units]))
            activations = clamped(sums, self._shift, self._bits)
            self.folded_sums[units] += by_unit(party, sums, rho, signed=True)
            self.folded_activations[units] += by_unit(party, activations, rho, signed=False)
            result[units] = product(party, activations[..., None], _ONE, self._next_width)[..., 0]
        return result


def clamped(sums: Wires, shift: int, bits: int) -> Wires:
    """Each signed sum, shifted right and clamped to [0, 2^bits − 1]."""
    positive = ~sums[-1]
    too_large = positive & any_of(sums[shift + bits : -1])
    return (sums[shift : shift + bits] & (positive ^ too_large)[None]) ^ too_large[None]


def by_unit(party: Party, numbers: Wires, factors: Words | None, *, signed: bool) -> Residues:
    """For numbers of shape (bits, units, n), a share of each unit's Σ number·factor."""
    bits, units, count = numbers.shape
    wires, step = numbers.reshape(bits * units, count), max(1, CACHE_BYTES // (32 * count))
    by_bit: list[int] = []
    for start in range(0, len(wires), step):
        part = wires[start : start + step]
        if isinstance(party, Garbler) and factors is not None:
            pads = party.pads(words(part.labels)).reshape(2, -1)
            by_bit += NARROW.mask(party.channel, pads, part, factors[None])
        elif isinstance(party, Evaluator):
            by_bit += NARROW.unmask(party.channel, party.pads(words(part.labels)).reshape(-1), part)
    places = np.array([1 << bit for bit in range(bits)], object)
    if signed:
        places[-1] *= -1
    shares: Residues = places @ np.array(by_bit, object).reshape(bits, units) % NARROW.prime
    return shares
