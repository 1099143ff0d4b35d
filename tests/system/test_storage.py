"""The same storage behaviour on SQLite and on PostgreSQL.

BLINDFAIR_TEST_POSTGRES is the URL of a server on which the tests may create databases.
"""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.record import now
from blindfair_services import coordinator
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.home import Home
from blindfair_services.store import schema
from tests.system.world import World, eventually, people


def new_postgres_database():
    server = os.environ.get("BLINDFAIR_TEST_POSTGRES") or pytest.skip("no PostgreSQL server")
    url, name = sa.make_url(server), f"test_{secrets.token_hex(6)}"
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return url.set(database=name).render_as_string(hide_password=False)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    settings = {}
    if request.param == "postgresql":
        settings = {party: {"database_url": new_postgres_database()} for party in PARTIES}
    with World(tmp_path_factory.mktemp(request.param), **settings) as started:
        yield started


def rows(world, party, query):
    database = Database(Home(world.home(party)))
    with database.read() as db:
        found = db.execute(query).all()
    database.close()
    return found


@pytest.mark.parametrize("party", ["modeler", "coordinator"])
def test_the_migrations_give_the_schema_that_the_code_uses(world, party):
    metadata = coordinator.metadata if party == "coordinator" else schema.metadata
    options = {"include_name": lambda name, *_: name != "owner"}
    with Database(Home(world.home(party))).read() as db:
        assert not compare_metadata(MigrationContext.configure(db, opts=options), metadata)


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


def test_erasure_is_carried_through_to_the_files(world):
    cohort = world.cohort(people(40), expires=now() + timedelta(seconds=6))
    id = cohort.invitations[0].cohort_address.cohort
    left = sa.select(schema.shares).where(schema.shares.c.cohort == id)
    assert rows(world, "regulator", left)
    for party in ("modeler", "regulator"):
        eventually(lambda party=party: not rows(world, party, left))
        eventually(lambda party=party: not rows(world, party, sa.select(schema.unscrubbed)))


def test_a_database_serves_one_party(world, tmp_path):
    url = Home(world.home("regulator")).database_url
    with pytest.raises(bf.RefusedError, match="another party"):
        Database(Home.create(tmp_path / "home", "modeler", "Another", {"database_url": url}))


def test_a_database_from_a_later_release_is_left_alone(tmp_path):
    home = Home.create(tmp_path / "home", "modeler", "Modeler", {})
    with Database(home).write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = 'party_9999'")
    with pytest.raises(bf.RefusedError, match="later release"):
        Database(home)
