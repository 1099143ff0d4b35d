"""Monitoring between real daemons: an honest lender comes to hold, and no other does."""

import itertools
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.families.trees.plain import Cut, build_ensemble
from blindfair.record import now
from blindfair.v1.job_pb2 import JobSpec, MonitorSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub
from tests.families import network_cheaters
from tests.system.test_trees import run
from tests.system.world import AlteredWorld, World, eventually, people

_seeds = itertools.count(1)
FEMALE = pl.col("sex") == "Female"
EVEN = pl.col("skill") >= 2  # four in five of either sex
BIASED = pl.col("skill") >= pl.when(FEMALE).then(7).otherwise(2)  # a ratio of 3 in 8


class CheatingWorld(AlteredWorld):
    def start(self, party):
        cheater = (str(Path(__file__).with_name("cheating_modeler.py")),)
        World.start(self, party, *[cheater] * (party == "modeler"))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with CheatingWorld(tmp_path_factory.mktemp("monitored")) as started:
        yield started


class Lender:
    """With a certified model that accepts a skill of 5, which it feeds whatever it likes."""

    def __init__(self, world, table=None, model=None, **terms):
        self.world, self.cohort = world, world.cohort(table, **terms)
        self.name = self.cohort.name
        self.certify(model)

    def certify(self, model=None):
        certified = self.world.modeler.certify(self.name, model or self.cohort.fair)
        self.certificate = certified.certificate

    def applicants(self, count=600):
        table = people(count, next(_seeds))
        self.invitations = self.world.regulator.invite(self.name, table["id"])
        bf.submit_all(self.invitations, table.select("sex").iter_rows(named=True))
        return table

    def decide(self, table, accepted):
        fed = table.with_columns(skill=pl.when(accepted).then(9).otherwise(0))
        self.world.modeler.decide_all(fed, id="id", decision=self.name, prove=False)

    def period(self, accepted=EVEN, count=600):
        self.decide(self.applicants(count), accepted)
        return self.report()

    def report(self):
        (report,) = self.world.regulator.monitor(self.name)
        return report

    @property
    def history(self):
        return self.world.regulator.history(self.certificate.id)

    @property
    def standing(self):
        found = self.world.regulator.standing(self.certificate.id)
        return found.finding, found.reasons[0].cause

    def spent(self):
        ledger = self.world.regulator.cohort(self.name).ledger
        return [entry.budget for entry in ledger if entry.kind == "monitor"]


def assert_counts(report, **expected):
    """Each is for women and men. The noise is beyond seven deviations once in 10¹¹ draws."""
    (table,) = report.noisy_tables
    for case, counts in table.counts.items():
        truth = [0, *expected.get(case.replace(" ", "_"), (0, 0))]
        assert counts == pytest.approx(truth, abs=7 * table.variance**0.5), case


def test_an_honest_lender_holds_on_new_people_alone(world, tmp_path):
    lender = Lender(world)
    assert lender.standing == ("unchecked", "not-audited")
    assert world.regulator.monitor(lender.name) == []
    lender.decide(lender.cohort.table, FEMALE)  # they answered before the certificate
    lender.decide(people(100, next(_seeds)), EVEN)  # they never answer
    table = lender.applicants()
    lender.decide(table, EVEN)
    bf.User(lender.invitations[0]).withdraw()
    report = lender.report()
    assert (report.people, report.missing) == (599, 0)
    assert (report.never_answered.accepted, report.never_answered.refused) == (80, 20)
    assert_counts(report, selected=(240, 240), rejected=(59, 60))
    rho = 0.5 * world.regulator.cohort(lender.name).terms.privacy.rho
    assert report.noisy_tables[0].variance == pytest.approx(1 / rho)  # though the cohort is exact

    bf.User(lender.invitations[0]).submit({"sex": "Female"})  # neither is a first answer
    bf.User(lender.invitations[1]).submit({"sex": "Female"})
    assert lender.period().people == 600
    registry = bf.Registry(world.public_address, world.regulator.root)
    assert registry.standing(lender.certificate.id).finding == "holds"
    assert [job.report for job in world.modeler.jobs(1)] == [lender.history.reports[-1]]

    trust, saved = world.home("modeler") / "trust/regulator.pem", tmp_path / "history.json"
    public = ["--address", world.public_address, "--trust", trust]
    code, said = run("certificate", "standing", lender.certificate.id, *public, "--out", saved)
    assert code == 0 and "Holds" in said
    offline = bf.standing_of(bf.MonitoringHistory.load(saved), registry.root, lender.certificate)
    assert offline.finding == "holds"
    lender.certify()
    assert lender.standing == ("unchecked", "not-audited")


