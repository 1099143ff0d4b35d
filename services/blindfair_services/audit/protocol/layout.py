"""What an audit counts: the public shape of its inputs and of its tables.

A person has a fixed number of *slots*, each of which holds one application or none. An application
is in one *class*: a job category and a *case*, which is a decision with its outcome, or a level
of an amount. A *table* puts each person in exactly one of its *cells*, by their answers. An audit
counts the applications of each class in each cell.

It *releases* those counts for each *stratum*: a job category, or a pool of small ones. It also
releases their sums over the strata, and over the cells that make up each coarser table.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, Field, model_validator

from blindfair.audit.plan import MAX_LEVELS, AuditPlan, ResolvedPlan
from blindfair.audit.report import LogGap
from blindfair.audit.source import Basis, Source
from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair.record import Record
from blindfair.tables.limits import MAX_ROWS

# Past this many cells, most of them for partial answers, each grouping is counted by itself.
MAX_FINEST_CELLS = 64
MAX_COUNTS = 1 << 14
MAX_REPORT_ROWS = 1 << 11
_MOST_NAMES = 3  # in the name of a pool

Count = Annotated[int, Field(ge=0, le=MAX_ROWS)]
Counts = NDArray[np.int64]
Table = tuple[Grouping, ...]  # its axes. Along each, place 0 is "in none of the groups".


class Case(NamedTuple):
    selected: bool
    outcome: bool | None = None

    @property
    def name(self) -> str:
        outcomes = {True: " with a positive outcome", False: " with a negative outcome", None: ""}
        return ("selected" if self.selected else "rejected") + outcomes[self.outcome]


WITHOUT_OUTCOMES = (Case(True), Case(False))


class Stratum(NamedTuple):
    name: str | None  # None if it is the only one, and not one job category
    jobs: tuple[int, ...]  # places among the job categories


class LogShape(Record):
    logged_since: AwareDatetime
    over_cap: Count
    withdrawn: Count
    outside_schema: Count | None
    gaps: tuple[LogGap, ...] = ()


class AmountShape(Record):
    """Of all the amounts in the modeler's table, so that none of it depends on who is counted."""

    levels: int = Field(ge=2, le=MAX_LEVELS)
    below: Count = 0  # the plan's bounds
    above: Count = 0
    # Their standard deviation within the bounds: overall, then in each job category.
    deviations: tuple[Annotated[float, Field(ge=0, le=1e13)] | None, ...]


