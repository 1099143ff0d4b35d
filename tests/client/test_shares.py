"""Shares, checked against docs/reference/formats.md, the vectors and another HPKE library."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from blindfair.crypto import curve, shares
from blindfair_services.cohorts import complaint
from tests import uploads

KEY = X25519PrivateKey.generate()
PUBLIC = KEY.public_key().public_bytes_raw()
COHORT, SUBJECT = os.urandom(16), os.urandom(16)
VECTORS = json.loads((Path(__file__).parents[1] / "vectors/shares.json").read_text("utf-8"))


def split(answer, bits=2):
    return shares.Splitter(COHORT, bits, PUBLIC).split(answer, 5, SUBJECT)


def unseal(sealed, bits=2, cohort=COHORT, subject=SUBJECT):
    return shares.Unsealer(cohort, bits, KEY).unseal(sealed, subject)


def accept(ours, sealed, bits=2, purposes=5):
    return shares.accept_upload(
        ours, shares.SealedShare.parse(sealed, bits), bits, purposes, SUBJECT
    )


def complain(sealed, subject=SUBJECT, key=KEY):
    return complaint.make(sealed, 2, COHORT, subject, key)


def justified(made, sealed):
    return complaint.is_justified(made, sealed, 2, COHORT, SUBJECT, PUBLIC)


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_vectors(vector, monkeypatch):
    cohort, key = bytes.fromhex(vector["cohort"]), bytes.fromhex(vector["share_key"])
    subject = shares.handle(cohort, vector["subject_id"])
    drawn = iter([vector["seed"], vector["random"]])
    monkeypatch.setattr(os, "urandom", lambda size: bytes.fromhex(next(drawn)))
    splitter = shares.Splitter(cohort, vector["bits"], key)
    made = subject, *splitter.split(vector["answer"], vector["purposes"], subject)
    assert [part.hex() for part in made] == [
        vector[name] for name in ("subject", "regulator_share", "sealed_share")
    ]


@given(st.integers(1, 64), st.integers(0, 2**64 - 1))
def test_the_two_shares_are_the_answer_and_have_one_fingerprint(bits, answer):
    ours, sealed = split(answer, bits)
    sender, ciphertext = sealed[:32], sealed[64:-64]
    info = b"blindfair share 2" + COHORT + SUBJECT + sealed[32:64]
    Ed25519PublicKey.from_public_bytes(sender).verify(sealed[-64:], info + ciphertext)
    plain = uploads.SUITE.decrypt(curve.to_x25519(sender) + ciphertext, KEY, info=info)
    assert plain[0] == 5
    keys = np.frombuffer(ours[bits:], "V16").reshape(bits, 2)
    held = np.frombuffer(plain, "V16", bits, 1 + bits)
    lacked = np.frombuffer(plain, "V32", bits, 1 + 17 * bits)
    for bit, m in enumerate(plain[1 : 1 + bits]):
        assert ours[bit] ^ m == answer >> bit & 1
        assert held[bit] == keys[bit, m]
        other = keys[bit, 1 - m].tobytes()
        assert other not in plain
        assert lacked[bit].tobytes() == uploads.key_hash(other, SUBJECT, 32)
    assert unseal(sealed, bits)[1][:16] == accept(ours, sealed, bits)[:16]
    assert accept(ours, sealed, bits, purposes=7) is None


def test_version_1_still_opens_but_is_not_accepted():
    ours, sealed = uploads.version_1(2, 2, 5, COHORT, SUBJECT, PUBLIC)
    purposes, theirs = unseal(sealed)
    assert (purposes, theirs[:16]) == (5, uploads.fingerprint_1(ours, 2, 5, SUBJECT))
    assert accept(ours, sealed) is None
    assert [ours[bit] ^ theirs[16 + bit] for bit in range(2)] == [0, 1]
    assert not justified(b"", sealed)


def test_each_share_alone_is_random():
    bits = np.array([list(split(0, 64)[0][:64]) for _ in range(200)])
    assert abs(bits.mean() - 0.5) < 0.03  # seven standard deviations


def test_a_seal_opens_only_for_its_cohort_and_subject():
    _, sealed = split(1)
    assert unseal(sealed, cohort=SUBJECT) is None
    assert unseal(sealed, subject=COHORT) is None
    assert unseal(bytes(len(sealed))) is None


@pytest.mark.parametrize("how", uploads.WAYS_TO_SPOIL)
def test_the_modeler_can_show_that_an_upload_does_not_open(how):
    ours, sealed = split(1)
    bad = uploads.spoiled(how, sealed, COHORT, SUBJECT, PUBLIC)
    assert accept(ours, bad)
    assert unseal(bad) is None
    assert justified(complain(bad), bad)


def test_the_modeler_cannot_complain_of_an_honest_upload():
    _, sealed = split(1)
    true = complain(sealed)
    other_secret = true[:32] + curve.times_base(5) + true[64:]
    other_key = complain(sealed, key=X25519PrivateKey.generate())
    for made in (b"", true, other_secret, other_key, bytes(128), true[:-1]):
        assert not justified(made, sealed)


def test_the_regulator_cannot_have_an_honest_upload_opened():
    """It alters the upload, or passes it off as another person's, so that it does not open."""
    _, sealed = split(1)
    altered = sealed[:70] + bytes([sealed[70] ^ 1]) + sealed[71:]
    doubled = curve.add(sealed[:32], sealed[:32]) + sealed[32:]
    assert complain(altered) == complain(doubled) == complain(sealed, subject=COHORT) == b""
