"""Several periods' reports as one, and what their counts show about the ratio of groups' rates."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Literal, NamedTuple

from blindfair import cells
from blindfair.audit.report import NoisyTable
from blindfair.monitoring.bounds import Rate, critical, least_low, upper_bound
from blindfair.monitoring.history import CASES, MonitoringReport
from blindfair.monitoring.standing import Group, Ratio

_INTERVAL_TAIL = 0.025
_VISIBLE = 2  # a group's rate is estimated if it has so many standard deviations of people

GroupingKey = frozenset[str]
_GroupKey = frozenset[tuple[str, str]]  # each attribute with its category
Covered = Mapping[GroupingKey, Sequence[Group]]
Undecided = Literal["left out", "refused", "accepted"]


class Counts(NamedTuple):
    accepted: float = 0
    refused: float = 0
    undecided: float = 0
    variance: float = 0  # of the noise on each of the three

    @classmethod
    def total(cls, rows: Iterable[Sequence[float]]) -> "Counts":
        return cls(*map(sum, zip(*rows, strict=True)))

    @property
    def people(self) -> float:
        return self.accepted + self.refused + self.undecided

    def rate(self, undecided: Undecided = "left out") -> Rate:
        yes, no, variance = self.accepted, self.refused, self.variance
        if undecided == "refused":
            return Rate(yes, no + self.undecided, variance, 2 * variance)
        if undecided == "accepted":
            return Rate(yes + self.undecided, no, 2 * variance, variance)
        return Rate(yes, no, variance, variance)


class Reading(NamedTuple):
    """One way to read the counts, where the modeler could have chosen whom they show."""

    undecided: Undecided = "left out"
    weighted: bool = False  # each decision by its response rate
    missing: bool = False  # the worst case for the people whose shares the modeler lacked


class Shortfall(NamedTuple):
    high: float  # the upper bound on the ratio
    group: Group
    rival: Group


def grouping_key(attributes: Iterable[str]) -> GroupingKey:
    return frozenset(map(cells.key, attributes))


@lru_cache(maxsize=64)
def _groups(
    attributes: tuple[str, ...], table_cells: tuple[tuple[str | None, ...], ...]
) -> list[tuple[_GroupKey, Group] | None]:
    """The group of each cell of a table. None for people who did not disclose."""
    groups: list[tuple[_GroupKey, Group] | None] = []
    for cell in table_cells:
        answers = [answer for answer in cell if answer is not None]
        if len(answers) < len(cell):
            groups.append(None)
            continue
        key = frozenset(zip(map(cells.key, attributes), map(cells.key, answers), strict=True))
        groups.append((key, Group(grouping=" × ".join(attributes), name=" × ".join(answers))))
    return groups


def _overall(report: MonitoringReport) -> list[NoisyTable]:
    return [table for table in report.noisy_tables if table.job_category is None]


@dataclass(frozen=True)
class Pool:
    """Each person is in one report, and each report's noise is its own, so counts just add."""

    reports: Sequence[MonitoringReport]

    @cached_property
    def tables(self) -> dict[GroupingKey, dict[Group, Counts]]:
        """Cohorts may spell a group differently. It gets the latest spelling."""
        found: dict[_GroupKey, tuple[Group, list[tuple[float, ...]]]] = {}
        for report in reversed(self.reports):
            for table in _overall(report):
                columns = (table.counts[case] for case in CASES)
                groups = _groups(table.attributes, table.cells)
                for named, *counts in zip(groups, *columns, strict=True):
                    if named:
                        key, group = named
                        found.setdefault(key, (group, []))[1].append((*counts, table.variance))
        tables: dict[GroupingKey, dict[Group, Counts]] = defaultdict(dict)
        for key, (group, rows) in found.items():
            tables[frozenset(attribute for attribute, _ in key)][group] = Counts.total(rows)
        return dict(tables)

    @cached_property
    def overall(self) -> Counts:
        """Everyone, from each report's table with the least noise in its sum."""
        smallest = [
            min(tables, key=lambda table: len(table.cells))
            for report in self.reports
            if (tables := _overall(report))
        ]
        return Counts.total(
            [*(sum(table.counts[case]) for case in CASES), table.variance * len(table.cells)]
            for table in smallest
        )

    @property
    def missing(self) -> int:
        return sum(report.missing for report in self.reports)

    @property
    def ordered_pairs(self) -> int:
        return sum(len(table) * (len(table) - 1) for table in self.tables.values())

    def larger_than(self, share: float, groupings: Iterable[GroupingKey]) -> Covered:
        """The groups that may hold more than this fraction of those who disclosed, if two do.

        People with no decision count, and so do the missing, or the modeler could shrink a group.
        Nothing is covered if a grouping was never counted.
        """
        covered = {}
        for key in groupings:
            if (table := self.tables.get(key)) is None:
                return {}
            least = share * sum(counts.people for counts in table.values()) - self.missing
            large = [group for group, counts in table.items() if not share or counts.people > least]
            if len(large) > 1:
                covered[key] = large
        return covered

    def worst_shortfall(
        self, z: float, under: float, covered: Covered | None = None
    ) -> Shortfall | None:
        """The pair whose ratio has the least upper bound, if that is `under` a value."""
        worst = None
        for key, groups in (self.tables if covered is None else covered).items():
            table = self.tables.get(key, {})
            rates = [(group, table[group].rate()) for group in groups if group in table]
            ends = [(*one, one[1].highest([0, z]), one[1].lowest([z, 0])) for one in rates]
            for (group, ours, highs, _), (rival, theirs, _, lows) in permutations(ends, 2):
                # The two ends of the circle rule out most pairs at once.
                if highs[0] >= under * lows[0] or highs[1] >= under * lows[1]:
                    continue
                if (high := upper_bound(ours.highs(z), theirs.lows(z))) < under:
                    under, worst = high, Shortfall(high, group, rival)
        return worst

    def least_ratio(self, z: float, covered: Covered, reading: Reading) -> float:
        """A lower bound on the ratio of any two covered groups. It is 0 if one was not counted."""
        missing = self.missing if reading.missing else 0
        weight = self.weight(z, reading.undecided) if reading.weighted else 1

        def weighted(rates: list[float]) -> list[float]:
            """Up to a factor that all groups share."""
            return [rate / max(weight * rate + 1 - rate, 1e-12) for rate in rates]

        least = 1.0 if covered else 0
        for key, groups in covered.items():
            table = self.tables.get(key, {})
            rates = [table.get(group, Counts()).rate(reading.undecided) for group in groups]
            lows = [weighted(rate._replace(no=rate.no + missing).lows(z)) for rate in rates]
            highs = [weighted(rate._replace(yes=rate.yes + missing).highs(z)) for rate in rates]
            least = min(least, least_low(lows, highs))
        return least

    def ratio(self, covered: Covered) -> Ratio:
        """Among the covered groups, by the counts as they are."""
        covered = {key: groups for key, groups in covered.items() if key in self.tables}
        estimates = [self._estimate(key, groups) for key, groups in covered.items()]
        ratio, lowest, highest = None, None, None
        if estimates and None not in estimates:
            ratio, lowest, highest = min(filter(None, estimates), key=lambda found: found[0])
        # The least of many ratios is under its bound if any one is, and over it only if all are.
        pairs = sum(len(groups) * (len(groups) - 1) // 2 for groups in covered.values())
        worst = self.worst_shortfall(critical(_INTERVAL_TAIL / max(pairs, 1)), 1, covered)
        return Ratio(
            since=min(report.since for report in self.reports),
            until=max(report.until for report in self.reports),
            people=sum(report.people for report in self.reports),
            reports=[report.id for report in self.reports],
            ratio=ratio,
            low=self.least_ratio(critical(_INTERVAL_TAIL), covered, Reading()),
            high=worst.high if worst else 1,
            lowest=lowest,
            highest=highest,
        )

    def _estimate(
        self, key: GroupingKey, groups: Sequence[Group]
    ) -> tuple[float, Group, Group] | None:
        rates = {group: self.tables[key].get(group, Counts()).rate() for group in groups}
        if any(rate.people <= _VISIBLE * rate.noise for rate in rates.values()):
            return None
        lowest, *_, highest = sorted(groups, key=lambda group: rates[group].estimate)
        best = rates[highest].estimate
        return (rates[lowest].estimate / best, lowest, highest) if best else None

    def weight(self, z: float, undecided: Undecided) -> float:
        """What an accepted person stands for, relative to a refused one: at the least, if `z` > 0.

        A weight over 1 would only bring the rates closer, so the modeler gains nothing by one.
        """
        answered = self.overall.rate(undecided)
        accepted = max(answered.yes + z * math.sqrt(answered.yes_variance), 1)
        refused = max(answered.no - z * math.sqrt(answered.no_variance), 1)
        never = [report.never_answered for report in self.reports]
        per_accepted = 1 + sum(totals.accepted for totals in never) / accepted
        per_refused = 1 + sum(totals.refused for totals in never) / refused
        return min(per_accepted / per_refused, 1)
