"""Looking into what a party stores, from outside its daemon."""

import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa

from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime import schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home


@dataclass
class Store:
    database: Database
    cohorts: Cohorts
    shares: Shares

    def records(self, name):
        return self.shares.load(self.cohorts.named(name), "certification", keys=True)

    def person(self, cohort, handle):
        """How the shares table names a person."""
        return handle[:1] + self.database.vault.cohort_key(cohort).blind(handle)

    def key_of(self, cohort, handle):
        here = schema.shares.c.person == self.person(cohort, handle)
        with self.database.read() as db:
            slot = db.scalar(sa.select(schema.shares.c.slot).where(here))
        keys = (self.database.vault.folder / cohort.hex() / "people.keys").read_bytes()
        return keys[16 * slot : 16 * slot + 16]


def opened(world, party):
    return opened_home(world.home(party))


@contextmanager
def opened_home(path):
    home = Home(path)
    database = Database(home)
    try:
        yield Store(database, Cohorts(database), Shares(database, 1 + (home.party != "modeler")))
    finally:
        database.close()


def everything(path):
    """The bytes of a home's files and, on PostgreSQL, of its database's files and statistics."""
    # Read by another process: closing a database file here would drop this one's locks on it.
    # Unlike `rglob`, `os.walk` lets a daemon erase a folder meanwhile.
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    content = subprocess.run(["cat", *files], capture_output=True, check=False).stdout
    if isinstance(url := Home(path).database, Path):
        return content
    with postgres(sa.make_url(url)) as db:
        db.exec_driver_sql("ANALYZE")
        db.exec_driver_sql("CHECKPOINT")
        in_files = db.exec_driver_sql(
            "SELECT pg_read_binary_file(folder || name, 0, 1 << 28, true) "
            "FROM (SELECT 'base/' || oid || '/' AS folder FROM pg_database "
            "      WHERE datname = current_database()) AS own, pg_ls_dir(folder) AS name"
        )
        content += b"".join(filter(None, in_files.scalars()))
        statistics = db.exec_driver_sql("SELECT pg_stats::text FROM pg_stats").scalars()
        values = re.findall(r"\\x((?:[0-9a-f]{2})+)", "".join(statistics))
    return content + bytes.fromhex("".join(values))


@contextmanager
def postgres(url):
    url = url.set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        yield db
    engine.dispose()


def new_postgres_database():
    """BLINDFAIR_TEST_POSTGRES is the URL of a server on which the tests are a superuser."""
    server = os.environ.get("BLINDFAIR_TEST_POSTGRES") or pytest.skip("no PostgreSQL server")
    url, name = sa.make_url(server), f"test_{secrets.token_hex(6)}"
    with postgres(url) as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
    return url.set(database=name).render_as_string(hide_password=False)
