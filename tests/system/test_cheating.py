"""A cheating modeler, hostile users and a hostile coordinator, against the real regulator."""

import random

import polars as pl
import pytest

import blindfair as bf
from blindfair.crypto.commitment import Opening
from blindfair.encoding import CategoryColumn, Encoding, fit_encoding
from blindfair.people.cohort_client import client_of, ticket
from blindfair.v1 import coordinator_pb2, coordinator_pb2_grpc, job_pb2
from blindfair_services.runtime.home import Home
from tests.cheaters import CHEATERS
from tests.client.certified import issue_receipt
from tests.system.world import AlteredWorld, eventually, people, soon, threshold_model


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with AlteredWorld(tmp_path_factory.mktemp("cheating"), altered=["modeler"]) as started:
        yield started


@pytest.fixture(scope="module")
def cohort(world):
    return world.cohort(max_attempts=100)


def certificates(world, cohort):
    return [one for one in world.regulator.certificates() if one.decision == cohort.name]


@pytest.mark.parametrize("name", CHEATERS)
def test_a_cheater_is_caught_and_pays(world, cohort, name):
    before = world.regulator.cohort(cohort.name).attempts_left
    world.resume(cohort.name)
    with world.alter("modeler", cheat=name), pytest.raises(bf.JobError):
        job = world.modeler.certify(cohort.name, cohort.unfair, wait=False)
        job.wait()
    with pytest.raises(bf.JobError, match=f"The {CHEATERS[name][1]} check failed"):
        world.regulator.job(job.id).wait()
    assert world.regulator.cohort(cohort.name).attempts_left == before - 1
    assert not certificates(world, cohort)
    assert "regulator" in world.resume(cohort.name)


def test_hiding_rows_does_not_help(world):
    cohort = world.cohort()
    accepted = cohort.unfair.decide(cohort.table)
    women = (cohort.table["sex"] == "Female").to_numpy()
    rejected_women = [row for row in range(400) if women[row] and not accepted[row]]
    hidden = rejected_women[5:]
    rest = cohort.table.filter(~pl.int_range(400).is_in(hidden))
    without_them = world.cohort(rest)
    assert world.modeler.certify(without_them.name, cohort.unfair).verdict == "pass"
    with world.alter("modeler", hide=[cohort.invitations[row].handle.hex() for row in hidden]):
        job = world.modeler.certify(cohort.name, cohort.unfair)
    assert (job.verdict, job.people) == ("fail", len(rest))


def test_aborting_and_retrying_ends_at_the_regulators_cap(world):
    cohort = world.cohort(max_attempts=2)
    with world.alter("modeler", cheat="withholds the verdict", ignore_ledger=True):
        job = world.modeler.certify(cohort.name, cohort.fair, wait=False)
        for _ in range(2):
            with pytest.raises(bf.JobError):
                job.wait()
            world.resume(cohort.name)
            job.retry()
        with pytest.raises(bf.RefusedError, match=r"regulator refused.*attempts"):
            job.wait()
    assert not certificates(world, cohort)


def test_the_regulator_holds_the_budget_by_itself(world):
    cohort = world.cohort(monitoring=None)
    options = {"method": "lagrangian", "constraint": 1, "steps": 1, "budget": 0.6}
    with world.alter("modeler", ignore_ledger=True):
        world.modeler.train(cohort.name, **options)
        with pytest.raises(bf.RefusedError, match=r"regulator refused.*budget"):
            world.modeler.train(cohort.name, **options)


def test_a_swapped_model_and_a_superseded_certificate_are_found_out(world):
    cohort = world.cohort()
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    person, features = bf.User(cohort.invitations[0]), cohort.features(0)
    honest = world.modeler.decide(person.invitation.subject, features, decision=cohort.name).receipt
    signer = Home(world.home("modeler")).key("signer").as_signer()

    swapped = honest.model_copy(update={"decision": "favourable", "reasons": ()}).sign(signer)
    with world.alter("modeler", lie=True):
        assert person.challenge(swapped).outcome.result == "no-answer"
    assert person.challenge(swapped).outcome.result == "does-not-match"

    world.modeler.certify(cohort.name, threshold_model(cohort.table, "skill", 0))
    query = "SELECT opening FROM openings WHERE signature = ?"
    opening = Opening.from_bytes(world.query("modeler", query, first.model_signature)[0][0])
    stale = issue_receipt(first, opening, signer, person.invitation.subject, features)
    assert person.challenge(stale).outcome.result == "certificate-not-in-force"
    current = bf.Registry(world.public_address, world.regulator.root).certificate(first.id)
    with pytest.raises(bf.VerificationError, match="superseded"):
        bf.verify_receipt(stale, current, world.regulator.root)


def test_arbitrary_bytes_move_a_count_by_at_most_one(world):
    cohort = world.cohort(privacy=bf.Privacy(exact=True))
    hostile, rng = cohort.invitations[:12], random.Random(0)
    client = client_of(hostile[0].cohort_address)
    request = client.split(hostile, [rng.randrange(4) for _ in hostile], 7)
    for submission in request.submissions:
        submission.regulator_share = rng.randbytes(2) + submission.regulator_share[2:]
    client.send(request)

    report = world.regulator.audit(cohort.name, bf.AuditPlan(exact=True)).report
    assert report.people == 400
    assert all(194 <= row.people <= 206 for row in report.rows)
    assert sum(row.people for row in report.rows) + report.undisclosed["sex"] == report.people
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    assert (certificate.people, certificate.missing) == (400, 0)

    first = request.submissions[0]
    first.regulator_share = rng.randbytes(len(first.regulator_share))
    with pytest.raises(bf.InputError, match="do not belong together"):
        client.send(request)
    first.regulator_share += b"x"
    with pytest.raises(bf.InputError, match="does not fit"):
        client.send(request)


