"""The applications that the modeler brings to an audit. They never leave the modeler."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindfair.audit import AuditPlan
from blindfair.audit.source import Basis, Source
from blindfair.v1.operator_pb2 import TABLE_KIND_AMOUNTS, TABLE_KIND_SCORES
from blindfair_services.audit import rounding
from blindfair_services.audit.protocol.counting import Indexes
from blindfair_services.audit.protocol.layout import (
    WITHOUT_OUTCOMES,
    AmountShape,
    Case,
    LogShape,
    Shape,
)
from blindfair_services.cohorts import matching
from blindfair_services.cohorts.shares import Bytes
from blindfair_services.cohorts.tables import StoredTable
from blindfair_services.decisions.decision_log import Logged
from blindfair_services.runtime.codes import Refusal

# Under this many decisions, a count of those outside the schema would speak of single people.
_MIN_FOR_SCHEMA_COUNT = 30

_ALL_CASES = [
    Case(selected, outcome) for outcome in (True, False, None) for selected in (True, False)
]


@dataclass(frozen=True, repr=False)
class Applications:
    """One entry an application. A person may have several."""

    subjects: Bytes
    jobs: NDArray[np.uint8]  # places in `source.job_categories`
    cases: NDArray[np.uint8]  # places in `_ALL_CASES`, or among the levels of amounts
    basis: Basis
    source: Source
    log: LogShape | None = None
    amounts: AmountShape | None = None

    @classmethod
    def from_table(cls, table: StoredTable, plan: AuditPlan) -> Self:
        rows = np.arange(table.rows)
        source = Source.from_json(table.about_json or "{}")
        values, jobs = table.values(rows), table.job_categories(rows)
        if not plan.by_job_category:
            source, jobs = source.model_copy(update={"job_categories": ()}), np.zeros_like(jobs)
        if table.kind == TABLE_KIND_AMOUNTS:
            if plan.bounds is None:
                raise Refusal("amounts", "The table holds amounts, and the audit gives no bounds.")
            amounts = rounding.describe(values, jobs, len(source.job_categories), plan)
            levels = rounding.round_at_random(values, plan)
            return cls(table.subjects, jobs, levels, "amounts", source, amounts=amounts)
        if plan.bounds is not None:
            raise Refusal("no-amounts", "The audit is of amounts. Load the table with --amount.")
        if scores := table.kind == TABLE_KIND_SCORES:
            selected = above_median(-values if source.favourable == "low" else values)
        else:
            selected = values == 1
        cases = _cases(selected, None)
        if table.has_labels:
            known = np.where(table.labels(rows), _cases(selected, True), _cases(selected, False))
            cases = np.where(table.labelled(rows), known, cases)
        return cls(table.subjects, jobs, cases, "scores" if scores else "decisions", source)

    @classmethod
    def from_log(cls, logged: Logged, plan: AuditPlan) -> Self:
        """A person's first few different decisions. The same one given again counts once."""
        if not plan.by_job_category:  # first, or one slot could answer for two receipts
            logged = replace(logged, jobs=np.zeros_like(logged.jobs), job_categories=())
        person = np.unique(logged.subjects.view("V16")[:, 0], return_inverse=True)[1]
        answer = np.stack([person, logged.jobs, logged.favourable], axis=1)
        different = np.sort(np.unique(answer, axis=0, return_index=True)[1])
        kept = different[_ranks(person[different]) < plan.max_applications]
        outside = int(logged.outside_schema[different].sum())
        log = LogShape(
            logged_since=logged.first,
            over_cap=len(different) - len(kept),
            withdrawn=logged.withdrawn,
            outside_schema=outside if len(different) >= _MIN_FOR_SCHEMA_COUNT else None,
            gaps=logged.gaps,
        )
        cases = _cases(logged.favourable[kept], None)
        source = Source(job_categories=logged.job_categories)
        return cls(logged.subjects[kept], logged.jobs[kept], cases, "decisions", source, log)

    def arrange(
        self, people: Bytes, slots: int, over_budget: Bytes | None = None
    ) -> tuple[Shape, Indexes]:
        """Put the applications of `people`, which is sorted, into their slots.

        The others are unmatched, but for those of the sorted `over_budget`, who did answer.
        """
        person = matching.find(self.subjects, people)
        matched, unmatched = person >= 0, person < 0
        if over_budget is not None:
            unmatched &= matching.find(self.subjects, over_budget) < 0
        slot = _ranks(person[matched])
        if (most := int(slot.max(initial=0)) + 1) > slots:
            raise Refusal(
                "applications",
                f"Someone has {most} applications, and the audit allows {slots}. The regulator "
                "must raise --max-applications, or you must load fewer.",
            )
        occurring: tuple[Case, ...] = ()
        places = self.cases
        if self.amounts is None:
            occurring = _occurring(self.cases)  # of everyone: the regulator has a say in `people`
            kept = np.array([case in occurring for case in _ALL_CASES])
            places = (np.cumsum(kept) - 1).astype(np.uint8)[self.cases]
        jobs = max(len(self.source.job_categories), 1)
        shape = Shape(
            basis=self.basis,
            source=self.source,
            cases=occurring,
            unmatched=np.bincount(self.jobs[unmatched], minlength=jobs).tolist(),
            log=self.log,
            amounts=self.amounts,
        )
        classes = self.jobs.astype(np.int64) * len(shape.case_names) + places
        indexes = np.zeros((slots, len(people)), np.uint16)
        indexes[slot, person[matched]] = 1 + classes[matched]
        return shape, indexes


def above_median(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    # No score lies between the two middle ones, so the lower serves and nothing is rounded.
    above: NDArray[np.bool_] = scores > np.quantile(scores, 0.5, method="lower")
    return above


def _cases(selected: NDArray[np.bool_], outcome: bool | None) -> NDArray[np.uint8]:
    yes, no = (_ALL_CASES.index(Case(decision, outcome)) for decision in (True, False))
    return np.where(selected, np.uint8(yes), np.uint8(no))


def _occurring(cases: NDArray[np.uint8]) -> tuple[Case, ...]:
    """The cases that occur, and at least one for each decision."""
    found = {_ALL_CASES[place] for place in np.flatnonzero(np.bincount(cases))}
    decisions = {case.selected for case in found}
    found |= {case for case in WITHOUT_OUTCOMES if case.selected not in decisions}
    return tuple(case for case in _ALL_CASES if case in found)


def _ranks(person: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each entry, how many earlier ones are of the same person."""
    order = np.argsort(person, kind="stable")
    ranks = np.empty(len(person), np.int64)
    ranks[order] = np.arange(len(person)) - np.searchsorted(person[order], person[order])
    return ranks
