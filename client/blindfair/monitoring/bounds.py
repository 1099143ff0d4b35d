"""Confidence bounds on the ratio of two groups' rates, from counts that carry Gaussian noise.

At a group's true rate p, (1-p)·yes - p·no has mean 0, and a variance from sampling and from noise.
A ratio's bounds are its extremes over the pairs of rates whose two statistics lie on a circle of
radius z. Audit reports use the same method on arrays, which the light client cannot.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

_STEPS = 16
_COSINES = [math.cos(math.pi / 2 * step / _STEPS) for step in range(_STEPS + 1)]


class Rate(NamedTuple):
    """A group's two noisy counts, and the variance of the noise on each."""

    yes: float
    no: float
    yes_variance: float
    no_variance: float

    @property
    def people(self) -> float:
        return max(self.yes, 0) + max(self.no, 0)

    @property
    def estimate(self) -> float:
        return max(self.yes, 0) / self.people if self.people else 0

    @property
    def noise(self) -> float:
        """The standard deviation of the noise on `people`."""
        return math.sqrt(self.yes_variance + self.no_variance)

    def lows(self, z: float) -> list[float]:
        """Its lower bound at each point of the quarter circle, from z down to 0."""
        return self.lowest([z * cosine for cosine in _COSINES])

    def highs(self, z: float) -> list[float]:
        """Its upper bound at the same points, from 0 up to z."""
        return self.highest([z * cosine for cosine in reversed(_COSINES)])

    def lowest(self, deviations: Iterable[float]) -> list[float]:
        """The lowest rate within each of so many standard deviations of the counts."""
        yes, people, rates = max(self.yes, 0), self.people, []
        on_yes, on_no = self.yes_variance, self.no_variance
        for z in deviations:
            a = people * people + z * z * (people - on_yes - on_no)
            b = 2 * yes * people + z * z * (people - 2 * on_yes)
            c = yes * yes - z * z * on_yes
            # The smaller root of a·p² - b·p + c, in the form that also holds for a ≤ 0.
            rates.append(2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0))) if c > 0 else 0)
        return rates

    def highest(self, deviations: Iterable[float]) -> list[float]:
        refusals = Rate(self.no, self.yes, self.no_variance, self.yes_variance)
        return [1 - rate for rate in refusals.lowest(deviations)]


def critical(tail: float) -> float:
    """The z that a standard normal exceeds with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def least_low(lows: Sequence[Sequence[float]], highs: Sequence[Sequence[float]]) -> float:
    """The least lower bound on the ratio of any two different groups, given each one's bounds."""
    least, groups = 1.0, range(len(lows))
    for low, high in zip(zip(*lows, strict=True), zip(*highs, strict=True), strict=True):
        last, second_last = sorted(groups, key=low.__getitem__)[:2]
        second, first = sorted(groups, key=high.__getitem__)[-2:]
        pairs = [(last, first)] if last != first else [(last, second), (second_last, first)]
        for group, rival in pairs:
            least = min(least, low[group] / high[rival] if high[rival] else 0)
    return least


def upper_bound(highs: Iterable[float], rival_lows: Iterable[float]) -> float:
    """On a group's rate over its rival's."""
    pairs = zip(highs, rival_lows, strict=True)
    return max(high / low if low else math.inf for high, low in pairs)
