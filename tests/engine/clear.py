"""A back end that runs circuits on clear bits: a label is its wire's value."""

import numpy as np

from blindfair_services.engine.blocks import from_bytes
from blindfair_services.engine.wires import Backend


class Clear(Backend):
    def __init__(self):
        super().__init__(from_bytes((1).to_bytes(16, "little")))

    def conjoin(self, a, b):
        return a & b

    def numbers(self, values, width):
        values = np.array(values, dtype=object)
        return self.constant([(values >> bit & 1) for bit in range(width)])


def value(wires, signed=False):
    """Python integers, so that any width can be read."""
    places = [1 << bit for bit in range(len(wires))]
    places[-1] *= -1 if signed else 1
    return np.tensordot(np.array(places, dtype=object), wires.colours.astype(object), 1).tolist()
