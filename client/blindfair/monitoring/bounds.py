"""Confidence bounds on the ratio of two groups' rates, from counts that carry Gaussian noise.

At a group's true rate p, (1-p)·yes - p·no has mean 0, and a variance from sampling and from noise.
A ratio's bounds are its extremes over the pairs of rates whose two statistics lie on a circle of
radius z. Audit reports use the same method on arrays, which the light client cannot.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

_STEPS = 24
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

    def low(self, z: float) -> float:
        """The lowest rate within z standard deviations of the counts."""
        yes, people, square = max(self.yes, 0), self.people, z * z
        a = people**2 + square * (people - self.yes_variance - self.no_variance)
        b = 2 * yes * people + square * (people - 2 * self.yes_variance)
        c = yes**2 - square * self.yes_variance
        # The smaller root of a·p² - b·p + c, in the form that also holds for a ≤ 0.
        return 2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0))) if c > 0 else 0

    def high(self, z: float) -> float:
        return 1 - Rate(self.no, self.yes, self.no_variance, self.yes_variance).low(z)

    def lows(self, z: float) -> list[float]:
        """Its lower bound at each point of the quarter circle, from z down to 0."""
        return [self.low(z * cosine) for cosine in _COSINES]

    def highs(self, z: float) -> list[float]:
        """Its upper bound at the same points, from 0 up to z."""
        return [self.high(z * cosine) for cosine in reversed(_COSINES)]


def critical(tail: float) -> float:
    """The z that a standard normal exceeds with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def least_low(lows: Sequence[Sequence[float]], highs: Sequence[Sequence[float]]) -> float:
    """The least lower bound on the ratio of any two different groups, given each one's bounds."""
    least, groups = 1.0, range(len(lows))
    for low, high in zip(zip(*lows, strict=True), zip(*highs, strict=True), strict=True):
        leader, runner_up = sorted(groups, key=high.__getitem__, reverse=True)[:2]
        for group in groups:
            best = high[runner_up if group == leader else leader]
            least = min(least, low[group] / best if best else 0)
    return least


def upper_bound(highs: Iterable[float], rival_lows: Iterable[float]) -> float:
    """On a group's rate over its rival's."""
    pairs = zip(highs, rival_lows, strict=True)
    return max(high / low if low else math.inf for high, low in pairs)
