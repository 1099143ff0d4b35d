"""Keyed products: numbers on wires times the garbler's matrix, as additive shares.

Source: Gilboa, "Two Party RSA Key Generation" (1999), keyed by wire labels.

Take a wire whose zero-label has colour p, whose labels of colour 0 and 1 hash to h0 and h1, and a
value x. The garbler keeps s = p·x − h0 and sends d = (1 − p)·x − s − h1. The evaluator keeps h0
or h1 + d, by the colour of its label, and the two shares add up to bit·x. The hash that the
evaluator lacks hides x. Nothing flows back to the garbler.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine import kernels, ring
from blindfair_services.engine.blocks import CACHE_BYTES, random_words, words
from blindfair_services.engine.channel import Channel
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires

_WIDE_PAD_BLOCKS = 3  # one more than the modulus takes, so that a pad is nearly uniform


def product(
    party: Party,
    numbers: Wires,
    matrix: NDArray[np.integer[Any]] | int,
    width: int,
    *,
    signed: bool = False,
) -> Shares:
    """Shares of numbers @ matrix modulo 2^width, of shape (..., columns).

    `numbers` has shape (bits, ..., rows). The garbler passes its matrix, of shape (rows, columns),
    and the evaluator the number of columns. Bit b costs width − b bits per entry.
    """
    bits, *batch, rows = numbers.shape
    columns = matrix if isinstance(matrix, int) else matrix.shape[1]
    if isinstance(party, Garbler) and np.shape(matrix) != (rows, columns):
        raise ValueError("the garbler's matrix needs one row per number")
    sums = math.prod(batch)
    numbers = numbers.reshape(bits, sums, rows)
    result = np.zeros((sums, columns), np.uint64)
    in_lanes: dict[type, NDArray[Any]] = {}
    for bit in range(min(bits, width) if result.size else 0):
        lane = np.uint32 if width - bit <= 32 else np.uint64
        shares = np.zeros(result.shape, lane)
        blocks = -(-shares[0].nbytes // 16)
        step = max(1, CACHE_BYTES // (16 * blocks * sums))
        for start in range(0, rows, step):
            wires = numbers[bit, :, start : start + step]
            if isinstance(party, Garbler):
                if lane not in in_lanes:
                    in_lanes[lane] = np.asarray(matrix).astype(lane, order="C")
                values = in_lanes[lane][start : start + step]
                _mask(party, wires, values, blocks, width - bit, shares)
            elif isinstance(party, Evaluator):
                _unmask(party, wires, blocks, width - bit, shares)
        term = shares.astype(np.uint64) << np.uint64(bit)
        result += -term if signed and bit == bits - 1 else term
    return ring.reduce(result, width).reshape(*batch, columns)


def _mask(
    garbler: Garbler,
    wires: Wires,
    values: NDArray[Any],
    blocks: int,
    width: int,
    shares: NDArray[Any],
) -> None:
    pads = garbler.pads(words(wires.labels), blocks).view(shares.dtype)
    colours = wires.colours.reshape(-1).astype(shares.dtype)
    corrections = np.empty((len(colours), values.shape[1]), shares.dtype)
    kernels.mask_rows(pads, colours, values, corrections, shares)
    ring.send_packed(garbler.channel, "product", corrections, width)


def _unmask(
    evaluator: Evaluator, wires: Wires, blocks: int, width: int, shares: NDArray[Any]
) -> None:
    pads = evaluator.pads(words(wires.labels), blocks).view(shares.dtype)
    colours = wires.colours.reshape(-1).astype(shares.dtype)
    shape = (len(colours), shares.shape[1])
    corrections = ring.receive_packed(evaluator.channel, "product", shape, shares.dtype.type, width)
    kernels.unmask_rows(pads, colours, corrections, shares)


@dataclass(frozen=True)
class Field:
    """The integers modulo a prime just under a power of two, of at most 61 bits."""

    prime: int

    @property
    def bits(self) -> int:
        return self.prime.bit_length()

    def random(self, *shape: int) -> Words:
        """Random field elements. No value is likelier than (1 + prime/2^64)/prime."""
        return (random_words(math.prod(shape)) % np.uint64(self.prime)).reshape(shape)

    def residue(self, value: int) -> bytes:
        return (value % self.prime).to_bytes(8, "little")

    def mask(self, channel: Channel, pads: Words, wires: Wires, factors: Words) -> list[int]:
        """The garbler's shares of Σ bit·factor along the second axis, from fresh `pads`.

        `factors` are below the prime, in one row or in the wires' shape.
        """
        if factors.shape not in (wires.shape, (1, wires.shape[1])):
            raise ValueError("the garbler needs one factor per wire")
        gaps, bits, prime = (
            np.empty(wires.shape, np.uint64),
            *map(np.uint64, (self.bits, self.prime)),
        )
        halves = kernels.mask_modulo_prime(bits, prime, pads, words(wires.labels), factors, gaps)
        ring.send_packed(channel, "prime product", gaps, self.bits)
        return [low + (high << 32) for low, high in halves.tolist()]

    def unmask(self, channel: Channel, pads: Words, wires: Wires) -> list[int]:
        gaps = ring.receive_packed(channel, "prime product", wires.shape, np.uint64, self.bits)
        halves = kernels.unmask_modulo_prime(np.uint64(self.bits), pads, words(wires.labels), gaps)
        return [low + (high << 32) for low, high in halves.tolist()]


NARROW = Field(2**48 - 59)


def product_modulo_prime(
    party: Party,
    numbers: Wires,
    factors: Words | None,
    field: Field = NARROW,
    *,
    signed: bool = True,
) -> int:
    """A share of Σ number·factor, for numbers of shape (bits, rows). The garbler has factors."""
    if isinstance(party, Garbler) and np.shape(np.asarray(factors)) != numbers.shape[1:]:
        raise ValueError("the garbler needs one factor per number")
    by_bit: list[int] = []
    step = max(1, CACHE_BYTES // (16 * max(numbers.shape[1], 1)))
    for start in range(0, len(numbers), step):
        wires = numbers[start : start + step]
        if isinstance(party, Garbler) and factors is not None:
            pads = party.pads(words(wires.labels)).reshape(2, -1)
            by_bit += field.mask(party.channel, pads, wires, factors[None])
        elif isinstance(party, Evaluator):
            by_bit += field.unmask(
                party.channel, party.pads(words(wires.labels)).reshape(-1), wires
            )
    if signed:
        by_bit[-1] *= -1
    return sum(share << bit for bit, share in enumerate(by_bit)) % field.prime


def product_modulo(party: Party, bits: Wires, factors: Sequence[int] | None, modulus: int) -> int:
    """A share of Σ bit·factor, for some thousand wires and a modulus of up to 256 bits."""
    labels, colours, share = words(bits.labels), bits.colours.reshape(-1).astype(bool), 0
    if isinstance(party, Garbler) and factors is not None:
        pads0, pads1 = party.pads(labels, _WIDE_PAD_BLOCKS)
        signs = colours.tolist()
        hashes = (integers(pads.tobytes(), 16 * _WIDE_PAD_BLOCKS) for pads in (pads0, pads1))
        gaps = [
            ((h0 - h1 - factor if colour else h0 - h1 + factor) % modulus).to_bytes(32, "little")
            for colour, factor, h0, h1 in zip(signs, factors, *hashes, strict=True)
        ]
        party.channel.send("wide product", b"".join(gaps))
        share = sum(compress(factors, signs)) - _sum_of_rows(pads0)
    elif isinstance(party, Evaluator):
        share = _sum_of_rows(party.pads(labels, _WIDE_PAD_BLOCKS))
        received = party.channel.receive_array("wide product", (len(colours), 4), np.uint64)
        share += _sum_of_rows(received[colours])
    return share % modulus


def _sum_of_rows(rows: Words) -> int:
    """Each row is one number, lowest word first."""
    limbs = rows.view(np.uint32).sum(axis=0, dtype=np.uint64).tolist()
    return sum(int(limb) << 32 * place for place, limb in enumerate(limbs))


def integers(data: bytes, size: int) -> list[int]:
    numbers = np.frombuffer(data, f"V{size}").tolist()
    orders: repeat[Literal["little"]] = repeat("little")
    return list(map(int.from_bytes, numbers, orders))
