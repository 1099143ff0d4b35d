"""Frequent events are stored as they happen, and share an entry for ten seconds."""

import pytest

from blindfair.v1.operator_pb2 import ReadLogRequest
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log
from tests.system.stored import new_postgres_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    settings = {"database_url": new_postgres_database()} if request.param == "postgresql" else {}
    opened = Database(Home.create(tmp_path / "home", "regulator", "An authority", settings))
    yield opened
    opened.close()


def totals(database):
    """As a daemon that has just started would read them."""
    return [
        (one.details["result"], int(one.details["count"]))
        for one in Log(database).ReadLog(ReadLogRequest(), None)
    ]


def test_a_count_is_stored_at_once_and_added_to_its_like(database, monkeypatch):
    log = Log(database)
    monkeypatch.setattr(clock, "stamp", lambda: 0)
    log.count(DAEMON, "challenge", 1, result="does-not-match")
    assert totals(database) == [("does-not-match", 1)]
    log.count(DAEMON, "challenge", 2, result="matches")
    log.count(DAEMON, "challenge", 3, result="does-not-match")
    log.count(Caller("public"), "challenge", 5, result="matches")
    log.count(DAEMON, "check audit", 6, result="matches")
    monkeypatch.setattr(clock, "stamp", lambda: 10_000_000)
    log.count(DAEMON, "challenge", 7, result="matches")
    assert totals(database) == [("does-not-match", 4), *(("matches", n) for n in (2, 5, 6, 7))]


def test_a_count_inside_a_write_stands_or_falls_with_it(database):
    with pytest.raises(ZeroDivisionError), database.write():
        Log(database).count(DAEMON, "decide", 1, result="lost")
        raise ZeroDivisionError
    with database.write():
        Log(database).count(DAEMON, "decide", 1, result="kept")
    assert totals(database) == [("kept", 1)]
