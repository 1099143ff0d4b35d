"""Certificates in force, decisions, receipts and challenges."""

from dataclasses import replace

import pytest

import blindfair as bf
from blindfair.people.disputes import dispute
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from tests.system.world import threshold_model


@pytest.fixture
def certified(world):
    cohort = world.cohort()
    return cohort, world.modeler.certify(cohort.name, cohort.fair).certificate


def decide(world, cohort, row, **options):
    subject = cohort.table["id"][row]
    return world.modeler.decide(subject, cohort.features(row), decision=cohort.name, **options)


def test_a_batch_is_decided_as_the_model_does(world, certified):
    cohort, certificate = certified
    table = cohort.table[:24]
    decisions = world.modeler.decide_all(table, id="id", decision=cohort.name)
    assert [one.favourable for one in decisions] == (table["skill"] >= 5).to_list()
    for one in decisions:
        assert set(one.receipt.features) == {"income", "skill"}
        bf.verify_receipt(one.receipt, certificate, world.regulator.root)


def test_a_proof_can_be_made_on_demand(world, certified):
    cohort, certificate = certified
    signed = decide(world, cohort, 0, prove=False).receipt
    with pytest.raises(bf.VerificationError, match="no proof"):
        bf.verify_receipt(signed, certificate, world.regulator.root)
    bf.verify_receipt(world.modeler.prove(signed), certificate, world.regulator.root)
    ruling = bf.Registry(world.public_address, world.regulator.root).challenge(signed)
    assert (ruling.outcome.result, ruling.outcome.signed_statement) == ("matches", True)


def test_only_one_certificate_is_in_force(world, certified):
    cohort, first = certified
    early = decide(world, cohort, 4).receipt
    second = world.modeler.certify(
        cohort.name, threshold_model(cohort.table, "skill", 1)
    ).certificate
    late = decide(world, cohort, 4).receipt
    assert (early.decision, late.decision) == ("unfavourable", "favourable")
    registry = bf.Registry(world.public_address, world.regulator.root)
    ended = registry.certificate(first.id)
    assert (ended.ended.reason, ended.ended.at) == ("superseded", second.valid_from)
    assert registry.certificate(decision=cohort.name) == second
    bf.verify_receipt(early, ended, world.regulator.root)
    assert registry.challenge(early).outcome.result == "matches"


def test_a_revocation_reaches_a_modeler_that_was_down(world, certified):
    cohort, certificate = certified
    early = decide(world, cohort, 0).receipt
    world.kill("modeler")
    revoked = world.regulator.revoke(certificate.id, "A test.")
    bf.verify_receipt(early, revoked, world.regulator.root)
    world.revive()
    world.regulator.audit(cohort.name)  # every job first delivers what is waiting
    with pytest.raises(bf.RefusedError, match="revoked"):
        decide(world, cohort, 0)


def test_a_challenge_tells_a_mismatch_from_silence(world, certified):
    cohort, _ = certified
    person, features = bf.User(cohort.invitations[0]), cohort.features(0)

    def result(favourable):
        return person.challenge(bf.Claim(features, favourable, cohort.name)).outcome.result

    assert (result(False), result(True)) == ("matches", "does-not-match")
    world.kill("modeler")
    assert result(False) == "no-answer"


def test_a_claim_made_from_a_whole_row_sends_no_attribute(certified, monkeypatch):
    cohort, _ = certified
    sent = []
    monkeypatch.setattr(
        "blindfair.disputes.dispute", lambda *given: sent.append(dispute(*given)) or sent[-1]
    )
    claim = bf.Claim(cohort.table.row(0, named=True), False, cohort.name)
    assert bf.User(cohort.invitations[0]).challenge(claim).outcome.result == "matches"
    assert set(sent[0].claim.features) == {"id", "income", "skill", "repaid"}


def test_claims_are_rationed_at_both_parties(world, certified):
    cohort, certificate = certified
    person = bf.User(cohort.invitations[0])
    claims = [bf.Claim({"income": 1, "skill": skill}, True, cohort.name) for skill in range(4)]
    for claim in claims[:3]:
        person.challenge(claim)
    with pytest.raises(bf.RefusedError, match="3 challenges"):
        person.challenge(claims[3])

    fourth = dispute(claims[3], person.invitation.subject)
    asked = peer_pb2.AnswerChallengeRequest(certificate=certificate.id, dispute=fourth)
    direct = world.connection("regulator", "modeler").call(peer_pb2_grpc.ModelerPeerServiceStub)
    with pytest.raises(bf.RefusedError, match="3 challenges"), direct as modeler:
        modeler.AnswerChallenge(asked)

    for number in range(97):
        world.regulator.challenge(claims[0], f"someone-{number}")
    with pytest.raises(bf.RefusedError, match="used up"):
        bf.User(cohort.invitations[1]).challenge(claims[0])
    for number in range(97, 197):  # the operator has as many again
        world.regulator.challenge(claims[0], f"someone-{number}")
    with pytest.raises(bf.RefusedError, match="used up"):
        world.regulator.challenge(claims[0], "one more")
    assert (
        person.challenge(decide(world, cohort, 0, prove=False).receipt).outcome.result == "matches"
    )


def test_a_claim_needs_the_persons_own_invitation(world, certified):
    cohort, _ = certified
    borrowed = replace(cohort.invitations[0], subject=cohort.invitations[1].subject)
    with pytest.raises(bf.RefusedError, match="token"):
        bf.User(borrowed).challenge(bf.Claim(cohort.features(1), True, cohort.name))


def test_a_forged_receipt_reveals_no_decision(world, certified):
    cohort, _ = certified
    signed = decide(world, cohort, 0, prove=False).receipt
    forged = signed.model_copy(update={"features": {"income": "1", "skill": "9"}})
    with pytest.raises(bf.VerificationError, match="altered"):
        bf.User(cohort.invitations[0]).challenge(forged)
