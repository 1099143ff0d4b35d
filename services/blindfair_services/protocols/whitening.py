"""The rows that a modeler puts into a noisy group sum: whitened, integer, and of bounded norm.

Privacy rests on `clip` alone: whatever the table holds, every row has a norm of at most NORM,
checked in integers. The rest is for accuracy. Noise is the same in every direction, so rows are
whitened to have the same spread in every direction. Nothing here depends on anyone's answers.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import InputError

NORM = 1024
COUNT = NORM // 4  # column 0 of every row, so a group's sum there is COUNT times its size
_ROOM = math.isqrt(NORM**2 - COUNT**2)  # what that leaves for the other columns
_FLAT = 1e-9  # a direction with less than this share of variance repeats other columns
_BLOCK_CELLS = 1 << 18


def blocks(table: NDArray[Any]) -> Iterator[slice]:
    """Runs of rows, short enough that a floating-point copy of one is small."""
    step = max(_BLOCK_CELLS // table.shape[1], 2048)
    return (slice(start, start + step) for start in range(0, len(table), step))


def clip(rows: NDArray[np.floating[Any]], norm: int) -> NDArray[np.int16]:
    """Round to integers, and shorten each row that is longer than `norm` (below 2**15)."""
    if not np.isfinite(rows).all():
        raise InputError("The table holds a value that is not finite. Correct or blank it.")
    # The cap keeps the squares finite. A row that reaches it is far too long either way.
    bounded = np.clip(rows, -1e15, 1e15)
    lengths = np.sqrt(np.einsum("ij,ij->i", bounded, bounded))
    # Rounding lengthens about half of the rows a little, so aim just inside the bound.
    bounded *= ((norm - 1) / np.maximum(lengths, max(norm - 1, 1)))[:, None]
    whole = np.rint(bounded).astype(np.int64)
    squares = np.einsum("ij,ij->i", whole, whole)
    over = squares > norm**2
    # Exact from here on: `longer` exceeds the true length, and the division rounds towards zero.
    longer = np.array([math.isqrt(square) + 1 for square in squares[over].tolist()], np.int64)
    whole[over] = np.sign(whole[over]) * (np.abs(whole[over]) * norm // longer[:, None])
    return np.asarray(whole, np.int16)


def whiten(design: NDArray[Any], reach: float = 1.0) -> NDArray[np.int16]:
    """Rows of the same shape as `design`, whose column 0 (the intercept) becomes the count.

    A row that lies further from the mean than `reach` times the usual distance is pulled in.
    A longer reach distorts fewer rows and leaves less signal under the same noise. The units of
    the columns do not matter. Directions that repeat other columns come last, and are zero.
    """
    rows = np.zeros(design.shape, np.int16)
    rows[:, 0] = COUNT
    features = design[:, 1:]
    if features.size == 0:
        return rows
    low, high = features.min(axis=0).astype(float), features.max(axis=0).astype(float)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        raise InputError("The table holds a value that is not finite. Correct or blank it.")
    # Halves first, so that the range of a column of huge values does not overflow.
    middle, span = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1)
    span = np.maximum(span, np.finfo(float).tiny)

    total, products = np.zeros(len(span)), np.zeros((len(span), len(span)))
    for block in blocks(features):
        unit = (features[block] - middle) / span
        total += unit.sum(axis=0)
        products += unit.T @ unit
    mean = total / len(features)
    axes = whitening_axes(products / len(features) - np.outer(mean, mean))
    rank = axes.shape[1]
    if rank:
        axes *= _ROOM / (reach * math.sqrt(rank))
        for block in blocks(features):
            centred = (features[block] - middle) / span - mean
            rows[block, 1 : rank + 1] = clip(centred @ axes, _ROOM)
    return rows


def whitening_axes(covariance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Columns that map centred rows to uncorrelated values of variance 1, one per direction."""
    variances = np.diag(covariance)
    unit = np.where(variances > 1e-12, 1 / np.sqrt(np.maximum(variances, 1e-12)), 0)
    spreads, axes = np.linalg.eigh(covariance * np.outer(unit, unit))
    kept = spreads > _FLAT * len(spreads)
    return np.asarray(unit[:, None] * axes[:, kept] / np.sqrt(spreads[kept]))[:, ::-1]


def restoring_matrix(rows: NDArray[np.int16], design: NDArray[Any]) -> NDArray[np.float64]:
    """The M that brings `rows @ M` closest to `design`, so `sums @ M` estimates sums of `design`.

    Least squares undoes the average effect of clipping, which inverting the whitening would not.
    """
    terms = rows.shape[1]
    gram, cross = np.zeros((terms, terms)), np.zeros((terms, design.shape[1]))
    for block in blocks(rows):
        part = rows[block].astype(float)
        gram += part.T @ part
        cross += part.T @ design[block]
    return np.asarray(np.linalg.pinv(gram, rcond=1e-12, hermitian=True) @ cross)
