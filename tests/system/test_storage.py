"""The same storage behaviour on SQLite and on PostgreSQL.

BLINDFAIR_TEST_POSTGRES is the URL of a server on which the tests may create databases.
"""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.people.cohort_client import client_of
from blindfair_services import coordinator, modeler, regulator  # noqa: F401 (their tables)
from blindfair_services.audit.bindings import Bindings
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.table_parts import TableParts
from blindfair_services.decisions.decision_log import DecisionLog
from blindfair_services.runtime import backup, engines, schema, upgrade
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log
from tests.monitoring.test_daemons import BIASED, Lender, assert_counts
from tests.system import stored
from tests.system.stored import new_postgres_database
from tests.system.test_cases import cases_of, certify, honest, resigned, swapped
from tests.system.world import World, eventually, people, soon

BOTH = ("modeler", "regulator")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    settings = {}
    if request.param == "postgresql":
        settings = {party: {"database_url": new_postgres_database()} for party in PARTIES}
    with World(tmp_path_factory.mktemp(request.param), **settings) as started:
        yield started


@pytest.mark.parametrize("party", ["modeler", "coordinator"])
def test_the_migrations_give_the_schema_that_the_code_uses(world, party):
    metadata = coordinator.service.metadata if party == "coordinator" else schema.metadata
    ignored = {"owner", "write_counts"} - set(metadata.tables)
    options = {"include_name": lambda name, *_: name not in ignored}
    with Database(Home(world.home(party))).read() as db:
        assert not compare_metadata(MigrationContext.configure(db, opts=options), metadata)


def test_cases_are_kept_once_tried_again_and_erased(world):
    cohort, _ = certify(world)
    mismatch = swapped(world, honest(world, cohort, 1))
    stray = resigned(world, mismatch, certificate="ab" * 32, kind="other", subject="a stranger")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(world.regulator.challenge, [mismatch, stray] * 4))
    found = [
        (case.result, case.cohort) for one in (mismatch, stray) for case in cases_of(world, one)
    ]
    assert found == [("does-not-match", cohort.name), ("invalid-receipt", None)]
    assert mismatch.subject.encode() not in stored.everything(world.home("regulator"))

    waiting = honest(world, cohort, prove=False)
    world.kill("modeler")
    assert world.regulator.challenge(waiting).outcome.result == "pending"
    assert len(cases_of(world, waiting)) == 1
    world.revive()
    bf.User(cohort.invitations[1]).withdraw()
    assert not cases_of(world, mismatch)
    eventually(lambda: not cases_of(world, waiting))


def test_everything_is_stored_and_survives_a_kill(world):
    cohort = world.cohort(people(1500), privacy=bf.Privacy(exact=True))
    person = bf.User(cohort.invitations[0])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(person.submit, [{"sex": "Male"}] * 3))
    bf.User(cohort.invitations[2]).withdraw()
    trained = world.modeler.train(cohort.name)
    first, second = (world.modeler.certify(cohort.name, cohort.fair).certificate for _ in "12")
    for party in PARTIES:
        world.kill(party)
    world.revive()

    assert world.modeler.job(trained.id).model == trained.model
    report = world.regulator.audit(cohort.name, bf.AuditPlan(exact=True)).report
    assert [row.people for row in report.rows] == [748, 751]
    receipt = world.modeler.decide("a", cohort.features(0), decision=cohort.name).receipt
    bf.verify_receipt(receipt, second, world.regulator.root)
    claim = bf.Claim(cohort.features(0), True, cohort.name)
    assert person.challenge(claim).outcome.result == "does-not-match"
    for operator in (world.modeler, world.regulator):
        status = operator.cohort(cohort.name)
        assert (status.submissions, status.budget_left, status.attempts_left) == (1499, 0.8, 3)
        assert [one.id for one in operator.certificates() if one.ended] == [first.id]
        assert trained.id in {event.details.get("job") for event in operator.log()}


