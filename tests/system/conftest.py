import pytest

from tests.system.world import World


@pytest.fixture(scope="session")
def shared_world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as started:
        started.shared = True
        yield started


@pytest.fixture
def world(shared_world):
    """Three running daemons that tests share. A test makes its own cohorts."""
    shared_world.revive()
    return shared_world
