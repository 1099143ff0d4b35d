"""The parts of a stored table, sealed under a key that is destroyed with the table."""

import secrets
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import table_parts, unfinished_uploads
from blindfair_services.runtime.vault import Key

_PREFIX = "table-"


@dataclass(frozen=True)
class TableParts:
    """Holds the key, so a job can read to the end a table that is replaced meanwhile."""

    upload: bytes
    _key: Key

    @classmethod
    def create(cls, database: Database, cohort: bytes) -> Self:
        """An unfinished upload, until `finish`."""
        upload = secrets.token_bytes(16)
        with database.write() as db:
            db.execute(sa.insert(unfinished_uploads), {"upload": upload, "cohort": cohort})
        return cls(upload, database.vault.create(cohort, _key_name(upload)))

    @classmethod
    def find(cls, database: Database, cohort: bytes, upload: bytes) -> Self | None:
        """The parts of this upload, or None if the table has been erased."""
        key = database.vault.key(cohort, _key_name(upload))
        return cls(upload, key) if key else None

    def put(self, db: sa.Connection, position: int, subjects: bytes, content: bytes) -> None:
        row = {
            "subjects": self._key.seal(subjects, b"subjects %d" % position),
            "part": self._key.seal(content, b"content %d" % position),
        }
        db.execute(sa.insert(table_parts), {"upload": self.upload, "position": position, **row})

    def subjects(self, db: sa.Connection) -> list[bytes]:
        query = sa.select(table_parts.c.subjects).where(table_parts.c.upload == self.upload)
        boxes = db.scalars(query.order_by(table_parts.c.position))
        return [self._key.open(box, b"subjects %d" % place) for place, box in enumerate(boxes)]

    def content(self, db: sa.Connection, position: int) -> bytes:
        here = (table_parts.c.upload == self.upload, table_parts.c.position == position)
        box = db.execute(sa.select(table_parts.c.part).where(*here)).scalar_one()
        return self._key.open(box, b"content %d" % position)

    def seal(self, content: bytes) -> bytes:
        """Seal something else that must be erased together with the table."""
        return self._key.seal(content)

    def open(self, box: bytes) -> bytes:
        return self._key.open(box)


def finish(db: sa.Connection, upload: bytes) -> bool:
    """Take an upload off the list of unfinished ones. False if it was not on it."""
    listed = sa.delete(unfinished_uploads).where(unfinished_uploads.c.upload == upload)
    return bool(db.execute(listed).rowcount)


def erase(database: Database, db: sa.Connection, cohort: bytes, upload: bytes) -> None:
    db.execute(sa.delete(table_parts).where(table_parts.c.upload == upload))
    database.destroy_key(db, cohort, _key_name(upload))


def erase_unfinished(database: Database, db: sa.Connection, cohorts: list[bytes]) -> None:
    """Erase the uploads that a crash cut short. A key that no row names is left alone."""
    theirs = sa.select(unfinished_uploads).where(unfinished_uploads.c.cohort.in_(cohorts))
    for upload, cohort in db.execute(theirs).all():
        finish(db, upload)
        erase(database, db, cohort, upload)


def _key_name(upload: bytes) -> str:
    return _PREFIX + upload.hex()
