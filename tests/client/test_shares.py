"""Shares, checked against docs/formats.md with no code of the client's but `split`."""

import hashlib
import os

import numpy as np
import pytest
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

import blindfair as bf
from blindfair.crypto import shares
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair_services.daemon import pki

KEY = X25519PrivateKey.generate()
COHORT, SUBJECT = os.urandom(16), os.urandom(16)
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
INFO = b"blindfair share 1" + COHORT + SUBJECT
VENUE = CohortAddress.of(
    COHORT, "regulator.example:7400", pki.make_root("regulator", "R").certificate
)


def split(answer, bits):
    return shares.split(answer, bits, 5, COHORT, SUBJECT, KEY.public_key())


@given(st.integers(1, 64), st.integers(0, 2**64 - 1))
def test_the_two_shares_are_the_answer_and_have_one_fingerprint(bits, answer):
    ours, sealed = split(answer, bits)
    plain = SUITE.decrypt(sealed, KEY, info=INFO)
    assert plain[0] == 5
    keys = np.frombuffer(ours[bits:], "V16").reshape(bits, 2)
    held, lacked = np.frombuffer(plain[1 + bits :], "V16").reshape(2, bits)
    for bit, m in enumerate(plain[1 : 1 + bits]):
        assert ours[bit] ^ m == answer >> bit & 1
        assert held[bit] == keys[bit, m]
        other = keys[bit, 1 - m].tobytes()
        assert other not in plain
        hashed = hashlib.blake2b(other, digest_size=16, salt=SUBJECT, person=b"share key")
        assert lacked[bit].tobytes() == hashed.digest()
    _, theirs = shares.unseal(sealed, bits, COHORT, SUBJECT, KEY)
    assert theirs[:16] == shares.accept(ours, bits, 5, SUBJECT)[:16]
    assert theirs[:16] != shares.accept(ours, bits, 7, SUBJECT)[:16]


def test_each_share_alone_is_random():
    bits = np.array([list(split(0, 64)[0][:64]) for _ in range(200)])
    assert abs(bits.mean() - 0.5) < 0.03  # seven standard deviations


def test_a_share_whose_key_is_not_for_its_bit_has_another_fingerprint():
    ours, sealed = split(1, 2)
    plain = bytearray(SUITE.decrypt(sealed, KEY, info=INFO))
    plain[1] ^= 1
    flipped = SUITE.encrypt(bytes(plain), KEY.public_key(), info=INFO)
    _, theirs = shares.unseal(flipped, 2, COHORT, SUBJECT, KEY)
    assert theirs[:16] != shares.accept(ours, 2, 5, SUBJECT)[:16]


def test_a_seal_opens_only_for_its_cohort_and_subject():
    _, sealed = split(1, 2)
    assert shares.unseal(sealed, 2, SUBJECT, SUBJECT, KEY) is None
    assert shares.unseal(sealed, 2, COHORT, COHORT, KEY) is None
    assert shares.unseal(bytes(len(sealed)), 2, COHORT, SUBJECT, KEY) is None


@given(st.text(min_size=1, max_size=200))
def test_an_invitation_keeps_its_subject_as_typed(subject):
    invitation = Invitation(VENUE, subject, SUBJECT)
    assert Invitation.parse(f" {invitation}\n") == invitation


@given(st.data())
def test_a_cut_invitation_is_refused_plainly(data):
    text = str(Invitation(VENUE, "a", SUBJECT))
    with pytest.raises(bf.InputError, match="not an invitation"):
        Invitation.parse(text[: data.draw(st.integers(0, len(text) - 1))])
