"""The command that a refusal to start names as the last resort."""

import os
from pathlib import Path

import pytest

from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home


@pytest.mark.parametrize("party", ["modeler", "coordinator"])
def test_a_lost_database_is_refused_until_the_loss_is_accepted(blindfair, monkeypatch, party):
    monkeypatch.setattr(os, "umask", lambda _: 0)  # which would outlast this test
    home = Home.create("home", party, "A party", {})
    Database(home).close()
    Path("home/state.db").unlink()
    blindfair("backup backup.tar --home home").refused(3, "blindfair accept-loss")
    with home.exclusive():
        blindfair("accept-loss --home home").refused(3, "already running")
    assert blindfair("accept-loss --home home --json").json == {"party": party}
    Database(home).close()
