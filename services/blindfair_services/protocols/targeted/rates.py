"""Each group's acceptance rate under each candidate, and the p% to expect on fresh people.

The second sum measures every candidate's decisions directly, but with noise. The helper model's
estimates have no such jitter, and their error changes slowly along the path. Taking them as a
Gaussian prior smooths the measurements, and says how much doubt is left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from blindfair_services.protocols.targeted.helper import Helper
from blindfair_services.protocols.targeted.releases import CANDIDATES, Floats, Release
from blindfair_services.protocols.whitening import NORM, blocks, clip

_COUNT = NORM // 2
_ROOM = math.isqrt(NORM**2 - _COUNT**2)
_MISFIT = 0.7  # how far off the helper may be, as a share of the people whom a change affects
_MISJUDGED = 0.25  # and as a share of the disparity that it does see


def steady_acceptance(first: Release, groups: NDArray[np.bool_], rule: float) -> float:
    """Roughly the acceptance rate from which equal rates would meet the rule with a margin.

    It is where the doubt about the two smallest groups' ratio, from the second sum's noise and
    from sampling two cohorts, has shrunk to two fifths of the gap that the rule allows.
    """
    sizes = np.maximum(np.sort(first.sizes[groups])[:2], 1)
    room = (0.4 * math.log(np.clip(rule, 1, 99) / 100)) ** 2
    sampling, noise = np.sum(2 / sizes), np.sum((first.sum_error / _ROOM / sizes) ** 2)
    # The root of sampling / rate + noise / rate² = room.
    return float(sampling + math.sqrt(sampling**2 + 4 * room * noise)) / (2 * room)


def decision_rows(decisions: NDArray[np.bool_]) -> tuple[NDArray[np.int16], float]:
    """Rows for the second sum, and what a favourable decision adds to one.

    Decisions are centred, so that doubt about a group's size hardly touches its rate, and are
    scaled so that the longest row just fits.
    """
    acceptance = decisions.mean(axis=0)
    longest = max(
        np.square(decisions[block] - acceptance).sum(axis=1).max() for block in blocks(decisions)
    )
    # Whole steps, with room for the rounding of the centre, so that no row is clipped.
    step = math.floor((_ROOM - 1 - math.sqrt(CANDIDATES)) / max(math.sqrt(longest), 0.5))
    rows = np.zeros((len(decisions), 1 + CANDIDATES), np.int16)
    rows[:, 0] = _COUNT
    for block in blocks(rows):
        centred = step * decisions[block] - np.rint(step * acceptance)
        rows[block, 1 : 1 + len(acceptance)] = clip(centred, _ROOM)
    return rows, step


class Forecast(NamedTuple):
    """Acceptance rates in one grouping, of shape (groups, candidates)."""

    means: Floats
    variances: Floats


@dataclass(frozen=True, repr=False)
class Rates:
    sizes: Floats
    size_error: float
    means: Floats  # (groups, candidates)
    noise: Floats  # the variance that privacy noise leaves in each mean

    def discounted(self, acceptance: Floats, terms: float) -> "Rates":
        """Without the part of each correction that fits only the people at hand.

        That part grows with the terms that were fitted for each member of a group. This is
        a rule of thumb from simulations, so half of the discount is added to the doubt.
        """
        # Uncorrected, a group's scores would lie as far from everyone's as under candidate 0.
        own, overall = (special.ndtri(np.clip(r, 1e-3, 1 - 1e-3)) for r in (self.means, acceptance))
        uncorrected = special.ndtr(overall + own[:, :1] - overall[0]) - special.ndtr(overall)
        overfit = np.minimum(terms / np.maximum(self.sizes, 1), 0.5)[:, None]
        lost = overfit * (acceptance + uncorrected - self.means)
        means = np.clip(self.means + lost, 0, 1)
        return Rates(self.sizes, self.size_error, means, self.noise + (lost / 2) ** 2)

    def on_fresh_people(self, groups: NDArray[np.int64]) -> Forecast:
        """This cohort is one sample of the population, and a fresh one is another."""
        sizes, means = np.maximum(self.sizes[groups], 1)[:, None], self.means[groups]
        smoothed = (means * sizes + 0.5) / (sizes + 1)
        sampling = smoothed * (1 - smoothed) / sizes
        # Among many groups, some spread is this sample's luck and will not recur (James and
        # Stein). A group that luck cannot explain keeps its distance.
        distance = means - np.average(means, axis=0, weights=sizes[:, 0])
        squares = distance**2 / sampling
        luck = np.clip((len(groups) - 3) / (squares.sum(axis=0) + 1e-9), 0, 1)
        luck = luck * (squares < 1 + 2 * math.log(len(groups)))
        return Forecast(means - luck * distance, self.noise[groups] + (2 - luck) * sampling)


def estimate(
    first: Release,
    second: Release,
    step: float,
    acceptance: Floats,
    helper: Helper,
    sampled: NDArray[np.bool_],
) -> Rates:
    """`sampled` holds the decisions for the people whom the helper weighs."""
    size_variance = 1 / (first.size_error**-2 + second.size_error**-2)
    sizes = size_variance * (
        first.sizes / first.size_error**2 + second.sizes / second.size_error**2
    )
    count = len(acceptance)
    centred = (sampled - sampled.mean(axis=0)).astype(np.float32)
    together = (centred.T @ centred).astype(float) / len(centred)
    misfit = _MISFIT**2 * together @ together / count
    # From here on, a rate is its distance from everyone's.
    expected = (helper.weights @ centred).astype(float)
    means, noise = np.empty_like(expected), np.empty_like(expected)
    for group, size in enumerate(np.maximum(sizes, math.sqrt(size_variance) + 1)):
        seen = np.outer(expected[group], expected[group])
        prior = together * (helper.doubt[group] + 1 / (size * helper.sampled_share))
        prior += misfit + _MISJUDGED**2 * seen
        error = ((second.sum_error / step) ** 2 * np.eye(count) + size_variance * seen) / size**2
        gain = np.linalg.solve(prior + error, prior).T
        measured = second.sums[group, :count] / step / size
        means[group] = expected[group] + gain @ (measured - expected[group])
        noise[group] = np.maximum(np.diag(prior - gain @ prior), 0)
    return Rates(sizes, math.sqrt(size_variance), np.clip(acceptance + means, 0, 1), noise)


def fresh_ratios(forecasts: Sequence[Forecast]) -> Floats:
    """Each candidate's p% in simulated fresh cohorts, of shape (candidates, cohorts)."""
    draws = int(np.clip(2**17 // sum(len(means) for means, _ in forecasts), 1000, 8000))
    simulation = np.random.default_rng(0)  # no secret; fixed so that equal sums give equal results
    worst = np.ones((forecasts[0].means.shape[1], draws))
    for means, variances in forecasts:
        lowest, highest = np.ones_like(worst), np.zeros_like(worst)
        for mean, deviation in zip(means, np.sqrt(variances), strict=True):
            fresh = mean[:, None] + deviation[:, None] * simulation.standard_normal(draws)
            np.minimum(lowest, fresh, out=lowest)
            np.maximum(highest, fresh, out=highest)
        worst = np.minimum(worst, np.maximum(lowest, 0) / np.clip(highest, 1e-9, 1))
    return 100 * worst


def promise(forecasts: Sequence[Forecast], rule: float) -> Floats:
    """The logarithm of each candidate's chance to pass, were all pairs of groups independent.

    Unlike the p% itself, it is not ruled by the smallest group: a large group that clearly fails
    counts for more than a small one that may.
    """
    total, share = np.zeros(forecasts[0].means.shape[1]), rule / 100
    for means, variances in forecasts:
        pairs = np.array(np.triu_indices(len(means), 1))
        leads = means[pairs] - share * means[pairs[::-1]]
        leads /= np.sqrt(variances[pairs] + share**2 * variances[pairs[::-1]])
        # A pair fails one way or the other, never both, so the two chances subtract.
        near, far = special.log_ndtr([leads.min(axis=0), -leads.max(axis=0)])
        total += (near + np.log1p(-np.exp(np.minimum(far - near, -0.05)))).sum(axis=0)
    return total
