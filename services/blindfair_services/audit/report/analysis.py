"""From the decoded counts to a report's tables. Both parties do this, and must agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from blindfair.audit.report import Coverage, Mark, Row, RuleFinding
from blindfair.documents.terms import Grouping
from blindfair_services.audit.protocol.layout import Case, CountLayout, Counts, Tally
from blindfair_services.audit.report import inference
from blindfair_services.audit.report.comparison import Rates, Ratios, possible
from blindfair_services.audit.report.error_rates import ErrorRates
from blindfair_services.audit.report.reconciliation import Reconciliation

SMALL_SHARE = Fraction(2, 100)
SIZE_MARGIN = 3  # standard deviations by which noise may have moved a group across a rule's size


@dataclass(frozen=True)
class TableCounts:
    """One grouping, in one job category or overall."""

    job_category: str | None
    grouping: Grouping
    named: int | None  # the plan's reference group
    counts: Counts  # (cases, 1 + groups), the undisclosed first
    covariance: inference.Floats  # (groups, groups), of the noise on the counts of any one case
    counted: int
    unmatched: int

    def coverage(self, declined: int, noise: float) -> Coverage:
        return Coverage(
            job_category=self.job_category,
            grouping=self.grouping.name,
            assessed=self.counted + self.unmatched,
            unknown=declined + self.unmatched,
            never_answered=self.unmatched,
            noise=noise,
        )


def table_counts(layout: CountLayout, tally: Tally) -> list[TableCounts]:
    """The overall tables, then those of each job category."""
    reconciliation, resolved = Reconciliation(layout), layout.resolved
    totals = np.stack([tally.applications, layout.pooling @ layout.shape.unmatched], axis=1)
    found = []
    for stratum, name in layout.reported_strata:
        counted, unmatched = (totals.sum(axis=0) if stratum is None else totals[stratum]).tolist()
        for grouping, named in zip(resolved.groupings, resolved.references, strict=True):
            counts, covariance = reconciliation.table(tally, stratum, grouping)
            found.append(TableCounts(name, grouping, named, counts, covariance, counted, unmatched))
    return found


def tables(layout: CountLayout, tally: Tally) -> list["GroupTable"]:
    return [GroupTable(layout, table) for table in table_counts(layout, tally)]


class GroupTable:
    """The rates and ratios of one table."""

    def __init__(self, layout: CountLayout, table: TableCounts) -> None:
        plan, shape, named = layout.plan, layout.shape, table.named
        self.grouping, self._plan, self._cases = table.grouping, plan, shape.cases
        self._threshold = Fraction(str(plan.threshold)) / 100  # exactly four-fifths is not below
        self._table = table

        selected = [case for case in shape.cases if case.selected]
        rejected = [case for case in shape.cases if not case.selected]
        self.rates = self._rates(selected, rejected)
        self._declined = possible(self._pairs(selected, rejected)[:1])[0]
        self._known = max(int(table.counts[:, 1:].sum()), int(self.rates.people.max()))
        self._small = self.rates.people < math.ceil(SMALL_SHARE * self._known)
        self._excluded = self._small & plan.exclude_small
        self._impact = Ratios.to_highest(self.rates, ~self._excluded)
        self._named = None if named is None else Ratios.to_group(self.rates, named)

        self._errors = {
            name: self._error_rates(outcome)
            for name, outcome in (("true_positive", True), ("false_positive", False))
            if has_error_rates(shape.cases)
        }
        known_outcome = any(case.outcome is not None for case in selected)
        self._precision = (
            self._rates([Case(True, True)], [Case(True, False)]) if known_outcome else None
        )

    @property
    def declined(self) -> int:
        return min(int(self._declined.sum()), self._table.counted)

    def coverage(self) -> Coverage:
        return self._table.coverage(self.declined, self.rates.noise)

    def rows(self) -> list[Row]:
        return [self._row(group, names) for group, names in enumerate(self.grouping.groups)]

    def rule_finding(self, rule: Fraction, min_group: int) -> RuleFinding:
        """Whether every group of at least `min_group` has `rule` of the highest such rate."""
        rates = self.rates
        margin = SIZE_MARGIN * math.sqrt(2 * rates.variance)
        large, maybe_large = (rates.people + shift >= min_group for shift in (-margin, margin))
        ratios = Ratios.to_highest(rates, large)
        groups = np.flatnonzero(large & rates.shown).tolist()
        if ratios.divisor is None or len(groups) < 2:
            return "unclear"
        if not rates.variance:
            return "broken" if any(ratios.is_below(group, rule) for group in groups) else "holds"
        spans = [span for group in groups if (span := ratios.interval(group))]
        if any(span.is_below(float(rule)) for span in spans):
            return "broken"
        all_measured = len(ratios.rivals) == maybe_large.sum()
        return "holds" if all_measured and all(span.low >= rule for span in spans) else "unclear"

    def _pairs(self, yes: Sequence[Case], no: Sequence[Case]) -> Counts:
        """For the undisclosed and then each group, the counts of these two sets of cases."""
        columns = [[case in cases for cases in (yes, no)] for case in self._cases]
        return self._table.counts.T @ np.array(columns, np.int64)

    def _rates(self, yes: Sequence[Case], no: Sequence[Case]) -> Rates:
        covariance = self._table.covariance * max(len(yes), len(no))
        return Rates(self._pairs(yes, no)[1:], covariance, self._plan.confidence)

    def _error_rates(self, outcome: bool) -> ErrorRates:
        yes, no = [Case(True, outcome)], [Case(False, outcome)]
        blank_yes, blank_no = (
            [case for case in self._cases if case == Case(selected)] for selected in (True, False)
        )
        return ErrorRates(
            known=self._rates(yes, no),
            lowest=self._rates(yes, no + blank_no),
            highest=self._rates(yes + blank_yes, no),
            compared=~self._excluded,
        )

    def _row(self, group: int, names: tuple[str, ...]) -> Row:
        rates = self.rates
        figures: dict[str, Any] = {"people": None, "selected": None}
        if rates.shown[group] or not rates.variance:
            figures = {"people": int(rates.people[group]), "selected": int(rates.yes[group])}
            figures["share"] = rates.people[group] / self._known if self._known else None
        for name, errors in self._errors.items():
            figures[f"{name}_rate"] = errors.rate(group)
            figures[f"{name}_interval"] = errors.rate_interval(group)
        if self._precision:
            figures["precision"] = self._precision.estimate(group)
            figures["precision_interval"] = self._precision.interval(group)
        if not self._excluded[group]:
            figures |= self._ratios(group) | self._tests(group)
        return Row(
            job_category=self._table.job_category,
            grouping=self.grouping.name,
            group=" × ".join(names),
            categories=names,
            rate=rates.estimate(group),
            rate_interval=rates.interval(group),
            marks=self._marks(group, figures.get("adjusted_p")),
            **figures,
        )

    def _ratios(self, group: int) -> dict[str, Any]:
        # Those who never answered may have had either decision.
        yes, no = (self._declined + self._table.unmatched).tolist()
        figures = {
            "impact_ratio": self._impact.estimate(group),
            "ratio_interval": self._impact.interval(group),
            "undisclosed_range": self._impact.range_given(group, (yes, no)),
        }
        if self._named:
            figures["reference_ratio"] = self._named.estimate(group)
            figures["reference_interval"] = self._named.interval(group)
        for name, errors in self._errors.items():
            figures[f"{name}_ratio"] = errors.ratio(group)
            figures[f"{name}_ratio_interval"] = errors.ratio_interval(group)
        return figures

    def _tests(self, group: int) -> dict[str, float]:
        rates, ratios = self.rates, self._named or self._impact
        if ratios.divisor is None or ratios.divisor == group or not rates.shown[group]:
            return {}
        both = [group, ratios.divisor]
        sample = rates.pair(group), rates.pair(ratios.divisor), rates.covariance[np.ix_(both, both)]
        fisher_p = inference.fisher_test(*sample)
        tests = {"fisher_p": fisher_p, "adjusted_p": min(1.0, fisher_p * ratios.choices)}
        if z_test := inference.z_test(*sample):
            tests["z"], tests["z_p"] = z_test
        return tests

    def _marks(self, group: int, p: float | None) -> tuple[Mark, ...]:
        impact, threshold = self._impact, self._threshold
        is_reference = group == (self._named or impact).divisor
        if self._excluded[group]:
            return ("reference", "small", "excluded") if is_reference else ("small", "excluded")
        span = impact.interval(group)
        errors = {name: rates.is_below(group, threshold) for name, rates in self._errors.items()}
        marks: dict[Mark, object] = {
            "highest": group == impact.divisor,
            "reference": is_reference,
            "below_threshold": impact.is_below(group, threshold),
            "uncertain": span and span.low < threshold and not span.is_below(float(threshold)),
            "significant": p is not None and p < 2 * self.rates.tail,
            "true_positive_below_threshold": errors.get("true_positive"),
            "false_positive_below_threshold": errors.get("false_positive"),
            "small": self._small[group],
            "hidden_by_noise": self.rates.variance and impact.fraction(group) is None,
        }
        return tuple(mark for mark, applies in marks.items() if applies)


def has_error_rates(cases: Sequence[Case]) -> bool:
    """If only the selected have outcomes, every group's error rates would read 100%."""
    return {case.selected for case in cases if case.outcome is not None} == {True, False}
