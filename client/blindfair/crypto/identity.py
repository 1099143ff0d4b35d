"""Who is who. A party is its root certificate, and every certificate under it names one role."""

import hashlib
from typing import Literal

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair import files
from blindfair.errors import InputError

Party = Literal["modeler", "regulator", "coordinator"]
PARTIES: tuple[Party, ...] = ("modeler", "regulator", "coordinator")
ROLE_URI = "urn:blindfair:role:"
Scope = Literal["decide", "read", "full"]
SCOPES: tuple[Scope, ...] = ("decide", "read", "full")
SCOPE_URI = "urn:blindfair:scope:"


def tls_name(party: Party) -> str:
    """The name that a daemon proves in TLS, whatever its address."""
    return f"{party}.blindfair.internal"


def role_of(certificate: x509.Certificate) -> str | None:
    """The certificate's role: "modeler", "modeler-operator", "modeler-signer" and so on."""
    return _named(certificate, ROLE_URI)


def scope_of(certificate: x509.Certificate) -> Scope:
    """What an operator may do. A certificate that names no scope is the full operator's."""
    named = _named(certificate, SCOPE_URI) or "full"
    for scope in SCOPES:
        if scope == named:
            return scope
    raise InputError("This certificate has a scope that this release does not know.")


def _named(certificate: x509.Certificate, prefix: str) -> str | None:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, ValueError):
        return None
    uris = names.get_values_for_type(x509.UniformResourceIdentifier)
    return next((uri.removeprefix(prefix) for uri in uris if uri.startswith(prefix)), None)


def party_of(root: x509.Certificate) -> Party:
    for party in PARTIES:
        if role_of(root) == f"{party}-root":
            return party
    raise InputError(
        "This is not a party's root certificate. Use modeler.pem, regulator.pem or coordinator.pem."
    )


def issued_by(certificate: x509.Certificate, root: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(root)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def fingerprint(root: x509.Certificate) -> str:
    return hashlib.sha256(root.public_bytes(Encoding.DER)).hexdigest()


def name_of(root: x509.Certificate) -> str:
    """The name that the party gave itself."""
    names = root.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return str(names[0].value) if names else ""


def to_pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.PEM)


def load_root(path: files.PathLike) -> x509.Certificate:
    """Read a party's root certificate, against which its signatures are checked.

    Args:
        path: A file such as regulator.pem, which you got from that party.

    Returns:
        The X.509 certificate.
    """
    content = files.read(path)
    try:
        return x509.load_pem_x509_certificate(content)
    except ValueError:
        raise InputError(f"{path} is not a PEM certificate. Ask its owner for a copy.") from None
