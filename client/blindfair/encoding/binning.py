"""Choosing a number's bins from a training table, without looking at any label."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import fit
from blindfair.encoding.columns import MAX_CUTS, BinColumn, Column
from blindfair.encoding.declared import Declared
from blindfair.errors import InputError
from blindfair.table_source import TableSource


def fit_columns(
    source: TableSource, names: Sequence[str] | None, declared: Declared, max_bins: int
) -> tuple[Column, ...]:
    if not 2 <= max_bins <= MAX_CUTS:
        raise InputError(f"Give from 2 to {MAX_CUTS:,} bins.")

    return fit.fit_each(source, names, declared, partial(fit_number, max_bins=max_bins))


def fit_number(
    name: str,
    values: NDArray[np.float64],
    missing: fit.Codes,
    extremes: fit.Extremes,
    max_bins: int,
) -> BinColumn | None:
    """The fullest interval is the reference. Rare blanks share the median's bin."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return None
    cuts = cuts_for(known, extremes, max_bins)
    blanks_have_a_bin = bool(missing) or len(values) - len(known) >= fit.RARE * len(values)
    if not cuts and not blanks_have_a_bin:
        return None
    intervals = np.searchsorted(cuts, known, "right")
    return BinColumn(
        name=fit.feature_name(name),
        missing=missing,
        cuts=cuts,
        closed="left",
        blank=None if blanks_have_a_bin else int(intervals[len(known) // 2]),
        reference=int(np.bincount(intervals).argmax()),
    )


def cuts_for(
    known: NDArray[np.float64], extremes: Sequence[float], max_bins: int
) -> tuple[float, ...]:
    """Intervals that are closed on the left: one for each extreme, and even ones for the rest.

    The rest get at least two, even if that makes more than `max_bins`. A new number between them
    and an extreme goes with them, as the extreme may be a code.
    """
    rest = known[~np.isin(known, extremes)]
    cuts = set(_even_cuts(rest, max(max_bins - len(extremes), 2)))
    for extreme in extremes:
        above = extreme > rest[0]
        cuts.add(extreme if above else min(extreme + 1, float(known[known > extreme].min())))
    return tuple(sorted(cuts))


def _even_cuts(known: NDArray[np.float64], max_bins: int) -> tuple[float, ...]:
    """A very common value counts only as one full bin.

    So a column that is mostly 0 spends its other bins on the values that are not.
    """
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) <= max_bins:
        starts = np.arange(1, len(distinct))
    else:
        weights = np.minimum(counts, _full_bin(counts, max_bins))
        middles = np.cumsum(weights) - weights / 2
        starts = np.flatnonzero(np.diff(middles * max_bins // weights.sum())) + 1
    return tuple(_roundest(float(distinct[at - 1]), float(distinct[at])) for at in starts)


def _full_bin(counts: NDArray[np.int64], bins: int) -> float:
    """The rows in each bin, once every value with more rows than that has a bin to itself."""
    rows = int(counts.sum())
    for count in np.sort(counts)[::-1][: bins - 1].tolist():
        if count <= rows / bins:
            break
        rows, bins = rows - count, bins - 1
    return rows / bins


def _roundest(below: float, upto: float) -> float:
    """A number with few digits in (below, upto], which reads well."""
    middle = below / 2 + upto / 2
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18) for value in (middle, upto))
    return next(cut for cut in itertools.chain(rounded, [upto]) if below < cut <= upto) + 0.0
