"""What the checks on a score rest on: fresh randomness, sent late or never, and no merged sums."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from benchmarks.pair import run_pair
from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair.families.opened import commit
from blindfair_services import families
from blindfair_services.challenges import protocol as challenge
from blindfair_services.engine.channel import Channel
from blindfair_services.engine.garbling import Garbler
from blindfair_services.engine.products import integers
from blindfair_services.families.link import LinkProver
from blindfair_services.families.networks import protocol as networks
from tests.families import cheaters, network_cheaters
from tests.families.secure import cheating, secure_scores
from tests.system import world

APPLICANTS = world.people(60)
TREES, NETWORK = (commit(one.example(APPLICANTS)) for one in (cheaters, network_cheaters))
IN_ONE_CHUNK_OR_TWO = pytest.mark.parametrize("step", [2, 1])


def failed_checks(committed, prover=families.modeler_scores, step=None):
    """On two rows."""
    inputs = committed[0].architecture.read(APPLICANTS[:2])
    return secure_scores(*committed, inputs, prover=prover, step=step)[1]


def up_and_down(step):
    """Errors of 1 and −1, as the chunks take them."""
    return iter(np.array([1, -1]).astype(np.uint64).reshape(-1, step))


@IN_ONE_CHUNK_OR_TWO
@pytest.mark.parametrize("committed", [TREES, NETWORK], ids=["trees", "network"])
def test_errors_in_two_rows_scores_cannot_cancel(committed, step):
    def move(prover):
        honest, errors = prover.score_shares, up_and_down(step)
        prover.score_shares = lambda rows: honest(rows) + next(errors)

    assert failed_checks(committed, cheating(move), step) == {"product"}


@IN_ONE_CHUNK_OR_TWO
def test_errors_in_two_rows_hidden_sums_cannot_cancel(step):
    def move(prover):
        honest, errors = prover._hidden[0].activate, up_and_down(step)
        prover._hidden[0].activate = lambda shares, rho: honest(shares + next(errors), rho)

    assert failed_checks(NETWORK, cheating(move), step) == {"intermediate"}


@pytest.mark.parametrize(("nodes", "step"), [([0], 1), ([0, 1], 2)], ids=["chunks", "nodes"])
def test_changed_tests_in_two_chunks_or_at_two_nodes_cannot_cancel(nodes, step):
    def flip(prover):
        start = prover._routing.start

        def start_and_flip(rows):
            start(rows)
            prover._routing._shares[nodes, 0] ^= np.uint64(1)

        prover._routing.start = start_and_flip

    assert failed_checks(TREES, cheating(flip), step) == {"intermediate"}


def feeds_in(*changes, then=lambda link: None):
    """Its wires hold changed values, and it opens the committed ones."""

    def prover(evaluator, model, opening):
        def link(evaluator, numbers, _):
            then(honest := LinkProver(evaluator, numbers, opening))
            return honest

        moved = [value + change for value, change in zip(opening.weights, changes, strict=False)]
        used = replace(opening, weights=(*moved, *opening.weights[len(moved) :]))
        with mock.patch.object(networks, "LinkProver", link):
            return networks.NetworkProver(evaluator, model.architecture, used)

    return prover


@pytest.fixture
def sent(monkeypatch):
    """Each message, as its label and its content."""
    messages, send = [], Channel.send

    def noted(channel, label, message):
        messages.append((label, message))
        send(channel, label, message)

    monkeypatch.setattr(Channel, "send", noted)
    return messages


def test_changes_to_two_commitments_cannot_cancel():
    first, second = NETWORK[1].weights[:2]
    assert failed_checks(NETWORK, feeds_in(second - first, first - second)) == {"link"}


def test_knowing_its_error_does_not_let_the_modeler_mend_its_share_of_the_link(sent):
    def mend(link):
        link._share -= integers(dict(sent)["link challenges"], 16)[0]

    assert failed_checks(NETWORK, feeds_in(1, then=mend)) == {"link"}


def test_the_links_challenges_are_sent_only_after_the_masks_transfers(sent, monkeypatch):
    transfer = Garbler.evaluator_input

    def noted(garbler, bits):
        wires = transfer(garbler, bits)
        sent.append((wires.shape, None))
        return wires

    monkeypatch.setattr(Garbler, "evaluator_input", noted)
    assert not failed_checks(TREES)
    order = [label for label, _ in sent]
    assert order.index((curve.ORDER.bit_length(),)) < order.index("link challenges")


def test_the_opened_value_and_its_blinding_are_freshly_masked(sent):
    masks, opening = set(), TREES[1]
    for _ in range(2):
        assert not failed_checks(TREES)
        challenges = integers(dict(sent)["link challenges"], 16)
        opened = integers(dict(sent)["link opening"], 32)
        for number, secrets in zip(opened, (opening.weights, opening.blindings), strict=True):
            combined = sum(e * secret for e, secret in zip(challenges, secrets, strict=True))
            masks.add((number - combined) % curve.ORDER)
    assert len(masks) == 4


def test_a_stated_decision_is_yes_or_no():
    model, opening = TREES
    with pytest.raises(CheckFailedError, match="message"):
        run_pair(
            lambda run: challenge.modeler(run, model, opening, 2),
            lambda run: challenge.regulator(run, model, {"income": "10", "skill": "0"}),
        )
