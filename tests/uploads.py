"""Uploads written from docs/reference/formats.md alone, on libraries' own HPKE and Ed25519."""

import hashlib
import os

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from blindfair.crypto import sealing

SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


def key_hash(key, subject, size):
    return hashlib.blake2b(key, digest_size=size, salt=subject, person=b"share key").digest()


def version_1(answer, bits, purposes, cohort, subject, share_key):
    masks = [byte & 1 for byte in os.urandom(bits)]
    keys = [(os.urandom(16), os.urandom(16)) for _ in masks]
    ours = bytes(answer >> bit & 1 ^ m for bit, m in enumerate(masks)) + b"".join(sum(keys, ()))
    plain = bytes([purposes, *masks])
    plain += b"".join(pair[m] for pair, m in zip(keys, masks, strict=True))
    plain += b"".join(
        key_hash(pair[1 - m], subject, 16) for pair, m in zip(keys, masks, strict=True)
    )
    info = b"blindfair share 1" + cohort + subject
    return ours, SUITE.encrypt(plain, X25519PublicKey.from_public_bytes(share_key), info=info)


def fingerprint_1(ours, bits, purposes, subject):
    hashes = [key_hash(ours[at : at + 16], subject, 16) for at in range(bits, len(ours), 16)]
    content = b"".join([bytes([purposes]), *hashes])
    return hashlib.blake2b(content, digest_size=16, salt=subject, person=b"fingerprint").digest()


def spoiled(how, sealed, cohort, subject, share_key):
    """A sealed share with the fingerprint of `sealed`, which the regulator therefore takes."""
    fingerprint, size = sealed[32:64], len(sealed) - 128
    if how == "random":
        return os.urandom(32) + fingerprint + os.urandom(size + 64)
    if how == "unsigned":
        return sealed[:64] + os.urandom(size) + sealed[-64:]
    recipient = {"other keys": share_key, "other recipient": os.urandom(32)}[how]
    sender = sealing.HpkeSender(os.urandom(32), recipient)
    info = b"blindfair share 2" + cohort + subject + fingerprint
    return sender.public + fingerprint + b"".join(sender.seal(info, os.urandom(size - 16)))


WAYS_TO_SPOIL = ["random", "unsigned", "other keys", "other recipient"]
