"""Arrays of wires, which index and broadcast as numpy's arrays do.

A circuit is a plain function over them, and both parties run the same one. `^` and `~` are free,
and each `&` costs 25 bytes a wire. The garbler holds each wire's label for 0, and the evaluator the
label for the wire's value.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindfair_services.engine.blocks import BLOCK, Blocks, broadcast, words, xor
from blindfair_services.engine.kernels import Words

Bits = NDArray[np.uint8]


class Backend(ABC):
    """What runs a circuit."""

    def __init__(self, one: Blocks) -> None:
        self._constants = np.concatenate([np.zeros(1, BLOCK), one])

    def constant(self, bits: ArrayLike) -> "Wires":
        return Wires(self, np.asarray(self._constants.take(np.asarray(bits, np.uint8))))

    def zeros(self, *shape: int) -> "Wires":
        return Wires(self, np.zeros(shape, BLOCK))

    @abstractmethod
    def conjoin(self, a: Words, b: Words) -> Words:
        """One layer of AND gates, on flat labels."""


class Wires:
    __slots__ = ("labels", "party")

    def __init__(self, party: Backend, labels: Blocks) -> None:
        self.party = party
        self.labels = labels

    def __xor__(self, other: "Wires") -> "Wires":
        return Wires(self.party, xor(self.labels, other.labels))

    def __and__(self, other: "Wires") -> "Wires":
        a, b = broadcast(self.labels, other.labels)
        return Wires(self.party, np.ndarray(a.shape, BLOCK, self.party.conjoin(words(a), words(b))))

    def __invert__(self) -> "Wires":
        return self ^ self.party.constant(1)

    def __or__(self, other: "Wires") -> "Wires":
        return self ^ other ^ (self & other)

    def __getitem__(self, index: Any) -> "Wires":
        return Wires(self.party, np.asarray(self.labels[index]))

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator["Wires"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("a circuit cannot branch on a wire")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape

    @property
    def colours(self) -> Bits:
        """This party's XOR share of each wire's value."""
        return (words(self.labels).view(np.uint8)[::16] & np.uint8(1)).reshape(self.shape)

    def reshape(self, *shape: int) -> "Wires":
        return Wires(self.party, self.labels.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Wires":
        return Wires(self.party, self.labels.swapaxes(first, second))

    def broadcast_to(self, *shape: int) -> "Wires":
        return Wires(self.party, np.broadcast_to(self.labels, shape).copy())


def concatenate(parts: Sequence[Wires], axis: int = 0) -> Wires:
    return Wires(parts[0].party, np.concatenate([part.labels for part in parts], axis, dtype=BLOCK))


def stack(parts: Sequence[Wires], axis: int = 0) -> Wires:
    return Wires(parts[0].party, np.stack([part.labels for part in parts], axis, dtype=BLOCK))
