"""Holding a certificate and activating it: under traffic, across outages and restores."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import blindfair as bf
from blindfair.record import now
from blindfair.v1 import release_pb2
from blindfair.v1.release_pb2_grpc import ReleasePeerServiceStub
from blindfair_services.runtime import backup
from blindfair_services.runtime.home import Home
from tests.system.world import eventually, threshold_model

WORDS = [
    {"feature": "income", "label": "Income", "code": "1", "sentence": "Your income is low."},
    {"feature": "skill", "label": "Test result", "code": "2", "sentence": "Your result is low."},
]
BETWEEN = {"income": 10, "skill": 4}  # refused by the live model, and accepted by the held one


def live_and_held(world):
    cohort = world.cohort()
    live = world.modeler.certify(cohort.name, cohort.fair).certificate
    model = threshold_model(cohort.table, "skill", 4).with_reasons(WORDS)
    return cohort, live, world.modeler.certify(cohort.name, model, hold=True).certificate


def decide(modeler, cohort, features=BETWEEN):
    return modeler.decide("a", features, decision=cohort.name, prove=False).receipt


def states(operator, cohort):
    return [one for one in operator.certificates() if one.decision == cohort.name]


def signed_by_modeler(world, receipt, **changes):
    signer = Home(world.home("modeler")).key("signer").as_signer()
    return bf.Receipt.from_written(receipt.written() | changes).sign(signer)


def ask_as_modeler(world, certificate, clock):
    request = release_pb2.SignActivationRequest(certificate=certificate.id)
    request.clock.FromDatetime(clock)
    with world.connection("modeler", "regulator").call(ReleasePeerServiceStub) as regulator:
        return regulator.SignActivation(request)


def test_a_held_model_decides_from_its_activation_and_challenges_go_by_that(world):
    cohort, live, held = live_and_held(world)
    modeler, regulator = world.modeler, world.regulator
    registry = bf.Registry(world.public_address, regulator.root)
    assert held.on_hold and not held.in_force()
    assert registry.certificate(decision=cohort.name).id == live.id
    before = decide(modeler, cohort)
    assert (before.certificate, before.favourable) == (live.digest, False)
    labels = held.reason_table.labels
    early = signed_by_modeler(
        world, before, certificate=held.digest, decision="favourable", reasons=[], labels=labels
    )
    assert registry.challenge(early).outcome.result == "certificate-not-in-force"

    deciding, stop, receipts = threading.Semaphore(0), threading.Event(), []

    def traffic():
        while True:
            last = stop.is_set()
            receipts.append(decide(modeler, cohort))
            deciding.release()
            if last:
                return

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(traffic) for _ in range(4)]
        try:
            assert deciding.acquire(timeout=60)
            active = modeler.activate(held.id)
        finally:
            stop.set()
    for one in callers:
        one.result()

    assert (active.id, active.digest) == (held.id, held.digest)
    assert modeler.activate(held.id) == active
    ended, _ = agreed = states(regulator, cohort)
    assert states(modeler, cohort) == agreed and ended.ended.at == active.activated
    assert {one.favourable for one in receipts} == {True, False}
    for receipt in receipts:
        receipt.check_date(active if receipt.favourable else ended)

    after = modeler.decide("b", {"income": 10, "skill": 0}, decision=cohort.name)
    assert after.reason_words[0].sentence == "Your result is low."
    bf.verify_receipt(after.receipt, active, regulator.root)
    with pytest.raises(bf.VerificationError, match="fetch it from the regulator again"):
        bf.verify_receipt(after.receipt, held, regulator.root)
    late = signed_by_modeler(world, before, date=now().isoformat())
    reworded = signed_by_modeler(world, after.receipt, labels=labels | {"skill": "Postcode"})
    assert [
        registry.challenge(one).outcome.result
        for one in (before, after.receipt, early, late, reworded)
    ] == [*["matches"] * 2, *["certificate-not-in-force"] * 2, "invalid-receipt"]
    with pytest.raises(bf.RefusedError, match="as it was superseded"):
        modeler.activate(live.id)


def test_the_modeler_cannot_choose_the_time_or_outlast_a_ruling(world):
    cohort, live, held = live_and_held(world)
    for lie in (timedelta(minutes=4), -timedelta(days=1)):
        with pytest.raises(bf.RefusedError, match="Set both clocks"):
            ask_as_modeler(world, held, now() + lie)
    world.regulator.revoke(live.id, "Complaints.")
    with pytest.raises(bf.RefusedError, match="was revoked, which suspends"):
        world.modeler.activate(held.id)
    assert "suspends" in ask_as_modeler(world, held, now()).refusal
    world.regulator.lift(live.id)
    stricter, _ = world.open(["a"], decisions=[cohort.name])
    world.regulator.govern(stricter)
    with pytest.raises(bf.RefusedError, match=f"{stricter} now governs"):
        world.modeler.activate(held.id)
    world.regulator.govern(cohort.name)

    asked = now()
    ask_as_modeler(world, held, asked - timedelta(minutes=1))
    assert asked <= states(world.regulator, cohort)[1].activated <= now()


def test_a_first_certificate_on_hold_signs_nothing_and_can_be_revoked(world):
    cohort = world.cohort()
    held = world.modeler.certify(cohort.name, cohort.fair, hold=True).certificate
    with pytest.raises(bf.RefusedError, match="on hold"):
        decide(world.modeler, cohort)
    world.regulator.revoke(held.id, "A mistake.")
    world.regulator.lift(held.id)
    with pytest.raises(bf.RefusedError, match="as it was revoked"):
        world.modeler.activate(held.id)


def go_back(world, party, file):
    world.stop(party)
    shutil.rmtree(world.home(party))
    backup.restore(file, world.home(party))


def test_outages_and_restores(own_world, tmp_path):
    world = own_world
    cohort, live, held = live_and_held(world)
    for party in ("modeler", "regulator"):
        backup.back_up(Home(world.home(party)), tmp_path / party)

    world.stop("regulator")
    with pytest.raises(bf.UnavailableError):
        world.modeler.activate(held.id)
    assert decide(world.modeler, cohort).certificate == live.digest

    # The modeler died after it had asked, so it cannot know what the regulator signed.
    world.stop("modeler")
    world.query("modeler", "INSERT INTO activations VALUES (?, ?)", held.id, cohort.name)
    world.start("modeler")
    eventually(lambda: answers(world.modeler))
    with pytest.raises(bf.UnavailableError, match="is being activated"):
        decide(world.modeler, cohort)
    world.revive()
    eventually(lambda: not world.query("modeler", "SELECT * FROM activations"))
    receipt = eventually(lambda: decided(world, cohort))
    agreed = states(world.regulator, cohort)
    assert receipt.certificate == held.digest and states(world.modeler, cohort) == agreed

    go_back(world, "modeler", tmp_path / "modeler")
    world.revive()
    eventually(lambda: states(world.modeler, cohort) == agreed)

    # The regulator forgets the activation, and revokes before the modeler can remind it.
    world.stop("modeler")
    go_back(world, "regulator", tmp_path / "regulator")
    world.start("regulator")
    eventually(lambda: answers(world.regulator))
    assert world.regulator.challenge(receipt).outcome.result == "pending"
    world.regulator.revoke(held.id, "Complaints.")
    world.revive()
    for operator in (world.modeler, world.regulator):
        eventually(lambda o=operator: (one := states(o, cohort)[1]).ended and one.activated)
        eventually(lambda o=operator: states(o, cohort)[0].ended == agreed[0].ended)
        assert states(operator, cohort)[1].activated == agreed[1].activated
    assert world.regulator.challenge(receipt).outcome.result == "matches"


def answers(operator):
    try:
        operator.check_health()
    except bf.UnavailableError:
        return False
    return True


def decided(world, cohort):
    try:
        return decide(world.modeler, cohort)
    except bf.UnavailableError:
        return None
