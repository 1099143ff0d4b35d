"""Erasing expired cohorts, and clearing what was erased out of the database's files."""

import threading
import time

import sqlalchemy as sa

from blindfair.record import now
from blindfair_services.daemon.access import DAEMON
from blindfair_services.daemon.chore import Chore
from blindfair_services.daemon.database import Database
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.log import Log
from blindfair_services.store.schema import (
    cohorts,
    data_tables,
    outbox,
    shares,
    table_parts,
    unscrubbed,
)

_ROUND_SECONDS = 10
_REST = 20  # times the last scrub's length, so that scrubbing holds up at most 5% of writes
_WAIT_SECONDS = 2


class Janitor:
    def __init__(self, database: Database, known: Cohorts, log: Log) -> None:
        self._database, self._cohorts, self._log = database, known, log
        self.chore = Chore("erasure", self._tidy)
        self._clean = threading.Event()
        self._rested = 0.0

    def scrub(self) -> None:
        """After an erasure. In a small database it is out of the files when this returns."""
        self._clean.clear()
        self.chore.wake()
        if self._rested < time.monotonic() + _WAIT_SECONDS:
            self._clean.wait(_WAIT_SECONDS)

    def _tidy(self) -> float:
        self._log.flush()
        pause = float(_ROUND_SECONDS)
        for cohort in list(self._cohorts):
            if cohort.stored_state != "expired":
                if cohort.state == "expired":
                    self._expire(cohort.id, cohort.terms.name)
                else:
                    pause = min(pause, (cohort.terms.expires - now()).total_seconds())
        return max(min(pause, self._scrub_if_due()), 0)

    def _expire(self, cohort: bytes, name: str) -> None:
        uploads = sa.select(data_tables.c.upload).where(data_tables.c.cohort == cohort)
        with self._database.write() as db:
            db.execute(sa.delete(table_parts).where(table_parts.c.upload.in_(uploads)))
            for table in (data_tables, shares, outbox):
                db.execute(sa.delete(table).where(table.c.cohort == cohort))
            self._cohorts.update(db, cohort, state="expired", secret=None)
            db.execute(sa.insert(unscrubbed))
            self._log.add(db, DAEMON, "erase expired cohort", cohort=name)
        self._cohorts.reload()

    def _scrub_if_due(self) -> float:
        """Returns the seconds until it should be tried again."""
        with self._database.write() as db:
            last = db.scalar(sa.select(sa.func.max(unscrubbed.c.id)))
            if last is None:
                self._clean.set()
                return _ROUND_SECONDS
        if (start := time.monotonic()) < self._rested:
            return self._rested - start
        done = self._database.scrub(shares, outbox, cohorts, table_parts)
        self._rested = time.monotonic() + _REST * (time.monotonic() - start)
        if done:
            with self._database.write() as db:
                db.execute(sa.delete(unscrubbed).where(unscrubbed.c.id <= last))
        return 0
