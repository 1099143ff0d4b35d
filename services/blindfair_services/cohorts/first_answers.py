"""When each person of a monitored cohort first answered. Only its expiry erases that time."""

import numpy as np
import sqlalchemy as sa

from blindfair.crypto.shares import KEY
from blindfair.documents.terms import purpose_mask
from blindfair_services.cohorts.accounts import Mask
from blindfair_services.cohorts.shares import Bytes, by_subject, locate
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import shares

_FIRST = shares.c.first_answered
_ROWS_AT_ONCE = 1 << 14
# Whoever has not withdrawn, and agreed to audits. Of lapsed answers, the purposes are not known.
_TO_BE_COUNTED = (shares.c.purposes.bitwise_and(purpose_mask(["audit"])) != 0) | (
    shares.c.notice.is_(None) & shares.c.withdrawn_at.is_distinct_from(shares.c.stamp)
)


def earliest(db: sa.Connection, cohort: bytes) -> int | None:
    first: int | None = db.scalar(sa.select(sa.func.min(_FIRST)).where(*_within(cohort, 0)))
    return first


def of(database: Database, cohort: bytes, subject: bytes) -> int | None:
    return _stamp(database, cohort, subject, _FIRST)


def withdrawn_at(database: Database, cohort: bytes, subject: bytes) -> int | None:
    """When the person last withdrew, even if they have answered again since."""
    return _stamp(database, cohort, subject, shares.c.withdrawn_at)


def any_to_count(db: sa.Connection, cohort: bytes, since: int, until: int) -> bool:
    query = sa.exists().where(*_within(cohort, since, until), _TO_BE_COUNTED)
    return bool(db.scalar(sa.select(query)))


def between(database: Database, cohort: StoredCohort, since: int, until: int) -> tuple[Bytes, Mask]:
    """The sorted subjects of all who first answered then, and which of them are to be counted."""
    query = sa.select(shares.c.person, _TO_BE_COUNTED).where(*_within(cohort.id, since, until))
    blinded, counted = bytearray(), bytearray()
    with database.read() as db:
        for person, is_counted in db.execution_options(yield_per=_ROWS_AT_ONCE).execute(query):
            blinded += person[-KEY:]
            counted.append(bool(is_counted))
    plain = database.vault.cohort_key(cohort.id).unblind(bytes(blinded))
    subjects = np.frombuffer(plain, np.uint8).reshape(-1, KEY)
    order = by_subject(subjects)
    return subjects[order], np.frombuffer(counted, np.bool_)[order]


def are_since(
    database: Database, db: sa.Connection, cohort: bytes, listed: Bytes, since: int
) -> Mask:
    """Which of the `listed` people first answered at the stamp `since` or later."""
    found = np.zeros(len(listed), np.bool_)
    if db.scalar(sa.select(sa.exists().where(*_within(cohort, since)))):
        query = "SELECT person, first_answered FROM shares WHERE cohort = {} AND person"
        for start in range(0, len(listed), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            people = locate(database.vault, cohort, listed[part])
            firsts = database.look_up(db, query, cohort, people)
            found[part] = [(firsts.get(person) or -1) >= since for person in people]
    return found


def _stamp(database: Database, cohort: bytes, subject: bytes, column: sa.Column[int]) -> int | None:
    (person,) = locate(database.vault, cohort, np.frombuffer(subject, np.uint8)[None])
    with database.read() as db:
        return db.scalar(sa.select(column).filter_by(cohort=cohort, person=person))


def _within(cohort: bytes, since: int, until: int = 2**62) -> tuple[sa.ColumnElement[bool], ...]:
    return shares.c.cohort == cohort, _FIRST.is_not(None), since <= _FIRST, until > _FIRST
