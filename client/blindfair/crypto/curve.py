"""The prime-order subgroup of edwards25519, through libsodium. Points are their 32-byte form."""

import hashlib
import secrets
from collections.abc import Iterable
from functools import reduce

from nacl import bindings as sodium

ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY = (1).to_bytes(32, "little")

add = sodium.crypto_core_ed25519_add
subtract = sodium.crypto_core_ed25519_sub


def is_point(point: bytes) -> bool:
    """Canonical, in the subgroup and not the identity. Check every point that is received."""
    return len(point) == 32 and sodium.crypto_core_ed25519_is_valid_point(point)


def scalar_bytes(scalar: int) -> bytes:
    return (scalar % ORDER).to_bytes(32, "little")


def random_scalar() -> int:
    return 1 + secrets.randbelow(ORDER - 1)


def hash_to_scalar(message: bytes) -> int:
    return int.from_bytes(hashlib.sha512(message).digest(), "little") % ORDER


def hash_to_point(message: bytes) -> bytes:
    """A point whose discrete logarithm nobody knows."""
    return sodium.crypto_core_ed25519_from_uniform(hashlib.sha256(message).digest())


def times_base(scalar: int) -> bytes:
    if scalar % ORDER == 0:  # libsodium refuses to return the identity
        return IDENTITY
    return sodium.crypto_scalarmult_ed25519_base_noclamp(scalar_bytes(scalar))


def times(scalar: int, point: bytes) -> bytes:
    if scalar % ORDER == 0 or point == IDENTITY:
        return IDENTITY
    return sodium.crypto_scalarmult_ed25519_noclamp(scalar_bytes(scalar), point)


def times_received(scalar: int, point: bytes) -> bytes:
    """Raises ValueError unless `is_point`, which libsodium tests here at no extra cost."""
    try:
        return sodium.crypto_scalarmult_ed25519_noclamp(scalar_bytes(scalar), point)
    except (RuntimeError, TypeError):  # the latter for a wrong length
        raise ValueError("not a point of the subgroup") from None


def combine(scalars: Iterable[int], points: Iterable[bytes]) -> bytes:
    """Σ scalar·point, for public scalars."""
    terms = (times(scalar, point) for scalar, point in zip(scalars, points, strict=True) if scalar)
    return reduce(add, terms, IDENTITY)


def to_x25519(point: bytes) -> bytes:
    """The point as an X25519 public key. Raises ValueError unless it is in the subgroup."""
    try:
        return sodium.crypto_sign_ed25519_pk_to_curve25519(point)
    except RuntimeError:
        raise ValueError("not a point of the subgroup") from None
