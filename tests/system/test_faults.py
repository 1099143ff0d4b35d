"""Killed processes, cut links, cancelled jobs and restored backups."""

import shutil
import socket
import threading
from contextlib import suppress

import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.operators.common import Operator
from blindfair.v1.job_pb2 import JobStatus
from blindfair_services.runtime import backup
from blindfair_services.runtime.home import Home
from tests.monitoring.test_daemons import Lender
from tests.system.world import AlteredWorld, World, eventually, people

QUICK_TRAINING = {"method": "lagrangian", "constraint": 1, "steps": 1}


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with AlteredWorld(tmp_path_factory.mktemp("faults")) as started:
        yield started


def start(world, cohort, kind):
    if kind == "train":
        return world.modeler.train(cohort.name, wait=False, **QUICK_TRAINING)
    if kind == "certify":
        return world.modeler.certify(cohort.name, cohort.fair, wait=False)
    return world.regulator.audit(cohort.name, wait=False)


def ledger(operator, cohort):
    return [(entry.job, entry.kind) for entry in operator.cohort(cohort.name).ledger]


def certificates(operator, cohort):
    return [one for one in operator.certificates() if one.decision == cohort.name]


def settled(operator, job):
    state = operator.job(job.id).state
    return state if state in ("done", "failed", "cancelled") else None


@pytest.mark.parametrize("victim", PARTIES)
@pytest.mark.parametrize("round_", ["agree", "reserve", "compute", "commit"])
@pytest.mark.parametrize("kind", ["train", "certify", "audit"])
def test_a_kill_in_any_round(world, kind, round_, victim):
    cohort, paused = world.cohort(), "regulator" if victim == "coordinator" else victim
    with world.alter(paused, pause=round_):
        job = start(world, cohort, kind)
        world.wait_until_paused(paused)
        world.kill(victim)
    world.revive()

    starter = world.regulator if kind == "audit" else world.modeler
    for operator in (world.modeler, world.regulator):
        if eventually(lambda operator=operator: settled(operator, job)) == "failed":
            assert operator.job(job.id).error or settled(operator, job) == "done"  # by now
    paid = max(len(ledger(operator, cohort)) for operator in (world.modeler, world.regulator))
    assert paid in {"agree": [0], "reserve": [0, 1], "compute": [1], "commit": [1]}[round_]
    # A job that has been paid for needs no coordinator, and one that has been computed is kept.
    survives = round_ == "commit" or (victim, round_) == ("coordinator", "compute")
    if survives:
        for operator in (world.modeler, world.regulator):
            eventually(lambda operator=operator: settled(operator, job) == "done")
    assert not world.resume(cohort.name)

    assert starter.job(job.id).retry().wait().people == 400
    expected = [(job.id, kind)]  # a run that was killed unexposed is repeated under its entry
    assert ledger(world.modeler, cohort) == ledger(world.regulator, cohort) == expected
    issued = certificates(world.regulator, cohort)
    assert len(issued) == (kind == "certify")
    assert certificates(world.modeler, cohort) == issued


def test_a_stored_certificate_is_replayed_and_not_paid_for_again(world):
    cohort = world.cohort()
    job = world.modeler.certify(cohort.name, cohort.fair)
    world.stop("modeler")  # and forget all but the job's start, as a backup of that moment would
    begun = JobStatus(id=job.id, kind="certify", cohort=cohort.name).SerializeToString()
    forget = "UPDATE jobs SET ended = 0, status = ?, result = NULL WHERE id = ?"
    world.query("modeler", forget, begun, job.id)
    world.revive()
    assert world.modeler.job(job.id).state == "failed"
    again = world.modeler.job(job.id).retry().wait()
    assert [again.certificate] == certificates(world.regulator, cohort)
    assert ledger(world.regulator, cohort) == [(job.id, "certify")]


