import json
from datetime import timedelta

import polars as pl
import pytest
import rfc8785

from blindfair.crypto import curve, range_proof
from blindfair.crypto.commitment import H, Opening, commit
from blindfair.documents.certificate import Certificate
from blindfair.documents.model_signature import model_signature
from blindfair.documents.terms import Policy
from blindfair.documents.unanswered import Unanswered
from blindfair.encoding import Declared, profiling
from blindfair.errors import BlindfairError, InputError, RefusedError, VerificationError
from blindfair.receipt import CHECKS, Receipt, verify_receipt
from blindfair.receipt.batch import verify_lines
from blindfair.receipt.outcome import Outcome, proved_by
from blindfair.receipt.remarks import remarks_on_all
from blindfair.record import now
from tests.client.certified import (
    ENCODING,
    MODELER,
    OPENING,
    REGULATOR,
    Party,
    certify,
    issue_receipt,
)

CERTIFICATE = certify()
RICH, POOR = {"income": "9", "job": "none"}, {"income": "1", "job": "clerk"}
DAY = timedelta(days=1)


def issue(features=RICH, certificate=CERTIFICATE, opening=OPENING, **options):
    return issue_receipt(certificate, opening, MODELER.signer, "007", features, **options)


def resigned(document, signer=MODELER.signer, **changes):
    return document.model_copy(update=changes).sign(signer)


def rejected(receipt, reason, certificate=CERTIFICATE):
    with pytest.raises(VerificationError, match=reason):
        verify_receipt(receipt, certificate, REGULATOR.root)


def accepted(receipt, certificate=CERTIFICATE):
    """After a trip through their files."""
    receipt = Receipt.from_json(receipt.to_json())
    certificate = Certificate.from_json(certificate.to_json())
    return verify_receipt(receipt, certificate, REGULATOR.root) == CHECKS


@pytest.mark.parametrize(
    ("income", "job", "decision"),
    [
        ("5", "none", "favourable"),
        ("4", "none", "unfavourable"),
        ("3", "Clerk", "favourable"),
        ("", "ünseen", "unfavourable"),
    ],
)
def test_an_honest_receipt_verifies(income, job, decision):
    receipt = issue({"income": income, "job": job, "sex": "never recorded"})
    assert json.loads(receipt.to_json())["decision"] == decision
    assert receipt.features == {"income": income, "job": job}
    assert accepted(receipt)


@pytest.mark.parametrize(
    ("weights", "favourable"),
    [
        ([127] * 4, True),
        ([-128] * 4, False),
        ([0] * 4, True),
        ([0, -8, 7, 0], True),
        ([-1, 1, 0, 0], False),
    ],
)
def test_extreme_scores_and_the_edge(weights, favourable):
    opening = Opening.fresh(weights)
    certificate = certify(opening)
    income = "14" if weights[1] == -8 else "15"
    receipt = issue({"income": income, "job": "clerk"}, certificate, opening)
    assert receipt.favourable == favourable
    assert accepted(receipt, certificate)


def test_a_proof_is_added_later_without_signing_again():
    statement = issue(prove=False)
    statement.check_statement(CERTIFICATE)
    rejected(statement, "no proof yet")
    proved = statement.with_proof(CERTIFICATE, OPENING)
    assert proved.signature == statement.signature
    assert accepted(proved)


def forced(statement, opening, certificate=CERTIFICATE):
    """The honest prover without its scruples."""
    x = ENCODING.encode_row(statement.features)
    value = sum(a * b for a, b in zip(x, opening.weights, strict=True))
    blinding = sum(a * b for a, b in zip(x, opening.blindings, strict=True))
    if not statement.favourable:
        value, blinding = -value - 1, -blinding
    proof = range_proof.prove(*statement._claim(certificate, x), value, blinding)
    return statement.model_copy(update={"proof": proof})


def test_the_cheaters_prover_works_when_it_tells_the_truth():
    assert accepted(forced(issue(POOR, prove=False), OPENING))


@pytest.mark.parametrize("income", ["4", "5"])
def test_a_flipped_decision_cannot_be_proved(income):
    honest = issue({"income": income, "job": "none"})
    lie = resigned(honest, decision="unfavourable" if honest.favourable else "favourable")
    rejected(lie, "proof does not show")
    rejected(forced(lie, OPENING), "proof does not show")
    with pytest.raises(VerificationError, match="does not make this decision"):
        lie.with_proof(CERTIFICATE, OPENING)


