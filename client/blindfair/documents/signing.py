"""Signed JSON documents. A signature covers the document as written, in RFC 8785's form.

A document carries its signer's certificate, and a verifier needs only the party's root. So
documents outlive the rotation of signing keys.
"""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import rfc8785
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from nacl import bindings as sodium
from pydantic import Field
from pydantic_core import PydanticSerializationError, to_json

from blindfair import files
from blindfair.crypto import identity
from blindfair.errors import InputError, VerificationError
from blindfair.record import Binary, Record, VerbatimRecord

_DOMAIN = b"blindfair signed document\0"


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
    signer: Binary = Field(max_length=8192)  # a certificate, which verifiers keep in memory
    value: Binary


def canonical(value: Any, version: int) -> bytes:
    """The bytes that a document of this version hashes and signs, whatever its file's layout."""
    if version == 1:
        return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    try:
        try:
            return to_json(_arranged(value))  # several times as fast as the library
        except _UnusualNumberError:
            return rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, PydanticSerializationError, UnicodeError):
        raise InputError(
            "The document holds broken Unicode, or a whole number beyond 2^53. Correct it."
        ) from None


class _UnusualNumberError(Exception):
    """Encoders differ on how to spell it, as with 1e-05, or it has no canonical form."""


def _arranged(value: Any) -> Any:
    """The same JSON value, such that a compact encoder writes it as RFC 8785 does."""
    if isinstance(value, dict):
        # RFC 8785 sorts by UTF-16 code units, which for ASCII is Python's own order.
        order = None if "".join(value).isascii() else lambda key: key.encode("utf-16-be")
        return {
            key: item if isinstance(item := value[key], str) else _arranged(item)
            for key in sorted(value, key=order)
        }
    if isinstance(value, (list, tuple)):
        return [_arranged(item) for item in value]
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        if value and not 1e-4 <= abs(value) < 2**53:
            raise _UnusualNumberError
        return value if value % 1 else int(value)
    return value


class Document(VerbatimRecord):
    """A file format. Subclasses pin `format` and `version` to literals."""

    format: str
    version: int

    @classmethod
    def load(cls, path: files.PathLike) -> Self:
        """Read a document from a file.

        Args:
            path: A file that `save` or a command wrote.

        Returns:
            The document. No signature has been checked.
        """
        content = files.read(path)
        try:
            return cls.from_json(content)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: files.PathLike) -> None:
        """Write the document as JSON.

        Args:
            path: The file to write.
        """
        files.write(path, self.to_json())


class SignedDocument(Document):
    signature: Signature | None = None
    # False for a format that began after release 0.1.0, whose version 1 has RFC 8785's form too.
    has_early_form: ClassVar[bool] = True

    def canonical(self, *without: str) -> bytes:
        """Internal: the bytes to hash or sign, leaving out the fields in `without`."""
        fields = {name: value for name, value in self.written().items() if name not in without}
        return canonical(fields, self.version if self.has_early_form else 2)

    def signed_bytes(self) -> bytes:
        """Internal: what the signature covers."""
        return _DOMAIN + self.canonical("signature")

    def sign(self, signer: Signer) -> Self:
        """Internal: a copy that `signer` has signed."""
        value = signer.sign(self.canonical("signature"))
        signature = Signature(signer=signer.certificate, value=value)
        return self.model_copy(update={"signature": signature})

    def check_signature(self, root: x509.Certificate, party: identity.Party) -> None:
        """Raise `VerificationError` unless a party signed this very content.

        Args:
            root: That party's root certificate, from `load_root`.
            party: "regulator" or "modeler".
        """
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
