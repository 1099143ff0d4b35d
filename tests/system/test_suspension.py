"""What a party holds against an altered one: suspensions, its cap and the cohort's key."""

from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

import blindfair as bf
from blindfair.documents.agreement import Cohort
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair.v1.job_pb2 import JobSpec
from blindfair_services.jobs.link import PeerLink
from blindfair_services.runtime.home import Home
from tests.system.world import SEX, AlteredWorld, eventually


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with AlteredWorld(tmp_path_factory.mktemp("suspension")) as started:
        yield started


def run(world, cohort, kind, **options):
    if kind == "train":
        return world.modeler.train(
            cohort.name, method="lagrangian", constraint=1, steps=1, **options
        )
    if kind == "certify":
        return world.modeler.certify(cohort.name, cohort.fair, **options)
    return world.regulator.audit(cohort.name, **options)


@pytest.mark.parametrize(
    ("kind", "order", "reason"),
    [
        ("train", "guess", "could test a guess"),
        ("certify", "guess", "could test a guess"),
        ("audit", "guess", "could read its result"),
        ("audit", "drop result", "could read its result"),
        ("audit", "forge result", "failed the report check"),
    ],
)
def test_a_party_that_gains_by_stopping_gets_no_other_run(world, kind, order, reason):
    cohort, operator = world.cohort(), world.modeler
    with world.alter("regulator", **{order: True}):
        job = run(world, cohort, kind, job=cohort.name, wait=False)
        eventually(lambda: operator.cohort(cohort.name).suspension)
        for one in (operator, world.regulator):
            with suppress(bf.JobError):
                one.job(job.id).wait()
    status = operator.cohort(cohort.name)
    assert (status.state, operator.job(job.id).state) == ("suspended", "failed")
    assert cohort.name in status.suspension and reason in status.suspension
    logged = [event.action for event in operator.log() if event.details.get("job") == cohort.name]
    assert logged.count("suspend cohort") == 1

    if world.regulator.cohort(cohort.name).suspension:
        world.regulator.resume(cohort.name)  # which lifts nothing at the other party
    for other in ("train", "certify", "audit"):
        with pytest.raises(bf.RefusedError, match="cohort resume"):
            run(world, cohort, other)
    assert len(operator.cohort(cohort.name).ledger) == 1
    bf.User(cohort.invitations[0]).withdraw()

    assert operator.resume(cohort.name).state == "open"
    assert run(world, cohort, kind).people == 399
    with pytest.raises(bf.InputError, match="not suspended"):
        operator.resume(cohort.name)


def test_a_regulator_that_stalls_its_report_gets_no_second_audit(world):
    cohort = world.cohort()
    with world.alter("regulator", drop_result=True, stall_result=True):
        with pytest.raises(bf.JobError, match="dislikes"):
            run(world, cohort, "audit")
        assert world.resume(cohort.name) == ["regulator"]  # the modeler is still waiting
        with pytest.raises(bf.RefusedError, match="cohort resume"):
            run(world, cohort, "audit")
    assert len(world.modeler.cohort(cohort.name).ledger) == 1


def test_a_finished_audit_cannot_be_offered_again_to_replace_its_report(world):
    cohort = world.cohort()
    run(world, cohort, "audit", job=cohort.name)
    eventually(lambda: world.modeler.job(cohort.name).state == "done")
    ((spec,),) = world.query("regulator", "SELECT spec FROM jobs WHERE id = ?", cohort.name)
    link, modeler = PeerLink("modeler", 20), world.connection("regulator", "modeler")
    with modeler.call(peer_pb2_grpc.PeerServiceStub) as peer:
        link.listen(peer.Link(link.outgoing(peer_pb2.LinkRequest)), modeler.explain)
    offer = peer_pb2.Offer(job=cohort.name, spec=JobSpec.FromString(spec))
    link.channel.send("offer", offer.SerializeToString())
    with pytest.raises(bf.RefusedError, match="by this id"):
        link.channel.receive("offer reply", 0)
    assert world.modeler.job(cohort.name).state == "done"


def test_a_modeler_that_drops_its_models_has_paid_for_each(world):
    cohort = world.cohort()
    with world.alter("modeler", drop_result=True, ignore_ledger=True):
        for _ in range(2):
            with pytest.raises(bf.JobError, match="dislikes"):
                run(world, cohort, "train", budget=0.3)
            world.modeler.resume(cohort.name)  # it is the cheater's own suspension
        with pytest.raises(bf.RefusedError, match="regulator refused the job"):
            run(world, cohort, "train", budget=0.3)
    status = world.regulator.cohort(cohort.name)
    assert (status.state, status.budget_left) == ("open", pytest.approx(0.4))


