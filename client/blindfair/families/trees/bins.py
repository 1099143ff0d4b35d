"""A forest's public part applied to a whole table: each row's bins, and its tests."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.families.base import Inputs
from blindfair.table_source import TableSource


def read(encoding: Encoding, source: TableSource, strict: bool) -> Inputs:
    """Unless `strict`, a faulty number counts as blank."""
    from blindfair import tables  # loads polars, which single decisions do without
    from blindfair.encoding import matrix

    table = tables.as_frame(source)
    bins = np.empty((table.height, len(encoding.columns)), np.uint16)
    for index, column in enumerate(encoding.columns):
        if column.kind == "category":
            bins[:, index] = matrix.places(column, table) + 1
        elif column.kind == "bins":
            bins[:, index] = matrix.bins(column, table, strict=strict)
    return bins


class SplitEvaluator:
    """Evaluates tests in bulk. Each is a range of bins, or has a truth table if it is a set."""

    def __init__(self, tests: Sequence[tuple[int, range | tuple[int, ...]]]) -> None:
        self.columns = np.array([column for column, _ in tests], np.intp)
        self._low, self._end = np.zeros((2, len(tests)), np.uint16)
        self._table_at = np.zeros(len(tests), np.intp)
        tables = [np.ones(1, np.bool_)]  # what every range looks up
        size = 1
        for index, (_, bins) in enumerate(tests):
            if isinstance(bins, range):
                self._low[index], self._end[index] = bins.start, bins.stop
                continue
            self._end[index], self._table_at[index] = max(bins, default=-1) + 1, size
            tables.append(np.isin(np.arange(self._end[index]), bins))
            size += len(tables[-1])
        self._tables = np.concatenate(tables)

    def passes(self, tests: NDArray[np.intp], bins: Inputs) -> NDArray[np.bool_]:
        """Whether each bin, from its test's column, passes that test. The arrays broadcast."""
        inside = (self._low[tests] <= bins) & (bins < self._end[tests])
        if len(self._tables) > 1:
            table_at = self._table_at[tests]
            inside &= self._tables[np.where(inside & (table_at > 0), table_at + bins, 0)]
        return inside
