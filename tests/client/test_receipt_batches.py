"""A batch's receipts are signed over RFC 8785's bytes, as other libraries write and check them."""

import base64
import json

import pytest
import rfc8785

from blindfair.crypto.commitment import Opening
from blindfair.encoding import CategoryColumn, Encoding, NumberColumn
from blindfair.errors import InputError
from blindfair.families.opened import opened
from blindfair.receipt import Receipt
from tests.client.certified import MODELER, certify

# By code points the last comes after U+FB33, and by UTF-16 code units before it.
NAMES = ["\ufb33", "z", "é", 'a"\\', "10", "9", "😀"]
TEXTS = ["yes", "", "ü😀\u2028\uffff", '"\\/', "".join(map(chr, range(0xA1)))]
ENCODING = Encoding(
    columns=[
        NumberColumn(name="income", low=0, high=15, steps=15),
        *(CategoryColumn(name=name, reference="no", categories=["yes"]) for name in NAMES),
    ]
)
OPENING = Opening.fresh([-3, 0] + [1] * len(NAMES))
CERTIFICATE = certify(OPENING, ENCODING)


def issue_all(people):
    family = opened(CERTIFICATE.model, OPENING)
    return Receipt.issue_all(CERTIFICATE, family, MODELER.signer, people)


def person(text="yes", subject="7"):
    return subject, {"income": "3"} | dict.fromkeys(NAMES, text)


def test_each_receipt_has_its_own_signature_on_the_standard_bytes():
    receipts = issue_all([person(text, f"é😀{at}") for at, text in enumerate(TEXTS)])
    assert {one.favourable for one in receipts} == {True, False}
    assert any(len(one.remarks) == len(NAMES) for one in receipts)
    for receipt, text in zip(receipts, TEXTS, strict=True):
        fields = json.loads(receipt.to_json())
        assert fields["features"] == person(text)[1]
        signature = base64.b64decode(fields.pop("signature")["value"])
        signed = b"blindfair signed document\0" + rfc8785.dumps(fields)
        MODELER.signer.key.public_key().verify(signature, signed)
        Receipt.from_json(receipt.to_json()).check_statement(CERTIFICATE)


def test_a_receipt_is_the_one_that_would_be_built_and_signed_alone():
    for receipt in issue_all([person(text) for text in TEXTS]):
        fields = {name: getattr(receipt, name) for name in Receipt.model_fields}
        alone = Receipt(**fields | {"signature": None}).sign(MODELER.signer)
        assert alone.to_json() == receipt.to_json()


@pytest.mark.parametrize(
    "faulty",
    [person(subject=""), person(subject="a\nb"), person(subject="\ud800"), person("x" * 10_001)],
)
def test_one_faulty_person_fails_the_batch(faulty):
    with pytest.raises(InputError):
        issue_all([person(), faulty])