def test_a_regulator_that_drops_verdicts_sees_no_more_than_the_cap(world):
    cohort = world.cohort(max_attempts=2)
    with world.alter("regulator", drop_result=True, ignore_ledger=True):
        for _ in range(2):
            with pytest.raises(bf.JobError, match="failed at the regulator"):
                run(world, cohort, "certify")
            assert world.resume(cohort.name) == ["regulator"]  # the cheater's own suspension
        with pytest.raises(bf.RefusedError, match="have used all 2"):
            run(world, cohort, "certify")


def test_a_failure_that_false_sums_could_have_caused_suspends(world):
    cohort = world.cohort()
    with world.alter("modeler", fail_search=True), pytest.raises(bf.JobError, match="unexpected"):
        world.modeler.train(cohort.name, family="linear")
    assert "may have meant it" in world.modeler.cohort(cohort.name).suspension


def test_a_modeler_cannot_answer_an_audit_with_a_result_of_its_own(world):
    cohort = world.cohort()
    with world.alter("modeler", replay=True), pytest.raises(bf.JobError, match="message check"):
        run(world, cohort, "audit")


def test_the_modeler_holds_the_cap_on_attempts_by_itself(world):
    cohort = world.cohort(max_attempts=2)
    with world.alter("regulator", ignore_ledger=True):
        for _ in range(2):
            run(world, cohort, "certify")
        with pytest.raises(bf.RefusedError, match="have used all 2"):
            run(world, cohort, "certify")


@pytest.mark.parametrize(
    ("kind", "victim", "place", "suspended"),
    [
        ("certify", "modeler", "before test", []),
        ("certify", "modeler", "in test", ["modeler"]),
        ("certify", "regulator", "in test", ["modeler", "regulator"]),
        ("audit", "regulator", "storing", ["modeler", "regulator"]),
    ],
)
def test_a_crash_suspends_only_where_a_stop_could_pay(world, kind, victim, place, suspended):
    cohort = world.cohort()
    with world.alter(victim, pause=place):
        job = run(world, cohort, kind, wait=False)
        world.wait_until_paused(victim)
        world.kill(victim)
    world.revive()
    for party in ("modeler", "regulator"):
        with pytest.raises(bf.BlindfairError):
            getattr(world, party).job(job.id).wait()
    if suspended:
        eventually(lambda: world.modeler.cohort(cohort.name).suspension)
    assert world.resume(cohort.name) == suspended
    assert job.retry().wait().people == 400


def test_parties_that_differ_on_the_run_spend_nothing(world):
    cohort = world.cohort()
    with world.alter("modeler", disagree=True), pytest.raises(bf.JobError, match="agreement"):
        run(world, cohort, "certify")
    status = world.regulator.cohort(cohort.name)
    assert not status.ledger
    assert "failed the agreement check" in status.suspension


def with_another_key(countersigned):
    key = X25519PrivateKey.generate().public_key().public_bytes_raw()
    return Cohort.from_json(countersigned).model_copy(update={"share_key": key})


def test_the_regulator_takes_only_the_modelers_countersignature(world):
    world.regulator.propose(bf.Terms(name="unsigned", attributes=[SEX], notice="For a test."))
    ((proposal,),) = world.query(
        "regulator", "SELECT proposal FROM cohorts WHERE name = 'unsigned'"
    )
    other, _ = world.open(["a"])
    ((signed,),) = world.query(
        "regulator", "SELECT countersigned FROM cohorts WHERE name = ?", other
    )
    cohort = Cohort.from_json(signed)
    moved = cohort.model_copy(update={"proposal": type(cohort.proposal).from_json(proposal)})
    wrong_signer = Home(world.home("regulator")).key("signer").as_signer()
    for forged in (moved, moved.sign(wrong_signer)):
        request = peer_pb2.CountersignRequest(cohort_json=forged.to_json())
        with (
            pytest.raises(bf.VerificationError),
            world.connection("modeler", "regulator").call(
                peer_pb2_grpc.RegulatorPeerServiceStub
            ) as regulator,
        ):
            regulator.Countersign(request)
    assert world.regulator.cohort("unsigned").state == "proposed"


def test_nobody_seals_a_share_to_a_key_that_the_regulator_put_in(world):
    name, (invitation,) = world.open(["a"])
    ((signed,),) = world.query(
        "regulator", "SELECT countersigned FROM cohorts WHERE name = ?", name
    )
    world.stop("regulator")
    swapped = with_another_key(signed).to_json()
    world.query("regulator", "UPDATE cohorts SET countersigned = ? WHERE name = ?", swapped, name)
    world.revive()
    with pytest.raises(bf.VerificationError):
        bf.User(invitation).submit({"sex": "Female"})
    assert world.regulator.cohort(name).submissions == 0
