"""The keys under which single decisions were asked for, so that a repeat gets the same receipt.

A table's key (undelivered.py) ends with its delivery, and its rows may change. One of these names
one request for as long as it is kept. A row holds keyed digests, and no feature or subject.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from blindfair.record import now
from blindfair_services.decisions.undelivered import KEPT_FOR
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database

_DIGEST = 16  # bytes
_FORGOTTEN_AT_ONCE = 2000  # new decisions wait for so many

idempotency_keys = sa.Table(
    "idempotency_keys",
    schema.metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("date", sa.BigInteger, nullable=False, index=True),
    sa.Column("certificate", sa.Text, nullable=False),  # its digest; empty for an outside system
    sqlite_with_rowid=False,
)
_FIND = sa.select(idempotency_keys).where(
    idempotency_keys.c.key.in_(sa.bindparam("keys", expanding=True))
)


class KeyedRequest(NamedTuple):
    """Keyed digests of the caller's key and of all that it asked."""

    key: bytes
    request: bytes


class KeyUse(NamedTuple):
    """Signatures are deterministic, so this is all that it takes to give a receipt again."""

    request: bytes
    date: int
    certificate: str


class IdempotencyKeys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._key = database.vault.create(b"", "deliveries")
        self._insert = database.bulk(database.insert(idempotency_keys))

    def digests(self, key: str, request: object) -> KeyedRequest:
        """`request` is a JSON value."""
        return KeyedRequest(self._digest([key]), self._digest([key, request]))

    def find(self, keys: Sequence[bytes]) -> dict[bytes, KeyUse]:
        if not keys:
            return {}
        with self._database.read() as db:
            return {key: KeyUse(*use) for key, *use in db.execute(_FIND, {"keys": keys})}

    def add(self, db: sa.Connection, uses: Mapping[bytes, KeyUse]) -> None:
        self._insert(db, [{"key": key, **use._asdict()} for key, use in uses.items()])

    def forget_old(self) -> float:
        """Returns the seconds until this is due again."""
        key, date = idempotency_keys.c.key, idempotency_keys.c.date
        old = sa.select(key).where(date < clock.micros(now() - KEPT_FOR)).limit(_FORGOTTEN_AT_ONCE)
        with self._database.write() as db:
            forgotten = db.execute(sa.delete(idempotency_keys).where(key.in_(old))).rowcount
        return 0.1 if forgotten == _FORGOTTEN_AT_ONCE else timedelta(hours=1).total_seconds()

    def _digest(self, value: object) -> bytes:
        return self._key.digest(to_json(value))[:_DIGEST]
