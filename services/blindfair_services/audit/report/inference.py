"""Intervals and tests for rates whose counts carry Gaussian noise of a known variance.

A group has `yes` and `no` counts. At its true rate p, (1-p)·yes - p·no has mean 0 and variance
n·p(1-p) + variance·(p² + (1-p)²): sampling, then noise. Every interval inverts that statistic.
Two groups' noises may be correlated, which comparisons allow for.
With variance 0, the results are Wilson's interval, the pooled Z test and Fisher's exact test.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Floats = NDArray[np.float64]
Pair = tuple[int, int]  # yes, no

_ANGLES = np.linspace(0, math.pi / 2, 33)[:, None, None]


def critical(tail: float) -> float:
    """The z that a standard normal exceeds with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def rate_low(yes: Floats, no: Floats, variance: float | Floats, z: float | Floats) -> Floats:
    """The lowest rate within z standard deviations of the counts, corrected for continuity."""
    people, yes = yes + no, np.maximum(yes - 0.5, 0)
    spread = z**2 * (people - 2 * variance)
    a, b, c = people**2 + spread, 2 * yes * people + spread, yes**2 - z**2 * variance
    # The smaller root of a·p² - b·p + c, in the form that also holds for a ≤ 0.
    return _divide(2 * np.maximum(c, 0), b + np.sqrt(np.maximum(b**2 - 4 * a * c, 0)))


def rate_high(yes: Floats, no: Floats, variance: float | Floats, z: float | Floats) -> Floats:
    return 1 - rate_low(no, yes, variance, z)


def paired_variance(
    covariance: Floats, groups: NDArray[np.intp], rivals: NDArray[np.intp]
) -> float | Floats:
    """A variance for each group and rival with which their noises may be taken as independent.

    Any combination of two noises of variance v and covariance c varies no more than it would for
    independent ones of variance v + |c|.
    """
    variance = float(covariance.diagonal().max())
    between: Floats = np.abs(covariance[np.ix_(groups, rivals)]) * (groups[:, None] != rivals)
    return variance + between if between.any() else variance


def ratio_bounds(
    counts: Floats, rivals: Floats, variance: float | Floats, z_low: float, z_high: float
) -> tuple[Floats, Floats]:
    """Bounds on each group's rate over each rival's, as (groups, rivals) arrays.

    `counts` and `rivals` have a row of yes and no for each, and `variance` is `paired_variance`.
    The bounds are the extremes over the pairs of rates whose two statistics lie on a circle of
    radius z.
    """
    own, theirs = (counts[:, :1], counts[:, 1:], variance), (rivals[:, 0], rivals[:, 1], variance)
    along, across = np.cos(_ANGLES), np.sin(_ANGLES)
    low = _divide(rate_low(*own, z_low * along), rate_high(*theirs, z_low * across))
    high = _divide(rate_high(*own, z_high * along), rate_low(*theirs, z_high * across))
    return low.min(axis=0), high.max(axis=0)


def z_test(group: Pair, reference: Pair, covariance: Floats) -> tuple[float, float] | None:
    """Z and its two-sided p-value, or None if nothing varies. `covariance` is of the two noises."""
    gap, sampling, noise = _contrast(group, reference, covariance)
    if sampling + noise == 0:
        return None
    z = gap / math.sqrt(sampling + noise)
    return z, math.erfc(abs(z) / math.sqrt(2))


def fisher_test(group: Pair, reference: Pair, covariance: Floats) -> float:
    """The two-sided p-value. Under noise, the hypergeometric law is convolved with the noise's."""
    size, others, yes = sum(group), sum(reference), group[0] + reference[0]
    counts = np.arange(max(0, yes - others), min(size, yes) + 1, dtype=np.float64)
    k = counts[:-1]
    steps = np.log((size - k) * (yes - k) / ((k + 1) * (others - yes + k + 1)))
    logs = np.concatenate([[0], np.cumsum(steps)])
    chances = np.exp(logs - logs.max())
    if not covariance.any():
        extreme = logs <= logs[group[0] - int(counts[0])] + 1e-7  # ties, despite rounding
    else:
        gap, _, noise = _contrast(group, reference, covariance)
        gaps, deviation = counts - size * yes / (size + others), math.sqrt(noise)
        extreme = ndtr((gaps - abs(gap)) / deviation) + ndtr((-gaps - abs(gap)) / deviation)
    return min(1.0, float((chances * extreme).sum() / chances.sum()))


def _contrast(group: Pair, reference: Pair, covariance: Floats) -> tuple[float, float, float]:
    """The group's excess of `yes` over equal rates, and its variances from sampling and noise."""
    size, others = sum(group), sum(reference)
    total = size + others
    p = (group[0] + reference[0]) / total
    sampling = p * (1 - p) * size * others / total
    weights = np.array([others, -size]) / total
    noise = (p**2 + (1 - p) ** 2) * float(weights @ covariance @ weights)
    return group[0] - size * p, sampling, noise


def undisclosed_bounds(
    group: Pair, rivals: Floats, unknown: Pair, margin: float
) -> tuple[float, float]:
    """Bounds on a group's rate over its best rival's, wherever the `unknown` people belong.

    `rivals` has a row of yes and no for each. Any count may be off by `margin`.
    """
    spare_yes, spare_no = unknown[0] + margin, unknown[1] + margin
    worse, better = np.array([-margin, margin]), np.array([margin, -margin])
    least = _rate(np.maximum(group + worse, 0) + np.array([0, spare_no]))
    most = _rate(np.maximum(group + better, 0) + np.array([spare_yes, 0]))
    best = _rate(np.maximum(rivals + better, 0) + np.array([spare_yes, 0])).max()
    # The best rate falls furthest when the unknown rejections level the top few rivals.
    lowered = np.maximum(rivals + worse, 0)
    leaders = np.cumsum(lowered[np.argsort(-_rate(lowered))], axis=0)
    levelled = _rate(leaders + np.array([0, spare_no])).max()
    return float(_divide(least, best)), float(_divide(most, levelled))


def _rate(counts: Floats) -> Floats:
    return _divide(counts[..., 0], counts.sum(axis=-1))


def _divide(top: Floats, bottom: Floats) -> Floats:
    """With 0/0 = 0 and x/0 = ∞."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(top == 0, 0.0, top / bottom)
