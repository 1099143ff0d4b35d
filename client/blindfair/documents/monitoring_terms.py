"""The part of a cohort's terms that has its live decisions audited every month."""

import math
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from blindfair import cells
from blindfair.record import Name, Record

MONTH_DAYS = 32  # the longest month, and a day for its audit
_USUAL_WAIT_DAYS = 30


class Monitored(NamedTuple):
    """A kind of decision, across its certificates, or an outside system."""

    name: str
    is_system: bool = False

    @property
    def key(self) -> str:
        """The same for every spelling of the name."""
        return f"monitored {'system' if self.is_system else 'kind'} {cells.key(self.name)}"


class Monitoring(Record):
    """What the regulator's daemon audits by itself, for the people who first answer in each month.

    Args:
        decisions: Which of the cohort's kinds of decision. By default it is all of them, if the
            cohort is for certification.
        systems: The names of outside systems whose signed decisions are monitored too.
        wait_days: How long after a month's end it is audited, so that its people have decisions.
        budget: The fraction of each monitored person's privacy budget that no other job can spend.
            It is divided equally among the kinds and systems.
        min_share: The standing `holds` covers the groups with at least this percentage of people.
        questions: How often in a month people may ask how they were counted without a receipt.
            The regulator's operator may ask as often.
        questions_percent: Or this percentage of the month's people, if that is more.
    """

    decisions: tuple[Name, ...] | None = Field(default=None, max_length=32)
    systems: tuple[Name, ...] = Field(default=(), max_length=32)
    wait_days: int = Field(default=_USUAL_WAIT_DAYS, ge=0, le=365)
    budget: float = Field(default=0.5, ge=0.1, le=1)
    min_share: float = Field(default=5, ge=1, le=25)
    questions: int = Field(default=100, ge=0, le=10**6)
    questions_percent: float = Field(default=2, ge=0, le=100)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for names in (self.decisions or (), self.systems):
            if len(set(map(cells.key, names)) - {""}) < len(names):
                raise ValueError("name each kind or system once, and leave none blank")
        return self

    def ration(self, people: int) -> int:
        """Internal: the questions in one pool, in a month in which so many `people` answered."""
        return max(self.questions, math.floor(people * self.questions_percent / 100))


def usual_monitoring(retention_days: int | None) -> Monitoring | None:
    """With a wait that ends before any answer is erased. None if answers do not last a month."""
    wait = min(_USUAL_WAIT_DAYS, (retention_days or math.inf) - MONTH_DAYS)
    return Monitoring(wait_days=wait) if wait >= 0 else None
