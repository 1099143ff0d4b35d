"""A private equality test: each party learns whether the other holds the same bytes, and no more.

Source: the Diffie-Hellman test of Huberman, Franklin and Hogg (1999), with key confirmation as in
CPace (Abdalla, Haase and Hesse 2021).

Each party hashes its value and the run to a point P, and sends x·P for a secret x. If the values
are equal, both then know x·y·P. Each proves that by a hash of it, of both points and of its own
role, so a proof cannot be sent back as the other's. A party that deviates can test one guess at
the other's value. A plain hash would let it search.

The prover confirms first, so the verifier can learn the answer and keep it to itself. So from then
until the prover has checked the other's proof, a stop could hide a wrong guess. A prover that stops
has either learnt nothing or shown its guess already. It could gain only if the verifier crashed
between comparing the proofs and recording the failure. `run.guess` encloses those steps of each.
"""

import hashlib
import hmac

from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair_services.engine.channel import Run


def prove(run: Run, check: str, value: bytes) -> None:
    """Raise CheckFailedError(check) unless the verifier holds `value` too."""
    secret, ours = _blind(run, check, value)
    run.channel.send("equality point", ours)  # uniform whatever the value, so it tests no guess
    theirs = _receive_point(run, check)
    key = ours + theirs + curve.times(secret, theirs)
    with run.guess():
        run.channel.send("equality proof", _proof(run, b"prover", key))
        check_proof(check, run.channel.receive("equality proof", 32), _proof(run, b"verifier", key))


def verify(run: Run, check: str, value: bytes) -> None:
    """Raise CheckFailedError(check) unless the prover holds `value` too."""
    secret, ours = _blind(run, check, value)
    run.channel.send("equality point", ours)
    theirs = _receive_point(run, check)
    key = theirs + ours + curve.times(secret, theirs)
    proof = run.channel.receive("equality proof", 32)
    with run.guess():
        check_proof(check, proof, _proof(run, b"prover", key))
    run.channel.send("equality proof", _proof(run, b"verifier", key))
    run.channel.flush()


def check_proof(check: str, received: bytes, expected: bytes) -> None:
    if not hmac.compare_digest(received, expected):
        raise CheckFailedError(check)


def _blind(run: Run, check: str, value: bytes) -> tuple[int, bytes]:
    seed = b"blindfair equality" + run.id + hashlib.sha256(check.encode()).digest() + value
    # One hash to the curve reaches only half of the points. The sum of two is uniform.
    point = curve.add(curve.hash_to_point(b"\0" + seed), curve.hash_to_point(b"\1" + seed))
    secret = curve.random_scalar()
    return secret, curve.times(secret, point)


def _receive_point(run: Run, check: str) -> bytes:
    """The identity, or a point of small order, would give a key that needs no value."""
    point = run.channel.receive("equality point", 32)
    if not curve.is_point(point):
        raise CheckFailedError(check)
    return point


def _proof(run: Run, role: bytes, key: bytes) -> bytes:
    return hashlib.sha256(b"blindfair equality proof" + run.id + key + role).digest()
