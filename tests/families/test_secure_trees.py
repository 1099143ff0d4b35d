"""The tree protocol and the challenge, between two threads."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.pair import run_pair
from blindfair.crypto.commitment import Opening
from blindfair.errors import CheckFailedError
from blindfair.families.opened import commit
from blindfair.families.public import PACKED_BITS
from blindfair.families.trees.model import Ensemble
from blindfair.families.trees.plain import Cut, build_ensemble
from blindfair_services import families
from blindfair_services.challenges import protocol
from blindfair_services.engine.channel import Channel
from blindfair_services.families import link
from blindfair_services.families.trees import kernels
from blindfair_services.families.trees.routing import RoutingVerifier
from tests.families.cheaters import TREE_CHEATERS, example
from tests.families.ensembles import people, raw_outputs, tree
from tests.families.secure import cheating, secure_scores
from tests.system import world

TABLE = people(150)
APPLICANTS = world.people(60)
EXAMPLE = example(APPLICANTS)
MODEL, OPENING = commit(EXAMPLE)
POOR, GOOD = {"income": "10", "skill": "0"}, {"income": "10", "skill": "6"}


def agrees(family, inputs, **options):
    scores, failed = secure_scores(*commit(family), inputs, **options)
    return not failed and (scores == family.scores(inputs)).all()


@pytest.mark.parametrize("seed", range(10))
def test_secure_scores_are_the_clear_ones_on_random_ragged_ensembles(seed):
    rng = np.random.default_rng(seed)
    trees = [tree(rng, rng.integers(1, 8)) for _ in range(rng.choice([1, 3, 60]))]
    family = build_ensemble(trees, TABLE, leaf_bits=int(rng.choice([9, 16, 21, 24])))
    table = people(int(rng.choice([1, 63, 64, 65, 200])), seed + 1)
    inputs = family.architecture.read(table)
    assert agrees(family, inputs, step=int(rng.choice([70, 1024])))
    raw = raw_outputs(trees, table)
    clear_cut = np.abs(raw) > family.scale * (len(trees) + 1)
    assert (family.decide(table) == (raw > 0))[clear_cut].all()


@pytest.mark.parametrize("leaf_bits", [4, 16, 24])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_most_extreme_leaves_and_constant_do_not_overflow(leaf_bits, sign):
    chain = 1.0
    for _ in range(3):
        chain = Cut("age", 0, 0.0, chain, True)  # everyone goes right, all the way
    family = build_ensemble([chain, chain], TABLE, leaf_bits=leaf_bits)
    top = 1 << leaf_bits - 1
    family = replace(family, weights=(top - 1 if sign > 0 else -top,) * len(family.weights))
    inputs = family.architecture.read(TABLE[:5])
    assert (sign * family.scores(inputs) >= 15 * (top - 1)).all()
    assert agrees(family, inputs)


@pytest.mark.parametrize("seed", range(3))
def test_any_committed_bits_pass_the_checks_on_any_rows(seed):
    rng = np.random.default_rng(seed)
    architecture = build_ensemble([tree(rng, 4) for _ in range(4)], TABLE).architecture
    values = [
        int.from_bytes(rng.bytes(32)) % (1 << PACKED_BITS)
        for _ in range(architecture.commitment_count)
    ]
    opening, inputs = Opening.fresh(values), architecture.read(TABLE)
    model = type(MODEL)(architecture=architecture, commitments=opening.commitments)
    scores, failed = secure_scores(model, opening, inputs)
    assert not failed
    assert (scores == Ensemble.from_committed(architecture, values).scores(inputs)).all()


@pytest.mark.parametrize("name", TREE_CHEATERS)
def test_each_cheat_changes_a_score_and_one_check_alone_catches_it(name, monkeypatch):
    prover, check = TREE_CHEATERS[name]
    inputs = MODEL.architecture.read(APPLICANTS)
    if check == "opening":
        with pytest.raises(CheckFailedError, match="link"):
            secure_scores(MODEL, OPENING, inputs, prover=prover)
        monkeypatch.setattr(link, "check_opening", lambda *_: None)
    scores, failed = secure_scores(MODEL, OPENING, inputs, prover=prover)
    assert failed == {check} - {"opening"}
    assert ((scores >= 0) != EXAMPLE.decide(APPLICANTS)).any()


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_most_extreme_parts_do_not_overflow(sign):
    chain = 1.0
    for _ in range(51):
        chain = Cut("age", 0, 0.0, chain, True)
    family = build_ensemble([chain] * 5 + [Cut("age", 0, 0.0, 1.0, True)] * 300, TABLE)
    family = replace(family, weights=(2**15 - 1 if sign > 0 else -(2**15),) * len(family.weights))
    assert agrees(family, family.architecture.read(TABLE[:3]))


def test_errors_in_two_parts_cannot_cancel():
    """Or the check would tell the modeler whether a sum had wrapped around."""
    family = build_ensemble([Cut("age", 30, 0.0, 1.0, True)] * 300, TABLE)
    inputs = family.architecture.read(TABLE[:4])

    def move_one(prover):
        honest = prover.score_shares
        prover.score_shares = lambda rows: honest(rows) + np.repeat([1, -1], rows).astype(np.uint64)

    scores, failed = secure_scores(*commit(family), inputs, prover=cheating(move_one))
    assert (scores == family.scores(inputs)).all() and failed == {"product"}


@pytest.mark.parametrize("rows", [(0, 1), (0, 128), (127, 149)])
def test_changed_tests_in_two_rows_cannot_cancel(rows):
    def flip(prover):
        start = prover._routing.start

        def start_and_flip(count):
            start(count)
            for row in rows:
                prover._routing._shares[0, row // 64] ^= np.uint64(1 << row % 64)

        prover._routing.start = start_and_flip

    inputs = MODEL.architecture.read(world.people(150))
    assert secure_scores(MODEL, OPENING, inputs, prover=cheating(flip))[1] == {"intermediate"}


def test_the_hash_of_the_tests_is_sent_only_after_all_their_transfers(monkeypatch):
    order, send, feed = [], Channel.send, RoutingVerifier.feed

    def noted_feed(*given):
        tests = feed(*given)
        order.append("fed")
        return tests

    monkeypatch.setattr(RoutingVerifier, "feed", noted_feed)
    monkeypatch.setattr(Channel, "send", lambda *given: (order.append(given[1]), send(*given)))
    family = build_ensemble([Cut("age", 30, 0.0, 1.0, True)] * 300, TABLE)
    assert agrees(family, family.architecture.read(TABLE[:4]))
    assert [step for step in order if step in ("fed", "test hash")] == [*["fed"] * 3, "test hash"]


def test_field_products_are_those_of_polynomials():
    a, b = (int.from_bytes(np.random.default_rng(seed).bytes(16)) for seed in (1, 2))
    product = 0
    for bit in range(128):
        product ^= (b >> bit & 1) * a << bit
    for bit in range(254, 127, -1):
        product ^= (product >> bit & 1) * (1 << 128 | 0x87) << bit - 128
    first, second = (np.array([one % 2**64, one >> 64], np.uint64) for one in (a, b))
    assert kernels.combine(first[None, None], second).tobytes() == product.to_bytes(16, "little")


def challenged(features, stated, **options):
    return run_pair(
        lambda run: protocol.modeler(run, MODEL, OPENING, stated),
        lambda run: protocol.regulator(run, MODEL, features),
        **options,
    )[1]


@pytest.mark.parametrize(("features", "favourable"), [(POOR, False), (GOOD, True)])
def test_a_challenge_verifies_the_true_decision_and_no_other(features, favourable):
    assert challenged(features, favourable) is favourable
    with pytest.raises(CheckFailedError, match="decision"):
        challenged(features, not favourable)


@pytest.mark.parametrize("name", TREE_CHEATERS)
@pytest.mark.parametrize("stated", [False, True])
def test_a_cheater_fails_a_challenge_whatever_it_states(name, stated, monkeypatch):
    monkeypatch.setattr(families, "modeler_scores", TREE_CHEATERS[name][0])
    with pytest.raises(CheckFailedError, match=r"link|decision"):
        challenged(POOR, stated)


def test_in_a_challenge_the_modeler_sends_nothing_that_depends_on_a_label():
    sent = set()

    class Watched(Channel):
        def send(self, label, message):
            sent.add(label)
            super().send(label, message)

    challenged(GOOD, True, modeler_channel=Watched)
    transfers = {label for label in sent if "OT" in label or label == "tree level"}
    assert sent - transfers == {
        "decision",
        "mask commitment",
        "link opening",
        "equality point",
        "equality proof",
    }
