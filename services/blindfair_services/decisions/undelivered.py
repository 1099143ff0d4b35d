"""Decisions whose receipts may not have reached the caller, by the caller's idempotency key.

Signatures are deterministic, so a decision's date is all that it takes to give its receipt again.
A row is known by a keyed digest of its content, or a changed row could pass for one that is logged.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from blindfair.crypto.shares import MAX_BATCH
from blindfair.record import now
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database

KEPT_FOR = timedelta(days=30)
_DIGEST = 16  # bytes

undelivered = sa.Table(
    "undelivered_decisions",
    schema.metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),  # a keyed digest of the caller's
    sa.Column("first_row", sa.BigInteger, primary_key=True),
    sa.Column("stamp", sa.BigInteger, primary_key=True),  # a changed row has the same number
    sa.Column("date", sa.BigInteger, nullable=False, index=True),
    sa.Column("digests", sa.LargeBinary, nullable=False),
)


class Idempotency(NamedTuple):
    """Rows that are sent again with this, before their delivery is confirmed, are not new."""

    key: bytes
    first_row: int = 0  # how many rows earlier calls sent under the key


@dataclass(frozen=True)
class Request:
    key: bytes
    first_row: int
    digests: list[bytes]


class Undelivered:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._key = database.vault.create(b"", "deliveries")

    def request(self, idempotency: Idempotency, rows: Iterable[object]) -> Request:
        """`rows` are JSON values, each of which holds all that its decision depends on."""
        key, first_row = idempotency
        digests = [
            self._key.digest(key + json.dumps([number, row]).encode())[:_DIGEST]
            for number, row in enumerate(rows, first_row)
        ]
        return Request(self._key.digest(key), first_row, digests)

    def dates(self, db: sa.Connection, request: Request) -> list[int | None]:
        """When each row was decided, if it was. Earlier calls may have cut the table otherwise."""
        query = sa.select(undelivered.c.date, undelivered.c.digests).where(
            undelivered.c.key == request.key,
            undelivered.c.first_row > request.first_row - MAX_BATCH,
            undelivered.c.first_row < request.first_row + len(request.digests),
            undelivered.c.date >= _oldest_kept(),
        )
        known = {
            digests[start : start + _DIGEST]: date
            for date, digests in db.execute(query)
            for start in range(0, len(digests), _DIGEST)
        }
        return [known.get(digest) for digest in request.digests]

    def add(self, db: sa.Connection, request: Request, places: Sequence[int], date: int) -> None:
        """The rows at these places in the request were decided at `date`."""
        row = {"key": request.key, "first_row": request.first_row + places[0], "date": date}
        digests = b"".join(request.digests[place] for place in places)
        db.execute(sa.insert(undelivered), row | {"stamp": clock.stamp(), "digests": digests})

    def confirm(self, keys: Iterable[bytes]) -> None:
        with self._database.write() as db:
            for key in keys:
                db.execute(sa.delete(undelivered).where(undelivered.c.key == self._key.digest(key)))

    def forget_old(self) -> float:
        """Returns the seconds until this is due again."""
        with self._database.write() as db:
            db.execute(sa.delete(undelivered).where(undelivered.c.date < _oldest_kept()))
        return timedelta(hours=1).total_seconds()


def _oldest_kept() -> int:
    return clock.micros(now() - KEPT_FOR)
