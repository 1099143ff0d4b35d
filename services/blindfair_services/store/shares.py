"""One party's stored shares. A row is a person's latest change: a share, or a withdrawal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair.crypto.shares import KEY
from blindfair.documents.terms import Purpose, purpose_mask
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.daemon.database import Database
from blindfair_services.store.cohorts import StoredCohort
from blindfair_services.store.schema import shares, unscrubbed

_PAGE_ROWS = 8192

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, repr=False)
class Records:
    """A row a person: subject ‖ fingerprint ‖ bits ‖ keys."""

    rows: Bytes
    answer_bits: int

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, places: NDArray[np.int64]) -> "Records":
        """These rows, in rising order. They are moved in place, which spoils this object."""
        if len(places) == len(self):
            return self
        for start in range(0, len(places), _PAGE_ROWS):
            moved = self.rows[places[start : start + _PAGE_ROWS]]
            self.rows[start : start + len(moved)] = moved
        return Records(self.rows[: len(places)], self.answer_bits)

    @property
    def subjects(self) -> Bytes:
        return self.rows[:, :KEY]

    @property
    def tags(self) -> Bytes:
        """Subject and fingerprint, which are equal at both parties."""
        return self.rows[:, : 2 * KEY]

    @property
    def bits(self) -> Bytes:
        return self.rows[:, 2 * KEY : 2 * KEY + self.answer_bits] & np.uint8(1)

    @property
    def keys(self) -> Bytes:
        return self.rows[:, 2 * KEY + self.answer_bits :]


def share_row(
    cohort: StoredCohort, subject: bytes, stamp: int, purposes: int, share: bytes | None
) -> dict[str, Any]:
    return {
        "cohort": cohort.id,
        "subject": subject,
        "stamp": stamp,
        "purposes": purposes,
        "notice": cohort.notice_version if share else None,
        "record": subject + share if share else None,
        "withdrawal": None,
    }


class Shares:
    def __init__(self, database: Database, keys_per_bit: int) -> None:
        self._database, self._keys_per_bit = database, keys_per_bit
        self._upsert = database.upsert(shares, newer="stamp")
        self.put = database.bulk(self._upsert)

    def withdraw(self, db: sa.Connection, cohort: StoredCohort, update: ShareUpdate) -> bool:
        """Erase any earlier share. False if this withdrawal, or something later, is known."""
        row = share_row(cohort, update.subject, update.stamp, 0, None)
        erase = self._upsert.values(row | {"withdrawal": update.withdrawal})
        if db.scalar(erase.returning(shares.c.stamp)) is None:
            return False
        db.execute(sa.insert(unscrubbed))
        return True

    def withdrawals(self, cohort: bytes) -> Iterator[list[ShareUpdate]]:
        query = sa.select(shares.c.subject, shares.c.stamp, shares.c.withdrawal).where(
            shares.c.cohort == cohort, shares.c.withdrawal.is_not(None)
        )
        with self._database.read() as db:
            for rows in db.execution_options(yield_per=5000).execute(query).partitions():
                yield [
                    ShareUpdate(cohort=cohort, subject=subject, stamp=stamp, withdrawal=mac)
                    for subject, stamp, mac in rows
                ]

    def count(self, cohort: bytes) -> int:
        query = sa.select(sa.func.count(shares.c.record)).where(shares.c.cohort == cohort)
        with self._database.read() as db:
            return db.scalar(query) or 0

    def load(
        self, cohort: StoredCohort, purpose: Purpose, *, keys: bool = False, until: int = 2**62
    ) -> Records:
        """Of those who agreed to `purpose`, ordered by subject: an order that says nothing."""
        bits = cohort.terms.answer_bits
        width = 2 * KEY + bits + keys * bits * self._keys_per_bit * KEY
        record = sa.func.substr(shares.c.record, 1, width)
        query = sa.select(record).where(
            shares.c.cohort == cohort.id,
            shares.c.purposes.bitwise_and(purpose_mask([purpose])) != 0,
            shares.c.stamp <= until,
        )
        query = query.order_by(shares.c.subject).limit(_PAGE_ROWS)
        content, last = bytearray(), b""
        with self._database.read() as db:
            while True:
                with db.execute(query.where(shares.c.subject > last)) as page:
                    rows = page.cursor.fetchall()  # the driver's own rows cost a third as much
                content += b"".join([record for (record,) in rows])
                if len(rows) < _PAGE_ROWS:
                    break
                last = rows[-1][0][:KEY]
        return Records(np.frombuffer(content, np.uint8).reshape(-1, width), bits)
