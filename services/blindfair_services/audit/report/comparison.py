"""Each group's rate of something, and its ratio to the highest rate, from noisy counts."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from blindfair.audit.report import Interval
from blindfair_services.audit.report import inference

# In standard deviations of the noise on each, what must be exceeded by:
SHOWN_SIZE = 5  # a group's size, for its counts and rate to be shown
DIVISOR = 3  # a group's number of yes, for its rate to be divided by
EXPECTED = 2  # the number of yes that a group would have at the divisor's rate, to get a ratio
STEADY_RATE = 10  # a group's rate, to compete for the highest as it stands
LEAD = 3  # a noisier group's lead, to be the highest all the same

Mask = NDArray[np.bool_]


def interval(low: float, high: float) -> Interval:
    return Interval(low=low, high=None if math.isinf(high) else high)


def largest_hidden(size_variance: float) -> float:
    """The size up to which a group gets no figures, if the noise on its size has this variance."""
    return SHOWN_SIZE * math.sqrt(size_variance)


class Rates:
    """From rows of yes and no. Each column carries noise of at most `covariance`, independently."""

    def __init__(
        self, pairs: NDArray[np.int64], covariance: inference.Floats, confidence: float
    ) -> None:
        variance = float(covariance.diagonal().max())
        self.covariance, self.variance, self.noise = covariance, variance, math.sqrt(variance)
        self.tail = (1 - confidence / 100) / 2
        self.counts = possible(pairs).astype(np.float64)
        self.yes, self.no = self.counts.T
        self.people = self.yes + self.no
        self.shown = self.people > largest_hidden(2 * variance)
        self.divisible = self.shown & (self.yes > DIVISOR * self.noise)
        z = inference.critical(self.tail)
        self._low = inference.rate_low(self.yes, self.no, variance, z)
        self._high = inference.rate_high(self.yes, self.no, variance, z)

    def pair(self, group: int) -> inference.Pair:
        return int(self.yes[group]), int(self.no[group])

    def fraction(self, group: int) -> Fraction:
        return Fraction(int(self.yes[group]), int(self.people[group]))

    def estimate(self, group: int) -> float | None:
        return float(self.fraction(group)) if self.shown[group] else None

    def interval(self, group: int) -> Interval | None:
        return interval(self._low[group], self._high[group]) if self.shown[group] else None

    def rate_noise(self, group: int) -> float:
        """The standard deviation that the noise gives a shown group's rate."""
        rate = float(self.fraction(group))
        return float(self.noise * math.hypot(rate, 1 - rate) / self.people[group])

    def is_steady(self, group: int) -> bool:
        return self.fraction(group) >= STEADY_RATE * self.rate_noise(group)


class Ratios:
    """Each group's rate over that of `divisor`, which stands for the highest rate of `rivals`."""

    def __init__(
        self, rates: Rates, divisor: int | None, rivals: list[int], choices: int = 1
    ) -> None:
        self.rates, self.divisor, self.choices = rates, divisor, choices
        self.rivals = np.array(rivals, np.intp)
        # The ratio to the highest rate is the least of the ratios to every rival. Its lower bound
        # needs only the truly highest one's to hold, its upper bound every one's (Bonferroni).
        z_low, self._z_high = (inference.critical(rates.tail / ways) for ways in (1, choices))
        groups = np.arange(len(rates.counts))
        variance = inference.paired_variance(rates.covariance, groups, self.rivals)
        self._low, self._high = inference.ratio_bounds(
            rates.counts, rates.counts[self.rivals], variance, z_low, self._z_high
        )

    @classmethod
    def to_group(cls, rates: Rates, group: int) -> "Ratios":
        return cls(rates, group if rates.divisible[group] else None, [group])

    @classmethod
    def to_highest(cls, rates: Rates, compared: Mask) -> "Ratios":
        """Noise lifts some small group to the top, so such a group needs a clear lead to count."""

        def standing(group: int) -> Fraction:
            doubt = 0 if rates.is_steady(group) else LEAD * rates.rate_noise(group)
            return rates.fraction(group) - Fraction(doubt)

        shown: list[int] = np.flatnonzero(compared & rates.shown).tolist()
        highest = max((g for g in shown if rates.divisible[g]), key=standing, default=None)
        rivals = [group for group in shown if group == highest or rates.is_steady(group)]
        return cls(rates, highest, rivals, max(len(shown) - 1, 1))

    def fraction(self, group: int) -> Fraction | None:
        rates = self.rates
        if self.divisor is None or not rates.shown[group]:
            return None
        divisor = rates.fraction(self.divisor)
        if divisor * int(rates.people[group]) <= EXPECTED * rates.noise:
            return None
        return rates.fraction(group) / divisor

    def estimate(self, group: int) -> float | None:
        ratio = self.fraction(group)
        return None if ratio is None else float(ratio)

    def interval(self, group: int) -> Interval | None:
        # A group that may well be empty has no rate to bound, and noise alone would flag some.
        if self.divisor is None or not self.rates.shown[group]:
            return None
        others, most = self.rivals != group, self._most(group)
        low, high = (bound[group, others].min(initial=most) for bound in (self._low, self._high))
        return interval(low, high)

    def range_given(self, group: int, unknown: inference.Pair) -> Interval | None:
        """Bounds on the ratio, wherever the `unknown` people belong."""
        if self.fraction(group) is None:
            return None
        others = self.rates.counts[self.rivals[self.rivals != group]]
        if not len(others):
            return interval(1, 1)
        margin = self._z_high * self.rates.noise
        bounds = inference.undisclosed_bounds(self.rates.pair(group), others, unknown, margin)
        return interval(*(min(bound, self._most(group)) for bound in bounds))

    def is_below(self, group: int, threshold: Fraction) -> bool:
        """Whether the ratio is, or else its whole interval."""
        if (ratio := self.fraction(group)) is not None:
            return ratio < threshold
        span = self.interval(group)
        return span is not None and span.is_below(float(threshold))

    def _most(self, group: int) -> float:
        return 1 if group in self.rivals else math.inf


def possible(pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Noisy rows of yes and no, moved to counts that can occur. Their sum is kept if it can be."""
    people = np.maximum(pairs.sum(axis=1), 0)
    yes = np.clip(pairs[:, 0], 0, people)
    return np.stack([yes, people - yes], axis=1)
