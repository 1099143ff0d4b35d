"""Pedersen commitments to a model's weights: C = value·H + blinding·G.

G is the base point and H is hashed to the curve, so nobody knows log_G(H). A commitment hides
its value perfectly, and binds it under the discrete logarithm assumption (Pedersen 1991).
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from blindfair.crypto import curve
from blindfair.errors import InputError

H = curve.hash_to_point(b"blindfair pedersen generator H")

# `curve.times` skips a zero scalar. The offset keeps that from showing which weights are zero.
_OFFSET = 1 << 128
_OFFSET_H = curve.times(_OFFSET, H)

_HEADER = b"blindfair.opening\0\1"  # format and version
_ENTRY = struct.Struct("<q32s32s")  # weight, blinding, commitment


def commit(value: int, blinding: int) -> bytes:
    value_part = curve.subtract(curve.times(value + _OFFSET, H), _OFFSET_H)
    return curve.add(value_part, curve.times_base(blinding))


@dataclass(frozen=True)
class Opening:
    """What the modeler keeps in order to prove decisions. Only `commitments` is public."""

    weights: tuple[int, ...] = field(repr=False)
    blindings: tuple[int, ...] = field(repr=False)
    commitments: tuple[bytes, ...]

    @classmethod
    def fresh(cls, weights: Iterable[int]) -> Self:
        values = tuple(map(int, weights))
        blindings = tuple(curve.random_scalar() for _ in values)
        return cls(values, blindings, tuple(map(commit, values, blindings)))

    def to_bytes(self) -> bytes:
        blindings = map(curve.scalar_bytes, self.blindings)
        return _HEADER + b"".join(map(_ENTRY.pack, self.weights, blindings, self.commitments))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        body = content[len(_HEADER) :]
        if not content.startswith(_HEADER) or not body or len(body) % _ENTRY.size:
            raise InputError("A stored opening is damaged or too new. Restore it from a backup.")
        weights, blindings, commitments = zip(*_ENTRY.iter_unpack(body), strict=True)
        return cls(weights, tuple(int.from_bytes(raw, "little") for raw in blindings), commitments)
