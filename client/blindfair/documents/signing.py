"""Signed JSON documents. A signature covers the document as written, in RFC 8785's form.

A document carries its signer's certificate, and a verifier needs only the party's root. So
documents outlive the rotation of signing keys.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import rfc8785
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from nacl import bindings as sodium
from pydantic_core import PydanticSerializationError, to_json

from blindfair import files
from blindfair.crypto import identity
from blindfair.errors import InputError, VerificationError
from blindfair.record import Binary, Record, VerbatimRecord

_DOMAIN = b"blindfair signed document\0"
_UNWRITABLE = "The document holds broken Unicode, or a whole number beyond 2^53. Correct it."


@dataclass(frozen=True, repr=False)
class Signer:
    key: Ed25519PrivateKey
    certificate: bytes  # DER, issued by the party's root for the role "<party>-signer"

    def sign(self, content: bytes) -> bytes:
        """The signature on a document's canonical bytes. libsodium's is OpenSSL's, but sooner."""
        return sodium.crypto_sign(_DOMAIN + content, self._secret)[: sodium.crypto_sign_BYTES]

    @cached_property
    def _secret(self) -> bytes:
        return sodium.crypto_sign_seed_keypair(self.key.private_bytes_raw())[1]


class Signature(Record):
    signer: Binary
    value: Binary


def canonical(value: Any, version: int) -> bytes:
    """The bytes that a document of this version hashes and signs, whatever its file's layout."""
    if version == 1:
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    try:
        return _plainly_canonical(value) or rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, UnicodeError):
        raise InputError(_UNWRITABLE) from None


def _plainly_canonical(value: Any) -> bytes | None:
    """Python's own encoder is many times as fast, and writes RFC 8785 for nearly every document."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        plain = json.loads(text, parse_float=_plain_number, parse_int=_plain_number)
    except ValueError:
        return None
    if not text.isascii() and max(text) > "\uffff":  # such keys sort differently
        return None
    return json.dumps(plain, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def _plain_number(text: str) -> float:
    number = float(text)
    if abs(number) >= 2**53 or 1e-9 <= abs(number) < 1e-4:  # such as 1e-05
        raise ValueError("Python and RFC 8785 spell this number differently")
    return int(number) if number.is_integer() else number


def in_canonical_order(keys: Iterable[str]) -> list[str]:
    """RFC 8785 sorts by UTF-16 code units, and Python by code points."""
    return sorted(keys, key=lambda key: key.encode("utf-16-be"))


def canonical_as_ordered(value: Any) -> bytes:
    """RFC 8785, many times as fast, for a value whose keys are all `in_canonical_order` already.

    Its only numbers must be small whole ones.
    """
    try:
        return to_json(value)
    except PydanticSerializationError:
        raise InputError(_UNWRITABLE) from None


class Document(VerbatimRecord):
    """A file format. Subclasses pin `format` and `version` to literals."""

    format: str
    version: int

    @classmethod
    def load(cls, path: files.PathLike) -> Self:
        content = files.read(path)
        try:
            return cls.from_json(content)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: files.PathLike) -> None:
        files.write(path, self.to_json())


class SignedDocument(Document):
    signature: Signature | None = None

    def canonical(self, *without: str) -> bytes:
        fields = {name: value for name, value in self.written().items() if name not in without}
        return canonical(fields, self.version)

    def signed_bytes(self) -> bytes:
        return _DOMAIN + self.canonical("signature")

    def sign(self, signer: Signer) -> Self:
        value = signer.sign(self.canonical("signature"))
        signature = Signature(signer=signer.certificate, value=value)
        return self.model_copy(update={"signature": signature})

    def check_signature(self, root: x509.Certificate, party: identity.Party) -> None:
        """Raise unless `party`, whose root certificate is `root`, signed this very content."""
        what = self.format.removeprefix("blindfair.").replace("-", " ")
        if self.signature is None:
            raise VerificationError(f"The {what} is not signed.")
        key = _signing_key(self.signature.signer, root, party)
        if key is None:
            raise VerificationError(
                f"The {what} was not signed by the {party} that you trust. "
                f"Check that you have the right {party}.pem."
            )
        try:
            key.verify(self.signature.value, self.signed_bytes())
        except InvalidSignature:
            raise VerificationError(f"The {what} was altered after it was signed.") from None


@lru_cache(maxsize=64)
def _signing_key(
    signer: bytes, root: x509.Certificate, party: identity.Party
) -> Ed25519PublicKey | None:
    try:
        certificate = x509.load_der_x509_certificate(signer)
        key = certificate.public_key()
    except (ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        return None
    trusted = (
        identity.issued_by(certificate, root)
        and identity.role_of(root) == f"{party}-root"
        and identity.role_of(certificate) == f"{party}-signer"
    )
    return key if trusted and isinstance(key, Ed25519PublicKey) else None