def test_a_monitored_period_is_stored_and_survives_a_kill(world):
    lender = Lender(world)
    lender.decide(lender.applicants(), BIASED)
    world.kill("regulator")
    world.revive()
    report = lender.report()
    assert_counts(report, selected=(90, 240), rejected=(210, 60))
    assert list(lender.history.reports) == [report]
    assert lender.standing == ("broken", "shortfall")


def test_link_records_and_ticket_keys_are_stored(world):
    hand_off = bf.HandOff(return_url="https://lender.example/")
    name, (old,) = world.open(["a"], hand_off=hand_off)
    (new,) = world.regulator.replace_links(name, ["a"])
    handed = bf.User(world.modeler.hand_off(name, "b"))
    handed.submit({"sex": "Male"})
    eventually(lambda: not handed.status().pending)

    checksums = set()
    for party in ("modeler", "regulator"):
        world.kill(party)
        with stored.opened(world, party) as store:
            checksums.add(LinkRecords(store.database).checksum(store.cohorts.named(name).id))
    assert len(checksums) == 1 and checksums != {bytes(16)}
    world.revive()
    assert world.regulator.invite(name, ["a"]) == [new] != [old]
    assert bf.User(handed.own_link).status().state == "submitted"
    assert bf.User(world.modeler.hand_off(name, "b")).status().state == "ticket-used"


def test_no_database_ever_holds_a_share_a_subject_a_secret_or_a_cell(world):
    table = people(60).with_columns(town=pl.lit("Llanfairpwll"))
    cohort = world.cohort(table)
    world.stop("modeler")
    client, late = client_of(cohort.invitations[0].cohort_address), cohort.invitations[:1]
    request = client.split(late, [1], 7)
    client.send(request)  # which waits in the outbox
    parquet = [b"PAR1\x15\x00\x15", b"PAR1\x15\x04\x15"]  # fewer bytes would turn up by chance
    secrets = [request.submissions[0].sealed_share[-32:], b"Llanfairpwll", *parquet]
    for party in BOTH:
        with stored.opened(world, party) as store:
            records = store.records(cohort.name)
            assert len(records) == 60
            secrets += [row[-16:].tobytes() for row in records.keys[::4]]
            secrets += [row.tobytes() for row in records.subjects[::4]]
            secrets.append(store.cohorts.named(cohort.name).secret)
    for party in BOTH:
        content = stored.everything(world.home(party))
        assert cohort.name.encode() in content
        assert not [secret for secret in secrets if secret in content]
    world.revive()


def test_a_withdrawal_erases_one_person_even_from_an_older_snapshot(world):
    cohort = world.cohort(people(60))
    leaving, id = cohort.invitations[7], cohort.invitations[7].cohort_address.cohort
    for party in BOTH:
        bf.User(leaving).submit({"sex": "Male"})
        eventually(lambda: not bf.User(leaving).status().pending)
        with stored.opened(world, party) as store, store.database.read() as older:
            mine = sa.select(schema.shares).where(schema.shares.c.cohort == id)
            boxes = [row.box for row in older.execute(mine)]
            key = store.key_of(id, leaving.handle)
            assert key in stored.everything(world.home(party))

            bf.User(leaving).withdraw()

            assert {row.box for row in older.execute(mine)} == set(boxes)
            opened = store.database.vault.people(id).open_each(boxes)
            subjects = {record[:16] for record in opened if record}
            assert subjects == {one.handle for one in cohort.invitations} - {leaving.handle}
            assert key not in stored.everything(world.home(party))


def test_unloading_or_replacing_a_table_destroys_its_key(world):
    cohort = world.cohort(people(60))
    folder = world.home("regulator") / "vault" / cohort.invitations[0].cohort_address.cohort.hex()
    for erase in (
        lambda: world.regulator.load(cohort.name, cohort.table, id="id", ignore=["repaid"]),
        lambda: world.regulator.unload(cohort.name, "certification"),
    ):
        (key,) = [path.read_bytes() for path in folder.glob("table-*.key")]
        erase()
        assert key not in stored.everything(world.home("regulator"))


