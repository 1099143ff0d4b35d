"""The modeler's guard against exact counts of a few people."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from blindfair_services.audit.protocol.counting import Indexes
from blindfair_services.audit.protocol.layout import Case, Counts, Shape
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import events

MIN_EXACT_CELL = 30
FREE_REFUSALS = 5

_REFUSED = "refuse exact audit"


class ExactGuard:
    """Refuses before the one exact audit is spent.

    Each refusal says something about the decisions, and the regulator can vary who is counted. So
    a run of them suspends the cohort. The log counts them, or each restart would allow more.
    """

    def __init__(self, database: Database, log: Log, suspensions: Suspensions) -> None:
        self._database, self._log, self._suspensions = database, log, suspensions

    def check(self, cohort: str, job: str, shape: Shape, indexes: Indexes) -> None:
        try:
            check_exact(shape, indexes)
        except Refusal:
            # Suspend first: a crash between the two writes must not begin a new run.
            if self._refusals(cohort) % (FREE_REFUSALS + 1) == FREE_REFUSALS:
                reason = "the regulator keeps asking for exact counts of too few people"
                self._suspensions.suspend(cohort, job, reason)
            with self._database.write() as db:
                self._log.add(db, DAEMON, _REFUSED, cohort=cohort, job=job)
            raise

    def _refusals(self, cohort: str) -> int:
        with self._database.read() as db:
            logged = db.scalars(sa.select(events.c.details).where(events.c.action == _REFUSED))
            return sum(details["cohort"] == cohort for details in logged)


def check_exact(shape: Shape, indexes: Indexes) -> None:
    """Refuse exact counts that would give the groups of a few people whom the modeler can name.

    This looks at all job categories together, since `pooled` mends any that is too small.
    """
    if refusal := _refusal(shape.cases, _sizes(shape, indexes).sum(axis=0)):
        raise refusal


def pooled(shape: Shape, indexes: Indexes) -> Shape:
    """The shape, with one pool of the job categories that are too small for exact counts.

    While the pool is too small itself, the smallest of the others joins it. The pool says something
    of the people who are counted, so it is chosen and sent only once the audit is paid for.
    """
    check_exact(shape, indexes)
    sizes = _sizes(shape, indexes)
    by_size = [job for job in np.argsort(sizes.sum(axis=1), kind="stable") if sizes[job].any()]
    pool = [job for job in by_size if _refusal(shape.cases, sizes[job])]
    for job in by_size:
        if pool and job not in pool and _refusal(shape.cases, sizes[pool].sum(axis=0)):
            pool.append(job)
    return shape.model_copy(update={"pooled": tuple(sorted(map(int, pool)))})


def _sizes(shape: Shape, indexes: Indexes) -> Counts:
    """(job categories, cases)."""
    return np.bincount(indexes.reshape(-1), minlength=1 + shape.classes)[1:].reshape(shape.jobs, -1)


def _refusal(cases: Sequence[Case], sizes: Counts) -> Refusal | None:
    counts = dict(zip(cases, sizes.tolist(), strict=True))
    for selected, code in (True, "few-selected"), (False, "few-rejected"):
        if sum(n for case, n in counts.items() if case.selected == selected) < MIN_EXACT_CELL:
            return _too_few(code, Case(selected), "Wait for more answers")
    for case, size in counts.items():
        if 0 < size < MIN_EXACT_CELL:  # an empty cell exposes nobody
            return _too_few("few-outcomes", case, "Leave out the outcomes")
    return None


def _too_few(code: str, case: Case, cure: str) -> Refusal:
    return Refusal(
        code,
        f"Too few people who answered were {case.name} for an exact audit: the counts of fewer "
        f"than {MIN_EXACT_CELL} could reveal their answers. {cure}, or ask for a noisy audit.",
    )
