"""Cohorts on which this party runs no job until its operator resumes them.

A party that cheats can gain a bit by risking a failed check, or drop a result that it dislikes.
Suspension keeps either from adding up. People can still answer and withdraw.
"""

import threading

import sqlalchemy as sa

from blindfair.errors import CheckFailedError, InputError, UnavailableError
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import clock, telemetry
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import metadata, modeler_column

suspensions = sa.Table(
    "suspensions",
    metadata,
    sa.Column("cohort", sa.Text, primary_key=True),  # its name
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text),  # null while a running job is exposed
    modeler_column(),
)

STOPPED = "it stopped after the other party could read its result"
STOPPED_IN_TEST = "it stopped in a check in which the other party could test a guess"
FAILED = "it failed here on data from the other party, who may have meant it to"
_CRASHED = "this daemon stopped when the other party could read its result or test a guess"


def failed_check(error: CheckFailedError) -> str:
    return f"the other party failed the {error.check} check"


class Suspensions:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log
        self._ours = suspensions.c.modeler == log.modeler
        # Reasons by cohort and job. They hold in memory while the database cannot be written.
        self._unstored: dict[tuple[str, str], str] = {}
        self._storing = threading.Lock()
        self.background = BackgroundTask("suspensions", self._store)
        with database.read() as db:
            cut_short = db.execute(
                sa.select(suspensions).where(self._ours, suspensions.c.reason.is_(None))
            ).all()
        for row in cut_short:
            self.suspend(row.cohort, row.job, _CRASHED)

    def cohorts(self) -> set[str]:
        """The names of those that are suspended."""
        unstored = {cohort for cohort, _ in list(self._unstored)}
        query = sa.select(suspensions.c.cohort).where(self._ours, suspensions.c.reason.is_not(None))
        with self._database.read() as db:
            return unstored.union(db.scalars(query))

    def reason(self, cohort: str) -> str | None:
        for (name, job), reason in list(self._unstored.items()):
            if name == cohort:
                return _spelled(job, reason)
        query = sa.select(suspensions).where(*_in_force(cohort)).order_by(suspensions.c.at)
        with self._database.read() as db:
            row = db.execute(query).first()
        return _spelled(row.job, row.reason) if row else None

    def check(self, cohort: StoredCohort) -> None:
        name = cohort.terms.name
        if reason := self.reason(name):
            raise Refusal(
                "suspended",
                f"Cohort {name} is suspended here. {reason} If a crash or a lost connection "
                f"explains that, run `blindfair cohort resume {name}`.",
            )

    def expose(self, cohort: StoredCohort, job: str) -> None:
        """Until `clear`, any end of the job suspends the cohort, even a crash."""
        with self._database.write() as db:
            self.check(cohort)
            self._put(db, cohort.terms.name, job, None)

    def clear(self, db: sa.Connection, job: str) -> None:
        running = (self._ours, suspensions.c.job == job, suspensions.c.reason.is_(None))
        db.execute(sa.delete(suspensions).where(*running))

    def suspend(self, cohort: str, job: str, reason: str) -> None:
        """Suspend at once. The suspension is stored and logged when the database takes writes."""
        self._unstored[cohort, job] = reason
        telemetry.log.warning("cohort suspended", cohort=cohort, job=job, reason=reason)
        try:
            self._store()
        except UnavailableError:
            self.background.wake()

    def resume(self, cohort: str, actor: Caller) -> None:
        self._store()
        with self._database.write() as db:
            if not self.reason(cohort):
                raise InputError(
                    f"Cohort {cohort} is not suspended here. If jobs are refused, ask the other "
                    "party's operator to resume it there."
                )
            db.execute(sa.delete(suspensions).where(*_in_force(cohort)))
            self._log.add(db, actor, "resume cohort", cohort=cohort)
        telemetry.log.info("cohort resumed", cohort=cohort)

    def _store(self) -> None:
        with self._storing:
            for (cohort, job), reason in list(self._unstored.items()):
                with self._database.write() as db:
                    self._put(db, cohort, job, reason)
                    details = {"cohort": cohort, "job": job, "reason": reason}
                    self._log.add(db, DAEMON, "suspend cohort", **details)
                del self._unstored[cohort, job]

    def _put(self, db: sa.Connection, cohort: str, job: str, reason: str | None) -> None:
        row = {"cohort": cohort, "job": job, "at": clock.stamp(), "reason": reason}
        db.execute(self._database.upsert(suspensions), row | {"modeler": self._log.modeler})


def _in_force(cohort: str) -> list[sa.ColumnElement[bool]]:
    return [suspensions.c.cohort == cohort, suspensions.c.reason.is_not(None)]


def _spelled(job: str, reason: str) -> str:
    return f"Job {job}: {reason}."
