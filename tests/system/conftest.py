import pytest

from tests.system.world import FreshWorld, World


@pytest.fixture(scope="session")
def shared_world(tmp_path_factory):
    with FreshWorld(tmp_path_factory.mktemp("world")) as started:
        started.shared, started.forked = True, World.forked  # for restarts
        yield started


@pytest.fixture
def world(shared_world):
    """Three running daemons that tests share. A test makes its own cohorts."""
    shared_world.revive()
    return shared_world
