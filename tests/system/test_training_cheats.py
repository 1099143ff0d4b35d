"""Altered parties against training. Each attack works without its defence, and fails with it.

A daemon that is given no order runs the product's own code.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from benchmarks import oracle
from benchmarks.datasets import People
from blindfair.encoding import MAX_TERMS
from blindfair_services.training.job import MAX_TARGETED_COLUMNS
from blindfair_services.training.search import fair_model
from tests.system.world import SEX, AlteredWorld, World, people

PEOPLE, VICTIMS = 200, list(range(48))
LUCKY = 42  # of 48; the little that the budget allows gets more right once in ten million times


class SpiedWorld(AlteredWorld):
    def start(self, party):
        script = Path(__file__).with_name("altered_training.py")
        World.start(self, party, *[(str(script),)] * (party in self.altered))

    def loot(self, party):
        path = self.folder / f"{party}.loot"
        kept = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return [np.array(json.loads(line)) for line in kept]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with SpiedWorld(tmp_path_factory.mktemp("spied")) as started:
        yield started


def gather(world, table):
    """A noisy cohort, and its table in the order in which jobs list people."""
    name, invitations = world.open(table["id"])
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    world.modeler.load_training(name, table, id="id", label="repaid", positive=1)
    return name, table[sorted(range(len(table)), key=lambda row: invitations[row].handle)]


def spy(world, modeler, regulator):
    """The cohort, who is male, and the sums for women and for men if the spy got them."""
    name, listed = gather(world, people(PEOPLE))
    with (
        world.alter("modeler", **{"constant_noise": 0} | modeler),
        world.alter("regulator", **regulator),
        pytest.raises(bf.BlindfairError),
    ):
        world.modeler.train(name, budget=0.6)
    with pytest.raises(bf.BlindfairError):
        world.regulator.jobs(1)[0].wait()
    sums, status = next(iter(world.loot("modeler")), None), world.regulator.cohort(name)
    # It was caught, or has paid for both sums and stopped after one.
    assert status.state == ("suspended" if sums is None else "open")
    assert status.budget_left == pytest.approx(0.4)
    return name, (listed["sex"] == "Male").to_numpy(), sums


def read(sums, male):
    """How many victims' answers the sums give. Half of everyone is male, as the spy knows."""
    leads = (sums[1] - sums[0]).reshape(len(VICTIMS), -1).mean(axis=1)
    return np.count_nonzero((leads > 0) == male[VICTIMS])


def reason(world, name):
    return " ".join(str(event.details) for event in world.regulator.log() if name in str(event))


def test_oversized_rows_read_answers_only_if_entries_can_be_more_than_a_bit(world):
    attack = {"single_out": VICTIMS, "entry": 400}
    _, male, sums = spy(world, attack, {"wide_entries": True})
    assert read(sums, male) == len(VICTIMS)
    name, _, sums = spy(world, attack, {})
    assert sums is None
    assert "failed the message check" in reason(world, name)


@pytest.mark.parametrize("own_noise", [0, 100], ids=["missing", "biased"])
def test_a_modeler_that_fakes_its_noise_still_faces_the_regulators(world, own_noise):
    attack = {"single_out": VICTIMS, "constant_noise": own_noise}
    _, male, sums = spy(world, attack, {"constant_noise": 0})
    assert read(sums, male) == len(VICTIMS)
    _, male, sums = spy(world, attack, {})
    assert read(sums, male) <= LUCKY


def test_setting_many_cells_for_one_person_meets_noise_for_all_of_them(world):
    attack = {"single_out": np.repeat(VICTIMS, 100).tolist()}
    # Both parties size the ring by the noise, so both must agree on the weaker one.
    weak = {"noise_for_one_cell": True}
    _, male, sums = spy(world, attack | weak, weak)
    assert read(sums, male) > LUCKY
    _, male, sums = spy(world, attack, {})
    assert read(sums, male) <= LUCKY


