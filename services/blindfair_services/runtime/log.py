"""Who ran what, and what was released. The log names cohorts, jobs and operators, never people."""

from collections.abc import Iterator

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.v1 import operator_pb2
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import FIRST_MODELER, events

_TOTAL_MICROSECONDS = 10_000_000  # for which one entry takes further counts
_LATEST = sa.select(events).order_by(events.c.id.desc()).limit(100).subquery()
_OPEN_TOTALS = sa.select(_LATEST.c.id, _LATEST.c.details).where(
    _LATEST.c.at > sa.bindparam("since"),
    _LATEST.c.actor == sa.bindparam("actor"),
    _LATEST.c.modeler == sa.bindparam("modeler"),
    _LATEST.c.action == sa.bindparam("action"),
)
_RAISE_TOTAL = sa.update(events).where(events.c.id == sa.bindparam("entry"))


class Log:
    def __init__(self, database: Database, modeler: str = FIRST_MODELER) -> None:
        """Entries are written as concerning the modeler with this key."""
        self._database, self.modeler = database, modeler

    def add(self, db: sa.Connection, actor: Caller, action: str, **details: object) -> None:
        texts = {key: str(value) for key, value in details.items()}
        event = {"at": clock.stamp(), "actor": str(actor), "action": action, "details": texts}
        db.execute(sa.insert(events), event | {"modeler": self.modeler})

    def count(self, actor: Caller, action: str, count: int, **details: str) -> None:
        """Log a frequent event, adding it to one entry for ten seconds.

        Durable on return. Inside a write, it is part of that transaction and costs no second wait
        for the disk.
        """
        since = clock.stamp() - _TOTAL_MICROSECONDS
        alike = {"since": since, "actor": str(actor), "action": action, "modeler": self.modeler}
        with self._database.write() as db:
            for entry, stored in db.execute(_OPEN_TOTALS, alike).all():
                earlier = stored.pop("count", None)
                if earlier is not None and stored == details:
                    total = details | {"count": str(int(earlier) + count)}
                    db.execute(_RAISE_TOTAL, {"entry": entry, "details": total})
                    return
            self.add(db, actor, action, **details, count=count)

    def ReadLog(
        self, request: operator_pb2.ReadLogRequest, context: Context
    ) -> Iterator[operator_pb2.ReadLogResponse]:
        for event in read_log(self._database):
            event.ClearField("modeler")  # a modeler's daemon knows no other
            yield event


def latest_entry(database: Database) -> int | None:
    """Its number, whichever modeler it concerns."""
    with database.read() as db:
        latest: int | None = db.scalar(sa.select(sa.func.max(events.c.id)))
    return latest


def read_log(database: Database, modeler: str = "") -> Iterator[operator_pb2.ReadLogResponse]:
    """The oldest entry first: those about the modeler with this key, or all."""
    chosen = sa.select(events).where(events.c.modeler == modeler if modeler else sa.true())
    last = 0
    while True:
        with database.read() as db:
            query = chosen.where(events.c.id > last).order_by(events.c.id)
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
                modeler=row.modeler,
            )
