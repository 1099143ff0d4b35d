"""How a home recognises its database, so that it never runs on an empty or an older one.

Each start of a daemon draws an id, and counts its writes in a row of the database. After each
commit the id and the count are copied to the vault. So the vault's copy can lag, as after a power
cut, but is never ahead: a database that lacks it has lost something that this home wrote.
"""

import os
from contextlib import suppress
from pathlib import Path
from struct import Struct
from typing import NamedTuple, Self

import sqlalchemy as sa

from blindfair.errors import RefusedError
from blindfair_services.runtime import disk, engines, upgrade
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.vault import Vault

_FILE = "last-write"
_LAYOUT = Struct("<16sQ")

write_counts = sa.Table(
    "write_counts",
    sa.MetaData(),
    sa.Column("start", sa.LargeBinary, primary_key=True),
    sa.Column("writes", sa.BigInteger, nullable=False),
)


class LastWrite(NamedTuple):
    start: bytes
    writes: int

    @classmethod
    def load(cls, vault_folder: Path) -> Self | None:
        """The vault's copy, or None if the home has not run under this release.

        Call this before reading the rows.
        """
        with disk.plain_errors(), suppress(FileNotFoundError):
            if len(content := (vault_folder / _FILE).read_bytes()) == _LAYOUT.size:
                return cls(*_LAYOUT.unpack(content))
        return None

    def save(self, vault_folder: Path) -> None:
        """Write the vault's copy. It may lag, so this does not wait for the disk."""
        disk.make_folder(vault_folder)
        descriptor = os.open(vault_folder / _FILE, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, _LAYOUT.pack(*self))
        finally:
            os.close(descriptor)


def check_file(home: Home) -> None:
    """Refuse an SQLite file that has gone, before connecting makes an empty one in its place."""
    file = engines.sqlite_file(home.database)
    if file and not file.exists() and _has_run(home, LastWrite.load(home.vault_folder)):
        raise _refusal(home, "is missing")


def check(db: sa.Connection, home: Home, last: LastWrite | None) -> None:
    """Refuse a database that lacks `last`, or anything else that the vault shows was written."""
    if upgrade.is_empty(db, home):
        if _has_run(home, last):
            raise _refusal(home, "is empty")
    elif not (_holds(db, last) if last else _knows_every_cohort(db, home)):
        raise _refusal(home, "lacks its latest changes")


def _has_run(home: Home, last: LastWrite | None) -> bool:
    return bool(last or Vault(home.vault_folder).names())


def _holds(db: sa.Connection, last: LastWrite) -> bool:
    if not sa.inspect(db).has_table(write_counts.name):
        return False
    query = sa.select(write_counts.c.writes).where(write_counts.c.start == last.start)
    return (db.scalar(query) or 0) >= last.writes


def _knows_every_cohort(db: sa.Connection, home: Home) -> bool:
    """Whether the database has each cohort of the vault. Older homes allow no better check."""
    keyed = {cohort for cohort, _ in Vault(home.vault_folder).names()}
    return not keyed or keyed <= set(db.scalars(sa.text("SELECT id FROM cohorts")))


def _refusal(home: Home, fault: str) -> RefusedError:
    file = engines.sqlite_file(home.database)
    return RefusedError(
        f"The {home.party} has run before, but its database {file or 'at database_url'} {fault}. "
        "Nothing was changed. Put the right database back, set database_url or "
        "BLINDFAIR_DATABASE_URL as it was, or restore a backup. If there is none, run "
        "`blindfair accept-loss`."
    )