def test_swapped_weights_are_caught():
    swapped = Opening((5, 16, 2, 0), OPENING.blindings, OPENING.commitments)
    receipt = issue(POOR, opening=swapped)
    assert receipt.favourable
    rejected(receipt, "proof does not show")
    with pytest.raises(InputError, match="another certificate"):
        issue(opening=Opening.fresh(OPENING.weights))


@pytest.mark.parametrize(
    "change",
    [
        {"features": POOR},
        {"features": RICH | {"income": "9.0"}},
        {"subject": "008"},
        {"date": now() - DAY},
    ],
)
def test_a_proof_serves_one_statement_only(change):
    rejected(resigned(issue(), **change), "proof does not show")


def test_a_proof_serves_one_certificate_only():
    twin = certify()
    rejected(issue(), "another certificate", twin)
    rejected(resigned(issue(), certificate=twin.digest), "proof does not show", twin)


@pytest.mark.parametrize("features", [RICH | {"sex": "F"}, {"income": "9"}, RICH | {"income": "x"}])
def test_the_features_shown_are_exactly_those_used(features):
    with pytest.raises(VerificationError, match=r"features are not|cannot be checked"):
        resigned(issue(), features=features).check_statement(CERTIFICATE)


@pytest.mark.parametrize("reason", ["superseded", "revoked"])
def test_an_ended_certificate_covers_only_earlier_decisions(reason):
    ended = CERTIFICATE.end(REGULATOR.next_signer, reason, at=now() - DAY, note="See letter.")
    assert accepted(issue(date=now() - 2 * DAY), ended)
    rejected(issue(), f"was {reason}", ended)
    with pytest.raises(RefusedError, match=reason):
        issue(certificate=ended)
    with pytest.raises(VerificationError, match="altered"):
        ended.model_copy(update={"ended": None}).verify(REGULATOR.root)
    with pytest.raises(InputError, match="already"):
        ended.end(REGULATOR.signer, reason)


def test_revoking_a_superseded_certificate_keeps_both_dates_whichever_is_known_first():
    signer, superseded, revoked = REGULATOR.signer, now() - 2 * DAY, now()
    one = CERTIFICATE.end(signer, "superseded", at=superseded).end(signer, "revoked", at=revoked)
    other = CERTIFICATE.end(signer, "revoked", at=revoked).end(signer, "superseded", at=superseded)
    assert one.ended == other.ended
    assert (one.ended.at, one.ended.revoked) == (superseded, revoked)
    assert accepted(issue(date=now() - 3 * DAY), one)
    rejected(issue(date=now() - DAY), "was superseded on .*, and revoked on", one)
    with pytest.raises(InputError, match="already revoked"):
        one.end(signer, "revoked")


def test_dates_outside_the_period_or_in_the_future():
    rejected(issue(date=now() - 11 * DAY), "came into force only")
    rejected(issue(date=now() + DAY), "in the future")
    old = certify(valid_from=now() - 400 * DAY)
    rejected(issue(certificate=old, date=now()), "expired", old)
    assert accepted(issue(certificate=old, date=now() - 100 * DAY), old)


def test_a_successor_never_overlaps():
    successor = certify(valid_from=now())
    ended = CERTIFICATE.end(REGULATOR.signer, "superseded", at=successor.valid_from)
    for shift in (-1, 0, 1):
        moment = successor.valid_from + timedelta(microseconds=shift)
        assert (ended.in_force(moment), successor.in_force(moment)) == (shift < 0, shift >= 0)


def test_a_regulators_clock_may_be_a_little_ahead():
    certificate = certify(valid_from=now() + timedelta(minutes=1))
    assert accepted(issue(certificate=certificate), certificate)


def test_only_the_right_parties_can_sign():
    for signer in (Party("modeler", "Example Bank").signer, REGULATOR.signer):
        rejected(issue().sign(signer), "modeler signed")
    rejected(issue().model_copy(update={"signature": None}), "not signed")
    for signer in (Party("regulator", "Example Authority").signer, MODELER.signer):
        rejected(issue(), "not signed by the regulator", CERTIFICATE.sign(signer))
    assert accepted(issue().sign(MODELER.next_signer))


