"""Splitting a person's answers between the two parties.

Source: XOR sharing, with keys that bind the modeler to its bits. One upload with a sealed part,
as in the IETF's Distributed Aggregation Protocol.

For each answer bit z the client draws a bit m and two 16-byte keys K0 and K1.

    regulator   z ⊕ m, K0, K1
    modeler     m, K_m, H(K_{1−m})     sealed to the modeler, bound to cohort and subject

Either share alone is independent of z. Both parties derive one fingerprint from the purposes and
every H(K0), H(K1), and a job uses a row only if the two are equal. So which rows count never
depends on m, and the modeler, who lacks the other key, cannot later claim the other bit.

Version 1 has shorter hashes and no signature. No regulator takes it any more, but one that it
took before an upgrade may still be on its way, so the modeler opens it.
"""

import os
from functools import cache, lru_cache
from hashlib import blake2b
from struct import Struct
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from blindfair.crypto import curve, sealing
from blindfair.crypto.sealing import SENDER_BYTES, SIGNATURE_BYTES, TAG_BYTES, Encapsulation

KEY = 16  # bytes of a key, a stored fingerprint, a subject's handle and a token
MAX_BATCH = 1000  # people in one call
MAX_SUBJECT = 200  # characters of a subject id

_HASH_BYTES = {1: 16, 2: 32}  # by version


class SealedShare(NamedTuple):
    """The fields of the modeler's share as it travels, in their order."""

    sender: bytes
    fingerprint: bytes  # empty in version 1, like the signature
    ciphertext: bytes
    signature: bytes

    @classmethod
    def parse(cls, sealed: bytes, bits: int) -> "SealedShare | None":
        for version in reversed(_HASH_BYTES):
            if len(sealed) == (layout := _sealed_layout(bits, version)).size:
                return cls._make(layout.unpack(sealed))
        return None

    @property
    def version(self) -> int:
        return 2 if self.signature else 1

    def info(self, cohort: bytes, subject: bytes) -> bytes:
        return _info(self.version, cohort, subject, self.fingerprint)


def handle(cohort: bytes, subject: str) -> bytes:
    """What the daemons store in place of a subject id."""
    name = subject.encode(errors="surrogatepass")
    return blake2b(name, digest_size=KEY, salt=cohort, person=b"subject").digest()


def regulator_share_size(bits: int) -> int:
    return bits * (1 + 2 * KEY)


def sealed_share_size(bits: int) -> int:
    return _sealed_layout(bits, 2).size


class Splitter:
    """The client's side, for one call's worth of people."""

    def __init__(self, cohort: bytes, bits: int, share_key: bytes) -> None:
        self._cohort, self._bits = cohort, bits
        self._sender = sealing.HpkeSender(os.urandom(32), share_key)

    def split(self, answer: int, purposes: int, subject: bytes) -> tuple[bytes, bytes]:
        """The regulator's share, and the modeler's sealed one."""
        random = os.urandom(regulator_share_size(self._bits))
        masks, keys = bytes([byte & 1 for byte in random[: self._bits]]), random[self._bits :]
        masked = bytes([(answer >> bit & 1) ^ m for bit, m in enumerate(masks)])
        hashes = _key_hashes(keys, subject, 2)
        held = [_nth(keys, 2 * bit + m) for bit, m in enumerate(masks)]
        lacked = [hashes[2 * bit + 1 - m] for bit, m in enumerate(masks)]
        fingerprint = _fingerprint(purposes, hashes, subject, 2)
        ciphertext, signature = self._sender.seal(
            _info(2, self._cohort, subject, fingerprint),
            b"".join([bytes([purposes]), masks, *held, *lacked]),
        )
        sealed = SealedShare(self._sender.public, fingerprint, ciphertext, signature)
        return masked + keys, b"".join(sealed)


def accept_upload(
    share: bytes, sealed: SealedShare, bits: int, purposes: int, subject: bytes
) -> bytes | None:
    """The regulator's side: fingerprint ‖ bits ‖ keys. None if the sealed share is of another."""
    fingerprint = _fingerprint(purposes, _key_hashes(share[bits:], subject, 2), subject, 2)
    return fingerprint[:KEY] + share if sealed.fingerprint == fingerprint else None


class Unsealer:
    """The modeler's side, for one delivery's worth of people."""

    def __init__(self, cohort: bytes, bits: int, key: X25519PrivateKey) -> None:
        self._cohort, self._bits, self._key = cohort, bits, key
        self._encapsulation = lru_cache(maxsize=64)(self._receive)

    def unseal(self, sealed: bytes, subject: bytes) -> tuple[int, bytes] | None:
        """The purposes, and fingerprint ‖ bits ‖ keys. None if it does not open."""
        share = SealedShare.parse(sealed, self._bits)
        encapsulation = share and self._encapsulation(share.sender, share.version)
        if not share or not encapsulation:
            return None
        return open_share(encapsulation, share, self._bits, self._cohort, subject)

    def _receive(self, sender: bytes, version: int) -> Encapsulation | None:
        try:
            return Encapsulation.received(
                sender if version == 1 else curve.to_x25519(sender), self._key
            )
        except ValueError:
            return None


def open_share(
    encapsulation: Encapsulation, sealed: SealedShare, bits: int, cohort: bytes, subject: bytes
) -> tuple[int, bytes] | None:
    plain = encapsulation.open(sealed.info(cohort, subject), sealed.ciphertext)
    if plain is None:
        return None
    size = _HASH_BYTES[sealed.version]
    purposes, masks, keys, lacked = _plain_layout(bits, sealed.version).unpack(plain)
    hashes: list[bytes] = []
    for bit, held in enumerate(_key_hashes(keys, subject, sealed.version)):
        other = _nth(lacked, bit, size)
        hashes += (other, held) if masks[bit] & 1 else (held, other)
    fingerprint = _fingerprint(purposes, hashes, subject, sealed.version)
    if sealed.fingerprint not in (fingerprint, b""):
        return None
    return purposes, fingerprint[:KEY] + masks + keys


@cache
def _plain_layout(bits: int, version: int) -> Struct:
    """Purposes, masks, the keys that the modeler holds, and the hashes of those that it lacks."""
    return Struct(f"B {bits}s {bits * KEY}s {bits * _HASH_BYTES[version]}s")


@cache
def _sealed_layout(bits: int, version: int) -> Struct:
    ciphertext = _plain_layout(bits, version).size + TAG_BYTES
    fingerprint, signature = (0, 0) if version == 1 else (_HASH_BYTES[version], SIGNATURE_BYTES)
    return Struct(f"{SENDER_BYTES}s {fingerprint}s {ciphertext}s {signature}s")


def _info(version: int, cohort: bytes, subject: bytes, fingerprint: bytes) -> bytes:
    return b"blindfair share %d" % version + cohort + subject + fingerprint


def _nth(content: bytes, place: int, size: int = KEY) -> bytes:
    return content[place * size : (place + 1) * size]


def _key_hashes(keys: bytes, subject: bytes, version: int) -> list[bytes]:
    size = _HASH_BYTES[version]
    return [
        blake2b(keys[at : at + KEY], digest_size=size, salt=subject, person=b"share key").digest()
        for at in range(0, len(keys), KEY)
    ]


def _fingerprint(purposes: int, hashes: list[bytes], subject: bytes, version: int) -> bytes:
    content, size = b"".join([bytes([purposes]), *hashes]), _HASH_BYTES[version]
    return blake2b(content, digest_size=size, salt=subject, person=b"fingerprint").digest()
