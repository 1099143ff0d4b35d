"""The signed result of an audit. None stands for a figure that is undefined or hidden by noise."""

from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field

from blindfair.audit.plan import AuditPlan
from blindfair.audit.source import AnswersFrom, Basis, Source
from blindfair.documents.hand_off import LinksFrom
from blindfair.documents.signing import SignedDocument
from blindfair.record import Record

Mark = Literal[
    "highest",  # the group whose rate the impact ratios divide by
    "reference",  # the group that the plan named, or else the highest
    "below_threshold",  # the impact ratio, or else its whole interval, is under the threshold
    "uncertain",  # the interval has values on both sides of the threshold
    "significant",  # adjusted_p is under 1 - confidence
    "true_positive_below_threshold",
    "false_positive_below_threshold",
    "small",  # under 2% of the people in its table
    "excluded",  # small, and left out of the ratios as the plan asked
    "hidden_by_noise",  # too few people or selections to estimate a ratio through the noise
]
RuleFinding = Literal["holds", "broken", "unclear"]


class Parties(NamedTuple):
    modeler: str
    regulator: str


class Interval(Record):
    low: float
    high: float | None  # None: no upper bound

    def is_below(self, value: float) -> bool:
        return self.high is not None and self.high < value


class Band(Record):
    """The part of a group whose amounts were rounded to one level, with its interval."""

    proportion: float
    low: float
    high: float


class Row(Record):
    job_category: str | None = None  # None: overall
    grouping: str
    group: str
    categories: tuple[str, ...]
    people: int | None
    selected: int | None
    share: float | None = None
    rate: float | None = None
    rate_interval: Interval | None = None
    impact_ratio: float | None = None  # to the highest rate; in version 1, to the reference
    ratio_interval: Interval | None = None
    undisclosed_range: Interval | None = None
    reference_ratio: float | None = None  # to the group that the plan named
    reference_interval: Interval | None = None
    z: float | None = None
    z_p: float | None = None
    fisher_p: float | None = None
    adjusted_p: float | None = None
    true_positive_rate: float | None = None
    true_positive_interval: Interval | None = None
    true_positive_ratio: float | None = None
    true_positive_ratio_interval: Interval | None = None
    false_positive_rate: float | None = None
    false_positive_interval: Interval | None = None
    false_positive_ratio: float | None = None
    false_positive_ratio_interval: Interval | None = None
    precision: float | None = None  # the proportion with a positive outcome, of those selected
    precision_interval: Interval | None = None
    # An audit of amounts has these in place of `selected`, the rates and the ratios.
    mean: float | None = None
    mean_interval: Interval | None = None
    gap: float | None = None  # the mean, less that of the reference
    gap_interval: Interval | None = None
    standardised_difference: float | None = None  # the gap, in standard deviations of the amounts
    bands: tuple[Band, ...] = ()  # one for each of the plan's `amount_levels`
    marks: tuple[Mark, ...] = ()


AMOUNT_FIELDS = ("mean", "mean_interval", "gap", "gap_interval", "standardised_difference", "bands")


class OutsideBounds(Record):
    """How many of the modeler's amounts were counted as the nearer bound, by its own count."""

    below: int
    above: int


class Coverage(Record):
    """Whom one table covers."""

    job_category: str | None
    grouping: str
    assessed: int  # everyone with a decision
    unknown: int  # of those, the ones in no group: they declined the question, or never answered
    never_answered: int
    noise: float  # the standard deviation of the noise on one group's number selected


class NoisyTable(Record):
    """One table's counts as the protocol released them, each with independent noise.

    The rows of a report are fitted to all of these. Add these, not the rows, to pool reports.
    """

    job_category: str | None  # None: overall
    attributes: tuple[str, ...]
    cells: tuple[tuple[str | None, ...], ...]  # a category in each attribute; None: undisclosed
    counts: dict[str, tuple[int, ...]]  # for each case, such as "selected", a count in each cell
    variance: float  # of the noise on each count


