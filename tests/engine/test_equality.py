import os

import pytest

from benchmarks.pair import run_pair
from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair_services.engine import equality

ORDER_2 = (2**255 - 20).to_bytes(32, "little")
BAD_POINTS = {
    "identity": curve.IDENTITY,
    "order 2": ORDER_2,
    "order 4": bytes(32),
    "outside the subgroup": curve.add(curve.times_base(5), ORDER_2),
    "not canonical": b"\xff" * 32,
}


def compare(prover, verifier):
    return run_pair(
        lambda run: equality.prove(run, "test", prover),
        lambda run: equality.verify(run, "test", verifier),
    )


def test_only_equal_values_pass():
    assert compare(b"same", b"same") == (None, None)
    with pytest.raises(CheckFailedError, match="test"):
        compare(b"one", b"another")


@pytest.mark.parametrize("point", BAD_POINTS.values(), ids=list(BAD_POINTS))
def test_bad_points_are_refused(point):
    def cheat(run):
        run.channel.send("equality point", point)
        theirs = run.channel.receive("equality point", 32)
        key = point + theirs + curve.IDENTITY
        run.channel.send("equality proof", equality._proof(run, b"prover", key))

    with pytest.raises(CheckFailedError):
        run_pair(cheat, lambda run: equality.verify(run, "test", os.urandom(32)))
    with pytest.raises(ValueError, match="subgroup"):
        curve.times_received(3, point)


def test_a_proof_cannot_be_sent_back():
    def mirror(run):
        for label in ("equality point", "equality proof"):
            run.channel.send(label, run.channel.receive(label, 32))

    with pytest.raises(CheckFailedError):
        run_pair(lambda run: equality.prove(run, "test", b"secret"), mirror)
