"""What the modeler has yet to receive: sealed shares, withdrawals, proposals and certificates.

An item enters in the transaction that makes it true and leaves when the modeler has stored it. A
later item about the same thing replaces an earlier one, so a withdrawal also erases a sealed share
that was never delivered.
"""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate

import sqlalchemy as sa

from blindfair.errors import BlindfairError
from blindfair.rpc.connection import CALL_SECONDS, Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.daemon import clock, telemetry
from blindfair_services.daemon.chore import Chore
from blindfair_services.daemon.database import Database
from blindfair_services.store.schema import outbox

_BATCH_ITEMS = 2000
_BATCH_BYTES = 4 << 20
_EXPEDITE_SECONDS = 5
_GATHER_SECONDS = 0.03  # lets single submissions travel together


class Outbox:
    def __init__(self, database: Database, modeler: Connection) -> None:
        self._database, self._modeler = database, modeler
        self._put = database.bulk(database.upsert(outbox))
        self._sending = threading.Lock()
        self.chore = Chore("delivery", self._deliver_in_background)
        telemetry.BACKLOG.set_function(self._backlog)

    def put_shares(self, db: sa.Connection, updates: Iterable[peer_pb2.ShareUpdate]) -> None:
        rows = [
            {"cohort": update.cohort, "item": update.subject, "stamp": update.stamp}
            | {"delivery": peer_pb2.Delivery(share=update).SerializeToString()}
            for update in updates
        ]
        self._put(db, rows)

    def put_document(self, db: sa.Connection, id: bytes, delivery: peer_pb2.Delivery) -> None:
        row = {"cohort": b"", "item": id, "stamp": clock.stamp()}
        self._put(db, [row | {"delivery": delivery.SerializeToString()}])

    def deliver(self) -> int:
        """Deliver all that is there now. Returns a stamp up to which the modeler has everything."""
        with self._database.write():  # stamps are drawn inside writes, so none is half stored
            until = clock.stamp()
        with self._sending:
            while self._send(outbox.c.stamp <= until, CALL_SECONDS):
                pass
        return until

    def expedite(self, item: bytes, cohort: bytes = b"") -> None:
        """Try one item now, ahead of the rest. If the modeler is away, it goes later."""
        with suppress(BlindfairError):
            self._send((outbox.c.cohort == cohort) & (outbox.c.item == item), _EXPEDITE_SECONDS)
        self.chore.wake()

    def _deliver_in_background(self) -> None:
        time.sleep(_GATHER_SECONDS)
        self.deliver()

    def _send(self, which: sa.ColumnElement[bool], seconds: float) -> bool:
        """One batch of the oldest such items. False if there are none."""
        query = sa.select(outbox.c.stamp, outbox.c.delivery).where(which).order_by(outbox.c.stamp)
        with self._database.read() as db:
            rows = db.execute(query.limit(_BATCH_ITEMS)).all()
        if not rows:
            return False
        ends = accumulate(len(delivery) for _, delivery in rows)
        rows = rows[: 1 + sum(end < _BATCH_BYTES for end in ends)]
        deliveries = [peer_pb2.Delivery.FromString(delivery) for _, delivery in rows]
        with self._modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
            modeler.Deliver(peer_pb2.DeliverRequest(deliveries=deliveries), timeout=seconds)
        with self._database.write() as db:
            db.execute(sa.delete(outbox).where(which, outbox.c.stamp <= rows[-1].stamp))
        return True

    def _backlog(self) -> float:
        with self._database.read() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(outbox)) or 0
