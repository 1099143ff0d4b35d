"""The modeler's signed record of a search for a less discriminatory model."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from blindfair.documents.signing import SignedDocument
from blindfair.record import Name, Record

Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
FamilyName = Literal["scorecard", "trees", "linear"]


class Candidate(Record):
    accuracy: Share  # on rows whose labels the candidate was not fitted to
    accuracy_error: Share  # one standard error
    acceptance: Share  # of everyone who took part
    ratio: Percent  # the estimated p%, in the grouping where it is lowest
    ratio_low: Percent  # the range of p% to expect on as many fresh people, noise included
    ratio_high: Percent
    auc: Share | None = None  # on the same rows as the accuracy
    bad_rate: Share | None = None  # unfavourable labels among those of them that it accepts
    true_positive_ratio: Percent | None = None  # estimated only if a rule needs it
    false_positive_ratio: Percent | None = None
    pass_chance: Share | None = None  # in one certification on as many fresh people


class ModelInUse(Candidate):
    name: Name


class StandIn(Record):
    """A feature that nearly gives an attribute away."""

    column: Name
    attribute: Name


class Frontier(SignedDocument):
    """Candidates run from the unconstrained model to the fairest. Version 1 was not signed."""

    format: Literal["blindfair.frontier"] = "blindfair.frontier"
    version: Literal[1, 2] = 2
    cohort: str | None = None
    job: str | None = None
    created: AwareDatetime | None = None
    rule: Percent
    equal_opportunity: Percent = 0
    equalised_odds: Percent = 0
    family: FamilyName = "linear"
    approval_rate: Share | None = None
    monotone: dict[Name, Literal[1, -1]] = Field(default_factory=dict)
    stand_ins: tuple[StandIn, ...] = ()
    withheld: list[Name] = Field(default_factory=list)  # the stand-ins that no candidate reads
    kept: tuple[Name, ...] = ()  # features that the modeler asked to use, stand-ins or not
    people: int = Field(ge=1)
    rho: float = Field(gt=0)  # the zero-concentrated privacy that the training spent
    groupings: tuple[str, ...]
    chosen: int = Field(ge=0)
    met: bool  # whether the chosen candidate meets the rules with a margin for noise and sampling
    warnings: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = Field(min_length=1)
    in_use: tuple[ModelInUse, ...] = ()

    @model_validator(mode="after")
    def _chosen_exists(self) -> Self:
        if self.chosen >= len(self.candidates):
            raise ValueError("chosen must be the position of a candidate")
        return self

    @property
    def choice(self) -> Candidate:
        return self.candidates[self.chosen]
