"""Error rates, which must allow for outcomes that are blank.

A lender mostly knows the outcomes of those whom it accepted, so rates among the known are near 100%
whatever the truth. Each interval therefore covers every way to fill in the blanks, and a single
figure is given only where they could change little.
"""

from fractions import Fraction

import numpy as np

from blindfair.audit.report import Interval
from blindfair_services.audit.report import inference
from blindfair_services.audit.report.comparison import Mask, Rates, Ratios, interval

MOST_DOUBT = Fraction(1, 10)  # by which the blanks may move a rate that is given as one figure


class ErrorRates:
    """Each group's true-positive or false-positive rate, and its ratio to the highest.

    `known` leaves the blanks out. `lowest` counts the refused among them, and `highest` the
    selected. `compared` are the groups that may have the highest rate.
    """

    def __init__(self, known: Rates, lowest: Rates, highest: Rates, compared: Mask) -> None:
        self._known, self._lowest, self._highest = known, lowest, highest
        self._ratios = Ratios.to_highest(known, compared)
        # With blanks, a group whose known outcomes are too few to show can still be the highest.
        self._at_best = Ratios.to_highest(highest, compared)
        self._rivals = self._at_best.rivals

    def rate(self, group: int) -> float | None:
        return self._known.estimate(group) if self._is_settled(group) else None

    def rate_interval(self, group: int) -> Interval | None:
        low, high = self._lowest.interval(group), self._highest.interval(group)
        if low is None and high is None:
            return None
        return Interval(low=low.low if low else 0, high=high.high if high else 1)

    def ratio(self, group: int) -> float | None:
        return self._ratios.estimate(group) if self._all_settled(group) else None

    def ratio_interval(self, group: int) -> Interval | None:
        if self._at_best.divisor is None or self.rate_interval(group) is None:
            return None
        others, tail = self._rivals[self._rivals != group], self._known.tail
        z_low, z_high = inference.critical(tail), inference.critical(tail / self._at_best.choices)

        def bounds(own: Rates, theirs: Rates) -> tuple[inference.Floats, inference.Floats]:
            noisier = max(own, theirs, key=lambda rates: rates.variance)
            variance = inference.paired_variance(noisier.covariance, np.array([group]), others)
            return inference.ratio_bounds(
                own.counts[[group]], theirs.counts[others], variance, z_low, z_high
            )

        most = 1 if group in self._rivals else np.inf
        low = bounds(self._lowest, self._highest)[0][0].min(initial=most)
        high = bounds(self._highest, self._lowest)[1][0].min(initial=most)
        return interval(low, high)

    def is_below(self, group: int, threshold: Fraction) -> bool:
        """Whether the ratio is, or else its whole interval."""
        if self._all_settled(group) and (ratio := self._ratios.fraction(group)) is not None:
            return ratio < threshold
        span = self.ratio_interval(group)
        return span is not None and span.is_below(float(threshold))

    def _all_settled(self, group: int) -> bool:
        return all(map(self._is_settled, [group, *self._rivals]))

    def _is_settled(self, group: int) -> bool:
        low, high = self._lowest, self._highest
        if not (low.shown[group] and high.shown[group]):
            return False
        return high.fraction(group) - low.fraction(group) <= MOST_DOUBT
