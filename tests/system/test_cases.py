"""Whatever does not match gets a signed outcome, and is kept as a case until it is erased."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import blindfair as bf
from blindfair.receipt.disputed import DisputedReceipt
from blindfair.record import now
from blindfair_services.challenges import cases
from blindfair_services.runtime.home import Home
from tests.system.stored import everything, opened
from tests.system.test_trees import run
from tests.system.world import people


def certify(world):
    cohort = world.cohort(people(100))
    return cohort, world.modeler.certify(cohort.name, cohort.fair).certificate


@pytest.fixture(scope="module")
def certified(shared_world):
    shared_world.revive()
    return certify(shared_world)


def honest(world, cohort, row=0, **options):
    """Unfavourable, for the first ten rows."""
    subject, features = cohort.table["id"][row], cohort.features(row)
    return world.modeler.decide(subject, features, decision=cohort.name, **options).receipt


def resigned(world, receipt, **changes):
    signer = Home(world.home("modeler")).key("signer").as_signer()
    changed = DisputedReceipt.from_written(receipt.written() | changes)
    return changed.sign(signer)


def swapped(world, receipt):
    return resigned(world, receipt, decision="favourable", reasons=[])


@contextmanager
def writing(world):
    """Beside the running regulator, so it takes the database's lock before it reads."""
    with opened(world, "regulator") as store, store.database.write() as db:
        db.exec_driver_sql("UPDATE cases SET opened = opened")
        yield store, db


def cases_of(world, receipt):
    said = (receipt.subject, receipt.date)
    return [
        case
        for case in world.regulator.cases()
        if (case.disputed.subject, case.disputed.date) == said
    ]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"certificate": "ab" * 32}, "no record of issuing"),
        ({"features": {"income": "1", "skill": "0", "postcode": "X"}}, "not those that the model"),
        ({"features": {"skill": "0"}}, "not those that the model"),
        ({"features": {"income": "much", "skill": "0"}}, "income"),
        ({"kind": "another"}, "another kind"),
        ({"date": "2999-01-01T00:00:00Z"}, "was handed in on"),
        ({"reasons": ["postcode"]}, "cannot have"),
        ({"score": 7}, "cannot have"),
    ],
)
def test_an_impossible_receipt_gets_a_signed_outcome_and_one_case(
    world, certified, tmp_path, changes, said
):
    cohort, certificate = certified
    receipt = resigned(world, honest(world, cohort), remarks={}, **changes)
    file, out = tmp_path / "receipt.json", tmp_path / "outcome.json"
    receipt.save(file)
    trust = world.home("regulator") / "regulator.pem"
    public = ["--address", world.public_address, "--trust", trust]
    code, printed = run("challenge", "--receipt", file, *public, "--out", out)
    assert (code, said in printed) == (1, True)
    outcome = bf.Outcome.load(out)
    outcome.verify(world.regulator.root)
    assert (outcome.result, outcome.signed_statement) == ("invalid-receipt", True)
    assert outcome.certificate == (None if "certificate" in changes else certificate.id)
    assert outcome.is_about(receipt)
    if "features" in changes:
        with pytest.raises(bf.VerificationError, match="signed it like this"):
            bf.verify_receipt(receipt, certificate, world.regulator.root)

    again = world.regulator.challenge(receipt).outcome
    (case,) = cases_of(world, receipt)
    assert (case.result, case.outcome, case.cohort) == ("invalid-receipt", again, cohort.name)


def test_what_the_modeler_did_not_sign_is_never_held_against_it(world, certified):
    cohort, _ = certified
    receipt = honest(world, cohort)
    for changes in {"certificate": "ab" * 32}, {"score": 7}, {"signature": None}, {"proof": 5}:
        with pytest.raises((bf.VerificationError, bf.InputError)):
            world.regulator.challenge(DisputedReceipt.from_written(receipt.written() | changes))
    for proof in receipt.proof, b"spoilt":
        outcome = world.regulator.challenge(receipt.model_copy(update={"proof": proof})).outcome
        assert outcome.result == "matches"
    assert cases_of(world, receipt) == []


