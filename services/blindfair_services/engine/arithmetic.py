"""Integer circuits. A number is a wire array whose first axis holds its bits, lowest first.

The other axes hold many numbers at once. They broadcast if both operands have equally many axes.
Results wrap modulo 2^width, so the same circuits serve unsigned and two's complement numbers.
Costs are in AND gates per number; each bit of an adder or a total is one layer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import kernels
from blindfair_services.engine.blocks import words
from blindfair_services.engine.garbling import Party
from blindfair_services.engine.wires import Backend, Bits, Wires, concatenate, stack

_FEW = 32  # with so few numbers, a layer takes longer than its gates


def to_bits(values: NDArray[np.integer[Any]], width: int) -> Bits:
    """The lowest `width` bits of each value in two's complement, as a new first axis."""
    octets = np.asarray(values).astype("<u8", order="C")[..., None].view(np.uint8)
    planes = np.ascontiguousarray(np.moveaxis(octets[..., : -(-width // 8)], -1, 0))
    shifts = np.arange(8, dtype=np.uint8).reshape(8, *[1] * (planes.ndim - 1))
    bits: Bits = planes[:, None] >> shifts & np.uint8(1)
    return bits.reshape(8 * len(planes), *planes.shape[1:])[:width]


def from_bits(bits: Bits, *, signed: bool = False) -> NDArray[np.int64]:
    places = np.left_shift(1, np.arange(len(bits)), dtype=np.int64)
    if signed:
        places[-1:] *= -1
    return np.tensordot(places, bits, 1)


def number(party: Backend, value: int, width: int, axes: int = 0) -> Wires:
    """A public integer of any size, with `axes` further axes of length 1."""
    return party.constant([value >> bit & 1 for bit in range(width)]).reshape(width, *[1] * axes)


def from_shares(party: Party, share: NDArray[np.integer[Any]], width: int) -> Wires:
    """The sum of the two parties' additive shares. One OT message, and width − 1 gates."""
    bits = to_bits(share, width)
    return add(party.evaluator_input(bits), party.garbler_input(bits))


def resize(x: Wires, width: int, *, signed: bool = False) -> Wires:
    if width <= len(x):
        return x[:width]
    filler = x[-1] if signed else x.party.zeros()
    return concatenate([x, filler.broadcast_to(width - len(x), *x.shape[1:])])


def add(x: Wires, y: Wires, carry: Wires | None = None) -> Wires:
    """x + y + carry, for equal widths. Width − 1 gates."""
    either = x ^ y
    return either ^ stack(_carries(x[:-1], either[:-1], carry))


def subtract(x: Wires, y: Wires) -> Wires:
    return add(x, ~y, x.party.constant(1))


def less(x: Wires, y: Wires, *, signed: bool = False) -> Wires:
    """One wire for x < y, for equal widths. Width gates, or thrice that for a few numbers."""
    either = ~x ^ y
    if either.labels[0].size <= _FEW:
        overflow = _highest_difference(~x & y, either)
    else:
        overflow = _carries(y, either, None)[-1]  # of y + (2^width − 1 − x)
    return overflow ^ x[-1] ^ y[-1] if signed else overflow


def select(condition: Wires, if_true: Wires, if_false: Wires) -> Wires:
    return if_false ^ (condition & (if_true ^ if_false))


def negate_if(condition: Wires, x: Wires) -> Wires:
    return add(x ^ condition, x.party.zeros(*x.shape), condition)


def any_of(bits: Wires) -> Wires:
    """The OR along the first axis."""
    if len(bits) == 0:
        return bits.party.zeros(*bits.shape[1:])
    while len(bits) > 1:
        half = len(bits) // 2
        bits = concatenate([bits[:half] | bits[half : 2 * half], bits[2 * half :]])
    return bits[0]


def total(columns: Sequence[Wires], width: int, offset: int = 0) -> Wires:
    """offset + Σ_b 2^b · (how many wires along the first axis of columns[b] are set).

    About one gate per wire. A column is a chain of full adders. Their sums are running XORs, which
    are free, so all their carries come from one layer of gates.
    """
    party, shape = columns[0].party, columns[0].shape[1:]
    zero, one = party.zeros(1, *shape), party.constant(np.ones((1, *shape), np.uint8))
    carries, bits = zero[:0], []
    for place in range(width):
        parts = [carries, *columns[place : place + 1], *[one] * (offset >> place & 1)]
        if sum(map(len, parts)) % 2 == 0:
            parts.append(zero)
        column = concatenate(parts)
        running = Wires(party, column.labels.copy())
        kernels.running_xor(words(running.labels).reshape(len(running), 2 * zero.labels.size))
        bits.append(running[-1])
        if place < width - 1:
            before = running[:-1:2]
            carries = before ^ (running[1::2] & (before ^ column[2::2]))
    return stack(bits)


def add_up(x: Wires, width: int, *, signed: bool = False) -> Wires:
    """The sum of numbers along the second axis."""
    if not signed:
        return total(list(x), width)
    return total([*x[:-1], ~x[-1]], width, -x.shape[1] << len(x) - 1)  # −t = ¬t − 1


def multiply(x: Wires, y: Wires, width: int, *, signed: bool = False) -> Wires:
    """x·y. About 2·len(x)·len(y) gates, and fewer where `width` cuts the product short."""
    i, j = np.indices((len(x), len(y))).reshape(2, -1)
    order = np.argsort(i + j, kind="stable")[: np.count_nonzero(i + j < width)]
    i, j = i[order], j[order]
    terms, offset = x[i] & y[j], 0
    if signed:  # a term with exactly one sign bit counts negatively, and −t = ¬t − 1
        negative = (i == len(x) - 1) ^ (j == len(y) - 1)
        terms ^= x.party.constant(negative.reshape(-1, *[1] * (len(terms.shape) - 1)))
        offset = -sum(1 << int(place) for place in (i + j)[negative])
    ends = np.searchsorted(i + j, np.arange(width + 1))
    return total([terms[ends[b] : ends[b + 1]] for b in range(width)], width, offset)


def times(x: Wires, factor: int, width: int) -> Wires:
    """An unsigned x times a public factor. To scale a signed x, resize it to `width` first."""
    shifts = np.array([shift for shift in range(width) if factor >> shift & 1], np.intp)
    places = (place - shifts for place in range(width))
    return total([x[bits[(bits >= 0) & (bits < len(x))]] for bits in places], width)


def _highest_difference(below: Wires, same: Wires) -> Wires:
    """`below` at the highest bit that is not `same`, by merging neighbours: a layer a level."""
    parts = stack([below, same], 1)
    while len(parts) > 1:
        paired = len(parts) // 2 * 2
        lower, upper = parts[:paired:2], parts[1:paired:2]
        passed = lower & upper[:, 1:]
        merged = stack([upper[:, 0] ^ passed[:, 0], passed[:, 1]], 1)
        parts = concatenate([merged, parts[paired:]])
    return parts[0, 0]


def _carries(x: Wires, either: Wires, carry: Wires | None) -> list[Wires]:
    """The carry into each bit of x + y and out of the last, where either = x ⊕ y."""
    carries = [(x.party.zeros() if carry is None else carry).broadcast_to(*either.shape[1:])]
    for bit, differ in zip(x, either, strict=True):
        carries.append(bit ^ (differ & (bit ^ carries[-1])))
    return carries
