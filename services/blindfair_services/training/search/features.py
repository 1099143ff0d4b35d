"""The modeler's table as training reads it: each column as one small code a person."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair.encoding import BinColumn, CategoryColumn, Encoding, NumberColumn, binning, matrix

# Calls a function on every part of the table, and joins the results with one entry a person.
Reader = Callable[[Callable[[pl.DataFrame], NDArray[Any]]], NDArray[Any]]
RowNumbers = NDArray[np.intp]

_FINE_BINS = 254  # with the code for a blank, they fit a byte


@dataclass(frozen=True, repr=False)
class Feature:
    """A number's code is its interval, and a last code is for blanks.

    A category's code is 0 for the reference, and otherwise one more than its indicator's place.
    """

    column: BinColumn | CategoryColumn
    codes: NDArray[np.uint8]
    extremes: tuple[float, ...] = ()  # suspected codes, each in an interval of its own

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=1 + self.column.width)

    @property
    def extreme_cuts(self) -> list[int]:
        """The places of the cuts that coarser bins must keep, for each extreme to stay apart."""
        cuts = self.column.cuts if isinstance(self.column, BinColumn) else ()
        intervals = np.searchsorted(cuts, self.extremes).tolist()
        return sorted({cut for at in intervals for cut in (at - 1, at) if 0 <= cut < len(cuts)})

    def cuts_near(self, proportions: Sequence[float]) -> set[int]:
        """The indexes of the cuts that have about these proportions of the values below them."""
        known = self.counts[:-1]
        below = np.cumsum(known)[:-1] / max(known.sum(), 1)
        return {
            int(np.abs(below - proportion).argmin()) for proportion in proportions if len(below)
        }


def read_features(encoding: Encoding, sample: pl.DataFrame, read: Reader) -> tuple[Feature, ...]:
    """The columns of a linear encoding, with numbers cut into fine bins on `sample`."""
    columns = [
        column if isinstance(column, CategoryColumn) else _binned(column, sample)
        for column in encoding.columns
        if isinstance(column, CategoryColumn | NumberColumn)
    ]
    codes = read(lambda part: np.column_stack([codes_of(column, part) for column in columns]))
    extremes = {one.name: one.extremes for one in encoding.columns if one.kind == "number"}
    return tuple(
        Feature(column, own.copy(), extremes.get(column.name, ()))
        for column, own in zip(columns, codes.T, strict=True)
    )


def _binned(column: NumberColumn, sample: pl.DataFrame) -> BinColumn:
    """Closed on the right, as a tree's tests are. They mirror the bins of the negated values."""
    values = matrix.parse_with_codes(sample, column.name, column.missing)[0]
    extremes = [-extreme for extreme in column.extremes]
    mirrored = binning.cuts_for(-values[~np.isnan(values)], extremes, _FINE_BINS)
    return BinColumn(
        name=column.name,
        missing=column.missing,
        profile=column.profile,
        cuts=tuple(0.0 - cut for cut in reversed(mirrored)),
        closed="right",
    )


def codes_of(column: BinColumn | CategoryColumn, part: pl.DataFrame) -> NDArray[np.uint8]:
    if isinstance(column, BinColumn):
        return matrix.bins(column, part).astype(np.uint8)
    return (1 + matrix.places(column, part)).astype(np.uint8)
