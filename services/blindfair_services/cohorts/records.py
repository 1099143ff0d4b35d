"""One party's shares in memory, as a job uses them."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from blindfair.crypto.shares import KEY
from blindfair_services.runtime.person_keys import Bytes, Slots

_MOVED_ROWS = 8192


@cache
def layout(answer_bits: int, key_bytes: int) -> np.dtype[np.void]:
    """A person's record. The keys come last, so that a job that needs none can leave them off."""
    tag = [("subject", np.uint8, (KEY,)), ("fingerprint", np.uint8, (KEY,))]
    return np.dtype(
        [("tag", tag), ("bits", np.uint8, (answer_bits,)), ("keys", np.uint8, (key_bytes,))]
    )


@dataclass(frozen=True, repr=False)
class Records:
    rows: Bytes  # a person each, as in `layout`
    answer_bits: int
    slots: Slots = field(default_factory=lambda: np.empty(0, np.uint32))  # of their keys

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, places: NDArray[np.int64]) -> "Records":
        """These rows, in rising order. They are moved in place, which spoils this object."""
        if len(places) == len(self):
            return self
        for start in range(0, len(places), _MOVED_ROWS):
            moved = self.rows[places[start : start + _MOVED_ROWS]]
            self.rows[start : start + len(moved)] = moved
        slots = self.slots[places] if len(self.slots) else self.slots
        return Records(self.rows[: len(places)], self.answer_bits, slots)

    @property
    def subjects(self) -> Bytes:
        return self._fields["tag"]["subject"].view(np.uint8)

    @property
    def tags(self) -> Bytes:
        """Subject and fingerprint, which are equal at both parties."""
        return self._fields["tag"][:, None].view(np.uint8)

    @property
    def bits(self) -> Bytes:
        return self._fields["bits"].view(np.uint8) & np.uint8(1)

    @property
    def keys(self) -> Bytes:
        return self._fields["keys"].view(np.uint8)

    @property
    def _fields(self) -> NDArray[np.void]:
        key_bytes = self.rows.shape[1] - layout(self.answer_bits, 0).itemsize
        return self.rows.view(layout(self.answer_bits, key_bytes))[:, 0]
