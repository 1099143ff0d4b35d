"""Whether two profiles differ by more than rounding, chance and ordinary drift explain."""

import math
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from blindfair.encoding.profile import LEVELS, MIN_ROWS, Profile, resolution, step

# Two samples of one population differ by this much about once in 100,000 comparisons.
STANDARD_ERRORS = 4.5
KOLMOGOROV = 2.5
# The further difference that is allowed for ordinary drift. For proportions it is measured in
# Cohen's h, where 0.35 is the difference between 40% and 57%.
DRIFT = 0.35
SLIGHT_DRIFT = 0.1
# The proportion of people who would have to move for two ranges to agree. A change of units shifts
# the middle of a range, while a history of accepted people alone only lacks a tail.
CENTRAL_SHIFT, TAIL_SHIFT = 0.15, 0.25
_MIDDLE = (0.35, 0.65)

Staircase = tuple[list[float], list[float]]  # rising edges, and the heights before and after each


def exceeds(proportion: float, other: float, drift: float, *rows: float) -> bool:
    """Whether `proportion` is clearly above `other`. `rows` are the two samples' sizes."""
    chance = STANDARD_ERRORS * math.sqrt(sum(1 / size for size in rows))
    return _angle(proportion) - _angle(other) > drift + chance


def proportions_differ(first: float, second: float, *rows: float) -> bool:
    least, greatest = sorted([first, second])
    drift = DRIFT if least else 2 * SLIGHT_DRIFT
    return exceeds(greatest, least + resolution(int(min(rows))) / 2, drift, *rows)


def _angle(proportion: float) -> float:
    """The arcsine transform, after which every proportion has the same sampling error."""
    return 2 * math.asin(math.sqrt(min(max(proportion, 0), 1)))


@dataclass(frozen=True)
class Amounts:
    """What a profile shows of a column's numbers, leaving out those in `without`."""

    profile: Profile
    without: Collection[float]

    @cached_property
    def proportion(self) -> float:
        return max(self.profile.numbers - sum(map(self.profile.proportion_of, self.without)), 0)

    @property
    def rows(self) -> float:
        return self.proportion * self.profile.rows

    @property
    def points(self) -> list[float]:
        return sorted({*self.points_apart, *self.profile.quantiles} - {*self.without})

    @property
    def points_apart(self) -> list[float]:
        spikes = {value for value in self.profile.apart if self.profile.proportion_of(value)}
        return sorted(spikes - {*self.without})

    def up_to(self, value: float) -> tuple[float, float]:
        """Bounds on the proportion of these numbers that are at most `value`."""
        (highs, leasts), (lows, greatests) = self._least, self._greatest
        least, greatest = leasts[bisect_right(highs, value)], greatests[bisect_right(lows, value)]
        for spike, proportion in self._spikes:
            if spike <= value:
                error = resolution(self.profile.rows)
                least, greatest = least + proportion - error, greatest + proportion + error
        return least / self.proportion, greatest / self.proportion

    def values_to_test(self) -> set[float]:
        """Each point, and both ends of what may have been rounded to it."""
        spread, values = self.profile.spread, set()
        for point in self.points:
            unit = step(point, spread)
            values |= {point, point + unit, math.nextafter(point - unit, -math.inf)}
        return values

    @cached_property
    def _spikes(self) -> list[tuple[float, float]]:
        """Values whose proportions are added to the quantiles', or taken out of them."""
        profile, apart = self.profile, set(self.profile.apart)
        added = [(one, profile.proportion_of(one)) for one in apart - {*self.without}]
        return added + [(one, -profile.proportion_of(one)) for one in {*self.without} - apart]

    @cached_property
    def _ranged(self) -> float:
        profile = self.profile
        return max(profile.numbers - sum(map(profile.proportion_of, set(profile.apart))), 0)

    @cached_property
    def _least(self) -> Staircase:
        """A lower bound on the distribution function, allowing for the quantiles' rounding."""
        highs = accumulate(reversed(self._unrounded(+1)), min)
        levels = [0, *(min(level, 1 - self._margin) for level in LEVELS)]
        return list(highs)[::-1], [self._ranged * level for level in levels]

    @cached_property
    def _greatest(self) -> Staircase:
        """An upper bound on the distribution function, allowing for the quantiles' rounding."""
        lows = list(accumulate(self._unrounded(-1), max))
        levels = [*(max(level, self._margin) for level in LEVELS[: len(lows)]), 1]
        return lows, [self._ranged * level for level in levels]

    @cached_property
    def _margin(self) -> float:
        """The least proportion of the numbers that lies beyond any published quantile."""
        return min(MIN_ROWS / max(self._ranged * self.profile.rows, 1), 0.5)

    def _unrounded(self, way: int) -> list[float]:
        spread = self.profile.spread
        return [quantile + way * step(quantile, spread) for quantile in self.profile.quantiles]


def ranges_differ(first: Amounts, second: Amounts) -> bool:
    """Kolmogorov and Smirnov's test, on the least distance that the rounded figures allow."""
    if min(first.rows, second.rows) < 1:
        return False
    chance = KOLMOGOROV * math.sqrt(1 / first.rows + 1 / second.rows)
    for value in first.values_to_test() | second.values_to_test():
        (_, behind), (ahead, _) = sorted([first.up_to(value), second.up_to(value)])
        if ahead - behind > chance:
            central = behind >= _MIDDLE[0] and ahead <= _MIDDLE[1]
            if ahead - behind > (CENTRAL_SHIFT if central else TAIL_SHIFT):
                return True
    return False
