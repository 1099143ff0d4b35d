"""Bringing a database up to this release, as a daemon starts."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from blindfair.crypto import identity
from blindfair.errors import RefusedError
from blindfair_services.runtime import disk
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.vault import Vault

OWNER = sa.table("owner", sa.column("fingerprint"))
_UNSCRUBBED = sa.table("unscrubbed")  # has a row while the files may hold unsealed rows
_PATIENCE_SECONDS = 30


def is_empty(db: sa.Connection, home: Home) -> bool:
    """Refuses a database that is another party's."""
    if not sa.inspect(db).has_table(OWNER.name):
        return True
    if db.scalar(sa.select(OWNER.c.fingerprint)) != identity.fingerprint(home.root):
        raise RefusedError("This database belongs to another party. Give each its own.")
    return False


def bring_up_to_date(db: sa.Connection, home: Home, vault: Vault) -> None:
    new = is_empty(db, home)
    migrate(db, "coordinator@head" if home.party == "coordinator" else "party@head", vault)
    if new:
        db.execute(OWNER.insert().values(fingerprint=identity.fingerprint(home.root)))


def migrate(db: sa.Connection, revision: str, vault: Vault) -> None:
    config = Config(attributes={"connection": db, "vault": vault})
    location = Path(__file__).parent / "migrations"
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError:
        raise RefusedError("A later release wrote this database. Upgrade blindfair.") from None


def scrub_once(engine: sa.Engine) -> None:
    """Clear what the migration sealed out of the files. If that fails, the next start does it."""
    with engine.connect() as db:
        if not db.scalar(sa.select(sa.func.count()).select_from(_UNSCRUBBED)):
            return
    if engine.dialect.name == "sqlite":
        _rewrite(Path(str(engine.url.database)))
    else:
        # The migration has rewritten our tables. Their old statistics are dead rows in this one,
        # which the server skips unless we own the database.
        with engine.connect() as db:
            db.execution_options(isolation_level="AUTOCOMMIT")
            if not _outlast_open_transactions(db):
                return
            db.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")
    with engine.begin() as db:
        db.execute(_UNSCRUBBED.delete())


def _outlast_open_transactions(db: sa.Connection) -> bool:
    """VACUUM keeps dead rows while an older transaction is open in any database of the server."""
    newest = db.scalar(sa.text("SELECT txid_current()"))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while db.scalar(sa.text("SELECT txid_snapshot_xmin(txid_current_snapshot())")) < newest:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def fetch_misplaced(home: Home) -> None:
    """0.1.0 read the home's path as a URL, so a ? or % in it put the database elsewhere."""
    if not isinstance(home.database, Path) or home.database.exists():
        return
    misplaced = Path(str(sa.make_url(f"sqlite:///{home.database}").database))
    if not misplaced.is_file():
        return
    with closing(sqlite3.connect(misplaced)) as old:
        owners = []
        with suppress(sqlite3.DatabaseError):
            owners = old.execute("SELECT fingerprint FROM owner").fetchall()
        if owners != [(identity.fingerprint(home.root),)]:
            return
        _compact(old, home.database).replace(home.database)
    disk.sync(home.path)
    disk.shred(misplaced)


def _rewrite(path: Path) -> None:
    """A plain VACUUM would pass the whole database through the system's temporary folder."""
    with closing(sqlite3.connect(path)) as live:
        copy = _compact(live, path)
        with closing(sqlite3.connect(copy)) as compact:
            compact.backup(live)
        copy.unlink()
        (busy, _, _) = live.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise RefusedError(f"Another program has {path} open. Close it, then start again.")


def _compact(source: sqlite3.Connection, beside: Path) -> Path:
    """A copy without free pages or the remains of deleted rows."""
    copy = beside.with_name(f"{beside.name}-compact")
    copy.unlink(missing_ok=True)
    copy.touch(0o600)
    source.execute("VACUUM INTO ?", [str(copy)])
    disk.sync(copy)
    return copy
