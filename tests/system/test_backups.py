"""Backups that are damaged, misdirected or old."""

import gzip
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import blindfair as bf
from blindfair_services.runtime import backup
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from tests.system import stored
from tests.system.world import SEX, eventually, people

RELEASED = Path(__file__).parents[1] / "fixtures/0.1.0/regulator.tar.gz"


@pytest.fixture
def home(tmp_path):
    """A regulator with one cohort, which has never run under this release."""
    return backup.restore(RELEASED, tmp_path / "home")


def go_back(world, party, file):
    world.stop(party)
    shutil.rmtree(world.home(party))
    backup.restore(file, world.home(party))
    world.revive()


def propose(world, name):
    terms = bf.Terms(name=name, attributes=[SEX], notice="A test.", privacy=bf.Privacy(exact=True))
    world.regulator.propose(terms)


@pytest.mark.parametrize("party", ["modeler", "regulator"])
def test_a_backup_from_between_propose_and_accept(world, party, tmp_path):
    name, table = f"between-{party}", people(40)
    propose(world, name)
    backup.back_up(Home(world.home(party)), tmp_path / "backup")
    world.modeler.accept(name)
    invitations = world.regulator.invite(name, table["id"])
    bf.User(invitations[0]).submit({"sex": "Female"})
    go_back(world, party, tmp_path / "backup")

    bf.User(invitations[0]).withdraw()
    eventually(lambda: getattr(world, party).cohort(name).state == "open")
    bf.submit_all(invitations[2:], table[2:].select("sex").iter_rows(named=True))
    world.modeler.load_decisions(name, table, id="id", decision="repaid")
    assert world.modeler.cohort(name).submissions == 38
    assert world.regulator.audit(name).people == 38


def test_a_modeler_without_the_key_stops_submissions_until_it_has_it_again(world, tmp_path):
    backup.back_up(Home(world.home("modeler")), tmp_path / "before")
    name, invitations = world.open(["a", "b"])
    early, late = map(bf.User, invitations)
    early.submit({"sex": "Male"})
    backup.back_up(Home(world.home("modeler")), tmp_path / "after")
    go_back(world, "modeler", tmp_path / "before")

    eventually(lambda: world.regulator.cohort(name).state == "lost")
    assert world.modeler.cohort(name).state == "lost"
    for refused in (lambda: late.submit({"sex": "Male"}), lambda: world.modeler.accept(name)):
        with pytest.raises(bf.RefusedError, match="lost the key"):
            refused()
    assert early.status().state == "unreadable"
    early.withdraw()

    go_back(world, "modeler", tmp_path / "after")
    world.modeler.accept(name)
    late.submit({"sex": "Male"})
    eventually(lambda: not late.status().pending and world.modeler.cohort(name).submissions == 1)


def test_a_database_that_is_newer_than_the_vault_is_refused(world, tmp_path):
    backup.back_up(Home(world.home("regulator")), tmp_path / "old")
    world.cohort(people(40))
    backup.back_up(Home(world.home("regulator")), tmp_path / "new")
    old, new = (backup.restore(tmp_path / age, tmp_path / f"{age}-home") for age in ("old", "new"))
    shutil.copy(new.database, old.database)
    with pytest.raises(bf.UnavailableError, match="lacks the keys"), stored.opened_home(old.path):
        pass


@pytest.mark.parametrize("size", [64, 32 << 10])
def test_zeroed_or_missing_bytes_are_noticed_wherever_they_are(home, tmp_path, size):
    Database(home).close()
    backup.back_up(home, tmp_path / "backup")
    whole = (tmp_path / "backup").read_bytes()
    with tarfile.open(tmp_path / "backup") as archive:
        places = [at for one in archive for at in (one.offset_data - 512, one.offset_data)]
    for at in [*places, *range(0, len(whole) - 20_000, 16_411)]:
        zeroed = whole[:at] + bytes(size) + whole[at + size :]
        for damaged in {zeroed, whole[:at]} - {whole}:
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(bf.InputError, match="Use another backup"):
                backup.restore(tmp_path / "damaged", tmp_path / "restored")
            assert not (tmp_path / "restored").exists()


def test_a_failed_restore_removes_only_the_folders_that_it_made(tmp_path):
    (tmp_path / "volume").mkdir()
    for folder in ("volume", "volume/new/home"):
        with pytest.raises(bf.InputError, match="Cannot restore"):
            backup.restore(tmp_path / "absent.tar", tmp_path / folder)
        assert list(tmp_path.rglob("*")) == [tmp_path / "volume"]


def test_a_damaged_backup_of_0_1_0_is_noticed(tmp_path):
    whole = gzip.decompress(RELEASED.read_bytes())
    for at in range(0, len(whole) - (48 << 10), 15_000):
        (tmp_path / "damaged").write_bytes(whole[:at] + bytes(32 << 10) + whole[at + (32 << 10) :])
        with pytest.raises(bf.InputError, match="Use another backup"):
            backup.restore(tmp_path / "damaged", tmp_path / "restored")


def test_an_empty_database_url_means_the_homes_own(home, tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDFAIR_DATABASE_URL", "")
    assert backup.back_up(Home(home.path), tmp_path / "backup")
    with stored.opened_home(backup.restore(tmp_path / "backup", tmp_path / "new").path) as store:
        assert [store.shares.count(cohort.id) for cohort in store.cohorts] == [199]


def test_a_backup_that_would_lack_the_database_is_refused(home, tmp_path):
    Database(home).close()
    home.database.rename(tmp_path / "elsewhere.db")
    with pytest.raises(bf.RefusedError, match="BLINDFAIR_DATABASE_URL"):
        backup.back_up(home, tmp_path / "backup")
    assert not (tmp_path / "backup").exists()


@pytest.mark.parametrize("name", ["what?x=1", "my%20home", "a#b c"])
def test_the_database_stays_in_a_home_with_any_name(tmp_path, name):
    home = backup.restore(RELEASED, tmp_path / name)
    # Where 0.1.0 would have put it.
    misplaced = Path(sa.make_url(f"sqlite:///{home.database}").database)
    misplaced.parent.mkdir(exist_ok=True)
    home.database.rename(misplaced)
    with stored.opened_home(home.path) as store:
        assert [store.shares.count(cohort.id) for cohort in store.cohorts] == [199]
    assert all(path.is_relative_to(home.path) for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "part", ["state.db", "state.db-wal", "keys/root.pem", "settings.toml", "vault/new", "../link"]
)
def test_a_backup_never_overwrites_the_home(home, tmp_path, part):
    Database(home).close()
    (tmp_path / "link").symlink_to(home.database)
    with pytest.raises(bf.InputError, match="home"):
        backup.back_up(home, home.path / part)
    with closing(sqlite3.connect(home.database)) as db:
        assert db.execute("SELECT count(*) FROM cohorts").fetchone() == (1,)
    assert backup.back_up(home, home.path / "beside.tar")
