"""What a party holds against an altered one: suspensions, its cap and the cohort's key."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

import blindfair as bf
from blindfair.documents.agreement import Cohort
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.daemon.home import Home
from tests.system.world import SEX, AlteredWorld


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
    ("kind", "cheater", "honest"),
    [
        ("train", "modeler", "regulator"),
        ("certify", "regulator", "modeler"),
        ("audit", "regulator", "modeler"),
    ],
)
def test_a_party_that_drops_a_result_gets_no_other(world, kind, cheater, honest):
    cohort, operator = world.cohort(), getattr(world, honest)
    with world.alter(cheater, drop_result=True), pytest.raises(bf.JobError):
        run(world, cohort, kind, job=cohort.name)
    with pytest.raises(bf.JobError):
        operator.job(cohort.name).wait()
    status = operator.cohort(cohort.name)
    assert status.state == "suspended"
    assert cohort.name in status.suspension and "could read its result" in status.suspension
    logged = [event.action for event in operator.log() if event.details.get("job") == cohort.name]
    assert "suspend cohort" in logged

    if getattr(world, cheater).cohort(cohort.name).suspension:
        getattr(world, cheater).resume(cohort.name)  # which lifts nothing at the other party
    for other in ("train", "certify", "audit"):
        with pytest.raises(bf.RefusedError, match="cohort resume"):
            run(world, cohort, other)
    assert len(operator.cohort(cohort.name).ledger) == 1
    bf.User(cohort.invitations[0]).withdraw()

    assert operator.resume(cohort.name).state == "open"
    assert run(world, cohort, kind).people == 399
    with pytest.raises(bf.InputError, match="not suspended"):
        operator.resume(cohort.name)


def test_the_modeler_holds_the_cap_on_attempts_by_itself(world):
    cohort = world.cohort(max_attempts=2)
    with world.alter("regulator", ignore_ledger=True):
        for _ in range(2):
            run(world, cohort, "certify")
        with pytest.raises(bf.RefusedError, match="has used all 2"):
            run(world, cohort, "certify")


def test_a_crash_suspends_only_after_the_result_could_be_read(world):
    cohort = world.cohort()
    for round_, suspended in [("compute", False), ("commit", True)]:
        with world.alter("modeler", pause=round_):
            job = run(world, cohort, "certify", wait=False)
            world.wait_until_paused("modeler")
            world.kill("modeler")
        world.revive()
        assert ("modeler" in world.resume(cohort.name)) == suspended
    assert job.retry().wait().verdict == "pass"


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
