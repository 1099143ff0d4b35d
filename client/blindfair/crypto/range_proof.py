"""A zero-knowledge proof that a Pedersen commitment C = v·H + r·G has 0 ≤ v < 2**bits.

Source   Bit decomposition, with the OR-proof of Cramer, Damgård and Schoenmakers (1994) for each
         bit, made non-interactive by Fiat–Shamir.
Inputs   Both: C, bits and a context. Prover: v and r.
Output   The verifier accepts or rejects, and learns nothing else about v.

The prover commits to each bit, Bᵢ = bᵢ·H + rᵢ·G, so that Σ 2ⁱ·Bᵢ = C. For each it proves that it
knows the logarithm to base G of Y₀ = Bᵢ or of Y₁ = Bᵢ − H: Schnorr's proof for the true branch
and a simulation for the other, with challenges that add up to one e for the whole proof.

    proof = e ‖ (Bᵢ ‖ e₀ ‖ z₀ ‖ z₁ for each bit),   e₁ = e − e₀,   Aⱼ = zⱼ·G − eⱼ·Yⱼ
    e = hash(context, bits, C, every Bᵢ, A₀ and A₁)
"""

from blindfair.crypto import curve
from blindfair.crypto.commitment import H

_WORD = 32


def size(bits: int) -> int:
    return _WORD * (1 + 4 * bits)


def prove(context: bytes, commitment: bytes, bits: int, value: int, blinding: int) -> bytes:
    """A secret bit only ever picks between results: the curve operations are the same."""
    blindings = [curve.random_scalar() for _ in range(bits)]
    blindings[0] = blinding - sum(r << i for i, r in enumerate(blindings) if i)

    first_messages, pending = [], []
    for i, r in enumerate(blindings):
        bit = (value >> i) & 1
        hiding = curve.times_base(r)
        point = (hiding, curve.add(hiding, H))[bit]
        nonce, fake_e, fake_z = (curve.random_scalar() for _ in range(3))
        true_a = curve.times_base(nonce)
        fake_a = _first_message(_branches(point)[1 - bit], fake_e, fake_z)
        first_messages += [point, *((true_a, fake_a), (fake_a, true_a))[bit]]
        pending.append((bit, r, point, nonce, fake_e, fake_z))

    e = _challenge(context, commitment, bits, first_messages)
    words = [curve.scalar_bytes(e)]
    for bit, r, point, nonce, fake_e, fake_z in pending:
        true_e = e - fake_e
        true_z = nonce + true_e * r
        e0_z0_z1 = ((true_e, true_z, fake_z), (fake_e, fake_z, true_z))[bit]
        words += [point, *map(curve.scalar_bytes, e0_z0_z1)]
    return b"".join(words)


def verify(context: bytes, commitment: bytes, bits: int, proof: bytes) -> bool:
    if len(proof) != size(bits):
        return False
    head, *words = (proof[start : start + _WORD] for start in range(0, len(proof), _WORD))
    points = words[::4]
    e = int.from_bytes(head, "little")
    e0s, z0s, z1s = ([int.from_bytes(word, "little") for word in words[k::4]] for k in (1, 2, 3))
    if max(e, *e0s, *z0s, *z1s) >= curve.ORDER or not all(map(curve.is_point, points)):
        return False

    total = curve.IDENTITY
    for point in reversed(points):
        total = curve.add(curve.add(total, total), point)
    if total != commitment:
        return False

    first_messages = []
    for point, e0, z0, z1 in zip(points, e0s, z0s, z1s, strict=True):
        y0, y1 = _branches(point)
        first_messages += [point, _first_message(y0, e0, z0), _first_message(y1, e - e0, z1)]
    return e == _challenge(context, commitment, bits, first_messages)


def _branches(point: bytes) -> tuple[bytes, bytes]:
    return point, curve.subtract(point, H)


def _first_message(y: bytes, e: int, z: int) -> bytes:
    return curve.subtract(curve.times_base(z), curve.times(e, y))


def _challenge(context: bytes, commitment: bytes, bits: int, first_messages: list[bytes]) -> int:
    # The context comes last: it is the only part whose length `bits` does not fix.
    parts = [b"blindfair range proof\0", bytes([bits]), commitment, *first_messages, context]
    return curve.hash_to_scalar(b"".join(parts))