def test_a_sealed_share_cannot_be_moved_to_another_subject(world):
    cohort = world.cohort()
    client = client_of(cohort.invitations[0].cohort_address)
    request = client.split(cohort.invitations[:1], [1], 7)
    request.submissions[0].ticket.CopyFrom(ticket(cohort.invitations[1]))
    with pytest.raises(bf.InputError, match="do not belong together"):
        client.send(request)


def test_a_hostile_coordinator_starts_spends_and_learns_nothing(world):
    cohort = world.cohort()
    finished = world.modeler.certify(cohort.name, cohort.fair)

    def step(party, job, round_):
        calls = world.connection("coordinator", party).call(coordinator_pb2_grpc.RoundServiceStub)
        with pytest.raises(bf.JobError), calls as rounds:
            rounds.Step(coordinator_pb2.StepRequest(job=job, round=round_, modeler="modeler"))

    with world.alter("modeler", pause="agree"):
        running = world.modeler.certify(cohort.name, cohort.fair, wait=False)
        world.wait_until_paused("modeler")
        # Until the real coordinator has opened the first round, that is the right one to open.
        eventually(lambda: world.regulator.job(running.id).round == "agree")
        for party in ("modeler", "regulator"):
            for job in ("made-up", finished.id, running.id):
                for round_ in job_pb2.Round.values():
                    step(party, job, round_)
        assert world.regulator.cohort(cohort.name).attempts_left == 4
    assert running.wait().verdict == "pass"
    assert world.regulator.cohort(cohort.name).attempts_left == 3
    # It is only ever sent a job's id and kind. test_access shows that it can ask for no more.
    assert not coordinator_pb2.StepResponse.DESCRIPTOR.fields
    assert cohort.name.encode() not in world.stored_bytes("coordinator")


def test_a_look_alike_category_is_pointed_out(world):
    table = people().with_columns(job=pl.Series(["nurse", "nurse", "clerk", "clerk"] * 100))
    cohort = world.cohort(table)
    job = CategoryColumn(name="job", reference="nurse", categories=["clerk"], other=True)
    trapdoor = bf.Model(encoding=Encoding(columns=[job]), weights=[1, 0, -2000])
    assert world.modeler.certify(cohort.name, trapdoor).verdict == "pass"
    noted = [event for event in world.regulator.log() if event.action == "note untested weights"]
    assert noted[-1].details["terms"] == "'job is other'"
    person, remarks = bf.User(cohort.invitations[0]), []
    for spelling in ("nurse", "nur\u2060se", "nurs\u0435"):
        decided = world.modeler.decide("a", {"job": spelling}, decision=cohort.name)
        assert decided.favourable == (spelling == "nurse")
        outcome = person.challenge(decided.receipt).outcome
        assert outcome.kind == decided.receipt.kind == cohort.name
        remarks.append(outcome.remarks.get("job"))
    unlisted = "not a category that the model lists, so read as other"
    assert remarks[0] is None
    for remark, spelling in zip(remarks[1:], (r"nur\u2060se", r"nurs\u0435"), strict=True):
        assert remark.startswith(f"spelled '{spelling}'; {unlisted}; rare or absent")


def test_a_modeler_that_stalls_past_the_expiry_gets_nothing(world):
    cohort = world.cohort(expires=soon())
    with world.alter("modeler", pause="compute"):
        job = world.modeler.certify(cohort.name, cohort.fair, wait=False)
        world.wait_until_paused("modeler")
        world.advance(minutes=10)
    with pytest.raises(bf.RefusedError):
        job.wait()
    assert not certificates(world, cohort)


@pytest.mark.parametrize("checks_for_itself", [True, False])
def test_a_model_that_does_not_fit_the_schema_costs_no_attempt(world, checks_for_itself):
    cohort = world.cohort()
    in_dollars = cohort.table.with_columns(income=pl.col("income") * 1000)
    model = bf.Model(encoding=fit_encoding(in_dollars, ["income"]), weights=[1, -2000])
    reason = "column 'income' does not fit" if checks_for_itself else "regulator refused.*not fit"
    with (
        world.alter("modeler", ignore_schema=not checks_for_itself),
        pytest.raises(bf.RefusedError, match=reason),
    ):
        world.modeler.certify(cohort.name, model)
    assert world.regulator.cohort(cohort.name).attempts_left == 5


def test_a_job_that_waits_out_a_revocation_gets_nothing(world):
    cohort = world.cohort()
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    with world.alter("modeler", pause="compute"):
        job = world.modeler.certify(cohort.name, cohort.fair, wait=False)
        world.wait_until_paused("modeler")
        world.regulator.revoke(first.id, "For a test.")
    with pytest.raises(bf.RefusedError, match="revocation"):
        job.wait()
    assert [one.id for one in certificates(world, cohort)] == [first.id]
