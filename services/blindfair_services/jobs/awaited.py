"""Jobs that this party has computed, and whose result the other party has yet to send."""

from dataclasses import asdict, dataclass, field

import sqlalchemy as sa

from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import metadata

awaited_results = sa.Table(
    "awaited_results",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("kept", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class AwaitedResult:
    job: str
    kind: str
    kept: bytes = field(repr=False)  # what our side needs to check the result and finish the job


class AwaitedResults:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[AwaitedResult]:
        with self._database.read() as db:
            return [AwaitedResult(*row) for row in db.execute(sa.select(awaited_results))]

    def add(self, db: sa.Connection, awaited: AwaitedResult) -> None:
        db.execute(self._database.upsert(awaited_results), asdict(awaited))

    def remove(self, db: sa.Connection, job: str) -> None:
        db.execute(sa.delete(awaited_results).where(awaited_results.c.job == job))
