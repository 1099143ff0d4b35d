"""Daemons that the tests fork are as separate as those that an operator starts."""

import json

import pytest

from tests.system.forks import Fork
from tests.system.world import World

DRAW = """
import json, os
from blindfair_services.runtime import pki
from blindfair_services.training import noise
key = pki.make_root("modeler", "A").key.private_numbers().private_value
print(json.dumps([os.getpid(), os.urandom(16).hex(), key, noise.sample(1e12, (4,)).tolist()]))
"""


@pytest.mark.skipif(not World.forked, reason="daemons are forked only on Linux")
def test_forks_draw_their_own_keys_and_noise(tmp_path):
    logs = [tmp_path / "first", tmp_path / "second"]
    forks = [Fork(["-c", DRAW, "--home", str(tmp_path / "home")], log) for log in logs]
    assert [fork.wait() for fork in forks] == [0, 0]
    first, second = (json.loads(log.read_text()) for log in logs)
    assert [ours != theirs for ours, theirs in zip(first, second, strict=True)] == [True] * 4
