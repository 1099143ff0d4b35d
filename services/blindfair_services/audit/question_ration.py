"""The ration of spot checks: questions, without a receipt, of how monitoring counted a person.

Each answer tells the regulator one person's decision. So each party counts for itself, for each
cohort and calendar month, in one pool for people and one for the regulator's operator. A person is
counted once, however often they are asked about, and a withdrawal frees no place.
"""

from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import schema
from blindfair_services.runtime.database import Database

rationed_questions = sa.Table(
    "rationed_questions",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("person", sa.LargeBinary, primary_key=True),  # a keyed digest
    sa.Column("month", sa.Integer, nullable=False),
    sa.Column("by_operator", sa.Boolean, nullable=False),
    info=schema.ERASED_WITH_COHORT,
)


class Pool(NamedTuple):
    month: int
    by_operator: bool


def month_of(moment: datetime) -> int:
    """Such as 202701."""
    return int(f"{moment.astimezone(UTC):%Y%m}")


def take_question(
    database: Database, cohort: StoredCohort, handle: bytes, pool: Pool, people: int
) -> Pool | None:
    """The pool that covers a question about this person, or None if the one asked for is used up.

    `people` is the number in a period, with which the ration grows.
    """
    assert cohort.terms.monitoring
    columns = rationed_questions.c
    person = database.vault.cohort_key(cohort.id).digest(b"spot check" + handle)
    here = sa.select(columns.month, columns.by_operator).where(columns.cohort == cohort.id)
    same_pool = here.where(columns.month == pool.month, columns.by_operator == pool.by_operator)
    with database.write() as db:
        if earlier := db.execute(here.where(columns.person == person)).first():
            return Pool(*earlier)
        used = db.execute(sa.select(sa.func.count()).select_from(same_pool.subquery())).scalar_one()
        if used >= cohort.terms.monitoring.ration(people):
            return None
        row = {"cohort": cohort.id, "person": person, **pool._asdict()}
        db.execute(sa.insert(rationed_questions), row)
    return pool
