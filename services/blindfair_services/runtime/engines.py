"""Connecting to SQLite or PostgreSQL, and their errors in plain words."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from blindfair.errors import InputError, UnavailableError

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "temp_store = MEMORY",  # or rows would pass through files outside the home
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8192",
    "cache_size = -16384",
)
_POOL: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 56}
# A server that goes silent must not hold up a write for good. A URL may set these otherwise.
_LIBPQ_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "30000"}
_POSTGRES_LOCK_TIMEOUT = "10s"

_FULL = "cannot be written: its disk is full or failing. Free some space"
_DAMAGED = "is damaged. Restore it from a backup"
_LOCKED = "is locked by another program. Stop that program"
_READ_ONLY = "is read-only. Make it writable"
_NOT_OWNER = (
    "does not let this user change it. Make the user in database_url the owner of the database "
    "and its tables (ALTER DATABASE … OWNER TO …)"
)
_UNREACHABLE = "cannot be reached. Check database_url and the server"
_SQLITE_FAULTS = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _FULL,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
}
_POSTGRES_FAULTS = {  # by SQLSTATE
    "53100": _FULL,
    "58030": _FULL,
    "XX001": _DAMAGED,
    "XX002": _DAMAGED,
    "55P03": _LOCKED,
    "25006": _READ_ONLY,
    "42501": _NOT_OWNER,
    "3F000": _NOT_OWNER,  # no schema that the user may create tables in
}


def parse_url(location: str | Path) -> sa.URL:
    """A path is an SQLite file, whatever characters it has."""
    if isinstance(location, Path):
        return sa.URL.create("sqlite", database=str(location))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query=_LIBPQ_DEFAULTS | dict(url.query))
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("Start database_url with sqlite:/// or postgresql://.")
    return url


def sqlite_file(location: str | Path) -> Path | None:
    url = parse_url(location)
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def connect(location: str | Path) -> sa.Engine:
    url = parse_url(location)
    return _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)


@contextmanager
def plain_errors(party: str) -> Iterator[None]:
    """The driver's own text can quote a value, so it is never shown."""
    try:
        yield
    except (sa.exc.DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        fault = _SQLITE_FAULTS.get(primary_code) or _POSTGRES_FAULTS.get(
            getattr(cause, "sqlstate", "")
        )
        if not fault and isinstance(error, sa.exc.IntegrityError | sa.exc.ProgrammingError):
            raise
        raise UnavailableError(
            f"The {party}'s database {fault or _UNREACHABLE}, then try again."
        ) from None


def _postgres(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url, isolation_level="REPEATABLE READ", pool_pre_ping=True, **_POOL
        )
    except ImportError:
        raise InputError("PostgreSQL needs its driver. Install the 'postgres' extra.") from None

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        connection.execute(f"SET lock_timeout = '{_POSTGRES_LOCK_TIMEOUT}'")
        connection.commit()

    return engine


def _sqlite(url: sa.URL) -> sa.Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and blindfair needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or newer. Upgrade SQLite, or use a Python "
            "that brings its own, as those of uv and conda do."
        )
    engine = sa.create_engine(url, connect_args={"timeout": 2}, pool_use_lifo=True, **_POOL)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def begin(db: sa.Connection) -> None:
        # The driver by itself opens no transaction for reads or for schema changes.
        db.connection.execute("BEGIN")

    return engine
