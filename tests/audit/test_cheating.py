"""Each attack works once its defence is removed, and fails against the real daemon."""

import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.rpc.jobs import ENDED
from blindfair_services.audit.exact_guard import FREE_REFUSALS
from tests.audit.alterations import STOLEN
from tests.system.world import eventually

PEOPLE = 140
OTHER = {"modeler": "regulator", "regulator": "modeler"}
EXACT = bf.AuditPlan(exact=True)
# Groups that nobody is in show the noise alone.
GROUP = bf.Attribute(name="group", categories=["a", "b", *map(str, range(29))])
TWO_GROUPS = bf.Attribute(name="group", categories=["a", "b"])


@dataclass
class Scene:
    world: object
    name: str
    table: pl.DataFrame  # in the order in which an audit lists people

    def audit(self, cheater, attack, *, remove=None, plan=EXACT, **details):
        """The regulator's report, if it gets one, once both daemons have ended the job."""
        world, report = self.world, None
        for path in world.folder.glob("*.[dr]e[ct]*"):  # what was decoded and returned before
            path.unlink()
        with (
            world.alter(cheater, attack=attack, remove=remove, details=details),
            world.alter(OTHER[cheater], remove=remove),
        ):
            job = world.regulator.audit(self.name, plan, wait=False)
            with suppress(bf.BlindfairError):
                report = job.wait().report
            self.job = job.id
            eventually(lambda: self.status("modeler").state in ENDED)
        return report

    def status(self, party):
        return next(one for one in getattr(self.world, party).jobs() if one.id == self.job)

    def loot(self, party, name):
        path = self.world.folder / f"{party}.{name}"
        return np.array(json.loads(path.read_text())[:-1]).reshape(2, -1)

    def assert_caught(self, cheater, check="equality"):
        status = self.status(OTHER[cheater])
        assert (status.state, f"The {check} check failed" in status.error) == ("failed", True)
        assert self.world.resume(self.name) == [OTHER[cheater]]

    def counts(self, group):
        chosen = self.table.filter(group=group)["selected"]
        return [chosen.sum(), len(chosen) - chosen.sum()]


@pytest.fixture
def scene(daemons):
    def make(attribute=TWO_GROUPS):
        ids = [f"person-{row}" for row in range(PEOPLE)]
        name, invitations = daemons.open(ids, [attribute], privacy=bf.Privacy(exact=True))
        rng = np.random.default_rng(0)
        groups = rng.choice(["a", "b"], PEOPLE)
        selected = rng.random(PEOPLE) < np.where(groups == "a", 0.3, 0.7)
        table = pl.DataFrame({"id": ids, "group": groups, "selected": selected})
        bf.submit_all(invitations, table.select("group").iter_rows(named=True))
        daemons.modeler.load_decisions(name, table, id="id", decision="selected")
        order = sorted(range(PEOPLE), key=lambda row: invitations[row].handle)
        return Scene(daemons, name, table[order])

    return make


def counts(row):
    return [row.selected, row.people - row.selected]


@pytest.mark.parametrize("cheater", OTHER)
def test_fixed_coins_do_not_bias_the_noise(scene, cheater):
    at, noisy = scene(GROUP), bf.AuditPlan()
    at.audit(cheater, "fixed_coins", remove="joint_coins", plan=noisy)
    assert at.loot(cheater, "decoded")[:, 3:].std() == 0
    assert at.audit(cheater, "fixed_coins", plan=noisy)
    noise = at.loot(cheater, "decoded")[:, 3:]
    assert 2 < np.sqrt(np.mean(noise**2)) < 9  # 58 draws of deviation 5.2


@pytest.mark.parametrize("cheater", OTHER)
def test_a_circuit_without_noise(scene, cheater):
    at, noisy = scene(GROUP), bf.AuditPlan()
    at.audit(cheater, "noiseless_circuit", remove="dual_execution", plan=noisy)
    returned = at.loot(cheater, "returned")
    assert (returned[:, 1] - returned[:, -1]).tolist() == at.counts("a")
    assert returned[:, 3:].std() == 0

    at.audit(cheater, "noiseless_circuit", plan=noisy)
    at.assert_caught(cheater)
    assert at.loot(cheater, "decoded")[:, 3:].std() > 2


@pytest.mark.parametrize("cheater", OTHER)
def test_a_circuit_that_writes_answers_into_the_counts(scene, cheater):
    at = scene()
    at.audit(cheater, f"{cheater}s_readout", remove="dual_execution")
    spelt = int(at.loot(cheater, "returned")[:, 1].sum())
    read = ["a" if spelt >> place & 1 else "b" for place in range(STOLEN)]
    assert read == at.table["group"][:STOLEN].to_list()

    at = scene()
    report = at.audit(cheater, f"{cheater}s_readout")
    assert report is None or cheater == "regulator"  # which can store whatever it likes
    at.assert_caught(cheater)
    assert at.loot(cheater, "decoded")[:, 1].tolist() == at.counts("a")  # all that it has seen