def test_expiry_destroys_every_key_and_row(world):
    cohort = world.cohort(people(40), expires=soon())
    id = cohort.invitations[0].cohort_address.cohort
    folders = [world.home(party) / "vault" / id.hex() for party in BOTH]
    keys = [path.read_bytes()[:32] for folder in folders for path in folder.iterdir()]
    assert len(keys) == 7
    world.advance(minutes=10)
    eventually(lambda: not any(folder.exists() for folder in folders))
    for party in BOTH:
        content = stored.everything(world.home(party))
        assert not [key for key in keys if key in content]
        with stored.opened(world, party) as store, store.database.read() as db:
            for table in (schema.shares, schema.outbox, schema.data_tables):
                assert not db.execute(sa.select(table).where(table.c.cohort == id)).all()


def test_no_database_holds_a_job_categorys_name_outside_a_report(world):
    name, _ = world.open(["a"])
    table = pl.DataFrame({"id": ["a"], "hired": [1], "job": ["Lighthouse keeper"]})
    world.modeler.sign_decisions(
        name, table, id="id", decision="hired", system="screener", job_category="job"
    )
    content = stored.everything(world.home("modeler"))
    assert b"screener" in content and b"Lighthouse keeper" not in content


def test_a_withdrawal_does_not_wait_for_a_job_that_is_reading(world):
    cohort = world.cohort(people(60))
    with stored.opened(world, "regulator") as store, store.database.read() as job:
        for table in (schema.table_parts, schema.shares, schema.cohorts):
            job.execute(sa.select(table)).all()
        bf.User(cohort.invitations[0]).withdraw()
        bf.User(cohort.invitations[1]).submit({"sex": "Male"})
        assert world.regulator.cohort(cohort.name).submissions == 59


def test_health_notices_a_database_that_takes_no_writes(world):
    def healthy():
        with suppress(bf.UnavailableError):
            return world.regulator.check_health() is None

    with stored.opened(world, "regulator") as store, store.database.write() as blocker:
        blocker.exec_driver_sql("UPDATE owner SET fingerprint = fingerprint")
        eventually(lambda: not healthy())
    eventually(healthy)


def test_a_backup_is_whole_on_either_database(world, tmp_path, monkeypatch):
    cohort, home = world.cohort(people(60)), Home(world.home("regulator"))
    with stored.opened(world, "regulator") as store:
        expected = store.records(cohort.name).rows
    assert backup.back_up(home, tmp_path / "backup")
    if not isinstance(home.database, Path):
        with pytest.warns(UserWarning, match="not empty"):
            backup.restore(tmp_path / "backup", tmp_path / "beside")
        monkeypatch.setenv("BLINDFAIR_DATABASE_URL", new_postgres_database())
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    with stored.opened_home(tmp_path / "restored") as store, store.database.write() as db:
        assert (store.records(cohort.name).rows == expected).all()
        for table in db.execute(sa.select(schema.data_tables)).all():
            assert TableParts.find(store.database, table.cohort, table.upload).subjects(db)
        Log(store.database).add(db, DAEMON, "continue the log")


def test_the_upgrade_leaves_nothing_of_0_1_0_unsealed(world, tmp_path, monkeypatch):
    source = Path(__file__).parents[1] / "fixtures/0.1.0/regulator.tar.gz"
    backup.restore(source, tmp_path / "old")
    with closing(sqlite3.connect(tmp_path / "old/state.db")) as old:
        records = [one for (one,) in old.execute("SELECT record FROM shares") if one]
        secrets = [part for one in records[::8] for part in (one[:16], one[-16:])]
        secrets += old.execute("SELECT secret FROM cohorts").fetchone()
        secrets += old.execute("SELECT substr(part, 200, 32) FROM table_parts").fetchone()
    if not isinstance(Home(world.home("regulator")).database, Path):
        monkeypatch.setenv("BLINDFAIR_DATABASE_URL", new_postgres_database())
    home = backup.restore(source, tmp_path / "home").path
    content = stored.everything(home)
    assert all(secret in content for secret in secrets[:-1])
    with stored.opened_home(home) as store:
        (cohort,) = store.cohorts
        assert [row.tobytes() for row in store.records(cohort.terms.name).rows] == sorted(records)
        content = stored.everything(home)
    assert not [secret for secret in secrets if secret in content]