@pytest.mark.parametrize("victim", ["modeler", "regulator"])
def test_a_kill_while_the_modeler_searches_suspends_nothing(world, victim):
    cohort = world.cohort()
    with world.alter("modeler", pause="search"):
        job = world.modeler.train(cohort.name, family="linear", wait=False)
        world.wait_until_paused("modeler")
        world.kill(victim)
    world.revive()
    for operator in (world.modeler, world.regulator):
        assert eventually(lambda operator=operator: settled(operator, job)) == "failed"
    assert not world.resume(cohort.name)


def test_a_report_that_comes_after_a_restart_is_still_checked(world):
    cohort = world.cohort()
    with world.alter("regulator", forge_result=True):
        with world.alter("modeler", pause="commit"):
            job = start(world, cohort, "audit").wait()
            world.wait_until_paused("modeler")
            world.kill("modeler")
        world.revive()
        assert "report check" in eventually(lambda: world.modeler.cohort(cohort.name).suspension)
    assert world.modeler.job(job.id).state == "failed"


@pytest.mark.parametrize("forgery", ["sign_other_counts", "change_signed_report"])
def test_a_modeler_refuses_a_periods_report_that_is_not_of_its_counts(world, forgery):
    lender = Lender(world)
    with world.alter("regulator", **{forgery: True}):
        with suppress(bf.BlindfairError):
            lender.period(count=40)
        assert "report check" in eventually(lambda: world.modeler.cohort(lender.name).suspension)
    assert world.modeler.jobs(1)[0].state == "failed"


def test_an_acknowledged_submission_survives_kill_9(world):
    table = people(300)
    name, invitations = world.open(table["id"], privacy=bf.Privacy(exact=True))
    world.modeler.load_decisions(name, table, id="id", decision="repaid")
    bf.submit_all(invitations[1:], table[1:].select("sex").iter_rows(named=True))
    bf.User(invitations[0]).submit({"sex": "Female"})
    for party in ("regulator", "modeler"):
        world.kill(party)
    world.revive()
    report = world.regulator.audit(name, bf.AuditPlan(exact=True)).report
    assert [row.people for row in report.rows] == [150, 150]


@pytest.mark.parametrize("party", ["regulator", "coordinator"])
def test_a_party_that_is_down_is_named_and_nothing_is_spent(world, party):
    cohort = world.cohort()
    world.kill(party)
    with pytest.raises(bf.UnavailableError, match=f"The {party} at .* does not answer"):
        world.modeler.certify(cohort.name, cohort.fair)
    assert ledger(world.modeler, cohort) == []


def test_running_and_queued_jobs_can_be_cancelled_from_either_side(world):
    cohort = world.cohort()
    with world.alter("modeler", pause="compute"):
        running, queued = start(world, cohort, "certify"), start(world, cohort, "train")
        world.wait_until_paused("modeler")
        assert [job.state for job in world.modeler.jobs(2)] == ["queued", "running"]
        assert queued.cancel().state == "cancelled"
        assert world.regulator.job(running.id).cancel().state == "cancelled"
    with pytest.raises(bf.JobError, match="regulator cancelled"):
        running.wait()
    assert ledger(world.modeler, cohort) == [(running.id, "certify")]
    assert running.retry().wait().verdict == "pass"


@pytest.mark.parametrize("party", ["regulator", "coordinator"])
def test_a_daemon_that_is_asked_to_stop_finishes_its_job(world, party):
    cohort, operator = world.cohort(), Operator(world.home(party))
    with world.alter("regulator", pause="agree"):
        job = start(world, cohort, "certify")
        world.wait_until_paused("regulator")
        world.processes[party].terminate()
        with pytest.raises(bf.UnavailableError, match="shutting down"):
            eventually(operator.check_health)
        with pytest.raises(bf.UnavailableError, match="shutting down"):
            world.regulator.audit(cohort.name)
    assert job.wait().verdict == "pass"
    assert world.processes[party].wait() == 0
    world.revive()
    assert {one.id: one.state for one in operator.jobs()}[job.id] == "done"


