"""What the modeler has yet to receive: sealed shares, withdrawals, link records and documents.

An item enters in the transaction that makes it true and leaves when the modeler has stored it. A
later item of the same kind about the same thing replaces an earlier one. The modeler's share is
sealed again under the person's key here, so a withdrawal also erases one that was never delivered.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from typing import Any

import sqlalchemy as sa

from blindfair.errors import BlindfairError
from blindfair.rpc.connection import CALL_SECONDS, Connection
from blindfair.v1 import peer_pb2_grpc
from blindfair.v1.peer_pb2 import Complaint, DeliverRequest, Delivery, LinkRecord, ShareUpdate
from blindfair_services.cohorts import complaint
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime import clock, telemetry
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.person_keys import Slots
from blindfair_services.runtime.schema import outbox

_BATCH_ITEMS = 2000
_BATCH_BYTES = 4 << 20
_EXPEDITE_SECONDS = 5
_MOST_EXPEDITED = 8  # at once: each holds a caller's thread while a modeler is slow
_GATHER_SECONDS = 0.03  # lets single submissions travel together
_SHARE, _WITHDRAWAL, _LINK, _DOCUMENT = "share", "withdrawal", "link", "document"


class Outbox:
    def __init__(
        self, database: Database, cohorts: Cohorts, shares: Shares, modeler: Connection, log: Log
    ) -> None:
        self._database, self._vault, self._modeler = database, database.vault, modeler
        self._cohorts, self._shares, self._log = cohorts, shares, log
        self._upsert = database.bulk(database.upsert(outbox))
        self._ours = outbox.c.modeler == cohorts.modeler
        self._sending = threading.Lock()
        self._expediting = threading.Semaphore(_MOST_EXPEDITED)
        self.background = BackgroundTask("delivery", self._deliver_in_background)
        telemetry.BACKLOG.labels(cohorts.modeler).set_function(self._backlog)
        with database.read() as db:  # or a clock that was set back would hold items back
            clock.stamp(
                after=db.scalar(sa.select(sa.func.max(outbox.c.stamp)).where(self._ours)) or 0
            )

    def put_shares(
        self,
        db: sa.Connection,
        cohort: bytes,
        subjects: Sequence[bytes],
        stamps: Sequence[int],
        slots: Slots,
        sealed_shares: Sequence[bytes],
    ) -> None:
        items = self._vault.cohort_key(cohort).blind_each(subjects)
        boxes = self._vault.people(cohort).seal_each(slots, sealed_shares)
        rows = [
            {"cohort": cohort, "item": item, "kind": _SHARE, "stamp": stamp, "content": box}
            for item, stamp, box in zip(items, stamps, boxes, strict=True)
        ]
        self._put(db, rows)

    def put_withdrawal(self, db: sa.Connection, update: ShareUpdate) -> None:
        """Queue a withdrawal. It is delivered even if the person submits again first."""
        db.execute(sa.delete(outbox).where(self._about(update.subject, update.cohort)))
        item = self._vault.cohort_key(update.cohort).blind(update.subject)
        row = {"cohort": update.cohort, "item": item, "kind": _WITHDRAWAL}
        self._put(db, [row | {"stamp": update.stamp, "content": update.withdrawal}])

    def put_link_records(
        self, db: sa.Connection, cohort: bytes, records: Sequence[LinkRecord]
    ) -> None:
        items = self._vault.cohort_key(cohort).blind_each([one.subject for one in records])
        rows = []
        for item, stamp, one in zip(items, clock.stamps(len(items)), records, strict=True):
            nameless = LinkRecord(rank=one.rank, token_hash=one.token_hash, mac=one.mac)
            row = {"cohort": cohort, "item": item, "kind": _LINK, "stamp": stamp}
            rows.append(row | {"content": nameless.SerializeToString()})
        self._put(db, rows)

    def put_document(self, db: sa.Connection, id: bytes, delivery: Delivery) -> None:
        row = {"cohort": b"", "item": id, "kind": _DOCUMENT, "stamp": clock.stamp()}
        self._put(db, [row | {"content": delivery.SerializeToString()}])

    def is_pending(self, db: sa.Connection, cohort: bytes, subject: bytes) -> bool:
        return bool(db.scalar(sa.select(sa.exists().where(self._about(subject, cohort)))))

    def deliver(self) -> int:
        """Deliver all that is there now. Returns a stamp up to which the modeler has everything."""
        with self._database.write():  # stamps are drawn inside writes, so none is half stored
            until = clock.stamp()
        with self._sending:
            while self._send(outbox.c.stamp <= until, CALL_SECONDS):
                pass
        return until

    def expedite(self, item: bytes, cohort: bytes = b"") -> None:
        """Try a document or withdrawal now, ahead of the rest. If that fails, it goes later."""
        if self._expediting.acquire(blocking=False):
            try:
                with suppress(BlindfairError):
                    self._send(
                        self._about(item, cohort) & (outbox.c.kind != _SHARE), _EXPEDITE_SECONDS
                    )
            finally:
                self._expediting.release()
        self.background.wake()

    def _put(self, db: sa.Connection, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            row["modeler"] = self._cohorts.modeler
        self._upsert(db, rows)

    def _about(self, item: bytes, cohort: bytes) -> sa.ColumnElement[bool]:
        """A document, or a person's answers. Their link record outlasts a withdrawal."""
        stored = self._vault.cohort_key(cohort).blind(item) if cohort else item
        return (outbox.c.cohort == cohort) & (outbox.c.item == stored) & (outbox.c.kind != _LINK)

    def _deliver_in_background(self) -> None:
        time.sleep(_GATHER_SECONDS)
        self.deliver()

    def _send(self, which: sa.ColumnElement[bool], seconds: float) -> bool:
        """One batch of the oldest such items. False if there are none."""
        which &= self._ours
        query = (
            sa.select(*outbox.c["cohort", "item", "kind", "stamp", "content"])
            .where(which)
            .order_by(outbox.c.stamp)
        )
        with self._database.read() as db:
            rows = db.execute(query.limit(_BATCH_ITEMS)).all()
        if not rows:
            return False
        ends = accumulate(len(content) for *_, content in rows)
        rows = rows[: 1 + sum(end < _BATCH_BYTES for end in ends)]
        request = DeliverRequest()
        for (cohort, kind), alike in groupby(rows, lambda row: (row[0], row[2])):
            self._unpack(request, cohort, kind, list(alike))
        with self._modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
            response = modeler.Deliver(request, timeout=seconds)
        unreadable = self._judge(request, response.complaints) if response.complaints else []
        with self._database.write() as db:
            db.execute(sa.delete(outbox).where(which, outbox.c.stamp <= rows[-1].stamp))
            for update in unreadable:
                self._shares.drop_unreadable(db, update)
        return True

    def _unpack(self, request: DeliverRequest, cohort: bytes, kind: str, rows: list[Any]) -> None:
        _, items, _, stamps, contents = zip(*rows, strict=True)
        if kind == _DOCUMENT:
            request.deliveries.extend(map(Delivery.FromString, contents))
            return
        if not self._live(cohort):
            return
        subjects = self._vault.cohort_key(cohort).unblind_each(items)
        if kind == _LINK:
            for subject, content in zip(subjects, contents, strict=True):
                record = request.deliveries.add().link_record
                record.ParseFromString(content)
                record.cohort, record.subject = cohort, subject
            return
        opened = self._vault.people(cohort).open_each(contents) if kind == _SHARE else contents
        for subject, stamp, content in zip(subjects, stamps, opened, strict=True):
            if content is not None:  # or the person has just withdrawn
                update = request.deliveries.add().share
                update.cohort, update.subject, update.stamp = cohort, subject, stamp
                if kind == _SHARE:
                    update.sealed_share = content
                else:
                    update.withdrawal = content

    def _judge(self, sent: DeliverRequest, complaints: Iterable[Complaint]) -> list[ShareUpdate]:
        """The uploads of this batch that the modeler has shown not to open."""
        proofs = {(one.cohort, one.subject, one.stamp): one.proof for one in complaints}
        unreadable = []
        for update in (delivery.share for delivery in sent.deliveries):
            proof = proofs.get((update.cohort, update.subject, update.stamp))
            cohort = self._live(update.cohort)
            if proof is None or not cohort or not update.HasField("sealed_share"):
                continue
            upload = (update.sealed_share, cohort.terms.answer_bits, cohort.id, update.subject)
            justified = complaint.is_justified(proof, *upload, cohort.share_key)
            action = "leave out unreadable upload" if justified else "reject complaint"
            self._log.count(Caller("modeler"), action, 1, cohort=cohort.terms.name)
            if justified:
                unreadable.append(update)
        return unreadable

    def _live(self, id: bytes) -> StoredCohort | None:
        cohort = self._cohorts.get(id)
        return cohort if cohort and cohort.state != "expired" else None

    def _backlog(self) -> float:
        with self._database.read() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(outbox).where(self._ours)) or 0
