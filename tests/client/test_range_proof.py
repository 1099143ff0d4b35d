import pytest

from blindfair.crypto import curve, range_proof
from blindfair.crypto.commitment import H, commit
from blindfair.crypto.range_proof import prove, verify

BLINDING = 123456789
POINT = commit(5, BLINDING)


def words_of(proof):
    return [proof[start : start + 32] for start in range(0, len(proof), 32)]


@pytest.mark.parametrize("value", range(-2, 10))
def test_exactly_the_values_in_range_verify(value):
    point = commit(value, BLINDING)
    assert verify(b"", point, 3, prove(b"", point, 3, value, BLINDING)) == (0 <= value < 8)


def test_a_proof_is_bound_to_its_context_width_and_length():
    proof = prove(b"a", POINT, 3, 5, BLINDING)
    assert verify(b"a", POINT, 3, proof)
    assert not verify(b"b", POINT, 3, proof)
    assert not verify(b"a", POINT, 2, proof)
    assert not verify(b"a", POINT, 3, proof + bytes(32))
    assert not verify(b"a", POINT, 3, prove(b"a", POINT, 4, 5, BLINDING))


def test_an_extra_bit_cannot_widen_the_range(monkeypatch):
    point, challenge = commit(8, BLINDING), range_proof._challenge
    with monkeypatch.context() as cheat:
        cheat.setattr(range_proof, "_challenge", lambda c, p, _, firsts: challenge(c, p, 3, firsts))
        proof = prove(b"", point, 4, 8, BLINDING)
    assert not verify(b"", point, 3, proof)


def test_no_word_can_be_changed_or_spelled_another_way():
    words = words_of(prove(b"", POINT, 3, 5, BLINDING))
    for place, word in enumerate(words):
        number = int.from_bytes(word, "little")
        for other in (number ^ 1, (number + curve.ORDER) % 2**256, 0, 1):
            changed = [*words[:place], other.to_bytes(32, "little"), *words[place + 1 :]]
            assert not verify(b"", POINT, 3, b"".join(changed))


def test_a_digit_that_is_not_a_bit_cannot_be_simulated():
    """Both branches are faked for a commitment to 2, with the challenge fixed beforehand."""
    point = commit(2, BLINDING)
    e = range_proof._challenge(b"", point, 1, [point])
    proof = b"".join([curve.scalar_bytes(e), point, *map(curve.scalar_bytes, (3, 4, 5))])
    assert not verify(b"", point, 1, proof)


def test_the_challenge_covers_every_first_message():
    messages = [curve.times_base(k) for k in range(1, 7)]
    challenges = {range_proof._challenge(b"", POINT, 2, messages)}
    challenges.add(range_proof._challenge(b"", H, 2, messages))
    for place in range(6):
        changed = [*messages[:place], H, *messages[place + 1 :]]
        challenges.add(range_proof._challenge(b"", POINT, 2, changed))
    assert len(challenges) == 8


def test_proving_makes_the_same_curve_calls_for_every_value(monkeypatch):
    calls = []

    def record(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: calls.append(name) or original(*args))

    record(curve, "add")
    record(curve, "subtract")
    record(curve.sodium, "crypto_scalarmult_ed25519_noclamp")
    record(curve.sodium, "crypto_scalarmult_ed25519_base_noclamp")
    traces = set()
    for value in range(8):
        calls.clear()
        prove(b"", commit(value, BLINDING), 3, value, BLINDING)
        traces.add(tuple(calls))
    assert len(traces) == 1
    assert len(calls) > 20
