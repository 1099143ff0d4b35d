"""A call over HTTP, sealed so that a proxy which ends TLS can neither read nor alter it.

Source: the request and reply of Oblivious HTTP (RFC 9458), simplified. HPKE is RFC 9180 in base
mode. The regulator draws its key when it starts, signs the public half and never stores it.

    request   HPKE(key, info = "blindfair call 1 " ‖ method, reply key ‖ seen ‖ message)
    reply     nonce ‖ AES-GCM(reply key, nonce, acknowledgement padded with spaces)

A proxy learns the method and the sizes, which depend on no answer. It can drop a request or send
it again. So a change is made only if `seen` is the time of the person's last change or later.
"""

import os
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
_INFO = b"blindfair call 1 "
_KEY, _SEEN, _NONCE = 16, 8, 12  # bytes
_REPLY_BLOCK = 2048  # holds any status, so that a reply's length does not tell which


@dataclass(frozen=True, repr=False)
class Envelope:
    message: bytes
    seen: int = 0  # microseconds since 1970
    reply_key: bytes = field(default_factory=lambda: os.urandom(_KEY))

    def seal(self, method: str, key: X25519PublicKey) -> bytes:
        """The caller's side."""
        plain = self.reply_key + self.seen.to_bytes(_SEEN) + self.message
        return _SUITE.encrypt(plain, key, info=_INFO + method.encode())

    @classmethod
    def unseal(cls, sealed: bytes, method: str, key: X25519PrivateKey) -> "Envelope | None":
        """The regulator's side. None if it was altered, or sealed to an earlier key."""
        try:
            plain = _SUITE.decrypt(sealed, key, info=_INFO + method.encode())
        except (InvalidTag, ValueError):
            return None
        if len(plain) < _KEY + _SEEN:
            return None
        return cls(plain[_KEY + _SEEN :], int.from_bytes(plain[_KEY : _KEY + _SEEN]), plain[:_KEY])

    def seal_reply(self, reply: bytes) -> bytes:
        """The regulator's side. The nonce is random, as one request may arrive twice."""
        nonce, padding = os.urandom(_NONCE), b" " * (-len(reply) % _REPLY_BLOCK)
        return nonce + AESGCM(self.reply_key).encrypt(nonce, reply + padding, None)

    def unseal_reply(self, sealed: bytes) -> bytes | None:
        """The caller's side."""
        try:
            return AESGCM(self.reply_key).decrypt(sealed[:_NONCE], sealed[_NONCE:], None)
        except (InvalidTag, ValueError):
            return None
