"""The modeler's guard against exact counts of a few people."""

import numpy as np
import sqlalchemy as sa

from blindfair_services.audit.protocol.counting import Indexes
from blindfair_services.audit.protocol.layout import Shape
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import events

MIN_EXACT_CELL = 30
FREE_REFUSALS = 5

_REFUSED = "refuse exact audit"
_OUTCOME_WORDS = {True: " with a positive outcome", False: " with a negative outcome", None: ""}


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
    """Refuse exact counts that would give the groups of a few people whom the modeler can name."""
    sizes = np.bincount(indexes.reshape(-1), minlength=1 + shape.classes)[1:]
    names = shape.source.job_categories or ("",)
    for name, by_case in zip(names, sizes.reshape(shape.jobs, -1).tolist(), strict=True):
        where = f" in {name!r}" if name else ""
        cure = "Merge small job categories" if name else "Wait for more decisions"
        counts = dict(zip(shape.cases, by_case, strict=True))
        for selected, word in (True, "selected"), (False, "rejected"):
            if sum(n for case, n in counts.items() if case.selected == selected) < MIN_EXACT_CELL:
                raise _too_few(word + where, cure)
        for case, size in counts.items():
            if 0 < size < MIN_EXACT_CELL:  # an empty cell exposes nobody
                word = "selected" if case.selected else "rejected"
                raise _too_few(
                    word + _OUTCOME_WORDS[case.outcome] + where, "Leave out the outcomes"
                )


def _too_few(who: str, cure: str) -> Refusal:
    return Refusal(
        "too-few",
        f"Too few people were {who} for an exact audit: the counts of fewer than {MIN_EXACT_CELL} "
        f"could reveal their answers. {cure}, or ask for a noisy audit.",
    )
