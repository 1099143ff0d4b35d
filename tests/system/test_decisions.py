"""Certificates in force, decisions, receipts and challenges."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import blindfair as bf
from blindfair.people.disputes import dispute
from blindfair.v1 import peer_pb2
from blindfair.v1.peer_pb2_grpc import ModelerPeerServiceStub
from blindfair_services.challenges.claims import Claims
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.runtime.log import Log
from tests.system.stored import opened
from tests.system.world import people, threshold_model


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


def test_a_nan_is_blank_in_a_pandas_row_and_never_a_category(world):
    owner = pl.when(pl.col("skill") >= 3).then(pl.lit("own"))
    cohort = world.cohort(people().with_columns(home=owner))
    table = cohort.table.with_columns(good=pl.col("home").is_not_null())
    model = bf.fit_unconstrained(table, "good", True, ["home"])
    assert model.decide_row({"home": "nan"}) and not model.decide_row({"home": ""})
    world.modeler.certify(cohort.name, model)
    row, user = pd.Series({"home": np.nan, "income": 30}), bf.User(cohort.invitations[0])

    decision = world.modeler.decide("A-1", row, decision=cohort.name)
    assert (decision.favourable, decision.receipt.features) == (False, {"home": ""})
    assert user.challenge(bf.Claim(row, False, cohort.name)).outcome.result == "matches"
    with pytest.raises(bf.InputError, match="'home' is missing or NaN"):
        world.modeler.decide("A-1", row.to_dict(), decision=cohort.name)
    with pytest.raises(bf.InputError, match="'home' is missing or NaN"):
        user.challenge(bf.Claim(row.to_dict(), False, cohort.name))
    unread = {"home": "own", "income": np.nan}
    assert world.modeler.decide("A-1", unread, decision=cohort.name).favourable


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
    assert result(False) == "pending"


def test_a_claim_made_from_a_whole_row_sends_no_attribute(certified, monkeypatch):
    cohort, _ = certified
    sent = []
    monkeypatch.setattr(
        "blindfair.people.disputes.dispute", lambda *given: sent.append(dispute(*given)) or sent[-1]
    )
    claim = bf.Claim(cohort.table.row(0, named=True), False, cohort.name)
    assert bf.User(cohort.invitations[0]).challenge(claim).outcome.result == "matches"
    assert set(sent[0].claim.features) == {"id", "income", "skill", "repaid"}


def claim(cohort, skill):
    return bf.Claim({"income": 1, "skill": skill}, True, cohort.name)


def ask_modeler(world, certificate, claimed, subject):
    """As a regulator would that skips its own count."""
    asked = peer_pb2.AnswerChallengeRequest(
        certificate=certificate.id, dispute=dispute(claimed, subject), by_operator=True
    )
    with world.connection("regulator", "modeler").call(ModelerPeerServiceStub) as modeler:
        return bf.Receipt.from_json(modeler.AnswerChallenge(asked).receipt_json)


def state(operator, certificate):
    return next(one for one in operator.challenges() if one.certificate == certificate.id)


def test_a_person_has_three_claims_at_both_parties(world, certified):
    cohort, certificate = certified
    person = bf.User(cohort.invitations[0])
    for skill in (0, 1, 2, 0):
        person.challenge(claim(cohort, skill))
    with pytest.raises(bf.RefusedError, match="3 challenges"):
        person.challenge(claim(cohort, 3))
    with pytest.raises(bf.RefusedError, match="3 challenges"):
        ask_modeler(world, certificate, claim(cohort, 3), cohort.invitations[0].handle.hex())


def test_the_ration_is_the_models_size_and_then_the_modeler_approves(world, certified):
    cohort, certificate = certified
    people, asked = [bf.User(one) for one in cohort.invitations[:5]], claim(cohort, 0)
    assert len(certificate.commitments) == 3
    for person in people[:3]:
        person.challenge(asked)
    with pytest.raises(bf.RefusedError, match="used up"):
        people[3].challenge(asked)
    for number in range(3):  # the operator has as many again
        world.regulator.challenge(asked, f"someone-{number}")
    with pytest.raises(bf.RefusedError, match="used up"):
        ask_modeler(world, certificate, asked, "one more")
    seen = state(world.modeler, certificate)
    assert (seen.ration, seen.answered, seen.refused) == (6, 6, 2)
    signed = decide(world, cohort, 0, prove=False).receipt
    assert people[0].challenge(signed).outcome.result == "matches"

    world.modeler.approve_claims(certificate.id)
    for _ in range(2):
        assert people[3].challenge(asked).outcome.result == "does-not-match"
    with pytest.raises(bf.RefusedError, match="approve"):
        people[4].challenge(asked)


def test_the_operator_cannot_use_up_the_peoples_claims(world, certified):
    cohort, _ = certified
    for number in range(3):
        world.regulator.challenge(claim(cohort, 0), f"someone-{number}")
    with pytest.raises(bf.RefusedError, match="used up"):
        world.regulator.challenge(claim(cohort, 0), "one more")
    person = bf.User(cohort.invitations[0])
    assert person.challenge(claim(cohort, 0)).outcome.result == "does-not-match"


def test_the_answer_to_a_claim_gives_no_reasons(world, certified):
    cohort, certificate = certified
    assert decide(world, cohort, 0).reasons == ("skill",)
    answer = ask_modeler(world, certificate, claim(cohort, 0), "someone")
    assert (answer.decision, answer.reasons, answer.signature) == ("unfavourable", (), None)


def test_only_counts_of_claims_outlive_the_cohort(world):
    cohort = world.cohort()
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    world.regulator.challenge(claim(cohort, 0), "someone")
    cohort_id = bytes.fromhex(certificate.cohort.id)
    kept = "SELECT person FROM claim_digests WHERE cohort = ?"
    (ours,), (theirs,) = (world.query(party, kept, cohort_id) for party in ("modeler", "regulator"))
    assert ours != theirs  # each is under a key of its party's
    for party in ("modeler", "regulator"):
        with opened(world, party) as store:
            log = Log(store.database)
            Eraser(store.database, store.cohorts, log)._expire(cohort_id, cohort.name)
            claims = Claims(store.database, log, 100)
            assert claims.take(certificate, "someone", {"skill": "1"}, by_operator=True)
            assert claims.counts(certificate).answered == 2
        assert world.query(party, kept, cohort_id) == []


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
