"""`pip install ./client` is enough to answer and to verify."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEAVY = {"blindfair_services", "jinja2", "numba", "numpy", "polars", "rich", "scipy"}


def test_a_person_needs_nothing_heavy(world):
    """.ci/run names the Python of a real light install. Without it, this watches the imports."""
    cohort = world.cohort()
    world.modeler.certify(cohort.name, cohort.fair)
    decided = world.modeler.decide("007", cohort.features(0), decision=cohort.name)
    loaded = subprocess.run(
        [
            os.environ.get("BLINDFAIR_TEST_LIGHT_PYTHON", sys.executable),
            "-P",
            ROOT / "tests/light_client.py",
            ROOT / "tests/fixtures/0.1.0",
            str(cohort.invitations[0]),
            world.public_address,
            world.home("regulator") / "regulator.pem",
        ],
        input=decided.receipt_json,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.split()
    assert "blindfair" in loaded
    assert not HEAVY & set(loaded)


def test_both_distributions_are_one_release():
    whole, light = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "client")
    )
    assert light["version"] == whole["version"]
    assert set(light["dependencies"]) <= set(whole["dependencies"])
