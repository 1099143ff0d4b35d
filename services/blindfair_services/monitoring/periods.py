"""The periods of each monitored kind or system in a cohort, and what became of each.

A period holds the people who first answered in it, by the regulator's clock. It ends with its
calendar month in UTC, or sooner if the regulator's operator says so. The modeler has no say.
"""

import secrets
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta

import sqlalchemy as sa

from blindfair.documents.monitoring_terms import Monitored
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import first_answers
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database

DAY = 86_400 * 10**6
_BEFORE_EXPIRY = DAY // 4  # the last audits begin so long before the answers are erased

periods = sa.Table(
    "monitored_periods",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("monitored", sa.Text, primary_key=True),  # `Monitored.key`
    sa.Column("since", sa.BigInteger, primary_key=True),
    sa.Column("until", sa.BigInteger, nullable=False),
    sa.Column("audit_at", sa.BigInteger, nullable=False),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("report", sa.Text),
    sa.Column("lost", sa.BigInteger),
    sa.Column("empty", sa.Boolean, nullable=False),
)


@dataclass(frozen=True)
class Period:
    since: int
    until: int
    audit_at: int  # when its audit begins; later decisions do not count
    # Random, since a modeler that could foresee it could take the id for a job of its own.
    job: str = field(default_factory=lambda: secrets.token_hex(8))
    report: str | None = field(default=None, repr=False)
    lost: int | None = None
    empty: bool = False

    @property
    def waiting(self) -> bool:
        return self.report is None and self.lost is None and not self.empty


def beginning(db: sa.Connection, certificates: Certificates, monitored: Monitored) -> int | None:
    """From when first answers are monitored. None while a kind has no certificate.

    For an outside system it is from the start, as only the modeler knows when that came into use.
    """
    if monitored.is_system:
        return 0
    return min(certificates.starts(db, monitored.name).values(), default=None)


@dataclass(frozen=True)
class Periods:
    database: Database
    certificates: Certificates

    def of(self, cohort: StoredCohort, monitored: Monitored) -> list[Period]:
        """All up to the current one, the earliest first, whether or not they are stored yet."""
        with self.database.read() as db:
            stored = _stored(db, cohort, monitored)
            return stored + self._unstored(db, cohort, monitored, stored)

    def waiting(self, cohort: StoredCohort, monitored: Monitored) -> list[Period]:
        """Those that have yet to be audited, with the current one. They are stored on return."""
        with self.database.read() as db:
            stored = _stored(db, cohort, monitored)
            is_complete = not self._unstored(db, cohort, monitored, stored)
        if not is_complete:
            with self.database.write() as db:
                stored = self._store_all(db, cohort, monitored)
        return [period for period in stored if period.waiting]

    def end_now(self, db: sa.Connection, cohort: StoredCohort, monitored: Monitored) -> None:
        """End the current period and every wait. No answer is half stored inside a write."""
        stored, at = self._store_all(db, cohort, monitored), clock.stamp()
        for period in stored:
            if period.since < at < period.audit_at:
                ended = replace(period, until=min(period.until, at), audit_at=at)
                self._put(db, cohort, monitored, ended)

    def settle(
        self,
        db: sa.Connection,
        cohort: StoredCohort,
        period: Period,
        *,
        report: str | None = None,
        lost: int | None = None,
        empty: bool = False,
    ) -> None:
        """Record what became of a period that is still waiting. That never changes again."""
        columns = periods.c
        waiting = (columns.report.is_(None), columns.lost.is_(None), ~columns.empty)
        here = sa.update(periods).where(columns.cohort == cohort.id, columns.job == period.job)
        db.execute(here.where(*waiting).values(report=report, lost=lost, empty=empty))

    def _store_all(
        self, db: sa.Connection, cohort: StoredCohort, monitored: Monitored
    ) -> list[Period]:
        stored = _stored(db, cohort, monitored)
        new = self._unstored(db, cohort, monitored, stored)
        for period in new:
            self._put(db, cohort, monitored, period)
        return stored + new

    def _unstored(
        self, db: sa.Connection, cohort: StoredCohort, monitored: Monitored, stored: list[Period]
    ) -> list[Period]:
        assert cohort.terms.monitoring
        since = stored[-1].until if stored else self._first_since(db, cohort, monitored)
        last_audit = clock.micros(cohort.terms.expires) - _BEFORE_EXPIRY
        wait, present, new = cohort.terms.monitoring.wait_days * DAY, clock.stamp(), []
        while since is not None and since <= present and since < last_audit:
            until = min(_next_month(since), last_audit)
            new.append(Period(since, until, audit_at=min(until + wait, last_audit)))
            since = until
        return new

    def _first_since(
        self, db: sa.Connection, cohort: StoredCohort, monitored: Monitored
    ) -> int | None:
        """A cohort that is younger than the first certificate begins with its first answer."""
        begins = beginning(db, self.certificates, monitored)
        first = None if begins is None else first_answers.earliest(db, cohort.id)
        return None if begins is None or first is None else max(begins, first)

    def _put(
        self, db: sa.Connection, cohort: StoredCohort, monitored: Monitored, period: Period
    ) -> None:
        row = {"cohort": cohort.id, "monitored": monitored.key} | asdict(period)
        db.execute(self.database.upsert(periods), row)


def _stored(db: sa.Connection, cohort: StoredCohort, monitored: Monitored) -> list[Period]:
    columns = periods.c["since", "until", "audit_at", "job", "report", "lost", "empty"]
    query = sa.select(*columns).where(
        periods.c.cohort == cohort.id, periods.c.monitored == monitored.key
    )
    return [Period(*row) for row in db.execute(query.order_by(periods.c.since))]


def _next_month(at: int) -> int:
    first = clock.moment(at).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return clock.micros((first + timedelta(days=31)).replace(day=1))
