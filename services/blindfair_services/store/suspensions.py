"""Cohorts on which this party runs no job until its operator resumes them.

A party that cheats can gain a bit by risking a failed check, or drop a result that it dislikes.
Suspension keeps either from adding up. People can still answer and withdraw.
"""

import sqlalchemy as sa

from blindfair.errors import InputError
from blindfair_services.daemon import clock
from blindfair_services.daemon.access import DAEMON, Caller
from blindfair_services.daemon.codes import Refusal
from blindfair_services.daemon.database import Database
from blindfair_services.store.cohorts import StoredCohort
from blindfair_services.store.log import Log
from blindfair_services.store.schema import metadata

suspensions = sa.Table(
    "suspensions",
    metadata,
    sa.Column("cohort", sa.Text, primary_key=True),  # its name
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text),  # null while a job that has exposed its output is running
)

STOPPED = "it stopped after the other party could read its result"
_CRASHED = "this daemon stopped after the other party could read its result"


class Suspensions:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log
        self._unstored: dict[str, str] = {}  # by cohort, for a database that cannot be written
        with database.read() as db:
            cut_short = db.execute(
                sa.select(suspensions).where(suspensions.c.reason.is_(None))
            ).all()
        for row in cut_short:
            self.suspend(row.cohort, row.job, _CRASHED)

    def reason(self, cohort: str) -> str | None:
        query = sa.select(suspensions).where(*_in_force(cohort)).order_by(suspensions.c.at)
        with self._database.read() as db:
            row = db.execute(query).first()
        return _spelled(row.job, row.reason) if row else self._unstored.get(cohort)

    def check(self, cohort: StoredCohort) -> None:
        name = cohort.terms.name
        if reason := self.reason(name):
            raise Refusal(
                "suspended",
                f"Cohort {name} is suspended here. {reason} If a crash or a lost connection "
                f"explains that, run `blindfair cohort resume {name}`.",
            )

    def expose(self, cohort: StoredCohort, job: str) -> None:
        """From now on, any end of the job but `clear` suspends the cohort, a crash included."""
        with self._database.write() as db:
            self.check(cohort)
            self._put(db, cohort.terms.name, job, None)

    def clear(self, db: sa.Connection, job: str) -> None:
        running = (suspensions.c.job == job, suspensions.c.reason.is_(None))
        db.execute(sa.delete(suspensions).where(*running))

    def suspend(self, cohort: str, job: str, reason: str) -> None:
        self._unstored[cohort] = _spelled(job, reason)
        with self._database.write() as db:
            self._put(db, cohort, job, reason)
            self._log.add(db, DAEMON, "suspend cohort", cohort=cohort, job=job, reason=reason)
        self._unstored.pop(cohort, None)

    def resume(self, cohort: str, actor: Caller) -> None:
        with self._database.write() as db:
            if not self.reason(cohort):
                raise InputError(
                    f"Cohort {cohort} is not suspended here. If jobs are refused, ask the other "
                    "party's operator to resume it there."
                )
            db.execute(sa.delete(suspensions).where(*_in_force(cohort)))
            self._log.add(db, actor, "resume cohort", cohort=cohort)
        self._unstored.pop(cohort, None)

    def _put(self, db: sa.Connection, cohort: str, job: str, reason: str | None) -> None:
        row = {"cohort": cohort, "job": job, "at": clock.stamp(), "reason": reason}
        db.execute(self._database.upsert(suspensions), row)


def _in_force(cohort: str) -> list[sa.ColumnElement[bool]]:
    return [suspensions.c.cohort == cohort, suspensions.c.reason.is_not(None)]


def _spelled(job: str, reason: str) -> str:
    return f"Job {job}: {reason}."
