"""What an audit is asked to show. It is fixed before anything is counted or spent."""

from dataclasses import dataclass
from datetime import date
from typing import Self

from pydantic import AwareDatetime, Field, model_validator

from blindfair import cells
from blindfair.documents.spellings import places_by_key
from blindfair.documents.terms import MAX_ATTRIBUTES, MAX_GROUPS, Grouping, Terms
from blindfair.errors import InputError, RefusedError
from blindfair.record import Name, Record

MIN_BUDGET = 0.001
_PART_OF_RESERVE = 0.75
_USUAL_BUDGET = 0.2  # earlier releases also wrote it into the plans of exact audits
MAX_APPLICATIONS = 8
MAX_TEXT = 5000
MAX_LEVELS = 32
_USUAL_LEVELS = 9
_USUAL_THRESHOLD = 80.0
_LARGEST_AMOUNT = 1e12
_NARROWEST_BOUNDS = 1e-6  # and as a fraction of their size


@dataclass(frozen=True)
class ResolvedPlan:
    groupings: tuple[Grouping, ...]
    references: tuple[int | None, ...]  # a place in each grouping's groups; None: none named
    rho: float | None  # what the ledger is charged; None: exact


class AuditPlan(Record):
    """What an audit counts and compares, and what its report says about the audited system.

    Args:
        groupings: The attributes and intersections to report on. By default it is each attribute by
            itself, and then the intersection of all if that fits.
        exact: Whether to count without noise, which only an exact cohort allows.
        budget: The fraction of each counted person's privacy budget to spend.
        max_applications: The most applications of one person. The noise grows in proportion.
        references: By attribute, a category to compare with as well, such as {"sex": "Male"}.
        threshold: Impact ratios under this percentage are flagged.
        confidence: The confidence of the intervals, in percent.
        exclude_small: Whether groups under 2% of their table get no ratio.
        by_job_category: Whether to report on each job category too, beside the overall tables.
        tool: The name of the audited system.
        bounds: For a table of amounts, such as prices or wages, their lower and upper bound.
        levels: Each amount is rounded at random to one of so many evenly spaced levels.
        data_source: Text for the report on where the data came from.
        period: Text for the report on when a loaded table's decisions were made.
        distribution_date: When the system came into use.
        exclusion_reason: Text for the report on why small groups are excluded.
        remarks: Any other text for the report.
        certificate: Audit the signed decisions under the certificate with this id, not a table.
        system: Or audit the signed decisions of the outside system with this name.
        since: Count signed decisions from this time on.
        until: Count signed decisions before this time.
    """

    groupings: tuple[tuple[Name, ...], ...] = Field(default=(), max_length=MAX_GROUPS)
    exact: bool = False
    budget: float | None = Field(default=None, ge=MIN_BUDGET, le=1)
    max_applications: int = Field(default=1, ge=1, le=MAX_APPLICATIONS)
    references: dict[Name, Name] = Field(default_factory=dict, max_length=MAX_ATTRIBUTES)
    threshold: float = Field(default=_USUAL_THRESHOLD, gt=0, le=100)
    confidence: float = Field(default=95.0, gt=0, le=99.99)
    exclude_small: bool = False
    by_job_category: bool = True
    tool: Name | None = None

    bounds: tuple[float, float] | None = None
    levels: int = Field(default=_USUAL_LEVELS, ge=2, le=MAX_LEVELS)

    data_source: str = Field(default="", max_length=MAX_TEXT)
    period: Name | None = None
    distribution_date: date | None = None
    exclusion_reason: str = Field(default="", max_length=MAX_TEXT)
    remarks: str = Field(default="", max_length=MAX_TEXT)

    certificate: Name | None = None
    system: Name | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None

    @property
    def live(self) -> bool:
        return bool(self.certificate or self.system)

    @property
    def amount_levels(self) -> tuple[float, ...]:
        """The amounts that the levels stand for, the lowest first. Empty without `bounds`."""
        if self.bounds is None:
            return ()
        (low, high), steps = self.bounds, self.levels - 1
        return (*(low + (high - low) * step / steps for step in range(steps)), high)

    @model_validator(mode="after")
    def _amounts(self) -> Self:
        if self.bounds is None:
            if self.levels != _USUAL_LEVELS:
                raise ValueError("levels apply only to amounts, so give bounds too")
            return self
        (low, high), size = self.bounds, max(map(abs, self.bounds))
        if size > _LARGEST_AMOUNT or high - low < _NARROWEST_BOUNDS * max(size, 1):
            raise ValueError("give the lower bound and then a clearly higher one, within ±10^12")
        if self.exact:
            raise ValueError(
                "an audit of amounts is always noisy, since exact counts of a rare level would "
                "reveal its people's answers"
            )
        if self.live:
            raise ValueError("signed decisions have no amounts, so leave the bounds out")
        if self.threshold != _USUAL_THRESHOLD:
            raise ValueError("a threshold applies only to rates, and not to amounts")
        return self

    @model_validator(mode="after")
    def _percentages(self) -> Self:
        if self.threshold <= 1:
            raise ValueError("the threshold is a percentage: write 80 for four-fifths")
        if self.confidence < 50:
            raise ValueError("the confidence is a percentage of at least 50: write 95")
        if len({cells.key(name) for name in self.references}) < len(self.references):
            raise ValueError("give each attribute at most one reference")
        return self

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.exclusion_reason and not self.exclude_small:
            raise ValueError("a reason for exclusions applies only if small groups are excluded")
        if self.certificate and self.system:
            raise ValueError("name either a certificate or an outside system")
        if (self.since or self.until) and not self.live:
            raise ValueError("`since` or `until` applies only to signed decisions")
        if self.period and self.live:
            raise ValueError("signed decisions have their own dates: give since and until instead")
        if self.since and self.until and self.since >= self.until:
            raise ValueError("the period must begin before it ends")
        return self

    def resolve(self, terms: Terms) -> ResolvedPlan:
        """Internal: check the plan against a cohort's terms. Each daemon does so before it spends.

        A plan without a budget gets that of people who have spent nothing yet.
        """
        if "audit" not in terms.purposes:
            raise RefusedError(f"Cohort {terms.name} is not for audits. Propose one that is.")
        if self.exact and not terms.privacy.exact:
            raise RefusedError(
                f"The people in cohort {terms.name} were promised noise. Ask for a noisy audit."
            )
        if self.exact and self.budget not in (None, _USUAL_BUDGET):
            raise InputError("An exact audit spends no budget. Leave the budget out.")
        groupings = terms.groupings(self.groupings or _usual_groupings(terms))
        if len({grouping.name for grouping in groupings}) < len(groupings):
            raise InputError("An attribute is named like an intersection. Audit them separately.")
        named = self._reference_categories(terms)
        references = tuple(_place(grouping, named) for grouping in groupings)
        used = {
            attribute.name
            for grouping, reference in zip(groupings, references, strict=True)
            for attribute in grouping.attributes
            if reference is not None
        }
        if unused := sorted(named.keys() - used):
            raise InputError(
                f"No table would use the reference for '{unused[0]}'. Audit that attribute by "
                "itself, or name a reference for every attribute of its intersection."
            )
        budget = self.budget or default_budget(terms.audit_reserve, 1)
        rho = None if self.exact else budget * terms.privacy.rho
        return ResolvedPlan(groupings, references, rho)

    def _reference_categories(self, terms: Terms) -> dict[str, str]:
        """`references`, spelt as the terms spell them."""
        named = {}
        for name, category in self.references.items():
            (attribute,) = terms.groupings([[name]])[0].attributes
            place = places_by_key(attribute.categories).get(cells.key(category))
            if place is None:
                raise InputError(
                    f"'{category}' is not a category of {attribute.name}. "
                    f"Choose from {', '.join(attribute.categories)}."
                )
            named[attribute.name] = attribute.categories[place]
        return named


def default_budget(reserve_left: float, budget_left: float) -> float:
    """What an audit spends if its plan does not say. All three are fractions of a person's budget.

    `reserve_left` is what most of the audit's people have left of the audit reserve, and
    `budget_left` what they have left in all.
    """
    budget = _PART_OF_RESERVE * min(reserve_left, budget_left)
    return round(max(budget, _USUAL_BUDGET) if budget_left >= _USUAL_BUDGET else budget, 9)


def _usual_groupings(terms: Terms) -> list[list[str]]:
    names = [attribute.name for attribute in terms.attributes]
    groups, intersections = 0, 1
    for attribute in terms.attributes:
        groups += len(attribute.categories)
        intersections *= len(attribute.categories)
    singles = [[name] for name in names]
    return [*singles, names] if groups + intersections <= MAX_GROUPS else singles


def _place(grouping: Grouping, named: dict[str, str]) -> int | None:
    if any(attribute.name not in named for attribute in grouping.attributes):
        return None
    return grouping.groups.index(tuple(named[attribute.name] for attribute in grouping.attributes))
