"""What targeted training found: each candidate model's accuracy and estimated p%."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from blindfair.documents.signing import Document
from blindfair.record import Record

Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]


class Candidate(Record):
    accuracy: Share  # on rows whose labels the candidate was not fitted to
    accuracy_error: Share  # one standard error
    acceptance: Share  # of everyone who took part
    ratio: Percent  # the estimated p%, in the grouping where it is lowest
    ratio_low: Percent  # the range of p% to expect on as many fresh people, noise included
    ratio_high: Percent


class Frontier(Document):
    """Candidates run from the unconstrained model to the most tightly constrained one."""

    format: Literal["blindfair.frontier"] = "blindfair.frontier"
    version: Literal[1] = 1
    rule: Percent
    people: int = Field(ge=1)
    rho: float = Field(gt=0)  # the zero-concentrated privacy that the training spent
    groupings: tuple[str, ...]
    chosen: int = Field(ge=0)
    met: bool  # whether the chosen candidate meets the rule with a margin for noise and sampling
    warnings: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _chosen_exists(self) -> Self:
        if self.chosen >= len(self.candidates):
            raise ValueError("chosen must be the position of a candidate")
        return self

    @property
    def choice(self) -> Candidate:
        return self.candidates[self.chosen]
