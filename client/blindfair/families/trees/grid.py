"""The public list of tests: those that the trees make, hidden among others that they could make.

The others come from the modeler's own table, and so depend on nobody's answers.
"""

import math
import secrets
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import (
    BinColumn,
    CategoryColumn,
    Column,
    Encoding,
    fit,
    matrix,
    profiling,
)
from blindfair.encoding.columns import code_of
from blindfair.errors import InputError
from blindfair.families.trees.architecture import MAX_TESTS, Sets, Test, TreeArchitecture

GRID_CUTS = 64  # added to each column of numbers
GRID_SETS = 32  # added to each column of categories that is split into sets


@dataclass(frozen=True, repr=False)
class Above:
    column: str
    cut: float
    or_blank: bool


@dataclass(frozen=True, repr=False)
class InSet:
    column: str
    categories: frozenset[str]


Wanted = Above | InSet
CutBetween = Callable[[float, float], float]


def midway(low: float, high: float) -> float:
    return low / 2 + high / 2


class PublicTests:
    def __init__(
        self,
        wanted: Sequence[Wanted],
        table: pl.DataFrame,
        missing: Mapping[str, Sequence[float | str]],
        cut_between: CutBetween,
        decoys: Mapping[str, Collection[float]],
    ) -> None:
        tables.require_rows(table)
        self._wanted, self._table, self._cut_between = wanted, table, cut_between
        named = {*missing, *decoys, *(test.column for test in wanted)}
        self._names = {name: tables.column(table, name).name for name in named}
        self._missing = {self._names[name]: codes for name, codes in missing.items()}
        self._decoys = {self._names[name]: cuts for name, cuts in decoys.items()}
        by_column: defaultdict[str, set[Wanted]] = defaultdict(set)
        for test in wanted:
            by_column[self._names[test.column]].add(test)
        self._order = [name for name in table.columns if name in by_column]
        columns, self.sets = zip(
            *(self._column(name, by_column[name]) for name in self._order), strict=True
        )
        _check_cuts(sum(len(column.cuts) for column in columns if column.kind == "bins"))
        self.encoding = Encoding(columns=profiling.profiled(columns, table), for_trees=True)

    def indexes(self, architecture: TreeArchitecture) -> tuple[int, ...]:
        """Where each wanted test stands in the architecture's list."""
        listed = {test: index for index, test in enumerate(architecture.tests)}
        found = {test: listed[self._listed(test)] for test in set(self._wanted)}
        return tuple(found[test] for test in self._wanted)

    def _listed(self, test: Wanted) -> Test:
        index = self._order.index(self._names[test.column])
        column = self.encoding.columns[index]
        if isinstance(test, InSet):
            bins = _bins(cast(CategoryColumn, column), test)
            return Test(index, bins if len(bins) > 1 else range(bins[0], bins[0] + 1))
        cuts = cast(BinColumn, column).cuts
        blank = len(cuts) + 1
        return Test(index, range(bisect_left(cuts, test.cut) + 1, blank + test.or_blank))

    def _column(self, name: str, wanted: set[Wanted]) -> tuple[Column, Sets]:
        cuts = {test.cut for test in wanted if isinstance(test, Above)}
        sets = [test for test in wanted if isinstance(test, InSet)]
        if cuts and sets:
            raise InputError(f"The trees read {name!r} both as a number and as a category.")
        return _categories(self._table, name, sets) if sets else (self._numbers(name, cuts), ())

    def _numbers(self, name: str, used: set[float]) -> BinColumn:
        missing = [code_of(code) for code in self._missing.get(name, ())]
        values, _, faulty = matrix.parse_with_codes(self._table, name, missing)
        tables.refuse_faulty(self._table, name, faulty)
        known = np.sort(values[~np.isnan(values)])
        others = self._decoys[name] if name in self._decoys else _grid(known, self._cut_between)
        cuts = sorted({cut + 0.0 for cut in (*used, *others) if math.isfinite(cut)})
        _check_cuts(len(cuts))
        return BinColumn(name=cells.feature_name(name), cuts=cuts, closed="right", missing=missing)


def _grid(known: NDArray[np.float64], cut_between: CutBetween) -> set[float]:
    """Cuts between neighbouring values: everywhere, or else at quantiles."""
    distinct = np.unique(known)
    above = np.arange(1, len(distinct))
    if len(above) > GRID_CUTS:
        quantiles = known[np.arange(1, GRID_CUTS + 1) * len(known) // (GRID_CUTS + 1)]
        above = np.maximum(np.searchsorted(distinct, quantiles), 1)
    return {cut_between(float(distinct[i - 1]), float(distinct[i])) for i in above}


def _categories(table: pl.DataFrame, name: str, wanted: list[InSet]) -> tuple[CategoryColumn, Sets]:
    counts = fit.spellings(table, name)
    # The table's own spellings come last, so they are the ones shown.
    named = sorted({text for test in wanted for text in test.categories})
    spelled = {cells.key(text): text for text in named}
    least = max(2, fit.RARE * table.height)  # one person is never a category
    spelled |= {
        cells.key(text): text
        for text, count in counts.items()
        if count >= least or cells.key(text) in spelled
    }
    listed = [spelled[key] for key in sorted(spelled)]
    reference = max(listed, key=counts.__getitem__)
    column = CategoryColumn(
        name=cells.feature_name(name),
        reference=reference,
        categories=tuple(text for text in listed if text != reference),
        other=True,
    )
    used = sorted({bins for test in wanted if len(bins := _bins(column, test)) > 1})
    return column, tuple(sorted({*used, *_other_sets(used, len(listed))}))


def _other_sets(used: list[tuple[int, ...]], bins: int) -> list[tuple[int, ...]]:
    """Random ones of the same sizes."""
    choose = secrets.SystemRandom()
    sizes = choose.choices([len(chosen) for chosen in used], k=GRID_SETS) if used else []
    return [tuple(sorted(choose.sample(range(bins), size))) for size in sizes]


def _bins(column: CategoryColumn, test: InSet) -> tuple[int, ...]:
    return tuple(sorted({column.place(text) + 1 for text in test.categories}))


def _check_cuts(cuts: int) -> None:
    if 2 * cuts > MAX_TESTS:
        raise InputError(
            f"The trees cut numbers at {cuts:,} different points, and at most {MAX_TESTS // 2:,} "
            "can be certified. Fit fewer or smaller trees, or round the columns."
        )
