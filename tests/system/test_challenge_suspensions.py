"""Challenges of trees wait their turn, and are suspended only where a cheater could gain."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock, patch

import pytest

import blindfair as bf
from blindfair.people.disputes import dispute
from blindfair.v1.peer_pb2 import AnswerChallengeRequest
from blindfair_services.challenges import interactive
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.engine import equality
from blindfair_services.jobs.link import PeerLink
from blindfair_services.runtime.log import Log
from tests.system.stored import opened
from tests.system.test_trees import certify, receipt_for, run, suspension, wrong_guess
from tests.system.world import eventually


@pytest.fixture(scope="module")
def certified(shared_world):
    shared_world.revive()
    return certify(shared_world)


def test_sixteen_at_once_are_all_served(world, certified):
    cohort, _, _ = certified
    receipts = [receipt_for(world, cohort, income) for income in range(16)]
    registry = bf.Registry(world.public_address, world.regulator.root)
    with ThreadPoolExecutor(16) as pool:
        rulings = list(pool.map(registry.challenge, receipts))
    assert [(one.outcome.result, one.bytes > 0) for one in rulings] == [("matches", True)] * 16


def test_one_that_gets_no_turn_is_queued_and_blames_nobody(monkeypatch):
    monkeypatch.setattr(interactive, "_WAIT_SECONDS", 0)
    nothing_known = Mock(**{"get.return_value": None, "reason.return_value": None})
    verifier = interactive.DecisionVerifier(Mock(), nothing_known, nothing_known)
    with verifier._running:
        assert verifier.verify(Mock(), {}, Mock()).cause == "queued"


def crashes(run, check, value):
    run.channel.receive("equality point", 32)
    raise bf.UnavailableError("It dies as the test begins, before it has sent its own point.")


def garbles_a_message(run, check, value):
    run.channel.send("something else", b"")
    run.channel.receive("equality proof", 32)


def ask(world, cohort, certificate, income, ending):
    receipt = receipt_for(world, cohort, income)
    request = AnswerChallengeRequest(dispute=dispute(receipt, ""))
    altered = interactive.DecisionVerifier(world.connection("regulator", "modeler"), None, None)
    with patch.object(equality, "verify", ending), suppress(bf.BlindfairError):
        altered._run(PeerLink("modeler", 20), certificate, receipt.features, request)
    return world.regulator.challenge(receipt).outcome


@pytest.mark.parametrize(("income", "ending"), [(20, crashes), (21, garbles_a_message)])
def test_a_fault_before_any_guess_can_be_tested_suspends_nothing(world, certified, income, ending):
    cohort, _, certificate = certified
    assert ask(world, cohort, certificate, income, ending).result == "matches"


def test_a_suspension_shows_in_the_logs_and_the_health_check(world, certified):
    def shown():
        printed = run("health", "--home", world.home("modeler"), "--json")[1]
        return "challenges" in json.loads(printed)["suspended"]

    cohort, _, certificate = certified
    for state in world.modeler.challenges():  # left by other tests
        with suppress(bf.InputError):
            world.modeler.resume_challenges(state.certificate)
    assert not shown()
    assert ask(world, cohort, certificate, 22, wrong_guess).result == "pending"
    assert shown()
    assert "blindfair challenges list" in run("health", "--home", world.home("modeler"))[1]
    lines = world.log("modeler").read_text().splitlines()
    assert any("challenges suspended" in line and certificate.id in line for line in lines)
    world.modeler.resume_challenges(certificate.id)
    assert not shown()
    eventually(lambda: all(case.cohort != cohort.name for case in world.regulator.cases()))


def test_a_crash_during_a_guess_is_logged_at_the_next_start(world, certified):
    _, _, certificate = certified

    def logged():
        events = [one for one in world.modeler.log() if certificate.id in one.details.values()]
        return [one.action for one in events].count("suspend challenges")

    before = logged()
    with opened(world, "modeler") as store:
        running = ChallengeSuspensions(store.database, Log(store.database))
        suspended = running.count()
        running.expose(certificate)
        assert (running.count(), suspension(world.modeler, certificate)) == (suspended, None)
        for _ in range(2):
            started = ChallengeSuspensions(store.database, Log(store.database))
        assert (started.count(), logged()) == (suspended + 1, before + 1)
    assert "stopped" in suspension(world.modeler, certificate)
    world.modeler.resume_challenges(certificate.id)
