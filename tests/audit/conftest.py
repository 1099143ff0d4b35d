from pathlib import Path

import pytest

from tests.system.browser.conftest import chromium  # noqa: F401
from tests.system.world import AlteredWorld, World


class AuditWorld(AlteredWorld):
    def start(self, party):
        script = (str(Path(__file__).with_name("altered_daemon.py")),)
        World.start(self, party, *([script] if party in self.altered else []))


@pytest.fixture(scope="session")
def daemons(tmp_path_factory):
    """Real daemons, each of which follows the protocol until a test alters it."""
    with AuditWorld(tmp_path_factory.mktemp("audits")) as started:
        started.shared = True
        yield started
