"""Reasons in the lender's words: the table, the ranking, and what verifying catches."""

from pathlib import Path

import pytest

import blindfair as bf
from blindfair import pages
from blindfair.crypto.commitment import Opening
from blindfair.documents.reasons import ReasonTable
from blindfair.encoding import Encoding, NumberColumn
from blindfair.receipt.disputed import read_disputed
from blindfair.record import now
from tests.client.certified import MODELER, REGULATOR, certify, issue_receipt

NAMES = ["income", "paid_1", "paid_2"]
ENCODING = Encoding(
    weight_bits=8,
    number_bits=4,
    columns=[NumberColumn(name=name, low=0, high=15, steps=15) for name in NAMES],
)
OPENING = Opening.fresh([-100, 48, 32, 32])  # only the best applicants are accepted
CSV = """feature,label,code,sentence
income,Yearly income,01,Your income is too low.
paid_1,Paid last month,07,"Your payments were late, or short."
paid_2,Paid two months ago,07,
unused,Something else,99,This model does not read it.
"""
LATE = "Your payments were late, or short."


def table_of(folder, text=CSV):
    (folder / "reasons.csv").write_text(text)
    return ReasonTable.read(folder / "reasons.csv", ENCODING)


def refusal(certificate):
    features = {"income": "0", "paid_1": "1", "paid_2": "0"}
    return issue_receipt(certificate, OPENING, MODELER.signer, "a", features)


def test_features_that_share_a_reason_are_ranked_by_their_sum(tmp_path):
    # Against the best applicant they lose 15·48 = 720, 14·32 = 448 and 15·32 = 480 points.
    assert refusal(certify(OPENING, ENCODING)).reasons == ("income", "paid_2", "paid_1")
    certificate = certify(OPENING, ENCODING, reason_table=table_of(tmp_path))
    receipt = bf.Receipt.from_json(refusal(certificate).to_json())
    assert receipt.reasons == ("paid_2", "income")
    assert [(one.label, one.code, one.sentence) for one in receipt.reason_words] == [
        ("Paid two months ago", "07", LATE),
        ("Yearly income", "01", "Your income is too low."),
    ]
    bf.verify_receipt(receipt, bf.Certificate.from_json(certificate.to_json()), REGULATOR.root)
    assert LATE in pages.to_html(certificate)
    assert "Something else" not in certificate.to_json()
    assert f"1. {LATE}" in pages.to_html(receipt) and "Paid last month" in pages.to_html(receipt)


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r["reason_words"][0].update(sentence="You live in the wrong place."),
        lambda r: r["reason_words"][0].update(code="08"),
        lambda r: r["reason_words"].reverse(),
        lambda r: r["labels"].update(income="Savings"),
        lambda r: r.update(reason_words=[]),
        lambda r: (r.pop("labels"), r.pop("reason_words"), r.update(version=2)),
        lambda r: r.update(reasons=r["reasons"] * 2, reason_words=r["reason_words"] * 2),
    ],
)
def test_words_that_the_modeler_altered_and_signed_are_caught(tmp_path, change):
    certificate = certify(OPENING, ENCODING, reason_table=table_of(tmp_path))
    fields = bf.Receipt.from_json(refusal(certificate).to_json()).written()
    change(fields)
    forged = bf.Receipt.from_written(fields).sign(MODELER.signer).with_proof(certificate, OPENING)
    with pytest.raises(bf.VerificationError, match=r"as the certificate fixes|one reason twice"):
        bf.verify_receipt(forged, certificate, REGULATOR.root)
    assert read_disputed(forged.to_json()).flaw(certificate, now())


def test_words_need_a_certificate_that_has_them(tmp_path):
    plain = certify(OPENING, ENCODING)
    invented = refusal(plain).model_copy(update={"labels": {"income": "Savings"}})
    with pytest.raises(bf.VerificationError, match="as the certificate fixes"):
        invented.sign(MODELER.signer).check_statement(plain)
    with pytest.raises(bf.InputError, match="one row for each feature"):
        certify(reason_table=table_of(tmp_path))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("paid_2,", "paid_3,", "no row for 'paid_2'"),
        ("unused,", "Income,", "two rows for 'Income'"),
        ("ago,07,", "ago,08,", "no sentence for 'paid_2'"),
        ("ago,07,", "ago,07,Other words.", "same code, but not the same sentence"),
        ("ago,07,", "ago,08,Your income is too low.", "same sentence, but not the same code"),
        ("Paid last month", "Yearly income", "same label"),
        ("too low", "too \u202ehigh", "row for 'income'.*control characters"),
        ("too low", "x" * 500, "row for 'income'.*at most 500"),
        ("sentence\n", "text\n", "no column 'sentence'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, old, new, message):
    with pytest.raises(bf.InputError, match=message):
        table_of(tmp_path, CSV.replace(old, new))


def test_a_stored_model_takes_words_and_keeps_them_in_its_file(tmp_path):
    old = bf.Model.load(Path(__file__).parents[1] / "fixtures/0.1.0/model.json")
    rows = [
        {"Feature": one.name.upper(), "Label": f"Your\n{one.name}", "Code": 7, "Sentence": "Low."}
        for one in old.encoding.columns
    ]
    old.with_reasons(rows).save(tmp_path / "model.json")
    model = bf.Model.load(tmp_path / "model.json")
    assert (model.version, model.weights) == (3, old.weights)
    assert model.reason_table.labels == {c.name: f"Your {c.name}" for c in old.encoding.columns}
