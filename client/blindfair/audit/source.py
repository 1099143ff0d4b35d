"""What the modeler says about the decisions that it brings to an audit."""

from typing import Literal, Self

from pydantic import Field, model_validator

from blindfair import cells
from blindfair.record import Name, Record

MAX_JOB_CATEGORIES = 50
MAX_DECISION_VALUES = 12

Basis = Literal["decisions", "scores", "amounts"]
# "people": each answer came by itself. "records": someone who held answers loaded some or all.
AnswersFrom = Literal["people", "records"]


class Source(Record):
    """The meaning of a table. One that was loaded with 0.1.0 has no names."""

    column: Name | None = None
    favourable: Name | None = Field(default=None, description="for numbers, 'high' or 'low'")
    # Of a column with more than two values: any further favourable ones, and all the rest.
    also_favourable: tuple[Name, ...] = Field(default=(), max_length=MAX_DECISION_VALUES)
    unfavourable: tuple[Name, ...] = Field(default=(), max_length=MAX_DECISION_VALUES)
    outcome_column: Name | None = None
    positive: Name | None = None
    job_categories: tuple[Name, ...] = Field(default=(), max_length=MAX_JOB_CATEGORIES)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({cells.key(name) for name in self.job_categories}) < len(self.job_categories):
            raise ValueError("job categories must differ")
        return self
