"""Decisions for several cohorts are stored once, and reach each one's log exactly once."""

import random
from collections import defaultdict

import pytest
import sqlalchemy as sa

from blindfair_services.decisions import decision_queue
from blindfair_services.decisions.decision_queue import DecisionQueue
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from tests.system import stored

COHORTS = [bytes([number]) * 16 for number in range(4)]


@pytest.fixture(params=["sqlite", "postgresql"])
def home(request, tmp_path):
    settings = {} if request.param == "sqlite" else {"database_url": stored.new_postgres_database()}
    return Home.create(tmp_path / "home", "modeler", "Lender", settings)


def test_each_cohort_gets_each_decision_once_whatever_breaks(home, monkeypatch):
    monkeypatch.setattr(decision_queue, "_STEP_DECISIONS", 5)
    rng, database = random.Random(0), Database(home)
    expected, copied, failing = defaultdict(list), defaultdict(list), True

    def copy(db, cohort, source, decisions):
        if failing and rng.random() < 0.2:
            raise InterruptedError
        copied[cohort] += [(source, one) for one in decisions]

    queue = DecisionQueue(database, copy)
    for call in range(100):
        cohorts = rng.sample(COHORTS, rng.randint(2, 4))
        decisions = [f"person-{call}-{row}" for row in range(rng.randint(1, 4))]
        with database.write() as db:
            queue.put(db, cohorts, "source", decisions)
        for cohort in cohorts:
            expected[cohort] += [("source", one) for one in decisions]
        try:
            if (chance := rng.random()) < 0.2:
                queue.catch_up(cohorts[0])
                assert copied[cohorts[0]] == expected[cohorts[0]]
            elif chance < 0.4:
                queue.empty()
        except InterruptedError:
            queue = DecisionQueue(database, copy)  # as after a crash
    assert b"person-" not in stored.everything(home.path)

    failing = False
    queue.empty()
    assert copied == expected
    with database.read() as db:
        assert not db.execute(sa.select(decision_queue.queue)).all()
    assert not list(home.vault_folder.rglob("queue-*"))
    database.close()
