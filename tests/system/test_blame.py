"""No field spares a modeler an outcome, and no challenger can blame an honest one."""

import json
from base64 import b64encode

import pytest

import blindfair as bf
from blindfair.documents.model_signature import model_signature
from blindfair.documents.signing import canonical
from blindfair.receipt.disputed import UnreadableReceipt, read_disputed
from blindfair_services.runtime.home import Home
from tests.system.test_cases import certify, honest
from tests.system.test_trees import minted, run
from tests.system.test_unanswered import sign
from tests.system.world import eventually


@pytest.fixture(scope="module")
def certified(shared_world):
    shared_world.revive()
    return certify(shared_world)


def signed_with(world, receipt, changes):
    fields = receipt.written() | changes | ({"proof": None} if "proof" in receipt.written() else {})
    signature = fields.pop("signature")
    value = Home(world.home("modeler")).key("signer").as_signer().sign(canonical(fields, 2))
    return json.dumps(fields | {"signature": signature | {"value": b64encode(value).decode()}})


@pytest.mark.parametrize(
    ("issue", "changes"),
    [
        (honest, {"date": "last week"}),
        (honest, {"decision": "declined"}),
        (honest, {"features": {"income": 1, "skill": 0}}),
        (honest, {"subject": 7}),
        (honest, {"certificate": "none"}),
        (sign, {"score": 7}),
    ],
)
def test_a_signed_receipt_that_cannot_be_read_gets_an_outcome(
    world, certified, tmp_path, issue, changes
):
    cohort, _ = certified
    file, out = tmp_path / "receipt.json", tmp_path / "outcome.json"
    file.write_text(document := signed_with(world, issue(world, cohort), changes))
    home = ["--home", world.home("regulator")]
    assert run("challenge", "--receipt", file, *home, "--out", out)[0] == 1
    outcome, receipt = bf.Outcome.load(out), read_disputed(document)
    outcome.verify(world.regulator.root)
    assert (outcome.result, outcome.unreadable) == ("invalid-receipt", receipt.digest)
    bf.User(cohort.invitations[0]).challenge(receipt)
    (case,) = (
        one
        for one in world.regulator.cases()
        if getattr(one.outcome, "unreadable", None) == receipt.digest
    )
    assert json.loads(case.receipt_json) == json.loads(document)
    assert case.id in run("challenges", "cases", *home)[1]
    assert (case.cohort is None) == ("subject" in changes)  # so that a withdrawal erases it


def test_spoiling_an_honest_receipt_does_not_make_it_the_modelers_fault(world, certified):
    written = honest(world, certified[0]).written()
    for changes, error in (
        ({"proof": 5}, bf.InputError),  # the signature still holds
        ({"date": "last week"}, bf.VerificationError),
    ):
        with pytest.raises(error):
            world.regulator.challenge(UnreadableReceipt.from_written(written | changes))


def answered(world, certificate):
    states = [*world.modeler.challenges(), *world.regulator.challenges()]
    return [one.answered for one in states if one.certificate == certificate.id]


def test_one_claim_by_id_and_by_link_is_one_at_both_parties(world):
    cohort, certificate = certify(world)
    claim, invitation = bf.Claim(cohort.features(0), False, cohort.name), cohort.invitations[0]
    for person in bf.User(invitation), bf.User(invitation.link):
        assert person.challenge(claim).outcome.result == "matches"
    assert answered(world, certificate) == [1, 1]


def test_later_claims_cannot_take_the_ration_from_those_that_wait(world):
    cohort, certificate = certify(world)
    claim = bf.Claim(cohort.features(0), True, cohort.name)
    *early, late = map(bf.User, cohort.invitations[:4])
    where = ("openings WHERE signature = ?", certificate.model_signature)
    world.query("modeler", f"DELETE FROM {where[0]}", where[1])
    world.restart("modeler")
    assert [one.challenge(claim).outcome.result for one in early] == ["pending"] * 3
    world.modeler.recover_model(cohort.fair)
    with pytest.raises(bf.RefusedError, match="used up"):
        late.challenge(claim)

    def cases():
        ours = [one for one in world.regulator.cases() if one.cohort == cohort.name]
        return [(one.outcome.subject, one.result) for one in ours]

    eventually(lambda: cases() == [(id, "does-not-match") for id in cohort.table["id"][:3]])


def test_a_model_is_not_restored_under_a_public_part_that_the_regulator_chose(world):
    cohort, certificate = certify(world)
    columns = certificate.encoding.columns
    renamed = [
        a.model_copy(update={"name": b.name}) for a, b in zip(columns, columns[::-1], strict=True)
    ]
    encoding = certificate.encoding.model_copy(update={"columns": tuple(renamed)})
    signature = model_signature(certificate.model_copy(update={"encoding": encoding}).model)
    forged = minted(world, certificate, id="ef" * 16, encoding=encoding, model_signature=signature)
    assert forged.id in [one.id for one in world.modeler.certificates()]
    restored = world.modeler.recover_model(cohort.fair)
    assert certificate.id in restored and forged.id not in restored
