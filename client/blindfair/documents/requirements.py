"""What a modeler asks of a targeted training. This stays with the modeler's daemon."""

from typing import Literal, Self

from pydantic import Field, model_validator

from blindfair import cells
from blindfair.documents.frontier import FamilyName, Percent
from blindfair.errors import InputError
from blindfair.record import Name, Record

MAX_IN_USE = 8


class InUse(Record):
    """A model, or else the column `name` of the training table, which holds decisions."""

    name: Name
    model_json: str | None = Field(default=None, repr=False)


class Requirements(Record):
    version: Literal[1, 2] = 2
    family: FamilyName | None = None  # a scorecard, unless a sealed method is asked for
    keep: tuple[Name, ...] = ()
    monotone: dict[Name, Literal["increasing", "decreasing"]] = Field(default_factory=dict)
    approval_rate: float | None = None
    equal_opportunity: Percent | None = None  # None: the cohort's
    equalised_odds: Percent | None = None
    against: tuple[InUse, ...] = Field(default=(), max_length=MAX_IN_USE)
    validation: Name | None = None  # the name of a loaded table

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.approval_rate is not None and not 0 < self.approval_rate < 1:
            raise ValueError("the approval rate is a proportion between 0 and 1: write 0.7 for 70%")
        if len(set(map(cells.key, self.monotone))) < len(self.monotone):
            raise ValueError("give each monotone column once")
        if len({model.name for model in self.against}) < len(self.against):
            raise ValueError("the models in use need different names")
        return self

    def asks_the_same(self, other: "Requirements") -> bool:
        return self.model_copy(update={"version": other.version}) == other

    def refuse_for(self, method: str) -> None:
        """Raise if any is set that the paper's methods cannot honour."""
        given = self.model_dump(exclude={"version"}, exclude_defaults=True)
        if named := [name for name in given if (name, given[name]) != ("family", "linear")]:
            raise InputError(
                f"The {method} method fits a linear model under a constraint, and takes no "
                f"{' or '.join(named)}. Leave that out, or use targeted training."
            )