def altered(value):
    """Every copy of a JSON value with one leaf changed."""
    if isinstance(value, dict):
        yield from (value | {key: other} for key in value for other in altered(value[key]))
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from ([*value[:i], other, *value[i + 1 :]] for other in altered(item))
    elif isinstance(value, str):
        place = min(3, len(value) - 1)
        yield value[:place] + ("5" if value[place] != "5" else "4") + value[place + 1 :]
        yield "\ud800"
    else:
        yield not value if isinstance(value, bool) else (value or 0) + 1


def test_every_field_of_both_files_is_covered():
    receipt = issue()
    ended = CERTIFICATE.end(REGULATOR.signer, "revoked", at=now() + DAY, note="A note.")
    assert accepted(receipt, ended)
    original = [json.loads(receipt.to_json()), json.loads(ended.to_json())]
    copies = list(altered(original))
    assert len(copies) > 100
    for receipt_fields, certificate_fields in copies:
        with pytest.raises(BlindfairError):
            verify_receipt(
                Receipt.from_json(json.dumps(receipt_fields)),
                Certificate.from_json(json.dumps(certificate_fields)),
                REGULATOR.root,
            )


def test_a_signed_certificate_must_agree_with_itself():
    bad_points = (curve.IDENTITY, *OPENING.commitments[1:])
    other = CERTIFICATE.regulator.fingerprint
    for change, reason in [
        ({"commitments": OPENING.commitments[::-1]}, "model signature"),
        ({"encoding": ENCODING.model_copy(update={"weight_bits": 9})}, "model signature"),
        (
            {
                "commitments": bad_points,
                "model_signature": model_signature(
                    CERTIFICATE.model.model_copy(update={"commitments": bad_points})
                ),
            },
            "valid point",
        ),
        ({"modeler": CERTIFICATE.modeler.model_copy(update={"fingerprint": other})}, "fingerprint"),
        ({"regulator": CERTIFICATE.regulator.model_copy(update={"name": "X"})}, "another regul"),
    ]:
        with pytest.raises(VerificationError, match=reason):
            resigned(CERTIFICATE, REGULATOR.signer, **change).verify(REGULATOR.root)


def test_a_certificate_says_what_was_tested_and_no_more():
    certificate = certify(policy=Policy(groupings=[["sex", "age"]]), missing=3, scale=0.5)
    for words in (
        "1,200 people",
        "sex × age",
        "at least 80%",
        "fewer than about 30",
        "3 more people",
    ):
        assert words in certificate.summary
    assert certificate.groupings[0].categories == (("F", "M"), ("young", "old"))
    assert certificate.scale is None
    proxy = certify(policy=Policy(rule=0, covariance=0.01), scale=0.5)
    assert proxy.scale == 0.5
    assert "were not compared" in proxy.summary
    assert "±0.01" in proxy.summary
    for summary in (certificate.summary, proxy.summary):
        assert " fair" not in summary  # it does warn that the model may be unfair
        assert "compliant" not in summary


@pytest.mark.parametrize(
    ("answer", "changes", "result"),
    [
        (lambda: issue(), {}, "matches"),
        (lambda: issue(), {"decision": "unfavourable"}, "does-not-match"),
        (lambda: issue(prove=False), {}, "no-answer"),
        (lambda: issue(), {"features": POOR}, "no-answer"),
        (lambda: issue(certificate=certify()), {}, "no-answer"),
        (
            lambda: resigned(issue(), decision="unfavourable"),
            {"decision": "unfavourable"},
            "no-answer",
        ),
    ],
)
def test_a_challenge_is_judged_by_the_proof(answer, changes, result):
    claim = {"subject": "007", "features": RICH, "decision": "favourable", "date": now()} | changes
    claim = Receipt(certificate=CERTIFICATE.digest, kind=CERTIFICATE.decision, **claim)
    proved = proved_by(answer(), CERTIFICATE, claim) or Unanswered(cause="invalid", due=now())
    outcome = Outcome.issue(REGULATOR.signer, CERTIFICATE, claim, proved)
    assert outcome.result == result
    Outcome.from_json(outcome.to_json()).verify(REGULATOR.root)
    with pytest.raises(VerificationError):
        outcome.model_copy(update={"signed_statement": True}).verify(REGULATOR.root)