def test_the_upgrade_seals_the_job_categories_of_0_2_0(world, tmp_path, monkeypatch):
    source = Path(__file__).parents[1] / "fixtures/0.2.0/trees/modeler.tar.gz"
    if not isinstance(Home(world.home("modeler")).database, Path):
        monkeypatch.setenv("BLINDFAIR_DATABASE_URL", new_postgres_database())
    home, name = backup.restore(source, tmp_path / "home"), "Lighthouse keeper"
    engine = engines.connect(home.database)
    with engine.begin() as db:
        db.execute(sa.text("UPDATE decision_batches SET job_category = :name"), {"name": name})
        terms = json.loads(db.scalar(sa.text("SELECT terms FROM bound_audits")))
        changed = json.dumps(terms | {"job_categories": [name]})
        db.execute(sa.text("UPDATE bound_audits SET terms = :terms"), {"terms": changed})
    engine.dispose()
    assert name.encode() in stored.everything(home.path)
    with stored.opened_home(home.path) as store:
        cohort, source = bytes.fromhex(terms["cohort_id"]), terms["source"]
        logged = DecisionLog(store.database, store.cohorts, store.shares).read(
            cohort, [source], 0, 2**62
        )
        audit, *_ = Bindings(store.database).covering(source, logged.first)
        assert logged.job_categories == audit.job_categories == (name,)
    assert name.encode() not in stored.everything(home.path)


def test_the_upgrade_clears_statistics_that_another_databases_transaction_kept(
    tmp_path, monkeypatch
):
    source = Path(__file__).parents[1] / "fixtures/0.1.0/regulator.tar.gz"
    monkeypatch.setenv("BLINDFAIR_DATABASE_URL", new_postgres_database())
    home = backup.restore(source, tmp_path / "home")
    with stored.postgres(sa.make_url(home.database)) as db:
        records = [one[:16] for one in db.scalars(sa.text("SELECT record FROM shares")) if one]
    stored.everything(home.path)  # which gathers statistics

    def unsealed_after_a_start():
        Database(home).close()
        content = stored.everything(home.path)
        return [record for record in records if record in content]

    with stored.postgres(sa.make_url(new_postgres_database())) as other:
        other.exec_driver_sql("BEGIN; SELECT txid_current()")
        with monkeypatch.context() as patch:
            patch.setattr(upgrade, "_PATIENCE_SECONDS", 0)
            assert unsealed_after_a_start()
        other.exec_driver_sql("COMMIT")
    assert not unsealed_after_a_start()


def test_a_postgres_user_who_does_not_own_the_database_is_told_so(tmp_path):
    url = sa.make_url(new_postgres_database())
    with stored.postgres(url) as db:
        db.exec_driver_sql(f"CREATE ROLE {url.database} LOGIN")
        db.exec_driver_sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    guest = url.set(username=url.database).render_as_string(hide_password=False)
    with pytest.raises(bf.UnavailableError, match="owner of the database"):
        Database(Home.create(tmp_path / "home", "modeler", "M", {"database_url": guest}))


def test_a_database_serves_one_party(world, tmp_path):
    url = Home(world.home("regulator")).database
    url = f"sqlite:///{url}" if isinstance(url, Path) else url
    with pytest.raises(bf.RefusedError, match="another party"):
        Database(Home.create(tmp_path / "home", "modeler", "Another", {"database_url": url}))


def test_a_database_from_a_later_release_is_left_alone(tmp_path):
    home = Home.create(tmp_path / "home", "modeler", "Modeler", {})
    with Database(home).write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = 'party_9999'")
    with pytest.raises(bf.RefusedError, match="later release"):
        Database(home)
