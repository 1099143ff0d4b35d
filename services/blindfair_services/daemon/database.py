"""A daemon's own SQLite or PostgreSQL database. A write is durable when its block ends."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from blindfair.crypto import identity
from blindfair.errors import InputError, RefusedError, UnavailableError
from blindfair_services.daemon.home import Home

_OWNER = sa.table("owner", sa.column("fingerprint"))
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8192",
    "cache_size = -16384",
)


class Database:
    def __init__(self, home: Home) -> None:
        """Bring the schema up to date, and refuse a database that is another party's."""
        self._party, owner = home.party, identity.fingerprint(home.root)
        schema = "coordinator" if home.party == "coordinator" else "party"
        self._engine = _engine(home.database_url)
        self._writing = threading.RLock()  # one writer, so a check and its write cannot be parted
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        with self.write() as db:
            new = not sa.inspect(db).has_table("owner")
            if not new and db.scalar(sa.select(_OWNER.c.fingerprint)) != owner:
                raise RefusedError("This database belongs to another party. Give each its own.")
            _migrate(db, schema)
            if new:
                db.execute(_OWNER.insert().values(fingerprint=owner))

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with _plain_errors(self._party), self._engine.connect() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._writing, _plain_errors(self._party), self._engine.begin() as db:
            yield db

    def probe(self) -> None:
        """A write that reaches the disk and changes nothing."""
        with self.write() as db:
            owner = db.scalar(_OWNER.delete().returning(_OWNER.c.fingerprint))
            db.execute(_OWNER.insert().values(fingerprint=owner))

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that has the ON CONFLICT clauses, which the two dialects spell alike."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def upsert(self, table: sa.Table, *, newer: str | None = None) -> sa.Insert:
        """Insert or replace; with `newer`, replace only a row whose value there is smaller."""
        insert = self.insert(table)
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key},
            where=table.c[newer] < insert.excluded[newer] if newer else None,
        )

    def bulk(self, statement: sa.Insert) -> Callable[[sa.Connection, list[dict[str, Any]]], None]:
        """For many rows of plain values: the driver gets them as they are, at half the cost."""
        dialect = sqlite.dialect(paramstyle="named") if self.is_sqlite else self._engine.dialect
        sql = str(statement.compile(dialect=dialect))

        def execute(db: sa.Connection, rows: list[dict[str, Any]]) -> None:
            if rows:
                db.exec_driver_sql(sql, rows)

        return execute

    def scrub(self, *tables: sa.Table) -> bool:
        """Rewrite the files, so that nothing deleted is left in them. False: try again later.

        SQLite's secure_delete is not enough: moving rows between pages can leave copies behind.
        """
        with self._writing, _plain_errors(self._party), self._engine.connect() as db:
            db.execution_options(isolation_level="AUTOCOMMIT")
            if self.is_sqlite:
                db.exec_driver_sql("VACUUM")
                busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
                return not busy
            db.exec_driver_sql(f"VACUUM FULL {', '.join(table.name for table in tables)}")
            return True

    def close(self) -> None:
        self._engine.dispose()


def _engine(url: str) -> sa.Engine:
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 56}
    try:
        parsed = sa.make_url(url)
        if parsed.get_backend_name() in ("postgresql", "postgres"):
            parsed = parsed.set(drivername="postgresql+psycopg")
            return sa.create_engine(
                parsed, isolation_level="REPEATABLE READ", pool_pre_ping=True, **options
            )
        if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
            raise ValueError
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("Start database_url with sqlite:/// or postgresql://.") from None
    except ImportError:
        raise InputError("PostgreSQL needs its driver. Install the 'postgres' extra.") from None
    engine = sa.create_engine(parsed, connect_args={"timeout": 2}, pool_use_lifo=True, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def begin(db: sa.Connection) -> None:
        # The driver by itself opens no transaction for reads or for schema changes.
        if db.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            db.connection.execute("BEGIN")

    return engine


def _migrate(db: sa.Connection, schema: str) -> None:
    config = Config(attributes={"connection": db})
    location = Path(__file__).parent / "migrations"
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    try:
        command.upgrade(config, f"{schema}@head")
    except CommandError:
        raise RefusedError("A later release wrote this database. Upgrade blindfair.") from None


@contextmanager
def _plain_errors(party: str) -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
        raise
    except sa.exc.DBAPIError as error:
        # The driver's own text can quote a value, so it only picks one of ours.
        reason = str(error.orig).lower()
        if "full" in reason or "no space" in reason or "i/o error" in reason:
            fault = "cannot be written: its disk is full or failing. Free some space"
        elif "malformed" in reason or "not a database" in reason:
            fault = "is damaged. Restore it from a backup"
        else:
            fault = "cannot be reached. Check database_url and the server"
        raise UnavailableError(f"The {party}'s database {fault}, then try again.") from None
