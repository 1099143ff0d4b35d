"""A record for each person whose links are no longer just the first invitation. See tokens.py.

Only the regulator uses them. The modeler keeps a copy, to hand back after a restore. A record of a
higher rank replaces one of a lower, so the order in which they arrive does not matter.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import sqlalchemy as sa

from blindfair.crypto.shares import KEY
from blindfair.v1.peer_pb2 import LinkRecord
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata

_RECALLED_ROWS = 5000
_MANY = 100  # people, for whom it pays to ask first whether the cohort has any record
_RANKS = "SELECT subject, rank FROM link_records WHERE cohort = {} AND subject"

link_records = sa.Table(
    "link_records",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("subject", sa.LargeBinary, primary_key=True),  # blinded
    sa.Column("rank", sa.BigInteger, nullable=False),
    sa.Column("token_hash", sa.LargeBinary, nullable=False),
    sa.Column("mac", sa.LargeBinary, nullable=False),
    sqlite_with_rowid=False,
    info=ERASED_WITH_COHORT,
)
_ANY = sa.select(sa.exists().where(link_records.c.cohort == sa.bindparam("cohort")))


class LinkRecords:
    def __init__(self, database: Database) -> None:
        self._database, self._vault = database, database.vault
        self._put = database.bulk(database.upsert(link_records, newer="rank"))

    def put(self, db: sa.Connection, cohort: bytes, records: Sequence[LinkRecord]) -> None:
        blinded = self._vault.cohort_key(cohort).blind_each([one.subject for one in records])
        rows = [
            {
                "cohort": cohort,
                "subject": subject,
                "rank": record.rank,
                "token_hash": record.token_hash,
                "mac": record.mac,
            }
            for subject, record in zip(blinded, records, strict=True)
        ]
        self._put(db, rows)

    def ranks(self, db: sa.Connection, cohort: bytes, subjects: Sequence[bytes]) -> list[int]:
        """Each person's, or 0 if they have no record."""
        if len(subjects) > _MANY and not db.scalar(_ANY, {"cohort": cohort}):
            return [0] * len(subjects)
        blinded = self._vault.cohort_key(cohort).blind_each(subjects)
        found = self._database.look_up(db, _RANKS, cohort, blinded)
        return [found.get(subject, 0) for subject in blinded]

    def token_hash(self, db: sa.Connection, cohort: bytes, subject: bytes) -> bytes:
        blinded, columns = self._vault.cohort_key(cohort).blind(subject), link_records.c
        here = (columns.cohort == cohort, columns.subject == blinded)
        return db.scalar(sa.select(columns.token_hash).where(*here)) or b""

    def checksum(self, cohort: bytes) -> bytes:
        """It is equal at both parties if they have the same records, so that none need travel."""
        query = sa.select(self._database.joined(link_records.c.mac))
        with self._database.read() as db:
            macs = db.scalar(query.where(link_records.c.cohort == cohort)) or b""
        return bytes(np.bitwise_xor.reduce(np.frombuffer(macs, np.uint8).reshape(-1, KEY)))

    def pages(self, cohort: bytes) -> Iterator[list[LinkRecord]]:
        unblind = self._vault.cohort_key(cohort).unblind
        query = sa.select(link_records).where(link_records.c.cohort == cohort)
        with self._database.read() as db:
            for rows in db.execution_options(yield_per=_RECALLED_ROWS).execute(query).partitions():
                yield [
                    LinkRecord(
                        cohort=cohort, subject=unblind(who), rank=rank, token_hash=hashed, mac=mac
                    )
                    for _, who, rank, hashed, mac in rows
                ]
