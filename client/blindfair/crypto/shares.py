"""Splitting a person's answers between the two parties.

Source: XOR sharing, with keys that bind the modeler to its bits. One upload with a sealed part,
as in the IETF's Distributed Aggregation Protocol. HPKE is RFC 9180 in base mode.

For each answer bit z the client draws a bit m and two 16-byte keys K0 and K1.

    regulator   z ⊕ m, K0, K1
    modeler     m, K_m, H(K_{1−m})     sealed to the modeler, bound to cohort and subject

Either share alone is independent of z. Both parties derive one fingerprint from the purposes and
every H(K0), H(K1), and a job uses a row only if the two are equal. So which rows count never
depends on m, and the modeler, who lacks the other key, cannot later claim the other bit.
"""

import os
from hashlib import blake2b

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

KEY = 16  # bytes of a key, a key's hash, a fingerprint, a subject's handle and a token
MAX_BATCH = 1000  # people in one call
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
_INFO = b"blindfair share 1"
_SEAL_OVERHEAD = 48


def handle(cohort: bytes, subject: str) -> bytes:
    """What the daemons store in place of a subject id."""
    name = subject.encode(errors="surrogatepass")
    return blake2b(name, digest_size=KEY, salt=cohort, person=b"subject").digest()


def regulator_share_size(bits: int) -> int:
    return bits * (1 + 2 * KEY)


def sealed_share_size(bits: int) -> int:
    return 1 + bits * (1 + 2 * KEY) + _SEAL_OVERHEAD


def split(
    answer: int, bits: int, purposes: int, cohort: bytes, subject: bytes, key: X25519PublicKey
) -> tuple[bytes, bytes]:
    """The client's side: the regulator's share, and the modeler's sealed one."""
    random = os.urandom(regulator_share_size(bits))
    masks, keys = bytes([byte & 1 for byte in random[:bits]]), random[bits:]
    masked = bytes([(answer >> bit & 1) ^ m for bit, m in enumerate(masks)])
    held = [_nth(keys, 2 * bit + m) for bit, m in enumerate(masks)]
    lacked = [_hash(_nth(keys, 2 * bit + 1 - m), subject) for bit, m in enumerate(masks)]
    plain = b"".join([bytes([purposes]), masks, *held, *lacked])
    return masked + keys, _SUITE.encrypt(plain, key, info=_INFO + cohort + subject)


def accept(share: bytes, bits: int, purposes: int, subject: bytes) -> bytes:
    """The regulator's side: fingerprint ‖ bits ‖ keys. Any bytes of the right length will do."""
    keys = share[bits:]
    hashes = [_hash(_nth(keys, place), subject) for place in range(2 * bits)]
    return _fingerprint(purposes, hashes, subject) + share


def unseal(
    sealed: bytes, bits: int, cohort: bytes, subject: bytes, key: X25519PrivateKey
) -> tuple[int, bytes] | None:
    """The modeler's side: the purposes, and fingerprint ‖ bits ‖ keys. None if it does not open."""
    if len(sealed) != sealed_share_size(bits):
        return None
    try:
        plain = _SUITE.decrypt(sealed, key, info=_INFO + cohort + subject)
    except (InvalidTag, ValueError):
        return None
    purposes, masks, keys = plain[0], plain[1 : 1 + bits], plain[1 + bits :]
    hashes: list[bytes] = []
    for bit, m in enumerate(masks):
        held, lacked = _hash(_nth(keys, bit), subject), _nth(keys, bits + bit)
        hashes += (lacked, held) if m & 1 else (held, lacked)
    return purposes, _fingerprint(purposes, hashes, subject) + masks + keys[: bits * KEY]


def _nth(keys: bytes, place: int) -> bytes:
    return keys[place * KEY : (place + 1) * KEY]


def _hash(key: bytes, subject: bytes) -> bytes:
    return blake2b(key, digest_size=KEY, salt=subject, person=b"share key").digest()


def _fingerprint(purposes: int, hashes: list[bytes], subject: bytes) -> bytes:
    content = b"".join([bytes([purposes]), *hashes])
    return blake2b(content, digest_size=KEY, salt=subject, person=b"fingerprint").digest()
