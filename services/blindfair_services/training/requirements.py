"""Each training's requirements, which the job's spec cannot hold because the regulator sees it."""

import sqlalchemy as sa

from blindfair.documents.requirements import Requirements
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import metadata

training_wishes = sa.Table(
    "training_wishes",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("wishes", sa.Text, nullable=False),
)


def keep(db: sa.Connection, job: str, requirements: Requirements) -> None:
    db.execute(sa.insert(training_wishes), {"job": job, "wishes": requirements.to_json()})


def of(database: Database, job: str) -> Requirements | None:
    query = sa.select(training_wishes.c.wishes).where(training_wishes.c.job == job)
    with database.read() as db:
        stored = db.scalar(query)
    return None if stored is None else Requirements.from_json(stored)
