"""Each training's wishes, which the job's spec cannot hold because the regulator sees it."""

import sqlalchemy as sa

from blindfair.documents.wishes import Wishes
from blindfair_services.daemon.database import Database
from blindfair_services.store.schema import metadata

training_wishes = sa.Table(
    "training_wishes",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("wishes", sa.Text, nullable=False),
)


def keep(db: sa.Connection, job: str, wishes: Wishes) -> None:
    db.execute(sa.insert(training_wishes), {"job": job, "wishes": wishes.to_json()})


def of(database: Database, job: str) -> Wishes | None:
    query = sa.select(training_wishes.c.wishes).where(training_wishes.c.job == job)
    with database.read() as db:
        stored = db.scalar(query)
    return None if stored is None else Wishes.from_json(stored)
