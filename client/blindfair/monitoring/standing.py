"""What monitoring shows about a certificate, a kind of decision or an outside system."""

from typing import Literal

from pydantic import AwareDatetime

from blindfair.record import Record

Finding = Literal["unchecked", "unclear", "holds", "broken"]
Cause = Literal[
    # broken
    "shortfall",
    # unchecked
    "not-monitored",
    "not-audited",
    "overdue",
    "ended",
    "not-in-force",
    "no-answers",
    # unclear
    "rule-not-checkable",
    "miscounted",
    "not-shown",
    "lost",
    "no-groups",
    "too-close",
    "few-recent",
    "recent-shortfall",
    "no-decision",
    "response-rates",
    "missing-shares",
    # holds, and remarks that may go with any finding
    "met",
    "small-groups",
    "own-sample",
    "from-records",
]


class Reason(Record):
    cause: Cause
    sentence: str  # for the public


class Group(Record):
    grouping: str  # such as "sex" or "sex × race"
    name: str  # such as "Female"


class Ratio(Record):
    """The lowest rate of favourable decisions over the highest, among the covered groups.

    It is a fraction, where 0.8 is four-fifths. The interval has a confidence of 95% for this one
    figure, which is less than a finding needs.
    """

    since: AwareDatetime
    until: AwareDatetime
    people: int
    reports: tuple[str, ...]  # their ids
    ratio: float | None  # None: too few people to estimate it through the noise
    low: float
    high: float
    lowest: Group | None
    highest: Group | None


class Standing(Record):
    finding: Finding
    headline: str  # one sentence for the public
    reasons: tuple[Reason, ...]  # the one that decided comes first
    as_of: AwareDatetime  # the time for which it was worked out
    rule: float | None = None  # in percent
    own_sample: bool = False  # the modeler chose who was asked
    covered: tuple[Group, ...] = ()  # the groups that `holds` speaks of, or would
    not_covered: tuple[Group, ...] = ()
    ratios: tuple[Ratio, ...] = ()  # of each audited period of the kind, the earliest first
    pooled: Ratio | None = None  # of the periods that decided
    next_due: AwareDatetime | None = None  # when the next report is or was due