class LogGap(Record):
    """A time for which the modeler lost its log, as when it went back to an older backup."""

    since: AwareDatetime
    until: AwareDatetime
    closed: bool  # the modeler states that it has put every decision back from its receipts

    def describe(self) -> str:
        return f"between {self.since:%Y-%m-%d %H:%M} and {self.until:%Y-%m-%d %H:%M %Z}"


class Live(Record):
    """What an audit of signed decisions adds. The counts are the modeler's daemon's."""

    since: AwareDatetime | None
    until: AwareDatetime
    logged_since: AwareDatetime  # the first such decision that the modeler logged for this cohort
    over_cap: int  # decisions left out, as their person had already had the most that count
    withdrawn: int  # decisions left out, as their person has withdrawn
    outside_schema: int | None  # None if there is no schema, or for under 30 decisions
    certificate_digest: str | None = None
    rule: float | None = None  # the certificate's, in percent
    rule_finding: RuleFinding | None = None  # never "holds" while a gap is open
    gaps: tuple[LogGap, ...] = ()  # those in the period; before version 3, none were recorded

    @property
    def open_gaps(self) -> list[LogGap]:
        return [gap for gap in self.gaps if not gap.closed]


class AuditReport(SignedDocument):
    format: Literal["blindfair.audit-report"] = "blindfair.audit-report"
    version: Literal[1, 2, 3] = 3
    id: str | None = None  # by which the outcome of a challenge names this audit
    cohort: str
    cohort_id: str
    template: str | None = None
    modeler: str
    regulator: str
    issued: AwareDatetime
    plan: AuditPlan
    basis: Basis
    source: Source = Field(default_factory=Source)
    answers_from: AnswersFrom | None = None  # None: the cohort is older than this record
    links_from: LinksFrom = "regulator"
    live: Live | None = None
    outside_bounds: OutsideBounds | None = None  # for an audit of amounts
    has_outcomes: bool
    people: int  # applications that were counted
    unmatched: int  # applications of people who gave no answers for audits
    without_decision: int  # people of the cohort, of any period, who answered and are not in it
    over_budget: int = 0  # people left out of every figure, as they had too little budget left
    rho: float | None  # None: exact
    noise: float  # that of the first table
    undisclosed: dict[str, int]  # by grouping: counted, but declined the question
    coverage: tuple[Coverage, ...] = ()  # read it through `tables`
    rows: tuple[Row, ...]
    pooled: tuple[str, ...] = ()  # job categories that were too small for exact counts of their own
    noisy_tables: tuple[NoisyTable, ...] = ()  # none if exact, or before version 3
    notes: tuple[str, ...]

    @property
    def parties(self) -> Parties:
        """What this report calls the two parties."""
        hiring = self.template == "local-law-144"
        return Parties("employer", "auditor") if hiring else Parties("modeler", "regulator")

    @property
    def tables(self) -> tuple[Coverage, ...]:
        """An entry for each table, the overall ones first."""
        if self.version > 1:
            return self.coverage
        return tuple(
            Coverage(
                job_category=None,
                grouping=grouping,
                assessed=self.people + self.unmatched,
                unknown=declined + self.unmatched,
                never_answered=self.unmatched,
                noise=self.noise,
            )
            for grouping, declined in self.undisclosed.items()
        )

    def describe_others(self) -> str:
        """Internal: what `without_decision` shows, and what it does not."""
        return (
            f"People who have answered but are not in this audit: {self.without_decision:,}. They "
            "may have applied in another period or for something else, or be waiting for a "
            "decision. If any belong here, leaving them out can change every ratio."
        )

    def table(self, grouping: str, job_category: str | None = None) -> list[Row]:
        """Pick one table out of the report.

        Args:
            grouping: An attribute's name, or an intersection's, such as "sex × race".
            job_category: A job category, or None for all applications together.

        Returns:
            One row for each group, or none if the report has no such table.
        """
        wanted = (grouping, job_category)
        return [row for row in self.rows if (row.grouping, row.job_category) == wanted]
