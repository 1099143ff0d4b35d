"""What the audit of a period counts. The terms fix all of it, so the modeler cannot add noise.

Each person has one slot, in one of three classes. They count as refused if any of their decisions
was a refusal: so no acceptance that is signed beside it hides one, and a refusal's receipt is
enough to show that its person was miscounted.
"""

import numpy as np
from numpy.typing import NDArray

from blindfair.audit import AuditPlan, ResolvedPlan
from blindfair.documents.terms import Terms
from blindfair.monitoring.history import CASES, Totals
from blindfair_services.audit.protocol.counting import Indexes
from blindfair_services.audit.protocol.layout import CountLayout, Shape
from blindfair_services.cohorts import matching
from blindfair_services.cohorts.shares import Bytes

_SELECTED, _REJECTED, _NO_DECISION = 1, 2, 3  # a slot's index: 1 + the place among `CASES`


class _PeriodShape(Shape):
    @property
    def case_names(self) -> list[str]:
        return list(CASES)


def layout_of(terms: Terms) -> CountLayout:
    """The groupings that the policy tests, always with noise, and with no job categories."""
    groupings = terms.groupings(terms.policy.groupings)
    rho = terms.period_budget * terms.privacy.rho
    resolved = ResolvedPlan(groupings, (None,) * len(groupings), rho)
    return CountLayout(AuditPlan(by_job_category=False), resolved, _PeriodShape())


def indexes_of(people: Bytes, subjects: Bytes, favourable: NDArray[np.bool_]) -> Indexes:
    """The slots of the sorted `people`, given a subject for each decision."""
    person = matching.find(subjects, people)
    indexes = np.full((1, len(people)), _NO_DECISION, np.uint16)
    indexes[0, person[person >= 0]] = _SELECTED
    indexes[0, person[(person >= 0) & ~favourable]] = _REJECTED
    return indexes


def totals_of(subjects: Bytes, favourable: NDArray[np.bool_]) -> Totals:
    """The people behind these decisions, by the same rule.

    They are rounded to tens. If only a few did not answer, exact ones would show their decisions.
    """
    people = subjects.view("V16")[:, 0]
    refused = len(np.unique(people[~favourable]))
    accepted = len(np.unique(people)) - refused
    return Totals(accepted=round(accepted, -1), refused=round(refused, -1))
