"""Signatures and ids cover a document as it was written, whatever its class has become."""

import base64
import json
from pathlib import Path

import pytest
import rfc8785
from cryptography import x509
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field

import blindfair as bf
from blindfair.documents.agreement import Proposal
from blindfair.documents.signing import canonical
from blindfair_services.runtime import pki

TESTS = Path(__file__).parents[1]
RELEASE = TESTS / "fixtures/0.1.0"
VECTORS = json.loads((TESTS / "vectors/canonical.json").read_text("utf-8"))


class LaterPolicy(bf.Policy):
    added: int = 7


class LaterTerms(bf.Terms):
    policy: LaterPolicy = Field(default_factory=LaterPolicy)


class LaterProposal(Proposal):
    terms: LaterTerms


class LaterCertificate(bf.Certificate):
    policy: LaterPolicy
    added: str = "later"


@pytest.fixture(scope="module")
def root():
    return pki.make_root("regulator", "Régulateur")


@pytest.fixture(scope="module")
def proposal(root):
    sex = bf.Attribute(name="sex", categories=["Féminin", "Masculin 😀"])
    terms = bf.Terms(name="c", attributes=[sex], notice="Ça va?")
    unsigned = Proposal(terms=terms, regulator="a", modeler="b", nonce=bytes(16))
    return unsigned.sign(pki.make_signer(root).as_signer())


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_canonical_bytes(vector):
    assert canonical(json.loads(vector["json"]), vector["version"]).decode() == vector["canonical"]


def test_a_new_field_changes_no_stored_signature_or_digest():
    text, root = (RELEASE / "certificate.json").read_text(), bf.load_root(RELEASE / "regulator.pem")
    later = LaterCertificate.from_json(text)
    assert (later.added, later.policy.added) == ("later", 7)
    later.verify(root)
    assert later.digest == bf.Receipt.load(RELEASE / "receipt.json").certificate
    assert json.loads(later.to_json()) == json.loads(text)


def test_a_new_field_changes_no_cohort_id(proposal, root):
    later = LaterProposal.from_json(proposal.to_json())
    assert later.id == proposal.id
    later.check_signature(root.certificate, "regulator")


def test_a_stored_certificate_keeps_its_digest_when_it_is_ended(root):
    stored = LaterCertificate.load(RELEASE / "certificate.json")
    ended = stored.end(pki.make_signer(root).as_signer(), "revoked", note="é")
    again = bf.Certificate.from_json(ended.to_json())
    again.check_signature(root.certificate, "regulator")
    assert (again.digest, again.ended.note) == (stored.digest, "é")


def test_the_signature_is_on_rfc_8785_of_the_file(proposal):
    """For this document, that form is compact sorted JSON with JavaScript's numbers."""
    fields = json.loads(proposal.to_json(), parse_float=lambda text: f"<{text}>")
    signature = {name: base64.b64decode(value) for name, value in fields.pop("signature").items()}
    text = json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    text = (
        text.replace("<1e-6>", "<0.000001>").replace('.0>"', "").replace('>"', "").replace('"<', "")
    )
    key = x509.load_der_x509_certificate(signature["signer"]).public_key()
    key.verify(signature["value"], b"blindfair signed document\0" + text.encode())


def test_layout_and_the_spelling_of_numbers_do_not_matter(proposal, root):
    text = json.dumps(json.loads(proposal.to_json()), sort_keys=True).replace("80.0", "8e1")
    assert "8e1" in text
    Proposal.from_json(text).check_signature(root.certificate, "regulator")


@pytest.mark.parametrize("change", [{"version": 1}, {"modeler": "c"}])
def test_a_changed_copy_or_file_is_altered(proposal, root, change):
    copy = Proposal.from_json(proposal.to_json()).model_copy(update=change)
    for document in (copy, Proposal.from_json(json.dumps(proposal.written() | change))):
        with pytest.raises(bf.VerificationError, match="altered"):
            document.check_signature(root.certificate, "regulator")


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(1 - 2**53, 2**53 - 1)
    | st.text()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(-1000, 1000)
)


@settings(max_examples=300)
@given(
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
    )
)
def test_canonical_bytes_are_the_librarys(value):
    assert canonical(value, 2) == rfc8785.dumps(value)


def test_every_character_is_written_and_sorted_as_the_library_does():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10100), 0x10FFFF]))
    value = {key: [text, None, True, 2] for key in ["\ufb33", "😀", "z", "é", "9", "10", "", text]}
    assert canonical(value, 2) == rfc8785.dumps(value)


@pytest.mark.parametrize(
    "value", [2**53, "\ud800", float("nan")], ids=["large", "surrogate", "NaN"]
)
def test_what_has_no_canonical_form_is_refused(value):
    with pytest.raises(bf.InputError):
        canonical({"value": value}, 2)
