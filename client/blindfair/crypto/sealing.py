"""Sealing messages to the modeler, so that it can later show that one of them does not open.

Source: HPKE (RFC 9180) in base mode, with X25519, HKDF-SHA256 and AES-128-GCM, made a signed
ElGamal encryption (Schnorr and Jakobsson 2000).

The sender's one-time key is an Ed25519 key A, and HPKE's encapsulated key is A's X25519 form.
A signs each message, which proves that its sender knows the Diffie-Hellman secret. So the modeler
can publish that secret for a signed message that does not open, and harms nobody but its sender.
One A may seal a batch: each message's `info` differs, and so does its key.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hmac import HMAC
from nacl import bindings as sodium
from nacl.exceptions import BadSignatureError

from blindfair.crypto import curve

SENDER_BYTES, TAG_BYTES, SIGNATURE_BYTES = 32, 16, 64

_KEM = b"HPKE-v1" + b"KEM\x00\x20"
_SUITE = b"HPKE-v1" + b"HPKE\x00\x20\x00\x01\x00\x01"
_NO_SALT = HMAC(b"", hashes.SHA256())


class Encapsulation:
    """HPKE's key schedule, from a Diffie-Hellman secret and the two X25519 public keys."""

    def __init__(self, agreed: bytes, sender: bytes, recipient: bytes) -> None:
        extracted = _keyed(_extract(_KEM, _NO_SALT, b"eae_prk", agreed))
        shared = _expand(_KEM, extracted, b"shared_secret", sender + recipient, 32)
        self._secret = _keyed(_extract(_SUITE, _keyed(shared), b"secret", b""))
        self._mode = b"\0" + _extract(_SUITE, _NO_SALT, b"psk_id_hash", b"")

    @classmethod
    def received(cls, sender: bytes, key: X25519PrivateKey) -> "Encapsulation":
        """Raises ValueError if `sender` is no usable X25519 key."""
        agreed = key.exchange(X25519PublicKey.from_public_bytes(sender))
        return cls(agreed, sender, key.public_key().public_bytes_raw())

    def seal(self, info: bytes, plain: bytes) -> bytes:
        cipher, nonce = self._cipher(info)
        return cipher.encrypt(nonce, plain, b"")

    def open(self, info: bytes, ciphertext: bytes) -> bytes | None:
        cipher, nonce = self._cipher(info)
        try:
            return cipher.decrypt(nonce, ciphertext, b"")
        except InvalidTag:
            return None

    def _cipher(self, info: bytes) -> tuple[AESGCM, bytes]:
        context = self._mode + _extract(_SUITE, _NO_SALT, b"info_hash", info)
        key = _expand(_SUITE, self._secret, b"key", context, 16)
        return AESGCM(key), _expand(_SUITE, self._secret, b"base_nonce", context, 12)


class HpkeSender:
    """A one-time key, from 32 random bytes. Never seal two messages with the same `info`."""

    def __init__(self, seed: bytes, recipient: bytes) -> None:
        self.public, self._signing_key = sodium.crypto_sign_seed_keypair(seed)
        scalar = sodium.crypto_sign_ed25519_sk_to_curve25519(self._signing_key)
        key = X25519PrivateKey.from_private_bytes(scalar)
        agreed = key.exchange(X25519PublicKey.from_public_bytes(recipient))
        self._encapsulation = Encapsulation(agreed, key.public_key().public_bytes_raw(), recipient)

    def seal(self, info: bytes, plain: bytes) -> tuple[bytes, bytes]:
        """The ciphertext, and the signature on `info` and it."""
        ciphertext = self._encapsulation.seal(info, plain)
        signed = sodium.crypto_sign(info + ciphertext, self._signing_key)
        return ciphertext, signed[:SIGNATURE_BYTES]


def is_signed(sender: bytes, info: bytes, ciphertext: bytes, signature: bytes) -> bool:
    try:
        sodium.crypto_sign_open(signature + info + ciphertext, sender)
    except BadSignatureError:
        return False
    return curve.is_point(sender)


def _extract(suite: bytes, salt: HMAC, label: bytes, material: bytes) -> bytes:
    return _mac(salt, suite + label + material)


def _expand(suite: bytes, key: HMAC, label: bytes, info: bytes, size: int) -> bytes:
    """HPKE's LabeledExpand, for up to 32 bytes, which is one block of HKDF."""
    return _mac(key, size.to_bytes(2) + suite + label + info + b"\1")[:size]


def _keyed(key: bytes) -> HMAC:
    """Copying this for each message of a batch costs a third as much as keying it again."""
    return HMAC(key, hashes.SHA256())


def _mac(keyed: HMAC, message: bytes) -> bytes:
    mac = keyed.copy()
    mac.update(message)
    return mac.finalize()
