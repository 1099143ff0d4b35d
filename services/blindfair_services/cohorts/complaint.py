"""A complaint: the modeler shows that an upload does not open, and the regulator leaves it out.

Source: the complaints of verifiable secret sharing, with the proof of equal logarithms of Chaum
and Pedersen (1992), made non-interactive by Fiat–Shamir.

A verdict assumes the worst for a row that the modeler lacks, so without complaints a few invited
users could spoil a certification. The modeler's key is x, with P = x·G, and the upload's is A.

- If A did not sign the upload, the complaint is empty. The regulator can see that for itself.
- Otherwise it is P, D = x·A and a proof that log_G(P) = log_A(D). The regulator unseals with D.

The regulator learns only what the upload's sender knew: it cannot sign for an honest person's A,
or for a multiple of it. The modeler cannot complain of an upload that opens.
"""

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from blindfair.crypto import curve, sealing, shares
from blindfair.crypto.shares import SealedShare

_WORD = 32


def make(sealed: bytes, bits: int, cohort: bytes, subject: bytes, key: X25519PrivateKey) -> bytes:
    """The modeler's side. Call it only for a share that does not open."""
    share = SealedShare.parse(sealed, bits)
    if share is None or not _is_signed(share, cohort, subject):
        return b""
    x, nonce = _clamped(key.private_bytes_raw()), curve.random_scalar()
    public, agreed = curve.times_base(x), curve.times(x, share.sender)
    first = curve.times_base(nonce) + curve.times(nonce, share.sender)
    e = _challenge(public, share.sender, agreed, first)
    return public + agreed + curve.scalar_bytes(e) + curve.scalar_bytes(nonce + e * x)


def is_justified(
    complaint: bytes, sealed: bytes, bits: int, cohort: bytes, subject: bytes, share_key: bytes
) -> bool:
    """The regulator's side."""
    share = SealedShare.parse(sealed, bits)
    if share is None or share.version == 1:
        return False  # an honest upload of version 1 has no signature either
    if not _is_signed(share, cohort, subject):
        return True
    agreed = proved_secret(complaint, share.sender, share_key)
    if agreed is None:
        return False
    encapsulation = sealing.Encapsulation(agreed, curve.to_x25519(share.sender), share_key)
    return shares.open_share(encapsulation, share, bits, cohort, subject) is None


def proved_secret(complaint: bytes, sender: bytes, share_key: bytes) -> bytes | None:
    """The Diffie-Hellman secret of the two keys, if the complaint proves it."""
    if len(complaint) != 4 * _WORD:
        return None
    public, agreed, *scalars = (complaint[at : at + _WORD] for at in range(0, 4 * _WORD, _WORD))
    e, z = (int.from_bytes(scalar, "little") for scalar in scalars)
    if not (curve.is_point(public) and curve.is_point(agreed)):
        return None
    first = curve.subtract(curve.times_base(z), curve.times(e, public))
    first += curve.subtract(curve.times(z, sender), curve.times(e, agreed))
    proved = curve.to_x25519(public) == share_key and e == _challenge(public, sender, agreed, first)
    return curve.to_x25519(agreed) if proved else None


def _is_signed(share: SealedShare, cohort: bytes, subject: bytes) -> bool:
    return share.version > 1 and sealing.is_signed(
        share.sender, share.info(cohort, subject), share.ciphertext, share.signature
    )


def _clamped(secret: bytes) -> int:
    """The scalar that X25519 uses (RFC 7748, section 5)."""
    return int.from_bytes(secret, "little") & (2**254 - 8) | 2**254


def _challenge(public: bytes, sender: bytes, agreed: bytes, first: bytes) -> int:
    return curve.hash_to_scalar(b"blindfair complaint\0" + public + sender + agreed + first)
