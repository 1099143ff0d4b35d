"""The signed result of an audit. None stands for a figure that is undefined."""

from typing import Literal

from pydantic import AwareDatetime

from blindfair.audit.decisions import Basis
from blindfair.audit.plan import AuditPlan
from blindfair.documents.signing import SignedDocument
from blindfair.record import Record

Mark = Literal[
    "reference",  # the group that the others are compared with
    "below_threshold",  # the impact ratio, or else its whole interval, is under the threshold
    "uncertain",  # the interval has values on both sides of the threshold
    "significant",  # adjusted_p is under 1 - confidence
    "small",  # under 2% of the people in its table
    "excluded",  # small, and left out of the ratios as the plan asked
    "hidden_by_noise",  # too few people or selections to estimate a ratio through the noise
]


class Interval(Record):
    low: float
    high: float | None  # None: no upper bound


class Row(Record):
    grouping: str
    group: str
    categories: tuple[str, ...]
    people: int
    selected: int
    share: float | None = None
    rate: float | None = None
    rate_interval: Interval | None = None
    impact_ratio: float | None = None
    ratio_interval: Interval | None = None
    undisclosed_range: Interval | None = None
    z: float | None = None
    z_p: float | None = None
    fisher_p: float | None = None
    adjusted_p: float | None = None
    true_positive_rate: float | None = None
    true_positive_interval: Interval | None = None
    false_positive_rate: float | None = None
    false_positive_interval: Interval | None = None
    marks: tuple[Mark, ...] = ()


class AuditReport(SignedDocument):
    format: Literal["blindfair.audit-report"] = "blindfair.audit-report"
    version: Literal[1, 2] = 2
    cohort: str
    cohort_id: str
    modeler: str
    regulator: str
    issued: AwareDatetime
    plan: AuditPlan
    basis: Basis
    has_outcomes: bool
    people: int  # who were audited
    unmatched: int  # decisions about people who are not in the cohort, or not for audits
    without_decision: int  # people in the cohort for whom the modeler gave no decision
    rho: float | None  # None: exact
    noise: float  # the standard deviation of the noise on a number selected
    undisclosed: dict[str, int]  # by grouping
    rows: tuple[Row, ...]
    notes: tuple[str, ...]

    def table(self, grouping: str) -> list[Row]:
        return [row for row in self.rows if row.grouping == grouping]
