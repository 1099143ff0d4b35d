"""The checks on a job's offer and its messages that no honest party sets off."""

from unittest.mock import Mock

import pytest

import blindfair as bf
from benchmarks.pair import run_pair
from blindfair.errors import CheckFailedError
from blindfair.v1.job_pb2 import CertifySpec, JobSpec, TrainSpec
from blindfair.v1.peer_pb2 import Hello, Shape
from blindfair_services.certification import job as certification
from blindfair_services.challenges import interactive as challenges
from blindfair_services.challenges import protocol
from blindfair_services.cohorts import matching
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.jobs import attempt
from blindfair_services.runtime.log import Log
from blindfair_services.training import job as training
from tests.system.stored import opened
from tests.system.test_dishonest_peer import offer
from tests.system.test_matching import records
from tests.system.world import SEX

SEALED = TrainSpec(method="lagrangian", constraint=1, exact=True)


def terms(**fields):
    return bf.Terms(name="c", attributes=[SEX], notice="For a test.", **fields)


@pytest.mark.parametrize(
    ("label", "message", "receive"),
    [
        ("hello", b"\xff", lambda run: attempt.receive(run.channel, "hello", Hello)),
        ("people", bytes(33), lambda run: matching.follow(run.channel, None)),
        ("decision", b"\2", lambda run: protocol.regulator(run, None, {})),
    ],
    ids=["hello", "people", "decision"],
)
def test_a_malformed_message_fails_a_check(label, message, receive):
    with pytest.raises(CheckFailedError, match="message"):
        run_pair(lambda run: run.channel.send(label, message), receive)


def test_no_job_serves_a_purpose_that_the_terms_lack():
    for job, spec in (training, TrainSpec()), (certification, CertifySpec()):
        with pytest.raises(bf.RefusedError, match="is not for"):
            job.plan_job(terms(purposes=["audit"]), spec)


@pytest.mark.parametrize(
    ("spec", "fitting", "beyond"),
    [
        (TrainSpec(), Shape(columns=[1, 1]), Shape(terms=1, columns=[1, 1])),
        (SEALED, Shape(terms=3, columns=[48]), Shape(terms=3, columns=[49])),
    ],
    ids=["targeted", "exact"],
)
def test_a_trainings_shape_must_suit_its_method(spec, fitting, beyond):
    plan = training.plan_job(terms(privacy=bf.Privacy(exact=True)), spec)
    training.check_shape(fitting, plan)
    with pytest.raises(CheckFailedError, match="message"):
        training.check_shape(beyond, plan)


def test_the_regulator_refuses_to_train_on_a_few_people_by_itself():
    few, cohorts, shares = records(range(training.MIN_TRAINING_PEOPLE - 1)), Mock(), Mock()
    cohorts.for_job.return_value.terms = terms(privacy=bf.Privacy(exact=True))
    shares.load_ahead.return_value = lambda among: few

    def modeler(run):
        run.channel.send("people", few.tags)
        run.channel.send("shape", Shape(terms=1, columns=[1]).SerializeToString())

    def regulator(run):
        ours = Mock(channel=run.channel)
        ours.bill = lambda party, cohort, match, cost: Mock(match=match)
        ours.spec = JobSpec(train=SEALED)
        training.RegulatorTrainingHandler(cohorts, shares, Mock()).play(ours)

    with pytest.raises(bf.InputError, match="Collect at least"):
        run_pair(modeler, regulator)


@pytest.mark.parametrize(
    ("job", "spec", "reason"),
    [
        ("no-kind", JobSpec(cohort="c"), "own checks"),
        ("\x1b[2J", JobSpec(cohort="c", train=TrainSpec()), "own checks"),
        ("escape", JobSpec(cohort="\x1b[2J", train=TrainSpec()), "cohort is not open"),
        ("long", JobSpec(cohort="c" * 65, train=TrainSpec()), "cohort is not open"),
    ],
    ids=["kind", "id", "unprintable cohort", "long cohort"],
)
def test_a_malformed_offer_leaves_no_job(world, job, spec, reason):
    with pytest.raises(bf.RefusedError, match=reason):
        offer(world, job, spec)
    assert job not in [one.id for one in world.regulator.jobs()]


def test_only_the_party_that_started_a_job_retries_it(world):
    cohort = world.cohort()
    job = world.modeler.certify(cohort.name, cohort.fair)
    with pytest.raises(bf.RefusedError, match="who started it"):
        world.regulator.job(job.id).retry()


def test_the_modeler_answers_one_challenge_at_a_time(monkeypatch):
    """Or a regulator could make many guesses before the first wrong one suspends it."""
    monkeypatch.setattr(challenges, "_WAIT_SECONDS", 0)
    first, second = (Mock(**{"channel.receive_up_to.return_value": b""}) for _ in range(2))

    def begin_another(request):
        admit.side_effect = None
        prover._follow(second)
        raise bf.RefusedError("The first ends here.")

    admit = Mock(side_effect=begin_another)
    prover = challenges.DecisionProver(admit, Mock(), Mock())
    prover._follow(first)
    assert "Too many challenges" in str(second.fail.call_args.args[0])


def test_a_job_exposes_nothing_once_another_has_suspended_its_cohort(world):
    name, _ = world.open(["a"])
    with opened(world, "regulator") as store:
        suspensions = Suspensions(store.database, Log(store.database))
        suspensions.suspend(name, "another", "for a test")
        with pytest.raises(bf.RefusedError, match="suspended"):
            suspensions.expose(store.cohorts.named(name), "running")