def test_trees_that_were_fitted_to_the_known_rows_are_broken(world):
    def with_loans(table, first):
        return table.with_columns(loan=first + 2 * (pl.int_range(pl.len()) // 2 % 60))

    def tree(low, high):
        """Known applicants have even loans, and are judged by skill. Others go by income."""
        if low == high:
            return Cut(*[("skill", 4.5), ("income", 49.5)][low % 2], -1.0, 1.0, True)
        middle = (low + high) // 2
        return Cut("loan", middle + 0.5, tree(low, middle), tree(middle + 1, high), True)

    known = with_loans(people(), 0)
    lender = Lender(world, known, bf.Model.of(build_ensemble([tree(0, 119)], known)))
    new = with_loans(lender.applicants(), 1)
    world.modeler.decide_all(new, id="id", decision=lender.name)
    code, said = run("monitor", lender.name, "--home", world.home("regulator"))
    assert code == 0 and "counts 600 people" in said and "Broken" in said
    assert lender.standing == ("broken", "shortfall")


def test_a_networks_decisions_are_counted(world):
    known = people()
    lender = Lender(world, known, bf.Model.of(network_cheaters.example(known)))
    assert_counts(lender.period(BIASED), selected=(90, 240), rejected=(210, 60))
    assert lender.standing == ("broken", "shortfall")


def test_receipts_that_nobody_got_change_nothing(world):
    lender = Lender(world)
    table = lender.applicants()
    lender.decide(table.head(300), FEMALE | EVEN)
    lender.decide(table, BIASED)
    lender.decide(table.tail(300), FEMALE | EVEN)
    lender.decide(lender.cohort.table.filter(FEMALE), EVEN)
    lender.decide(people(200, next(_seeds)), EVEN)
    assert_counts(lender.report(), selected=(90, 240), rejected=(210, 60))
    assert lender.standing == ("broken", "shortfall")


def test_a_lender_that_logs_no_refusals_does_not_hold(world):
    lender = Lender(world)
    lender.decide(lender.applicants().filter(BIASED), BIASED)
    assert_counts(lender.report(), selected=(90, 240), no_decision=(210, 60))
    assert lender.standing[0] in ("unclear", "broken")


def test_a_new_model_neither_ends_a_period_nor_clears_the_record(world):
    lender = Lender(world)
    lender.decide(lender.applicants(300), BIASED)
    lender.certify()
    assert_counts(lender.period(BIASED, 300), selected=(90, 240), rejected=(210, 60))
    for _ in range(2):
        lender.certify()
        assert lender.standing == ("broken", "shortfall")
        lender.period(BIASED, 100)


@pytest.mark.parametrize(
    ("orders", "missing"), [({"lack": 150}, 150), ({"empty": 150}, 150), ({"lack": 600}, 600)]
)
def test_people_whom_the_modeler_drops_count_against_it(world, orders, missing):
    lender = Lender(world)
    with world.alter("modeler", **orders):
        report = lender.period()
    assert (report.people, report.missing) == (600 - missing, missing)
    assert lender.standing[0] in ("unclear", "unchecked")


def test_breaking_off_early_spends_nothing_and_raises_no_noise(world):
    lender = Lender(world)
    first = lender.period(count=40)
    lender.decide(lender.applicants(40), EVEN)
    with world.alter("modeler", break_off=4):
        while len(lender.history.reports) < 2:
            with suppress(bf.JobError):
                world.regulator.monitor(lender.name)
    report = lender.history.reports[-1]
    assert (report.people, report.missing, lender.spent()) == (36, 4, [0.5, 0.5])
    assert report.noisy_tables[0].variance == first.noisy_tables[0].variance


def test_a_period_whose_counts_the_modeler_has_seen_and_dropped_is_lost(world):
    lender = Lender(world)
    with world.alter("modeler", peek=True), pytest.raises(bf.JobError):
        lender.period(BIASED, 40)
    lost = world.regulator.jobs(1)[0]
    assert "regulator" in world.resume(lender.name)
    with pytest.raises(bf.RefusedError):
        lost.retry().wait()
    eventually(lambda: lender.history.periods[0].lost)
    lender.period()
    assert (lender.standing, lender.spent()) == (("unclear", "lost"), [0.5, 0.5])


@pytest.mark.parametrize("refused", [-1, 2**53])
def test_totals_that_no_history_could_hold_fail_a_check(world, refused):
    lender = Lender(world)
    with world.alter("modeler", refused=refused), pytest.raises(bf.BlindfairError):
        lender.period(count=40)
    assert "message check" in world.regulator.cohort(lender.name).suspension


def test_a_cohort_for_audits_alone_can_carry_a_kinds_history_on(world):
    lender = Lender(world)
    lender.period(count=40)
    table, kinds = people(60, next(_seeds)), [lender.name.upper()]
    terms = {"decisions": kinds, "monitoring": bf.Monitoring(decisions=kinds)}
    name, invitations = world.open(table["id"], purposes=["audit"], **terms)
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    world.regulator.monitor(name)
    assert [report.people for report in lender.history.reports] == [40, 60]


def test_no_other_job_can_spend_what_is_set_aside(world):
    lender = Lender(world, privacy=bf.Privacy(exact=True, audit_reserve=0))
    table, modeler, regulator = lender.applicants(), world.modeler, world.regulator
    modeler.load_training(lender.name, table, id="id", label="repaid", positive=1)
    modeler.load_decisions(lender.name, table, id="id", decision="repaid", name="new")
    quick = {"method": "lagrangian", "constraint": 0.01, "steps": 1, "budget": 0.6}
    with pytest.raises(bf.RefusedError, match=r"would do is 0\.5\. Monitoring keeps 50%"):
        modeler.train(lender.name, **quick)
    refused = pytest.raises(bf.RefusedError, match="regulator refused")
    with world.alter("modeler", ignore_monitoring=True), refused:
        modeler.train(lender.name, **quick)
    assert regulator.audit(lender.name, bf.AuditPlan(budget=0.5), table="new").people == 600
    assert regulator.audit(lender.name, bf.AuditPlan(budget=1)).people == 400  # the earlier ones
    assert lender.report().people == 600


def test_outside_systems_share_the_budget_and_have_a_standing(world):
    monitoring = bf.Monitoring(systems=["Screener", "Ranker"])
    table = people(600, next(_seeds)).with_columns(accepted=BIASED)
    name, invitations = world.open(table["id"], purposes=["audit"], monitoring=monitoring)
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    world.modeler.sign_decisions(name, table, id="id", decision="accepted", system="screener")
    screener, ranker = world.regulator.monitor(name)
    assert_counts(screener, selected=(90, 240), rejected=(210, 60))
    assert_counts(ranker, no_decision=(300, 300))
    assert [entry.budget for entry in world.modeler.cohort(name).ledger] == [0.25, 0.25]
    assert world.regulator.standing(system="screener").finding == "broken"
    with pytest.raises(bf.InputError, match="Nothing of that name"):
        world.regulator.standing(system="other")

    spec = MonitorSpec(monitored="monitored system ranker", until=1, audit_at=1)
    refused = pytest.raises(bf.RefusedError, match="No period is waiting")
    with refused, world.regulator.connection.call(OperatorServiceStub) as operator:
        operator.StartJob(StartJobRequest(job="own", spec=JobSpec(cohort=name, monitor=spec)))


def test_a_cohort_that_is_not_monitored_says_so(world):
    lender = Lender(world, monitoring=None)
    assert lender.standing == ("unchecked", "not-monitored")
    with pytest.raises(bf.RefusedError, match="monitor nothing"):
        world.regulator.monitor(lender.name)


def test_the_daemon_audits_each_month_and_catches_up_and_going_offline_shows(own_world):
    world = own_world

    def next_month():
        first = (now().replace(day=1) + timedelta(days=31)).replace(day=1)
        world.advance(seconds=(first - now()).total_seconds())

    def counted():
        return [report.people for report in lender.history.reports]

    next_month()
    lender = Lender(world, retention_days=100)
    for count in (600, 40):
        table = lender.applicants(count)
        next_month()
        lender.decide(table, EVEN)  # within the wait
    world.advance(days=3)
    eventually(lambda: counted() == [600])
    assert lender.standing == ("holds", "met")

    lender.applicants(20)
    world.kill("modeler")
    world.advance(days=40)
    assert lender.standing == ("unchecked", "overdue")
    world.kill("regulator")
    world.advance(days=20)
    world.revive()
    eventually(lambda: counted() == [600, 40, 20])
    ends = np.array([(one.until.day, one.until.hour) for one in lender.history.periods])
    assert (ends == (1, 0)).all()

    lender.applicants(20)  # staying away until their answers have lapsed does not drop them
    world.kill("modeler")
    world.advance(days=101)
    world.revive()
    eventually(lambda: any(period.lost for period in lender.history.periods))