def test_a_mismatch_is_one_case_however_it_is_handed_in(world, certified, tmp_path):
    cohort, certificate = certified
    receipt = swapped(world, honest(world, cohort, 1))
    copies = [receipt.model_copy(update={"proof": bytes([number])}) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(bf.User(cohort.invitations[1]).challenge, copies))
    (case,) = cases_of(world, receipt)
    assert case.result == case.outcome.result == "does-not-match"
    (event,) = (one for one in world.regulator.log() if one.details.get("case") == case.id)
    assert (event.action, event.details["certificate"]) == ("open case", certificate.id)

    home = world.home("regulator")
    code, printed = run("challenges", "cases", "--home", home, "--out", tmp_path / "cases")
    (line,) = (one for one in printed.splitlines() if case.id in one)
    assert (code, line.split()[3:]) == (0, ["does-not-match", cohort.name, "person-0-1", "receipt"])
    assert bf.Outcome.load(tmp_path / "cases" / f"{case.id}.outcome.json") == case.outcome
    kept = bf.Receipt.load(tmp_path / "cases" / f"{case.id}.receipt.json")
    kept.check_statement(certificate)
    listed = json.loads(run("challenges", "cases", "--home", home, "--json")[1])
    assert case.outcome.written() in [one["outcome"] for one in listed]
    assert run("challenges", "cases", "--home", world.home("modeler"))[0] == 2


def test_a_withdrawal_erases_a_persons_cases(world, certified):
    cohort, _ = certified
    invitation, features = cohort.invitations[2], cohort.features(2)
    receipt, other = (swapped(world, honest(world, cohort, row)) for row in (2, 3))
    before = {case.id for case in world.regulator.cases()}
    for person in bf.User(invitation), bf.User(invitation.link):
        person.challenge(bf.Claim(features, True, cohort.name))
    for one in receipt, other:
        world.regulator.challenge(one)
    new = [case for case in world.regulator.cases() if case.id not in before]
    assert [bool(case.receipt_json) for case in new] == [False, True, True]
    assert receipt.subject.encode() not in everything(world.home("regulator"))

    ((box,),) = world.query(
        "regulator", "SELECT box FROM cases WHERE id = ?", bytes.fromhex(new[1].id)
    )
    bf.User(invitation).withdraw()
    assert {case.id for case in world.regulator.cases()} - before == {new[2].id}
    with opened(world, "regulator") as store:  # a copy that the database kept no longer opens
        keys = store.database.vault.people(store.cohorts.named(cohort.name).id)
        assert keys.open_one(box) is None


def test_a_case_with_no_cohort_is_erased_after_a_year(world, certified, clock):
    cohort, _ = certified
    changes = {"certificate": "ab" * 32, "kind": "unheard of", "subject": "a stranger"}
    receipt = resigned(world, honest(world, cohort), **changes)
    world.regulator.challenge(receipt)
    (case,) = cases_of(world, receipt)
    assert (case.cohort, (case.erased_by - case.opened).days) == (None, 365)
    (key,) = (world.home("regulator") / "vault" / "home").glob(f"case-{case.id}*")
    for days, kept in (364, True), (2, False):
        clock.advance(days=days)
        with writing(world) as (store, _):
            cases.Cases(store.database, store.cohorts, store.shares).erase_old()
        assert (bool(cases_of(world, receipt)), key.exists()) == (kept, kept)


def test_an_outcome_mentions_a_revocation(world):
    cohort, certificate = certify(world)
    early = honest(world, cohort)
    assert world.regulator.challenge(early).outcome.revoked is None
    revoked = world.regulator.revoke(certificate.id, "A test.")
    late = resigned(world, early, date=now().isoformat())
    for receipt, result, when in (
        (early, "matches", "after"),
        (late, "certificate-not-in-force", "before"),
    ):
        outcome = world.regulator.challenge(receipt).outcome
        assert (outcome.result, outcome.revoked) == (result, revoked.ended.at)
        assert f"revoked the certificate on {revoked.ended.at:%Y-%m-%d}" in outcome.summary
        assert f"{when} the decision" in outcome.summary
        assert len(cases_of(world, receipt)) == (receipt is late)
