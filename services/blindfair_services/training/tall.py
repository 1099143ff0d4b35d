"""Tables with a row for each person, which are too tall to copy whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 1 << 18


class BitTable:
    """Truth values at a bit each. Rows are read and written as those of an array are."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self._packed = np.zeros((rows, -(-columns // 8)), np.uint8)

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.unpackbits(self._packed[rows], axis=1, count=self.shape[1]).view(np.bool_)

    def __setitem__(self, rows: slice, bits: NDArray[np.bool_]) -> None:
        self._packed[rows] = np.packbits(bits, axis=1)


Table = NDArray[Any] | BitTable


def blocks(table: Table) -> Iterator[slice]:
    """Runs of rows, short enough that a floating-point copy of one is small."""
    step = max(_BLOCK_CELLS // max(table.shape[1], 1), 2048)
    return (slice(start, start + step) for start in range(0, len(table), step))


def column_sums(table: Table) -> NDArray[np.float64]:
    sums = np.zeros(table.shape[1])
    for block in blocks(table):
        sums += table[block].sum(axis=0, dtype=np.float64)
    return sums
