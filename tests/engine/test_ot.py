import numpy as np
import pytest

from benchmarks.pair import run_pair
from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair_services.engine import base_ot, kernels, ot, stocked_ot
from blindfair_services.engine.blocks import words
from tests.cheaters import altered

rng = np.random.default_rng(2)


def test_base_transfers_give_the_chosen_key_only():
    choices = rng.integers(0, 2, 16, np.uint8)
    (pairs, session), (keys, same_session) = run_pair(
        lambda run: base_ot.send(run, 16), lambda run: base_ot.receive(run, choices)
    )
    assert (pairs[choices, range(16)] == keys).all()
    assert len(set(pairs.ravel().tolist())) == 32
    assert session == same_session


@pytest.mark.parametrize("label", ["base OT offer", "base OT replies"])
@pytest.mark.parametrize(
    "point", [curve.IDENTITY, bytes(32), curve.add(curve.times_base(5), bytes(32))]
)
def test_points_outside_the_group_are_refused(label, point):
    def change(sent, message):
        return point if sent == label else message

    with pytest.raises(CheckFailedError, match="ot"):
        run_pair(
            lambda run: base_ot.send(altered(run, change), 1),
            lambda run: base_ot.receive(altered(run, change), np.ones(1, np.uint8)),
        )


def test_extended_transfers_are_correlated_and_fresh():
    batches = [rng.integers(0, 2, count, np.uint8) for count in (0, 1, 128, 129, ot.BATCH + 77)]

    def receiver(run):
        extension = ot.Receiver(run)
        return np.concatenate([extension.extend(choices) for choices in batches])

    def sender(run):
        extension = ot.Sender(run)
        return np.concatenate([extension.extend(len(c)) for c in batches]), extension.delta

    received, (sent, delta) = run_pair(receiver, sender)
    expected = np.concatenate(batches)[:, None] * words(delta)
    assert (words(received) ^ words(sent) == expected.ravel()).all()
    assert len(np.unique(words(sent))) == 2 * len(sent)


def test_a_malformed_tree_is_caught_by_the_tree_check(monkeypatch):
    def change(label, message):
        return bytes(len(message)) if label == "tree level" else message

    def set_up():
        return run_pair(lambda run: ot.Receiver(altered(run, change)), ot.Sender)

    with pytest.raises(CheckFailedError, match="ot"):
        set_up()
    monkeypatch.setattr(ot, "check_trees", lambda *arguments: None)
    set_up()


def test_the_check_does_not_show_the_choices():
    """Without the random block, the hash of 128 zero choices would be zero."""
    proofs = []

    def record(label, message):
        proofs.extend([bytes(message[:16])] * (label == "OT columns"))
        return message

    run_pair(
        lambda run: ot.Receiver(altered(run, record)).extend(np.zeros(128, np.uint8)),
        lambda run: ot.Sender(run).extend(128),
    )
    assert len(proofs) == 1
    assert any(proofs[0])


def test_transpose_agrees_with_numpy():
    bits = rng.integers(0, 2, (128, 64 * 300), np.uint8)
    rows = np.empty(128 * 300, np.uint64)
    kernels.transpose(np.packbits(bits, axis=1, bitorder="little").view(np.uint64), rows)
    assert rows.tobytes() == np.packbits(bits.T, axis=1, bitorder="little").tobytes()


def stocked(batches, change=lambda label, message: message):
    def receiver(run):
        stock = stocked_ot.Receiver(altered(run, change))
        return np.concatenate([stock.extend(choices) for choices in batches])

    def sender(run):
        stock = stocked_ot.Sender(run)
        return np.concatenate([stock.extend(len(c)) for c in batches]), stock.bulk.delta

    return run_pair(receiver, sender)


def test_stocked_transfers_are_correlated_and_fresh():
    counts = [0, 1, 7, stocked_ot.FEW, stocked_ot.FEW + 1, *rng.integers(1, 3000, 120)]
    batches = [rng.integers(0, 2, count, np.uint8) for count in counts]
    received, (sent, delta) = stocked(batches)
    expected = np.concatenate(batches)[:, None] * words(delta)
    assert (words(received) ^ words(sent) == expected.ravel()).all()
    assert len(np.unique(words(received))) == 2 * len(received)


def test_stocked_transfers_hide_the_choices_with_fresh_bits():
    seen = []

    def record(label, message):
        seen.extend([bytes(message)] * (label == "OT choices"))
        return message

    stocked([np.zeros(256, np.uint8)] * 100, record)
    assert len(set(seen)) == 100
    assert np.unpackbits(np.frombuffer(b"".join(seen), np.uint8)).mean() == pytest.approx(
        0.5, abs=0.025
    )
