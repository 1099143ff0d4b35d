"""Binding an audit to what people were told: the modeler can later show one slot, and truly.

In the execution that the regulator garbles, the modeler takes one label for each bit of each slot's
index. The regulator keeps the hashes of both labels, and the modeler those of the ones that it
took. To show a slot, the modeler sends its hashes. For any other index it would have to guess a
128-bit hash. The regulator learns that slot's index and nothing else.
"""

import hmac

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.blocks import words
from blindfair_services.engine.garbling import Garbler, Party
from blindfair_services.engine.wires import Wires

HASH = 16  # bytes
Octets = NDArray[np.uint8]
Hashes = Octets  # (people, slots, index bits, labels, HASH)


class Keeper:
    """Is shown the index wires, chunk by chunk. The garbler keeps two labels, the other one."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled  # a loaded table has no receipts to be bound to
        self._chunks: list[Hashes] = []

    def watch(self, index: Wires) -> None:
        if not self._enabled:
            return
        party = index.party
        assert isinstance(party, Party)
        labels = [index, ~index] if isinstance(party, Garbler) else [index]
        hashes = party.hasher.hash(np.stack([words(wires.labels) for wires in labels]))
        octets = hashes.view(np.uint8).reshape(len(labels), *index.shape, HASH)
        self._chunks.append(octets.transpose(3, 2, 1, 0, 4).copy())

    def hashes(self) -> Hashes:
        return np.concatenate(self._chunks)


def pack_modeler(indexes: NDArray[np.uint16], hashes: Hashes) -> Octets:
    """A row a person. For each slot it holds the index and the hashes."""
    people, slots = hashes.shape[:2]
    meant = indexes.T.astype("<u2", order="C")[..., None].view(np.uint8)
    return np.concatenate([meant, hashes.reshape(people, slots, -1)], axis=2).reshape(people, -1)


def modeler_row_bytes(slots: int, index_bits: int) -> int:
    return slots * (2 + index_bits * HASH)


def modeler_slots(row: Octets, slots: int) -> list[tuple[int, bytes]]:
    contents = [slot.tobytes() for slot in row.reshape(slots, -1)]
    return [(int.from_bytes(content[:2], "little"), content[2:]) for content in contents]


def pack_regulator(hashes: Hashes, deposited: Octets) -> Octets:
    """A row for each person who was counted."""
    return np.concatenate([hashes.reshape(len(hashes), -1), deposited], axis=1)


def pack_over_budget(people: int) -> Octets:
    """A row for each person who was listed, and could not pay by the regulator's own count."""
    return np.ones((people, 1), np.uint8)


def split_regulator(row: Octets, slots: int, index_bits: int) -> tuple[Octets, bytes]:
    """The hashes, and the modeler's deposit. Audits of earlier releases have none."""
    size = slots * index_bits * 2 * HASH
    return row[:size], row[size:].tobytes()


def was_over_budget(row: Octets) -> bool:
    return len(row) == 1


def was_listed(row: Octets) -> bool:
    """Earlier releases kept a row of zeros for everyone else who had answered."""
    return bool(row.any())


def shown_index(row: Octets, index_bits: int, slot: int, shown: bytes) -> int | None:
    """The index that `shown` proves for one slot of the regulator's row, if it proves any."""
    kept = row.reshape(-1, index_bits, 2, HASH)
    if slot >= len(kept) or len(shown) != index_bits * HASH:
        return None
    index = 0
    for bit, (at_zero, at_one) in enumerate(kept[slot]):
        theirs = shown[bit * HASH : (bit + 1) * HASH]
        if hmac.compare_digest(theirs, at_one.tobytes()):
            index |= 1 << bit
        elif not hmac.compare_digest(theirs, at_zero.tobytes()):
            return None
    return index
