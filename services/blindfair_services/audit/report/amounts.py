"""Each group's mean amount and its gap to a reference, from a noisy histogram of levels.

A group has a count h for each level x. At its true mean m, Σ (x − m)·h has mean 0 and variance
n·s² + v·Σ (x − m)²: sampling and rounding, then noise. A mean's interval inverts that statistic
(Fieller 1954). A gap's interval combines those of its two means (Zou and Donner 2008).
"""

import math
from typing import Any

import numpy as np

from blindfair.audit.report import Band, Coverage, Interval, Mark, Row
from blindfair_services.audit.protocol.layout import CountLayout, Tally
from blindfair_services.audit.report import inference
from blindfair_services.audit.report.analysis import SMALL_SHARE, TableCounts, table_counts
from blindfair_services.audit.report.comparison import LEAD, largest_hidden
from blindfair_services.audit.report.inference import Floats

_LEAST_DEVIATION = 1e-6  # in steps between levels. Under it, the amounts are all alike.


def tables(layout: CountLayout, tally: Tally) -> list["AmountTable"]:
    return [AmountTable(layout, table) for table in table_counts(layout, tally)]


class AmountTable:
    """The means and gaps of one table."""

    def __init__(self, layout: CountLayout, table: TableCounts) -> None:
        plan, shape = layout.plan, layout.shape
        assert shape.amounts is not None
        self.grouping, self._table = table.grouping, table
        self._levels = np.array(plan.amount_levels)
        self._step = float(self._levels[1] - self._levels[0])
        self._tail = (1 - plan.confidence / 100) / 2
        self._variance = float(table.covariance.diagonal().max())
        places = (None, *shape.source.job_categories)
        self._deviation = shape.amounts.deviations[places.index(table.job_category)]

        # Negative counts stay, since raising them to 0 would pull every mean to the middle.
        self._counts = table.counts[:, 1:].T.astype(np.float64)
        self._people = self._counts.sum(axis=1)
        self._shown = self._people > largest_hidden(plan.levels * self._variance)
        self._means = self._counts @ self._levels / np.maximum(self._people, 1)
        self._known = max(self._people.sum(), self._people.max())
        self._small = self._people < math.ceil(SMALL_SHARE * int(self._known))
        self._excluded = self._small & plan.exclude_small

        compared = np.flatnonzero(self._shown & ~self._excluded).tolist()
        sign = -1 if shape.source.favourable == "low" else 1
        if table.named is None:
            # Chance and noise lift some small group to the top, so it needs a clear lead.
            def standing(group: int) -> float:
                mean = self._means[group]
                return float(sign * mean - LEAD * math.sqrt(self._error(group, mean)))

            self._reference = max(compared, key=standing, default=None)
            self._choices = max(len(compared) - 1, 1)
        else:
            self._reference, self._choices = table.named if self._shown[table.named] else None, 1

    @property
    def declined(self) -> int:
        return min(max(int(self._table.counts[:, 0].sum()), 0), self._table.counted)

    def coverage(self) -> Coverage:
        return self._table.coverage(self.declined, math.sqrt(self._variance))

    def rows(self) -> list[Row]:
        return [self._row(group, names) for group, names in enumerate(self.grouping.groups)]

    def _row(self, group: int, names: tuple[str, ...]) -> Row:
        figures: dict[str, Any] = {"people": None}
        if self._shown[group]:
            low, high = self._mean_bounds(group, self._variance, inference.critical(self._tail))
            figures = {
                "people": int(self._people[group]),
                "share": self._people[group] / self._known,
                "mean": self._mean(group),
                "mean_interval": Interval(low=low, high=high),
                "bands": [self._band(group, level) for level in range(len(self._levels))],
            }
            if self._reference not in (None, group) and not self._excluded[group]:
                figures |= self._comparison(group)
        marks: dict[Mark, object] = {
            "reference": group == self._reference,
            "significant": figures.get("adjusted_p", 1) < 2 * self._tail,
            "small": self._small[group],
            "excluded": self._excluded[group],
            "hidden_by_noise": not self._shown[group],
        }
        return Row(
            job_category=self._table.job_category,
            grouping=self.grouping.name,
            group=" × ".join(names),
            categories=names,
            selected=None,
            marks=[mark for mark, applies in marks.items() if applies],
            **figures,
        )

    def _comparison(self, group: int) -> dict[str, Any]:
        reference, covariance = self._reference, self._table.covariance
        assert reference is not None
        both = np.array([group, reference])
        paired = float(np.max(inference.paired_variance(covariance, both[:1], both[1:])))
        # A reference that the counts chose could have been any of the others (Bonferroni).
        critical = inference.critical(self._tail / self._choices)
        own, theirs = self._mean(group), self._mean(reference)
        own_low, own_high = self._mean_bounds(group, paired, critical)
        their_low, their_high = self._mean_bounds(reference, paired, critical)
        gap = own - theirs

        common = float(np.average(self._means[both], weights=self._people[both]))
        error = sum(self._error(one, common, paired) for one in both)
        z = float(self._means[group] - self._means[reference]) / math.sqrt(error)
        z_p = math.erfc(abs(z) / math.sqrt(2))
        deviation = self._deviation or 0
        return {
            "gap": gap,
            "gap_interval": Interval(
                low=gap - math.hypot(own - own_low, their_high - theirs),
                high=gap + math.hypot(own_high - own, theirs - their_low),
            ),
            "standardised_difference": (
                gap / deviation if deviation > _LEAST_DEVIATION * self._step else None
            ),
            "z": z,
            "z_p": z_p,
            "adjusted_p": min(1.0, z_p * self._choices),
        }

    def _mean(self, group: int) -> float:
        return float(np.clip(self._means[group], self._levels[0], self._levels[-1]))

    def _spread(self, group: int) -> float:
        """The variance of one person's level. Noise can make a group's own look too small."""
        own = self._counts[group] @ (self._levels - self._means[group]) ** 2 / self._people[group]
        whole_table = (self._deviation or 0) ** 2 + self._step**2 / 6
        return float(min(max(own, whole_table), np.ptp(self._levels) ** 2 / 4))

    def _error(self, group: int, mean: float, variance: float | None = None) -> float:
        """The variance of a group's estimate, if its true mean is `mean`."""
        people = self._people[group]
        noise = (variance or self._variance) * ((self._levels - mean) ** 2).sum()
        return float(self._spread(group) / people + noise / people**2)

    def _mean_bounds(self, group: int, variance: float, z: float) -> tuple[float, float]:
        return _bounds(self._counts[group], self._levels, self._spread(group), variance, z)

    def _band(self, group: int, level: int) -> Band:
        counts, z = self._counts[group], inference.critical(self._tail)
        people, count = counts.sum(), float(np.clip(counts[level], 0, counts.sum()))
        centred = (count + z**2 / 2) / (people + z**2)  # or an empty band would seem certain
        values = np.eye(len(counts))[level]
        low, high = _bounds(counts, values, centred * (1 - centred), self._variance, z)
        return Band(proportion=count / people, low=low, high=high)


def _bounds(
    counts: Floats, values: Floats, spread: float, variance: float, z: float
) -> tuple[float, float]:
    """The means of `values` that are within z standard deviations of these noisy counts."""
    people = counts.sum()
    mean = counts @ values / people
    a = people**2 - z**2 * variance * len(values)
    if a <= 0:
        return float(values.min()), float(values.max())
    b = z**2 * variance * (values - mean).sum()
    c = z**2 * (people * spread + variance * ((values - mean) ** 2).sum())
    roots = mean + (np.array([-1, 1]) * math.sqrt(b**2 + a * c) - b) / a
    low, high = roots.clip(values.min(), values.max()).tolist()
    return low, high
