"""A daemon refuses a database that lacks what it wrote, and no start destroys a key in use."""

import shutil
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.cohorts.table_parts import TableParts
from blindfair_services.runtime import backup, schema
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log
from tests.system import stored

RELEASED = Path(__file__).parents[1] / "fixtures/0.2.0"


def start(home, event=None, **options):
    """All that a daemon does to its storage as it starts."""
    database = Database(Home(home.path), **options)
    try:
        Eraser(database, Cohorts(database), Log(database))
        if event:
            with database.write() as db:
                Log(database).add(db, DAEMON, event)
    finally:
        database.close()


def keys(home):
    return {path: path.read_bytes() for path in home.vault_folder.glob("*/*")}


@pytest.fixture
def home(tmp_path):
    """A modeler with a cohort and its tables, as the last release left it."""
    return backup.restore(RELEASED / "modeler.tar.gz", tmp_path / "home")


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("fault", ["is missing", "is empty"])
def test_a_database_that_was_moved_away_is_refused(home, tmp_path, fault, upgraded):
    if upgraded:
        start(home)
    before = keys(home)
    home.database.rename(tmp_path / "away")
    if fault == "is empty":
        home.database.touch()
    with pytest.raises(bf.RefusedError, match=f"state.db {fault}"):
        start(home)
    assert home.database.exists() == (fault == "is empty")
    (tmp_path / "away").replace(home.database)
    start(home)
    assert keys(home) == before


@pytest.mark.parametrize("party", PARTIES)
def test_a_start_without_its_database_url_is_refused(tmp_path, monkeypatch, party):
    home, url = Home.create(tmp_path / "home", party, "A party", {}), stored.new_postgres_database()
    monkeypatch.setenv("BLINDFAIR_DATABASE_URL", url)
    Database(Home(home.path)).close()
    for wrong, fault in (("", "is missing"), (stored.new_postgres_database(), "is empty")):
        monkeypatch.setenv("BLINDFAIR_DATABASE_URL", wrong)
        with pytest.raises(bf.RefusedError, match=fault):
            Database(Home(home.path))
    monkeypatch.setenv("BLINDFAIR_DATABASE_URL", url)
    Database(Home(home.path)).close()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_copy_that_is_one_write_behind_is_refused(tmp_path, monkeypatch, kind):
    def use(name):
        url = stored.new_postgres_database() if kind == "postgresql" else f"sqlite:///{name}"
        monkeypatch.setenv("BLINDFAIR_DATABASE_URL", url)

    use(tmp_path / "live.db")
    home = backup.restore(RELEASED / "modeler.tar.gz", tmp_path / "home")
    with stored.opened_home(home.path) as store:
        backup.back_up(Home(home.path), tmp_path / "backup")
        with store.database.write() as db:
            Log(store.database).add(db, DAEMON, "after the backup")
    use(tmp_path / "copy.db")
    restored = backup.restore(tmp_path / "backup", tmp_path / "restored")
    with pytest.raises(bf.RefusedError, match="lacks its latest changes"):
        start(home)
    for _ in range(3):  # it goes its own way, with more writes than the original
        start(restored, "in the copy")
    with pytest.raises(bf.RefusedError, match="lacks its latest changes"):
        start(home)
    with pytest.raises(bf.RefusedError, match="lacks its latest changes"):
        backup.back_up(Home(home.path), tmp_path / "wrong")


def test_a_copy_is_accepted_if_nothing_has_changed_since(home, tmp_path):
    start(home)
    shutil.copy(home.database, tmp_path / "copy")
    with stored.opened_home(home.path) as store:
        store.database.probe()
        with store.database.write():
            pass
    (tmp_path / "copy").replace(home.database)
    start(home)


def test_an_earlier_releases_database_that_lacks_a_cohort_is_refused(home):
    with sqlite3.connect(home.database) as db:
        db.execute("DELETE FROM cohorts")
    db.close()
    with pytest.raises(bf.RefusedError, match="lacks its latest changes"):
        start(home)


def test_accepting_the_loss_keeps_every_key_so_that_it_can_be_undone(home, tmp_path):
    start(home)
    before = keys(home)
    home.database.rename(tmp_path / "away")
    start(home, accept_loss=True)
    start(home)
    assert keys(home) == before
    (tmp_path / "away").replace(home.database)
    start(home, accept_loss=True)
    with stored.opened_home(home.path) as store, store.database.read() as db:
        tables = db.execute(sa.select(schema.data_tables)).all()
        found = [TableParts.find(store.database, one.cohort, one.upload) for one in tables]
        assert [len(b"".join(one.subjects(db))) for one in found] == [200 * 16] * 2


def test_a_start_erases_an_upload_that_was_cut_short_and_nothing_else(home):
    before = keys(home)
    with stored.opened_home(home.path) as store:
        (cohort,) = store.cohorts
        cut_short = TableParts.create(store.database, cohort.id)
        with store.database.write() as db:
            cut_short.put(db, 0, bytes(16), b"a part")
            db.execute(sa.delete(schema.data_tables))
    assert keys(home) != before
    start(home)
    assert keys(home) == before
    with stored.opened_home(home.path) as store, store.database.read() as db:
        left = set(db.scalars(sa.select(schema.table_parts.c.upload)))
    assert len(left) == 2 and cut_short.upload not in left


def test_an_sqlite_that_is_too_old_is_named(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(bf.InputError, match=r"needs 3\.35 or newer"):
        start(home)
