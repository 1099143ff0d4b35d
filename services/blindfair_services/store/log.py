"""Who ran what, and what was released. The log names cohorts, jobs and operators, never people."""

import threading
from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sa

from blindfair.v1 import operator_pb2
from blindfair_services.daemon import clock
from blindfair_services.daemon.access import Caller
from blindfair_services.daemon.database import Database
from blindfair_services.store import schema


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._counts: Counter[tuple[Caller, str, tuple[tuple[str, str], ...]]] = Counter()

    def add(self, db: sa.Connection, actor: Caller, action: str, **details: object) -> None:
        texts = {key: str(value) for key, value in details.items()}
        event = {"at": clock.stamp(), "actor": str(actor), "action": action, "details": texts}
        db.execute(sa.insert(schema.events), event)

    def count(self, actor: Caller, action: str, count: int, **details: str) -> None:
        """For frequent events. `flush` writes totals, as a write would cost more than they do."""
        with self._lock:
            self._counts[actor, action, tuple(details.items())] += count

    def flush(self) -> None:
        if self._counts:
            with self._database.write() as db, self._lock:
                for (actor, action, details), count in self._counts.items():
                    self.add(db, actor, action, **dict(details), count=count)
                self._counts.clear()

    def read(self) -> Iterator[operator_pb2.ReadLogResponse]:
        events, last = schema.events, 0
        while True:
            with self._database.read() as db:
                query = sa.select(events).where(events.c.id > last).order_by(events.c.id)
                rows = db.execute(query.limit(1000)).all()
            if not rows:
                return
            last = rows[-1].id
            for row in rows:
                yield operator_pb2.ReadLogResponse(
                    at=clock.timestamp(row.at),
                    actor=row.actor,
                    action=row.action,
                    details=row.details,
                )