class Shape(Record):
    """All that the modeler tells the regulator about its decisions."""

    basis: Basis = "decisions"
    source: Source = Field(default_factory=Source)
    cases: tuple[Case, ...] = WITHOUT_OUTCOMES  # only those that occur, since each adds noise
    unmatched: tuple[Count, ...] = (0,)  # for each job category, applications without answers
    log: LogShape | None = None
    amounts: AmountShape | None = None  # with these, the cases are its levels and `cases` is empty
    pooled: tuple[Count, ...] = ()  # the job categories that an exact audit counts as one

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.cases)) < len(self.cases):
            raise ValueError("cases must differ")
        if (self.basis == "amounts") != (self.amounts is not None):
            raise ValueError("amounts, and nothing else, have levels")
        if {case.selected for case in self.cases} != (set() if self.amounts else {True, False}):
            raise ValueError("there must be a case for each decision, and none for amounts")
        if self.amounts and len(self.amounts.deviations) != 1 + len(self.source.job_categories):
            raise ValueError("each table needs its standard deviation")
        if len(self.unmatched) != self.jobs:
            raise ValueError("each job category needs its count of unmatched applications")
        if len(self.pooled) == 1 or self.pooled != tuple(
            job for job in range(self.jobs) if job in self.pooled
        ):
            raise ValueError("a pool must list two or more job categories, in order")
        if self.log and (self.cases != WITHOUT_OUTCOMES or self.basis != "decisions"):
            raise ValueError("a log holds only decisions")
        return self

    def outline(self) -> Self:
        """Without the counts. Only this is sent before the regulator has paid."""
        blank = {"over_cap": 0, "withdrawn": 0, "outside_schema": None}
        log = self.log and self.log.model_copy(update=blank)
        amounts = self.amounts and AmountShape(
            levels=self.amounts.levels, deviations=[None] * len(self.amounts.deviations)
        )
        return self.model_copy(
            update={"unmatched": (0,) * self.jobs, "log": log, "amounts": amounts, "pooled": ()}
        )

    @property
    def jobs(self) -> int:
        return max(len(self.source.job_categories), 1)

    @property
    def case_names(self) -> list[str]:
        if self.amounts:
            return [f"level {place}" for place in range(self.amounts.levels)]
        return [case.name for case in self.cases]

    @property
    def classes(self) -> int:
        return self.jobs * len(self.case_names)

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
        amounts = self.shape.amounts
        groups = sum(grouping.size for grouping in self.resolved.groupings)
        rows = groups * (1 + len(self.shape.source.job_categories))
        if self.shape.classes * self.cells > MAX_COUNTS or rows > MAX_REPORT_ROWS:
            raise InputError(
                f"An audit holds at most {MAX_COUNTS:,} counts and {MAX_REPORT_ROWS:,} rows. "
                "Use fewer groups or job categories."
            )
        if (
            self.plan.live != (self.shape.log is not None)
            or len(self.plan.amount_levels) != (amounts.levels if amounts else 0)
            or (self.shape.source.job_categories and not self.plan.by_job_category)
        ):
            raise InputError("The decisions are not of the kind that the plan asks for.")
        if self.shape.pooled and not self.plan.exact:
            raise InputError("Only an exact audit pools job categories.")

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        """Those that are counted: the finest if the others are sums of it, or else each one."""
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

    @cached_property
    def cell_tables(self) -> tuple[Table, ...]:
        """The tables that are released for each stratum: the counted ones, then the coarser."""
        coarser = [
            (grouping,)
            for grouping in self.resolved.groupings
            if (grouping,) not in self.tables and len(grouping.attributes) < len(self.tables[0])
        ]
        return (*self.tables, *coarser)

    @cached_property
    def strata(self) -> tuple[Stratum, ...]:
        names, pooled = self.shape.source.job_categories, self.shape.pooled
        if len(pooled) == len(names):
            return (Stratum(None, tuple(range(self.shape.jobs))),)
        alone = [Stratum(name, (job,)) for job, name in enumerate(names) if job not in pooled]
        return (*alone, Stratum(_pool_name(names, pooled), pooled)) if pooled else tuple(alone)

    @property
    def reported_strata(self) -> list[tuple[int | None, str | None]]:
        """The place and the name of each that a report has tables for. None, first, is overall."""
        named = [(place, one.name) for place, one in enumerate(self.strata) if one.name]
        return [(None, None), *named]

    @property
    def pooling(self) -> Counts:
        """A row for each stratum, with a 1 for each of its job categories."""
        jobs = np.arange(self.shape.jobs)
        return np.array([np.isin(jobs, stratum.jobs) for stratum in self.strata], np.int64)

    @property
    def stratum_sums(self) -> Counts:
        """A row for each stratum and, if there are several, one that adds them all up."""
        each = np.eye(len(self.strata), dtype=np.int64)
        return np.vstack([each, each.sum(axis=0)]) if len(each) > 1 else each

    @cached_property
    def cell_sums(self) -> Counts:
        """A row for each cell of `cell_tables`, with a 1 for each counted cell that it adds up."""
        coarser = [self.membership(one) for (one,) in self.cell_tables[len(self.tables) :]]
        return np.vstack([np.eye(self.cells, dtype=np.int64), *coarser])

    @property
    def released_shape(self) -> tuple[int, int, int]:
        return len(self.stratum_sums), len(self.shape.case_names), len(self.cell_sums)

    @property
    def released_tables(self) -> int:
        """How many released counts an application is in. The strata's tables count as one."""
        return len(self.cell_tables) * min(len(self.strata), 2)

    @property
    def variance(self) -> float:
        """Of the noise on one released count: Δ²/(2ρ), or 0 for an exact audit.

        Other answers move each of a person's applications from one cell of each released table to
        another. They may all be in one class, so Δ² = 2 · tables · slots².
        """
        if self.resolved.rho is None:
            return 0
        return self.released_tables * self.plan.max_applications**2 / self.resolved.rho

    def membership(self, grouping: Grouping) -> Counts:
        """A row for the undisclosed and then each group, with a 1 for each of its counted cells."""
        start = 0
        for table in self.tables:
            if table == (grouping,):
                return np.eye(cells_in(table), self.cells, start, np.int64)
            start += cells_in(table)
        (axes,) = self.tables
        places = np.indices([axis.size + 1 for axis in axes]).reshape(len(axes), -1)
        offsets = [axis.offsets[0] for axis in axes]
        answers = places[[offsets.index(offset) for offset in grouping.offsets]]
        sizes = [len(attribute.categories) for attribute in grouping.attributes]
        groups = 1 + np.ravel_multi_index(tuple(answers - 1), sizes, mode="clip")
        groups[(answers == 0).any(axis=0)] = 0
        return np.eye(1 + grouping.size, dtype=np.int64)[:, groups]


@dataclass(frozen=True)
class Tally:
    """What the protocol decodes."""

    counts: Counts  # of the layout's `released_shape`, with noise
    applications: Counts  # in each stratum: exact, since it depends on no answer


def _pool_name(names: tuple[str, ...], pooled: tuple[int, ...]) -> str:
    name = " + ".join(names[job] for job in pooled)
    if len(pooled) > _MOST_NAMES:
        name = f"{len(pooled)} job categories together"
    while name in names:
        name += " (pooled)"
    return name


def cells_in(table: Table) -> int:
    return math.prod(axis.size + 1 for axis in table)
