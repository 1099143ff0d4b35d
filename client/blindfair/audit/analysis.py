"""From the counts that the regulator opened to the rows and notes of a report."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair.audit import inference
from blindfair.audit.decisions import OUTCOME_CELLS, Basis
from blindfair.audit.plan import AuditPlan
from blindfair.audit.report import AuditReport, Interval, Mark, Row
from blindfair.documents.terms import Grouping, Terms
from blindfair.record import now

SMALL_SHARE = Fraction(2, 100)
# In standard deviations of their noise, the least that is divided by.
CLEAR_PEOPLE = 4
CLEAR_SELECTED = 3


def build_report(
    terms: Terms,
    cohort_id: str,
    plan: AuditPlan,
    counts: Sequence[NDArray[np.int64]],
    variance: float,
    basis: Basis,
    people: int,
    *,
    unmatched: int = 0,
    without_decision: int = 0,
    modeler: str = "",
    regulator: str = "",
) -> AuditReport:
    """The unsigned report.

    `counts` has an array for each of the plan's groupings, with a row for the undisclosed and then
    one a group, and a column a cell. `variance` is that of all the noise on one of its entries.
    """
    resolved = plan.resolve(terms)
    if (variance == 0) != plan.exact:
        raise ValueError("an audit has no noise if and only if it is exact")
    tables = [
        _Table(grouping, cells, variance, plan, reference, unmatched)
        for grouping, cells, reference in zip(
            resolved.groupings, counts, resolved.references, strict=True
        )
    ]
    report = AuditReport(
        cohort=terms.name,
        cohort_id=cohort_id,
        modeler=modeler,
        regulator=regulator,
        issued=now().replace(microsecond=0),
        plan=plan,
        basis=basis,
        has_outcomes=counts[0].shape[1] == len(OUTCOME_CELLS),
        people=people,
        unmatched=unmatched,
        without_decision=without_decision,
        rho=resolved.rho,
        noise=math.sqrt(tables[0].rates.variance),
        undisclosed={table.grouping.name: sum(table.undisclosed) for table in tables},
        rows=tuple(table.row(group) for table in tables for group in range(table.grouping.size)),
        notes=(),
    )
    return report.model_copy(update={"notes": _notes(report)})


def _possible(pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Noisy rows of yes and no, moved to counts that can occur. Their sum is kept if it can be."""
    people = np.maximum(pairs.sum(axis=1), 0)
    yes = np.clip(pairs[:, 0], 0, people)
    return np.stack([yes, people - yes], axis=1)


def _interval(low: float, high: float) -> Interval:
    return Interval(low=low, high=None if math.isinf(high) else high)


class _Rates:
    """Each group's rate of yes, from noisy rows of yes and no."""

    def __init__(self, pairs: NDArray[np.int64], variance: float, tail: float) -> None:
        self.variance = variance
        self.counts = _possible(pairs).astype(np.float64)
        self.yes, self.no = self.counts.T
        self.people = self.yes + self.no
        self.clear = self.people > CLEAR_PEOPLE * math.sqrt(2 * variance)
        self.may_have_people = self.clear | (variance > 0)
        z = inference.critical(tail)
        self._low = inference.rate_low(self.yes, self.no, variance, z)
        self._high = inference.rate_high(self.yes, self.no, variance, z)

    def pair(self, group: int) -> inference.Pair:
        return int(self.yes[group]), int(self.no[group])

    def fraction(self, group: int) -> Fraction:
        return Fraction(int(self.yes[group]), int(self.people[group]))

    def estimate(self, group: int) -> float | None:
        return float(self.fraction(group)) if self.clear[group] else None

    def interval(self, group: int) -> Interval | None:
        if not self.may_have_people[group]:
            return None
        return _interval(self._low[group], self._high[group])


