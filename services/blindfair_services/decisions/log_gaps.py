"""The times for which a cohort's decision log was lost. Audits of those times show them."""

import sqlalchemy as sa

from blindfair.audit.report import LogGap
from blindfair_services.runtime import clock, schema

gaps = sa.Table(
    "decision_log_gaps",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("until", sa.BigInteger, primary_key=True),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.Column("closed", sa.Boolean, nullable=False),
    info=schema.ERASED_WITH_COHORT,
)


def add(db: sa.Connection, cohort: bytes, since: int) -> None:
    """Record a gap that ends now."""
    row = {"cohort": cohort, "since": since, "until": clock.stamp(after=since), "closed": False}
    db.execute(sa.insert(gaps), row)


def within(db: sa.Connection, cohort: bytes, since: int, until: int) -> tuple[LogGap, ...]:
    """The gaps that overlap the period, the earliest first."""
    overlapping = (gaps.c.cohort == cohort, gaps.c.since < until, gaps.c.until > since)
    return tuple(
        LogGap(since=clock.moment(row.since), until=clock.moment(row.until), closed=row.closed)
        for row in db.execute(sa.select(gaps).where(*overlapping).order_by(gaps.c.until))
    )


def incomplete_cohorts(db: sa.Connection) -> set[bytes]:
    return set(db.scalars(sa.select(gaps.c.cohort).where(~gaps.c.closed)))


def close_all(db: sa.Connection) -> None:
    db.execute(sa.update(gaps).values(closed=True))