@pytest.mark.parametrize("party", ["modeler", "regulator"])
def test_a_restored_party_forgets_no_spending_withdrawal_or_revocation(world, party, tmp_path):
    cohort = world.cohort(max_attempts=2)
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    assert backup.back_up(Home(world.home(party)), tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    world.modeler.certify(cohort.name, cohort.unfair)
    world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.9))
    world.regulator.revoke(certificate.id, "A test.")
    bf.User(cohort.invitations[0]).withdraw()

    world.stop(party)
    shutil.rmtree(world.home(party))
    backup.restore(tmp_path / "backup", world.home(party))
    world.revive()

    operator = getattr(world, party)
    eventually(lambda: certificates(operator, cohort)[0].ended)
    with pytest.raises(bf.RefusedError, match="revo"):
        world.modeler.certify(cohort.name, cohort.fair)
    world.regulator.lift(certificate.id)
    with pytest.raises(bf.RefusedError, match="attempts"):
        world.modeler.certify(cohort.name, cohort.fair)
    with pytest.raises(bf.RefusedError, match="budget"):
        world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.2))
    eventually(lambda: operator.cohort(cohort.name).submissions == 399)
    assert len(ledger(operator, cohort)) == 3
    assert world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.1)).people == 399


def test_a_restored_regulator_ends_a_certificate_that_the_modeler_keeps_back(world, tmp_path):
    cohort = world.cohort()
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    backup.back_up(Home(world.home("regulator")), tmp_path / "backup")
    second = world.modeler.certify(cohort.name, cohort.fair).certificate
    world.regulator.audit(cohort.name)  # delivers the first one's end
    world.stop("regulator")
    world.query("modeler", "DELETE FROM certificates WHERE id = ?", first.id)
    shutil.rmtree(world.home("regulator"))
    backup.restore(tmp_path / "backup", world.home("regulator"))
    world.revive()
    eventually(lambda: len(certificates(world.regulator, cohort)) == 2)
    assert [one.id for one in certificates(world.regulator, cohort) if one.in_force()] == [
        second.id
    ]


class Relay:
    """Forwards one port, and after `allowance` more bytes cuts the link or goes silent."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.target, self.allowance, self.silent = None, float("inf"), False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near, _ = self.listener.accept()
            try:
                far = socket.create_connection(self.target)
            except OSError:
                near.close()
                continue
            for pair in ((near, far), (far, near)):
                threading.Thread(target=self.forward, args=pair, daemon=True).start()

    def forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.allowance -= len(data)
                if self.allowance >= 0:
                    sink.sendall(data)
                elif not self.silent:
                    break
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_a_link_that_is_cut_or_goes_silent_ends_the_job(tmp_path):
    relay, impatient = Relay(), {"patience_seconds": 10}
    world = World(
        tmp_path, modeler={"regulator_address": relay.address, **impatient}, regulator=impatient
    )
    relay.target = ("127.0.0.1", int(world.addresses["regulator"].split(":")[1]))
    with world:
        cohort = world.cohort(people(2000))
        for paid, (silent, reason) in enumerate([(False, "link to the"), (True, "silent")], 1):
            relay.allowance, relay.silent = 1_000_000, silent
            job = start(world, cohort, "certify")
            for operator in (world.modeler, world.regulator):
                with pytest.raises(bf.BlindfairError, match=reason):
                    operator.job(job.id).wait()
                assert len(ledger(operator, cohort)) == paid
            assert not certificates(world.regulator, cohort)


@pytest.mark.parametrize("party", ["modeler", "regulator"])
def test_a_restored_party_learns_of_a_withdrawal_that_an_answer_followed(world, party, tmp_path):
    cohort = world.cohort()
    backup.back_up(Home(world.home(party)), tmp_path / "backup")
    user = bf.User(cohort.invitations[0])
    user.withdraw()
    user.submit({"sex": "Male"})
    eventually(lambda: not user.status().pending)
    assert user.status().state == "submitted"

    world.stop(party)
    shutil.rmtree(world.home(party))
    backup.restore(tmp_path / "backup", world.home(party))
    world.revive()
    eventually(lambda: getattr(world, party).cohort(cohort.name).submissions == 399)
