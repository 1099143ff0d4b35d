"""An invitation: one line of text with all that a person's client needs."""

import base64
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair.crypto import shares
from blindfair.crypto.shares import KEY
from blindfair.errors import InputError

_PREFIX = "bf1"
_MAX_LENGTH = 8192


@dataclass(frozen=True)
class CohortAddress:
    """The part that all invitations to a cohort share."""

    cohort: bytes
    address: str  # of the regulator's public port
    root: bytes = field(repr=False)  # the regulator's root certificate, as DER

    @classmethod
    def of(cls, cohort: bytes, address: str, root: x509.Certificate) -> "CohortAddress":
        return cls(cohort, address, root.public_bytes(Encoding.DER))

    @cached_property
    def regulator(self) -> x509.Certificate:
        return x509.load_der_x509_certificate(self.root)

    @cached_property
    def text(self) -> str:
        return _encode(self.cohort + self.address.encode() + b"\0" + self.root)


@dataclass(frozen=True, repr=False)
class Invitation:
    """Whoever holds it can answer, correct and withdraw in the person's place."""

    cohort_address: CohortAddress
    subject: str
    token: bytes

    @classmethod
    def parse(cls, text: "str | Invitation") -> "Invitation":
        if isinstance(text, Invitation):
            return text
        try:
            prefix, cohort_address, personal = text[:_MAX_LENGTH].strip().split(".")
            secret = _decode(personal)
            if prefix != _PREFIX or len(secret) <= KEY:
                raise ValueError
            return cls(_parse_address(cohort_address), secret[KEY:].decode(), secret[:KEY])
        except (ValueError, TypeError, x509.InvalidVersion):
            raise InputError(
                f"This is not an invitation. Copy the whole line, which starts with '{_PREFIX}.'."
            ) from None

    @cached_property
    def handle(self) -> bytes:
        return shares.handle(self.cohort_address.cohort, self.subject)

    def __str__(self) -> str:
        return f"{_PREFIX}.{self.cohort_address.text}.{_encode(self.token + self.subject.encode())}"


@lru_cache(maxsize=16)
def _parse_address(text: str) -> CohortAddress:
    content = _decode(text)
    address, root = content[KEY:].split(b"\0", 1)
    return CohortAddress.of(content[:KEY], address.decode(), x509.load_der_x509_certificate(root))


def _encode(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
