"""The regulator's choice of rules."""

from fractions import Fraction
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from blindfair.record import Name, Record
from blindfair.rules.covariance import CovarianceRule
from blindfair.rules.disclosure import DisclosureRule
from blindfair.rules.ratio import RatioRule
from blindfair.rules.rule import Rows, Rule, fraction_of


def _percentage(value: float) -> float:
    if round(value, 2) != value:
        raise ValueError("give it with at most two decimals")
    if 0 < value < 1:
        raise ValueError("it is a percentage: write 80 for four-fifths")
    return value


Percent = Annotated[float, Field(ge=0, le=100), AfterValidator(_percentage)]


class Policy(Record):
    """What a model must meet to be certified. A percentage of 0 requires nothing.

    Args:
        rule: The least ratio of two groups' acceptance rates, in percent. 80 is the four-fifths
            rule.
        equal_opportunity: The least ratio of their true-positive rates, in percent.
        equalised_odds: The same, for both true-positive and false-positive rates.
        min_disclosed: The percentage of people who must have disclosed each tested attribute.
        groupings: The attributes and intersections to test, such as [["sex"], ["sex", "race"]]. By
            default each attribute is tested by itself.
        min_group: Groups with fewer people are not compared.
        min_accepted: How many people in the groups the model must accept.
        min_refused: For a rule on labels, the percentage of labelled rows that it must refuse.
        covariance: A bound on the covariance of each group's indicator with the logit.
        valid_days: How long a certificate lasts.
    """

    rule: Percent = 80
    equal_opportunity: Percent = 0
    equalised_odds: Percent = 0
    min_disclosed: Percent = 0
    groupings: tuple[tuple[Name, ...], ...] = ()
    min_group: int = Field(default=30, ge=1, le=10**7)
    min_accepted: int = Field(default=10, ge=1, le=10**7)
    min_refused: Percent = 5
    covariance: float | None = Field(default=None, ge=0, le=10**6)
    valid_days: int = Field(default=365, ge=1, le=3650)

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not (self.rule or self.needs_labels) and self.covariance is None:
            raise ValueError(
                "a rule of 0 tests nothing unless equal opportunity, equalised odds or a "
                "covariance bound is set"
            )
        return self

    @property
    def ratio(self) -> Fraction:
        return fraction_of(self.rule)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Every rule must hold in every grouping."""
        rules: list[Rule] = []
        # Beside a covariance bound, a rule of 0 still asks for enough people and acceptances.
        if self.rule or self.covariance is not None:
            rules.append(self._ratio_rule(self.rule, "all"))
        if percent := max(self.equal_opportunity, self.equalised_odds):
            rules.append(self._ratio_rule(percent, "favourable"))
        if self.equalised_odds:
            rules.append(self._ratio_rule(self.equalised_odds, "unfavourable"))
        if self.min_disclosed:
            rules.append(DisclosureRule(self.min_disclosed))
        if self.covariance is not None:
            rules.append(CovarianceRule(self.covariance))
        return tuple(rules)

    @property
    def needs_labels(self) -> bool:
        """Whether the regulator's table must have a label column."""
        return bool(self.equal_opportunity or self.equalised_odds)

    @property
    def needs_exact(self) -> bool:
        return any(rule.needs_exact for rule in self.rules)

    def _ratio_rule(self, percent: float, rows: Rows) -> RatioRule:
        return RatioRule(percent, self.min_group, self.min_accepted, rows)
