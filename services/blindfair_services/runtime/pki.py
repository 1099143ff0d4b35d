"""A party's own certificate authority, and the certificates that it issues to itself."""

from dataclasses import dataclass
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from blindfair.crypto import identity
from blindfair.documents.signing import Signer
from blindfair.record import now

ROOT_DAYS = 30 * 365
TLS_DAYS = 2 * 365
_CLOCK_SKEW = timedelta(hours=1)

Key = ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey


@dataclass(frozen=True, repr=False)
class KeyPair:
    key: Key
    certificate: x509.Certificate

    @classmethod
    def from_pem(cls, pem: bytes) -> "KeyPair":
        key = serialization.load_pem_private_key(pem, None)
        if not isinstance(key, Key):
            raise ValueError("unsupported key type")
        return cls(key, x509.load_pem_x509_certificate(pem))

    def to_pem(self) -> bytes:
        key = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return key + identity.to_pem(self.certificate)

    def as_signer(self) -> Signer:
        if not isinstance(self.key, ed25519.Ed25519PrivateKey):
            raise ValueError("not a signing key")
        return Signer(self.key, self.certificate.public_bytes(serialization.Encoding.DER))


def make_root(party: identity.Party, name: str) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())  # gRPC's TLS does not offer Ed25519
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, party),
            x509.NameAttribute(NameOID.COMMON_NAME, name),
        ]
    )
    certificate = (
        _draft(key, subject, subject, f"{party}-root", ROOT_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return KeyPair(key, certificate)


def make_daemon(root: KeyPair, days: int = TLS_DAYS) -> KeyPair:
    party = identity.party_of(root.certificate)
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    key = ec.generate_private_key(ec.SECP256R1())
    return _issue(root, key, party, party, days, uses, x509.DNSName(identity.tls_name(party)))


def make_operator(
    root: KeyPair, name: str, days: int = TLS_DAYS, scope: identity.Scope = "full"
) -> KeyPair:
    role = f"{identity.party_of(root.certificate)}-operator"
    key = ec.generate_private_key(ec.SECP256R1())
    scope_name = x509.UniformResourceIdentifier(identity.SCOPE_URI + scope)
    return _issue(root, key, name, role, days, [ExtendedKeyUsageOID.CLIENT_AUTH], scope_name)


def make_signer(root: KeyPair) -> KeyPair:
    """A key for documents. Use it through `as_signer`."""
    role = f"{identity.party_of(root.certificate)}-signer"
    key = ed25519.Ed25519PrivateKey.generate()
    return _issue(root, key, role, role, ROOT_DAYS, [ExtendedKeyUsageOID.CODE_SIGNING])


def _issue(
    root: KeyPair,
    key: Key,
    name: str,
    role: str,
    days: int,
    uses: list[x509.ObjectIdentifier],
    *names: x509.GeneralName,
) -> KeyPair:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(root.key.public_key())
    certificate = (
        _draft(key, subject, root.certificate.subject, role, days, *names)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .add_extension(authority, critical=False)
        .sign(root.key, hashes.SHA256())
    )
    return KeyPair(key, certificate)


def _draft(
    key: Key, subject: x509.Name, issuer: x509.Name, role: str, days: int, *names: x509.GeneralName
) -> x509.CertificateBuilder:
    role_name = x509.UniformResourceIdentifier(identity.ROLE_URI + role)
    end = now() + timedelta(days=days)
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(min(now(), end) - _CLOCK_SKEW)
        .not_valid_after(end)
        .add_extension(x509.SubjectAlternativeName([role_name, *names]), critical=False)
    )
