"""Erasing cohorts and answers when their time is up, and finishing what a crash cut short."""

import sqlalchemy as sa

from blindfair.record import now
from blindfair_services.cohorts.shares import erase_lapsed
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.table_parts import erase_unfinished
from blindfair_services.runtime import clock, disk, schema
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import data_tables, shares, table_parts
from blindfair_services.runtime.vault import COHORT_KEY

_ROUND_SECONDS = 10
_BETWEEN_BATCHES_SECONDS = 0.05  # gives other writers their turn


class Eraser:
    def __init__(self, database: Database, known: Cohorts, log: Log) -> None:
        """Call this before the daemon serves. It refuses a database that the vault cannot open."""
        self._database, self._cohorts, self._log = database, known, log
        self.background = BackgroundTask("erasure", self._tidy)
        with database.write() as db:
            for cohort in known:
                if cohort.state != "expired":
                    self._check_keys(db, cohort)
            erase_unfinished(database, db, [cohort.id for cohort in known])

    def _check_keys(self, db: sa.Connection, cohort: StoredCohort) -> None:
        lasts = sa.select(sa.func.max(shares.c.slot), sa.func.max(shares.c.stamp))
        slot, stamp = db.execute(lasts.where(shares.c.cohort == cohort.id)).one()
        if slot is not None and slot >= self._database.vault.people(cohort.id).capacity:
            raise disk.mismatch()
        if self._database.party == "regulator":  # who draws the stamps, and may lie about them
            clock.stamp(after=stamp or 0)  # or a clock that was set back would drop changes

    def _tidy(self) -> float:
        pause = float(_ROUND_SECONDS)
        for cohort in list(self._cohorts):
            if cohort.stored_state != "expired":
                if cohort.state == "expired":
                    self._expire(cohort.id, cohort.terms.name)
                else:
                    pause = min(pause, (cohort.terms.expires - now()).total_seconds())
                    if self._erase_old_answers(cohort):
                        pause = min(pause, _BETWEEN_BATCHES_SECONDS)
        self._database.destroy_doomed_keys()
        return max(pause, 0)

    def _erase_old_answers(self, cohort: StoredCohort) -> bool:
        """One batch of them. False if there were none."""
        erased = erase_lapsed(self._database, cohort) if cohort.terms.retention_days else 0
        if erased:
            self._log.count(DAEMON, "erase old answers", erased, cohort=cohort.terms.name)
        return erased > 0

    def _expire(self, cohort: bytes, name: str) -> None:
        uploads = sa.select(data_tables.c.upload).where(data_tables.c.cohort == cohort)
        tables = schema.marked(schema.ERASED_WITH_COHORT) + schema.marked(schema.ERASED_WITH_PERSON)
        with self._database.write() as db:
            db.execute(sa.delete(table_parts).where(table_parts.c.upload.in_(uploads)))
            for table in tables:
                db.execute(sa.delete(table).where(table.c.cohort == cohort))
            self._cohorts.update(db, cohort, state="expired", secret=None)
            self._database.destroy_key(db, cohort, COHORT_KEY)
            self._log.add(db, DAEMON, "erase expired cohort", cohort=name)
        self._cohorts.reload()