def test_all_of_one_persons_cells_give_no_more_than_the_budget_allows(world):
    _, male, sums = spy(world, {"single_out": [0] * 2000}, {})
    errors = sums - (2 * np.array([[not male[0]], [male[0]]]) - PEOPLE // 2)
    # The other answer would move all 4,000 cells by 1. A ρ-private sum allows this much signal.
    assert errors.size / (2 * errors.var()) == pytest.approx(0.3 * bf.Privacy().rho, rel=0.15)


def test_changed_answer_bits_fail_the_share_check(world):
    attack = {"single_out": [0] * 64, "flip_answers": True}
    _, _, sums = spy(world, attack | {"no_share_check": True}, {"no_share_check": True})
    assert abs(sums.mean()) < PEOPLE / 8  # everyone now counts as undisclosed
    name, _, sums = spy(world, attack, {})
    assert sums is None
    assert "failed the share check" in reason(world, name)


@pytest.mark.parametrize("orders", [{}, {"constant_noise": 0}], ids=["remembered", "zero"])
def test_a_regulator_cannot_replay_training_with_the_noise_that_it_knows(world, orders):
    """It knows the modeler's table and all answers but one, and later sees decisions."""
    rng, count = np.random.default_rng(0), 1500
    male = rng.random(count) < 0.5
    features = pl.DataFrame(rng.normal(size=(count, 3)) + np.outer(male, [1, 0, 0]))
    repaid = features.sum_horizontal().to_numpy() + rng.logistic(size=count) > 0.5
    table = features.with_columns(
        id=pl.int_range(count).cast(str),
        sex=pl.Series(np.where(male, "Male", "Female")),
        repaid=pl.Series(repaid.astype(int)),
    )
    name, listed = gather(world, table)
    answers = 1 + (listed["sex"] == "Male").to_numpy()[:, None]
    known = People(listed[features.columns], listed["repaid"].to_numpy() == 1, answers)
    terms = bf.Terms(name=name, attributes=[SEX], notice="A test.")
    inputs = oracle.prepare(terms, known, approval_rate=0.5)
    applicants = pl.DataFrame(rng.normal(size=(50_000, 3)))

    def explaining(**modeler):
        """Whether the true answers explain the decisions, and then each of four single changes."""
        with (
            world.alter("modeler", **modeler),
            world.alter("regulator", remember_noise=1, **orders),
        ):
            seen = world.modeler.train(name, approval_rate=0.5).model.decide(applicants)
        remembered, found = world.loot("regulator"), []
        for victim in (None, 0, 1, 2, 3):
            guess = np.where(np.arange(count)[:, None] == victim, 3 - answers, answers)
            noises = iter(remembered)

            def replayed(signs, guess=guess, noises=noises):
                return oracle.exact_sums(terms, guess, 2 * signs[:] - 1) + next(noises)

            found.append((fair_model.train(replayed, *inputs)[0].decide(applicants) == seen).all())
        return found

    truth, *others = explaining(constant_noise=0)
    assert truth and sum(others) <= 1
    assert not any(explaining())


SEALED = {"method": "lagrangian", "constraint": 1, "steps": 1}


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, {"columns": [MAX_TARGETED_COLUMNS + 1, 1]}),
        ({}, {"columns": [1, 1, 1]}),
        ({}, {"columns": [0, 1]}),
        (SEALED, {"terms": MAX_TERMS + 1, "columns": [1]}),
        (SEALED, {"terms": 0, "columns": [1]}),
        (SEALED, {"terms": 3, "columns": [49]}),
    ],
)
def test_a_shape_out_of_bounds_is_refused_before_anything_is_spent(world, options, shape):
    name, _ = gather(world, people(PEOPLE))
    for regulator, left in ({}, 1), ({"any_shape": True}, 0.8):
        with (
            world.alter("modeler", shape=shape),
            world.alter("regulator", **regulator),
            pytest.raises(bf.BlindfairError),
        ):
            world.modeler.train(name, **options)
        with pytest.raises(bf.BlindfairError):
            world.regulator.jobs(1)[0].wait()
        assert world.regulator.cohort(name).budget_left == pytest.approx(left)
        assert "regulator" in world.resume(name) or regulator  # then either party may stop first
        if 0 in (shape.get("terms"), *shape["columns"]):
            break  # without the check it would divide by zero
