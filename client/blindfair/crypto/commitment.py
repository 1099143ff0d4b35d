"""Pedersen commitments to a model's weights: C = value·H + blinding·G.

G is the base point and H is hashed to the curve, so nobody knows log_G(H). A commitment hides
its value if the blinding looks random, and binds it under the discrete logarithm assumption
(Pedersen 1991).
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

_FORMAT = b"blindfair.opening\0"
_VERSION = b"\2"
# By version: a signed value, its blinding and its commitment.
_ENTRIES = {b"\1": struct.Struct("8s32s32s"), b"\2": struct.Struct("32s32s32s")}


def commit(value: int, blinding: int) -> bytes:
    value_part = curve.subtract(curve.times(value + _OFFSET, H), _OFFSET_H)
    return curve.add(value_part, curve.times_base(blinding))


@dataclass(frozen=True)
class Opening:
    """What the modeler keeps in order to prove decisions. Only `commitments` is public."""

    weights: tuple[int, ...] = field(repr=False)  # the committed values; packed bits for trees
    blindings: tuple[int, ...] = field(repr=False)
    commitments: tuple[bytes, ...]

    @classmethod
    def fresh(cls, weights: Iterable[int]) -> Self:
        values = tuple(map(int, weights))
        blindings = tuple(curve.random_scalar() for _ in values)
        return cls(values, blindings, tuple(map(commit, values, blindings)))

    @classmethod
    def derived(cls, weights: Iterable[int], seed: bytes) -> Self:
        """Commit with blindings derived from `seed`.

        It must be secret, and serve no other weights.
        """
        values = tuple(map(int, weights))
        blindings = tuple(
            curve.hash_to_scalar(seed + place.to_bytes(8, "little")) for place in range(len(values))
        )
        return cls(values, blindings, tuple(map(commit, values, blindings)))

    def to_bytes(self) -> bytes:
        values = (value.to_bytes(32, "little", signed=True) for value in self.weights)
        blindings = map(curve.scalar_bytes, self.blindings)
        entries = map(_ENTRIES[_VERSION].pack, values, blindings, self.commitments)
        return _FORMAT + _VERSION + b"".join(entries)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        rest = content.removeprefix(_FORMAT)
        entry, body = _ENTRIES.get(rest[:1]), rest[1:]
        if not content.startswith(_FORMAT) or not entry or not body or len(body) % entry.size:
            raise InputError("A stored opening is damaged or too new. Restore it from a backup.")
        values, blindings, commitments = zip(*entry.iter_unpack(body), strict=True)
        return cls(
            tuple(int.from_bytes(raw, "little", signed=True) for raw in values),
            tuple(int.from_bytes(raw, "little") for raw in blindings),
            commitments,
        )
