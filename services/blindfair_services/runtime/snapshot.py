"""A database at one moment, as an SQLite file, with the vault's keys to all that it holds."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from blindfair_services.runtime import disk, engines, last_write, upgrade
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.last_write import LastWrite
from blindfair_services.runtime.vault import Vault

_REVISION = sa.table("alembic_version", sa.column("version_num"))
_COPIED_ROWS = {"table_parts": 1, "jobs": 8}  # at a time; these have large rows
_DEFAULT_COPIED_ROWS = 2000


def take(home: Home, database: Path, keys: Path) -> bool:
    """Copy the database and its keys. Returns False if the daemon has never run."""
    upgrade.fetch_misplaced(home)
    vault, file = Vault(home.vault_folder), engines.sqlite_file(home.database)
    last_write.check_file(home)
    if file and not file.exists():
        return False
    last = LastWrite.load(vault.folder)
    with _transaction(home, home.database) as live:
        # A key is made before its rows, and none is destroyed between the snapshot and the copy.
        with vault.locked():
            last_write.check(live, home, last)
            if upgrade.is_empty(live, home):
                return False
            shutil.copytree(vault.folder, keys)
        if last:  # the daemon may have written since the snapshot
            last.save(keys)
        if file:
            with closing(sqlite3.connect(database)) as copy:
                live.connection.backup(copy)
        else:
            with _transaction(home, database) as copy_db:
                _copy(live, copy_db, Vault(keys))
    return True


def put_back(home: Home, file: Path) -> bool:
    """Move a snapshot into the database that the settings name. False if that is not empty."""
    if engines.sqlite_file(home.database) == file.resolve():
        return True
    with _transaction(home, file) as source, _transaction(home, home.database) as target:
        if is_empty := upgrade.is_empty(target, home):
            _copy(source, target, Vault(home.vault_folder))
    disk.shred(file)
    return is_empty


def is_intact(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file)) as db:
            return db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError:
        return False


@contextmanager
def _transaction(home: Home, location: str | Path) -> Iterator[sa.Connection]:
    engine = engines.connect(location)
    try:
        with engines.plain_errors(home.party), engine.begin() as db:
            yield db
    finally:
        engine.dispose()


def _copy(source: sa.Connection, target: sa.Connection, vault: Vault) -> None:
    upgrade.migrate(target, source.execute(sa.select(_REVISION)).scalar_one(), vault)
    schema = sa.MetaData()
    schema.reflect(target, only=lambda name, _: name != _REVISION.name)
    for table in schema.sorted_tables:
        size = _COPIED_ROWS.get(table.name, _DEFAULT_COPIED_ROWS)
        rows = source.execute(sa.select(table), execution_options={"yield_per": size})
        for page in rows.mappings().partitions():
            target.execute(sa.insert(table), [dict(row) for row in page])
        if (
            target.dialect.name == "postgresql"
            and (serial := table.autoincrement_column) is not None
        ):
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