class _Table:
    """One grouping: its rates, its reference group and each group's comparison with that."""

    def __init__(
        self,
        grouping: Grouping,
        cells: NDArray[np.int64],
        variance: float,
        plan: AuditPlan,
        named: int | None,
        unmatched: int,
    ) -> None:
        self.grouping, self.groups, self.plan, self.named = grouping, grouping.groups, plan, named
        self.alpha = 1 - plan.confidence / 100
        pairs = cells.reshape(grouping.size + 1, -1, 2)  # group, outcome, selected or rejected
        outcomes, tail = pairs.shape[1], self.alpha / 2
        self.rates = rates = _Rates(pairs[1:].sum(axis=1), outcomes * variance, tail)
        self.by_outcome = [_Rates(pairs[1:, k], variance, tail) for k in range(outcomes)]
        self.undisclosed = tuple(_possible(pairs[:1].sum(axis=1))[0].tolist())
        # The unmatched may have had either decision.
        self.unknown = (self.undisclosed[0] + unmatched, self.undisclosed[1] + unmatched)

        self.known = max(int(pairs[1:].sum()), int(rates.people.max()))
        self.small = rates.people < math.ceil(SMALL_SHARE * self.known)
        self.excluded = self.small & plan.exclude_small
        if named is not None:
            self.excluded[named] = False
        # The groups that may truly be the reference. Noise can hide the one with the highest rate.
        self.rivals = np.flatnonzero(~self.excluded) if named is None else np.array([named])
        self.present = self.rivals[rates.may_have_people[self.rivals]]
        self.least_selected = CLEAR_SELECTED * math.sqrt(rates.variance)
        usable = rates.clear & (rates.yes > self.least_selected)
        self.reference: int | None = max(
            self.rivals[usable[self.rivals]].tolist(), key=rates.fraction, default=named
        )
        self.divisible = self.reference is not None and bool(usable[self.reference])

        # The ratio to the highest rate is the least of the ratios to every rival. Its lower bound
        # needs only the true reference's to hold, its upper bound every rival's (Bonferroni).
        self.choices = max(len(self.present) - 1, 1)
        self.z_high = inference.critical(tail / self.choices)
        self.low, self.high = inference.ratio_bounds(
            rates.yes, rates.no, rates.variance, self.present, inference.critical(tail), self.z_high
        )

    def row(self, group: int) -> Row:
        rates = self.rates
        figures: dict[str, Any] = {}
        if len(self.by_outcome) == 2:
            for name, subset in zip(("true", "false"), self.by_outcome, strict=True):
                figures[f"{name}_positive_rate"] = subset.estimate(group)
                figures[f"{name}_positive_interval"] = subset.interval(group)
        ratio = interval = None
        if not self.excluded[group] and rates.may_have_people[group]:
            ratio = self._ratio(group)
            figures |= self._tests(group)
            if self.divisible or rates.variance:
                interval, figures["undisclosed_range"] = self._bounds(group)
        return Row(
            grouping=self.grouping.name,
            group=" × ".join(self.groups[group]),
            categories=self.groups[group],
            people=int(rates.people[group]),
            selected=int(rates.yes[group]),
            share=rates.people[group] / self.known if self.known else None,
            rate=rates.estimate(group),
            rate_interval=rates.interval(group),
            impact_ratio=None if ratio is None else float(ratio),
            ratio_interval=interval,
            marks=self._marks(group, ratio, interval, figures.get("adjusted_p")),
            **figures,
        )

    def _ratio(self, group: int) -> Fraction | None:
        if self.reference is None or not self.divisible or not self.rates.clear[group]:
            return None
        reference_rate = self.rates.fraction(self.reference)
        if reference_rate * int(self.rates.people[group]) <= self.least_selected:
            return None
        return self.rates.fraction(group) / reference_rate

    def _bounds(self, group: int) -> tuple[Interval, Interval]:
        """The ratio's confidence interval, and its range given those who did not answer."""
        others = self.rivals[self.rivals != group]
        if not len(others):
            return _interval(1, 1), _interval(1, 1)
        cap = 1 if self.named is None else math.inf
        columns = self.present != group
        low, high = (bound[group, columns].min(initial=cap) for bound in (self.low, self.high))
        margin = self.z_high * math.sqrt(self.rates.variance)
        least, most = inference.undisclosed_bounds(
            self.rates.pair(group), self.rates.counts[others], self.unknown, margin
        )
        return _interval(low, high), _interval(min(least, cap), min(most, cap))

    def _tests(self, group: int) -> dict[str, float]:
        rates, reference = self.rates, self.reference
        if reference is None or reference == group or not rates.clear[[group, reference]].all():
            return {}
        sample = rates.pair(group), rates.pair(reference), rates.variance
        fisher_p = inference.fisher_test(*sample)
        tests = {"fisher_p": fisher_p, "adjusted_p": min(1.0, fisher_p * self.choices)}
        if z_test := inference.z_test(*sample):
            tests["z"], tests["z_p"] = z_test
        return tests

    def _marks(
        self, group: int, ratio: Fraction | None, interval: Interval | None, p: float | None
    ) -> tuple[Mark, ...]:
        threshold = Fraction(str(self.plan.threshold)) / 100  # so exactly four-fifths is not below
        wholly_below = bool(interval and interval.high is not None and interval.high < threshold)
        marks: dict[Mark, object] = {
            "reference": group == self.reference,
            "below_threshold": wholly_below if ratio is None else ratio < threshold,
            "uncertain": interval and interval.low < threshold and not wholly_below,
            "significant": p is not None and p < self.alpha,
            "small": self.small[group],
            "excluded": self.excluded[group],
            "hidden_by_noise": self.rates.variance and ratio is None and not self.excluded[group],
        }
        return tuple(mark for mark, applies in marks.items() if applies)


def _notes(report: AuditReport) -> tuple[str, ...]:
    supplied = report.basis + (" and outcomes" if report.has_outcomes else "")
    notes = [
        f"The {supplied} are as the modeler supplied them. The audit does not show that they "
        "are complete, or that they are the ones that were acted on."
    ]
    if report.basis == "scores":
        notes.append("Selected means a score above the median of all the audited people.")
    if report.rho is None:
        notes.append("The counts are exact. The cohort's notice told people that they could be.")
    else:
        notes.append(
            "Counts carry random noise that hides any one person's answers, so they need not add "
            f"up. Its standard deviation is {report.noise:.1f} on a number selected and "
            f"{report.noise * math.sqrt(2):.1f} on a number of people. Every interval and test "
            "allows for it."
        )
    if any("excluded" in row.marks for row in report.rows):
        notes.append("Groups under 2% of their table are left out of the impact ratios.")
    if report.unmatched:
        notes.append(
            "Decisions about people who gave no answers for audits, and who are in no table: "
            f"{report.unmatched:,}."
        )
    if report.without_decision:
        notes.append(
            "People in the cohort for whom the modeler supplied nothing, and who are in no table: "
            f"{report.without_decision:,}. Leaving people out can change every ratio."
        )
    return tuple(notes)
