"""Altered regulators against the real modeler's daemon, and against one that lacks a defence."""

import itertools
import json
from pathlib import Path

import pytest

import blindfair as bf
from blindfair.encoding import fit_encoding
from tests.certification.readouts import ATTACKS, PEOPLE
from tests.system.world import AlteredWorld, World, eventually

WEIGHTS = [-3, 1, 3]


class ReadingWorld(AlteredWorld):
    def start(self, party):
        script = [(str(Path(__file__).with_name("reading_daemon.py")),)]
        World.start(self, party, *script if party in self.altered else [])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ReadingWorld(tmp_path_factory.mktemp("readouts"), altered=["regulator"]) as started:
        yield started


def read(world, attack):
    """What the regulator read, and the truth."""
    cohort, found = world.cohort(), world.folder / "regulator.read"
    fitted = fit_encoding(cohort.table, ["income", "skill"])
    model = bf.Model(encoding=fitted.model_copy(update={"weight_bits": 3}), weights=WEIGHTS)
    found.unlink(missing_ok=True)
    with world.alter("regulator", attack=attack), world.alter("modeler", attack=attack):
        with pytest.raises(bf.JobError):
            world.modeler.certify(cohort.name, model)
        text = eventually(lambda: found.exists() and found.read_text())
    if "modeler" not in world.altered:  # one that lacks its defence may notice nothing
        assert world.modeler.cohort(cohort.name).state == "suspended"

    rows = sorted(range(PEOPLE), key=lambda row: cohort.invitations[row].handle)
    answers = [1 + (cohort.table["sex"][row] == "Male") for row in rows]
    accepted = list(itertools.compress(answers, model.decide(cohort.table)[rows]))
    counts = [[among.count(answer) for answer in (1, 2)] for among in (answers, accepted)]
    return json.loads(text), {"share": answers, "label": counts}.get(attack, WEIGHTS)


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_real_modeler_gives_nothing_away(world, attack):
    if "modeler" in world.altered:
        world.altered.remove("modeler")
        world.restart("modeler")
    assert read(world, attack)[0] is None


@pytest.mark.parametrize("attack", ATTACKS)
def test_without_its_defence_it_does(world, attack):
    if "modeler" not in world.altered:
        world.altered.append("modeler")
        world.restart("modeler")
    found, truth = read(world, attack)
    assert found == truth
