"""Amounts, such as prices or wages, as the levels that an audit counts. The modeler does this."""

import numpy as np
from numpy.typing import NDArray

from blindfair.audit import AuditPlan
from blindfair_services.audit.protocol.layout import AmountShape
from blindfair_services.audit.report.inference import Floats
from blindfair_services.runtime.codes import Refusal

# Under this many amounts, their standard deviation would speak of single people.
MIN_FOR_DEVIATION = 30


def round_at_random(amounts: Floats, plan: AuditPlan) -> NDArray[np.uint8]:
    """The place of one of the two levels round each amount, with chances that keep the mean.

    An amount outside the plan's bounds counts as the nearer bound.
    """
    places = np.interp(amounts, plan.amount_levels, np.arange(plan.levels))
    lower = np.floor(places)
    rounded: NDArray[np.uint8] = (
        lower + (np.random.default_rng().random(len(places)) < places - lower)
    ).astype(np.uint8)
    return rounded


def describe(
    amounts: Floats, jobs: NDArray[np.uint8], job_categories: int, plan: AuditPlan
) -> AmountShape:
    """What the regulator is told of the whole table. `jobs` are places among the categories."""
    low, *_, high = plan.amount_levels
    # A refusal is free, so trying many bounds must show no more than a rounded median.
    median = _significant(float(np.quantile(amounts, 0.5, method="lower")), 2)
    if not _significant(low, 2) <= median <= _significant(high, 2):
        raise Refusal(
            "outside-bounds",
            f"Over half of the amounts are outside the audit's bounds of {low:g} to {high:g}. "
            "Agree on their unit with the regulator.",
        )
    bounded = amounts.clip(low, high)
    parts = [bounded, *(bounded[jobs == job] for job in range(job_categories))]
    return AmountShape(
        levels=plan.levels,
        below=int((amounts < low).sum()),
        above=int((amounts > high).sum()),
        deviations=[
            _significant(float(part.std(ddof=1)), 3) if len(part) >= MIN_FOR_DEVIATION else None
            for part in parts
        ],
    )


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
