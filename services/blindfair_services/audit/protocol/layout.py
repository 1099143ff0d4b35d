"""What an audit counts: the public shape of its inputs and of its tables.

A person has a fixed number of *slots*, each of which holds one application or none. An application
is in one *class*: a job category and a case. A *table* puts each person in exactly one of its
*cells*, by their answers. An audit counts the applications of each class in each cell.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, Field, model_validator

from blindfair.audit.plan import AuditPlan, ResolvedPlan
from blindfair.audit.report import LogGap
from blindfair.audit.source import Basis, Source
from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair.record import Record
from blindfair.tables.limits import MAX_ROWS

# Past this many cells, a coarse table would add up more noise than paying for each table costs.
MAX_FINEST_CELLS = 64
MAX_COUNTS = 1 << 14
MAX_REPORT_ROWS = 1 << 11

Count = Annotated[int, Field(ge=0, le=MAX_ROWS)]
Counts = NDArray[np.int64]
Table = tuple[Grouping, ...]  # its axes. Along each, place 0 is "in none of the groups".


class Case(NamedTuple):
    selected: bool
    outcome: bool | None = None


WITHOUT_OUTCOMES = (Case(True), Case(False))


class LogShape(Record):
    logged_since: AwareDatetime
    over_cap: Count
    withdrawn: Count
    outside_schema: Count | None
    gaps: tuple[LogGap, ...] = ()


class Shape(Record):
    """All that the modeler tells the regulator about its decisions."""

    basis: Basis = "decisions"
    source: Source = Field(default_factory=Source)
    cases: tuple[Case, ...] = WITHOUT_OUTCOMES  # only those that occur, since each adds noise
    unmatched: tuple[Count, ...] = (0,)  # for each job category, applications without answers
    log: LogShape | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.cases)) < len(self.cases):
            raise ValueError("cases must differ")
        if {case.selected for case in self.cases} != {True, False}:
            raise ValueError("there must be a case for each decision")
        if len(self.unmatched) != self.jobs:
            raise ValueError("each job category needs its count of unmatched applications")
        if self.log and (self.cases != WITHOUT_OUTCOMES or self.basis != "decisions"):
            raise ValueError("a log holds only decisions")
        return self

    def outline(self) -> Self:
        """Without the counts. Only this is sent before the regulator has paid."""
        blank = {"over_cap": 0, "withdrawn": 0, "outside_schema": None}
        log = self.log and self.log.model_copy(update=blank)
        return self.model_copy(update={"unmatched": (0,) * self.jobs, "log": log})

    @property
    def jobs(self) -> int:
        return max(len(self.source.job_categories), 1)

    @property
    def classes(self) -> int:
        return self.jobs * len(self.cases)

    @property
    def index_bits(self) -> int:
        """A slot holds 1 + job category × cases + case. Any other value is an empty slot."""
        return self.classes.bit_length()


@dataclass(frozen=True)
class CountLayout:
    plan: AuditPlan
    resolved: ResolvedPlan
    shape: Shape

    def __post_init__(self) -> None:
        groups = sum(grouping.size for grouping in self.resolved.groupings)
        rows = groups * (1 + len(self.shape.source.job_categories))
        if self.shape.classes * self.cells > MAX_COUNTS or rows > MAX_REPORT_ROWS:
            raise InputError(
                f"An audit holds at most {MAX_COUNTS:,} counts and {MAX_REPORT_ROWS:,} rows. "
                "Use fewer groups or job categories."
            )
        if self.plan.live != (self.shape.log is not None):
            raise InputError("The decisions are not of the kind that the plan asks for.")

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        """The finest grouping alone if the others can be added up from it, or else each one."""
        groupings = self.resolved.groupings
        finest = max(groupings, key=lambda grouping: len(grouping.attributes))
        axes = tuple(
            Grouping((attribute,), (offset,))
            for attribute, offset in zip(finest.attributes, finest.offsets, strict=True)
        )
        holds_all = all(set(grouping.offsets) <= set(finest.offsets) for grouping in groupings)
        if holds_all and len(groupings) > 1 and cells_in(axes) <= MAX_FINEST_CELLS:
            return (axes,)
        return tuple((grouping,) for grouping in groupings)

    @property
    def cells(self) -> int:
        return sum(map(cells_in, self.tables))

    @property
    def first_cells(self) -> int:
        return cells_in(self.tables[0])

    @property
    def variance(self) -> float:
        """Of the noise on one count: Δ²/(2ρ), or 0 for an exact audit.

        Other answers move each of a person's applications from one cell of each table to another.
        They may all be in one class, so Δ² = 2 · tables · slots².
        """
        if self.resolved.rho is None:
            return 0
        return len(self.tables) * self.plan.max_applications**2 / self.resolved.rho

    def add_up(self, counts: Counts, grouping: Grouping) -> tuple[Counts, int]:
        """From counts (..., cells) to (..., 1 + groups), where place 0 is the undisclosed.

        Also returns how many cells each group adds up.
        """
        start = 0
        for table in self.tables:
            if table == (grouping,):
                return counts[..., start : start + cells_in(table)], 1
            start += cells_in(table)
        (axes,) = self.tables
        places = np.indices([axis.size + 1 for axis in axes]).reshape(len(axes), -1)
        offsets = [axis.offsets[0] for axis in axes]
        answers = places[[offsets.index(offset) for offset in grouping.offsets]]
        sizes = [len(attribute.categories) for attribute in grouping.attributes]
        groups = 1 + np.ravel_multi_index(tuple(answers - 1), sizes, mode="clip")
        groups[(answers == 0).any(axis=0)] = 0
        return counts @ np.eye(1 + grouping.size, dtype=np.int64)[groups], int((groups == 1).sum())


@dataclass(frozen=True)
class Tally:
    """What the protocol decodes."""

    counts: Counts  # (job categories, cases, cells), with noise
    applications: Counts  # in each job category: exact, since it depends on no answer


def cells_in(table: Table) -> int:
    return math.prod(axis.size + 1 for axis in table)
