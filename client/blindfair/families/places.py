"""A forest's public part applied to a whole table: each row's places, and its tests."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.families.forest import Test
from blindfair.table_source import TableSource

Places = NDArray[np.uint16]


def read(encoding: Encoding, source: TableSource, strict: bool) -> Places:
    """Unless `strict`, a faulty number counts as blank."""
    from blindfair import tables  # loads polars, which single decisions do without
    from blindfair.encoding import matrix

    table = tables.as_frame(source)
    places = np.empty((table.height, len(encoding.columns)), np.uint16)
    for index, column in enumerate(encoding.columns):
        if column.kind == "category":
            places[:, index] = matrix.places(column, table) + 1
        elif column.kind == "bins":
            places[:, index] = matrix.bins(column, table, strict=strict)
    return places


class Tester:
    """Evaluates tests in bulk. Each is a range of places, or has a truth table if it is a set."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self.columns = np.array([test.column for test in tests], np.intp)
        self._low, self._end = np.zeros((2, len(tests)), np.uint16)
        self._table_at = np.zeros(len(tests), np.intp)
        tables = [np.ones(1, np.bool_)]  # what every range looks up
        size = 1
        for index, (_, places) in enumerate(tests):
            if isinstance(places, range):
                self._low[index], self._end[index] = places.start, places.stop
                continue
            self._end[index], self._table_at[index] = max(places, default=-1) + 1, size
            tables.append(np.isin(np.arange(self._end[index]), places))
            size += len(tables[-1])
        self._tables = np.concatenate(tables)

    def passes(self, tests: NDArray[np.intp], places: Places) -> NDArray[np.bool_]:
        """Whether each place, from its test's column, passes that test. The arrays broadcast."""
        inside = (self._low[tests] <= places) & (places < self._end[tests])
        if len(self._tables) > 1:
            table_at = self._table_at[tests]
            inside &= self._tables[np.where(inside & (table_at > 0), table_at + places, 0)]
        return inside