@pytest.mark.parametrize(
    ("attack", "defence", "first_group"),
    [
        ("other_inputs", "dual_execution", lambda at: [sum(at.counts("a")), 0]),
        ("flipped_shares", "share_check", lambda at: at.counts("b")),
        ("shifted_counts", "tag_check", lambda at: np.add(at.counts("a"), [20, -20]).tolist()),
    ],
)
def test_a_modeler_cannot_change_the_counts(scene, attack, defence, first_group):
    at = scene()
    report = at.audit("modeler", attack, remove=defence)
    assert counts(report.rows[0]) == first_group(at) != at.counts("a")

    at = scene()
    assert at.audit("modeler", attack) is None
    at.assert_caught("modeler")


def test_a_person_cannot_be_put_in_every_cell(scene):
    report = scene().audit("modeler", "all_cells_set", remove="decoding")
    assert sum(row.people for row in report.rows) == PEOPLE + 1

    at = scene()
    assert at.audit("modeler", "all_cells_set") is None
    at.assert_caught("modeler")


@pytest.mark.parametrize("cheater", OTHER)
def test_dropping_a_report_suspends_the_cohort(scene, cheater):
    at, noisy = scene(), bf.AuditPlan()
    assert at.audit(cheater, "dropping", remove="suspension", plan=noisy) is None
    assert at.loot(cheater, "decoded").any()
    assert at.world.regulator.audit(at.name).report  # as if nothing had happened

    assert at.audit(cheater, "dropping", plan=noisy) is None
    with pytest.raises(bf.RefusedError, match="suspended"):
        at.world.regulator.audit(at.name)
    assert at.world.resume(at.name) == [OTHER[cheater]]


def test_the_modeler_refuses_a_report_of_other_counts(scene):
    at = scene()
    at.audit("regulator", "other_report", remove="report_check")
    assert counts(at.world.modeler.job(at.job).wait().report.rows[0]) == at.counts("a")[::-1]

    at = scene()
    at.audit("regulator", "other_report")
    at.assert_caught("regulator", "report")


def test_a_shape_out_of_bounds_is_refused_before_anything_is_spent(scene):
    at = scene(bf.Attribute(name="group", categories=["a", "b", *map(str, range(100))]))

    def jobs(count):
        return {"source": {"job_categories": [*map(str, range(count))]}, "unmatched": [0] * count}

    log = {"logged_since": "2027-01-01T00:00Z", "over_cap": 0, "withdrawn": 0, "outside_schema": 0}
    for fields in [
        jobs(51),
        jobs(21),  # too many rows
        {"source": {"job_categories": ["a", "A"]}, "unmatched": [0, 0]},
        {"unmatched": [-1]},
        {"unmatched": [10**9]},
        {"unmatched": [0, 0]},
        {"cases": [[True, None]]},
        {"cases": [[True, None], [False, None]] * 2},
        {"log": log},  # as if a loaded table were bound to receipts
        {"source": {"column": "x" * 200_000}},
    ]:
        assert at.audit("modeler", "stated_shape", plan=bf.AuditPlan(), **fields) is None
        at.assert_caught("modeler", "message")
    assert at.world.regulator.cohort(at.name).budget_left == 1
    assert at.audit("modeler", "stated_shape", plan=bf.AuditPlan(), unmatched=[7]).unmatched == 7


def test_what_the_regulator_hears_before_it_pays_is_of_no_one_person(scene):
    at = scene()
    table = at.table.with_columns(
        job=pl.col("group").replace({"a": "x", "b": "y"}), good="selected"
    )
    columns = {"decision": "selected", "outcome": "good", "job_category": "job"}
    at.world.modeler.load_decisions(at.name, table, id="id", **columns)
    at.audit("regulator", "holding_one", plan=bf.AuditPlan())
    shape = json.loads((at.world.folder / "regulator.shape").read_text())
    assert (shape["cases"], shape["unmatched"]) == ([[True, True], [False, False]], [0, 0])


def test_refused_exact_audits_are_not_free_for_ever(scene):
    at = scene()
    at.world.modeler.load_decisions(at.name, at.table[:40], id="id", decision="selected")
    for asked, reason in enumerate(["too few"] * (FREE_REFUSALS + 1) + ["suspended"]):
        if asked == 3:
            at.world.restart("modeler")
        with pytest.raises(bf.RefusedError, match=reason):
            at.world.regulator.audit(at.name, EXACT)
    assert at.world.resume(at.name) == ["modeler"]


def test_refusals_count_for_their_own_cohort_and_afresh_after_a_suspension(scene):
    at, other = scene(), scene()

    def refuse(where, times):
        where.world.modeler.load_decisions(
            where.name, where.table[:40], id="id", decision="selected"
        )
        for _ in range(times):
            with pytest.raises(bf.RefusedError, match="too few"):
                where.world.regulator.audit(where.name, EXACT)

    for _ in range(2):
        refuse(other, 1)
        refuse(at, FREE_REFUSALS)
        assert not at.world.modeler.cohort(at.name).suspension
        refuse(at, 1)
        assert at.world.resume(at.name) == ["modeler"]