def test_commitments_add_hide_and_survive_storage():
    assert curve.is_point(H)
    assert commit(0, 5) == curve.times_base(5)
    assert curve.add(commit(-3, 5), commit(4, -5)) == H
    assert not set(Opening.fresh(OPENING.weights).commitments) & set(OPENING.commitments)
    assert Opening.from_bytes(OPENING.to_bytes()) == OPENING
    assert str(OPENING.blindings[0]) not in repr(OPENING)
    with pytest.raises(InputError, match="damaged"):
        Opening.from_bytes(OPENING.to_bytes()[:-1])


@pytest.mark.parametrize("name", ["job", "😀", "\uffff"])
def test_a_receipt_is_signed_in_the_form_of_rfc_8785(name):
    odd = "".join(map(chr, range(0x100))) + "\u2028\U0001f600"
    receipt = issue(prove=False).model_copy(update={"features": {name: odd, "\x7e": "", "A": "1"}})
    statement = {key: value for key, value in receipt.written().items() if key != "signature"}
    assert receipt.signed_bytes() == b"blindfair signed document\0" + rfc8785.dumps(statement)


def test_a_receipt_signs_its_reasons_and_names_values_outside_the_schema():
    table = pl.DataFrame(
        {"income": [3 + row % 56 / 10 for row in range(240)], "job": ["none", "clerk"] * 120}
    )
    certificate = certify(table_schema=profiling.schema_of(table, Declared(), {}))
    assert issue({"income": "6", "job": "clerk"}, certificate).remarks == {}
    receipt = issue({"income": "1", "job": "Clerk."}, certificate)
    assert receipt.reasons == ("income", "job")
    assert "outside the range 3 to 8." in receipt.remarks["income"]
    assert "which has 'clerk'" in receipt.remarks["job"]
    assert accepted(receipt, certificate)
    rejected(receipt.model_copy(update={"reasons": ("job",)}), "altered", certificate)

    incomes = ["", "-1", "0", "2.9", "3", "8.5", "8.6", "15", "16", " 5 ", "1e9"]
    rows = [{"income": income, "job": "none"} for income in incomes]
    for row, remarks in zip(rows, remarks_on_all(certificate, rows), strict=True):
        assert remarks.keys() == {*ENCODING.remarks(row), *certificate.table_schema.remarks(row)}


def test_a_file_of_receipts_is_checked_line_by_line(tmp_path):
    good = [one.to_json().replace("\n", "") for one in (issue(), issue(POOR))]
    file = tmp_path / "receipts.jsonl"
    file.write_bytes(("\ufeff" + "\r\n".join(good) + "\r\n\r\n").encode())
    assert verify_lines(file, CERTIFICATE, REGULATOR.root).valid
    file.write_text("\n".join([good[0].replace('"9"', '"8"'), good[1], good[0][:50]]))
    found = verify_lines(file, CERTIFICATE, REGULATOR.root)
    assert (found.valid, found.proved, list(found.faults)) == (False, 1, [1, 3])
    file.write_text("\n")
    with pytest.raises(InputError, match="no receipt"):
        verify_lines(file, CERTIFICATE, REGULATOR.root)


@pytest.mark.parametrize("answer", ["unfavourable", None, Unanswered(cause="invalid", due=now())])
def test_an_outcome_that_does_not_match_verifies_no_receipt(answer):
    receipt = issue(prove=False)
    outcome = Outcome.issue(REGULATOR.signer, CERTIFICATE, receipt, answer)
    with pytest.raises(VerificationError, match="did not uphold"):
        verify_receipt(receipt, CERTIFICATE, REGULATOR.root, outcome)
    upheld = resigned(outcome, REGULATOR.signer, result="matches")
    verify_receipt(receipt, CERTIFICATE, REGULATOR.root, upheld)
    with pytest.raises(VerificationError, match="another decision"):
        verify_receipt(
            receipt,
            CERTIFICATE,
            REGULATOR.root,
            resigned(upheld, REGULATOR.signer, certificate="ab"),
        )
