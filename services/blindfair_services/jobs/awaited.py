"""Jobs that this party has computed, and whose result the other party has yet to send."""

from dataclasses import asdict, dataclass, field

import sqlalchemy as sa

from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import metadata, modeler_column

awaited_results = sa.Table(
    "awaited_results",
    metadata,
    modeler_column(primary_key=True),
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
    def __init__(self, database: Database, modeler: str) -> None:
        self._database, self._modeler = database, modeler
        self._ours = awaited_results.c.modeler == modeler

    def all(self) -> list[AwaitedResult]:
        query = sa.select(*awaited_results.c["job", "kind", "kept"]).where(self._ours)
        with self._database.read() as db:
            return [AwaitedResult(*row) for row in db.execute(query)]

    def add(self, db: sa.Connection, awaited: AwaitedResult) -> None:
        db.execute(
            self._database.upsert(awaited_results), asdict(awaited) | {"modeler": self._modeler}
        )

    def remove(self, db: sa.Connection, job: str) -> None:
        db.execute(sa.delete(awaited_results).where(self._ours, awaited_results.c.job == job))
