"""Modelers that deviate from the certification protocol.

Each has the signature of `certification.modeler`. `CHEATERS` maps a name to the function and to
the check that must catch it.
"""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.pair import run_pair
from blindfair_services import families
from blindfair_services.certification import protocol
from blindfair_services.certification.protocol import counting
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.families.linear import protocol as linear
from blindfair_services.families.link import LinkProver


class Altered:
    """A channel that sends change(label, message) in place of each message."""

    def __init__(self, channel, change):
        self._channel, self._change = channel, change

    def __getattr__(self, name):
        return getattr(self._channel, name)

    def send(self, label, message):
        content = message.tobytes() if isinstance(message, np.ndarray) else message
        self._channel.send(label, bytes(self._change(label, bytearray(content))))


def altered(run, change):
    return replace(run, channel=Altered(run.channel, change))


def accept_everyone(source):
    opening = source.keywords["opening"]
    return partial(source, opening=replace(opening, weights=(0,) * len(opening.weights)))


def computes_with_another_model(run, shares, statement, source):
    """Opens the link check to the weights on the wires, which satisfies the tag."""
    protocol.modeler(run, shares, statement, accept_everyone(source))


def opens_the_committed_model(run, shares, statement, source):
    """Computes with another model too, but opens the link check as the commitments require."""

    def link(evaluator, weights, _):
        return LinkProver(evaluator, weights, source.keywords["opening"])

    with mock.patch.object(linear, "LinkProver", link):
        protocol.modeler(run, shares, statement, accept_everyone(source))


def with_score_shares(change):
    """A modeler that calls change(bits) on its shares of the first chunk of scores."""

    def modeler(run, shares, statement, source):
        def dishonest(evaluator):
            scores, honest = source(evaluator), evaluator.evaluator_input

            def evaluator_input(bits):
                if len(bits) == statement.score_bits:
                    change(bits)
                    evaluator.evaluator_input = honest
                return honest(bits)

            evaluator.evaluator_input = evaluator_input
            return scores

        protocol.modeler(run, shares, statement, dishonest)

    return modeler


@with_score_shares
def flips_one_sign(bits):
    bits[-1, -1] ^= 1


@with_score_shares
def randomises_decisions(bits):
    bits[-1] ^= np.random.default_rng(0).integers(0, 2, bits.shape[1], np.uint8)


def shifts_two_counts(run, shares, statement, source):
    """With two categories, this moves the groups' acceptances by −1,000 and 200."""
    honest = counting.CountProver.counts

    def counts(counter):
        counter._shares[0, 2:4] += np.array([2 * 1000, -2 * 200]).astype(np.uint32)
        return honest(counter)

    with mock.patch.object(counting.CountProver, "counts", counts):
        protocol.modeler(run, shares, statement, source)


def flips_share_bits(run, shares, statement, source):
    """With two categories, this moves every second person to the other group."""
    bits = shares.bits.copy()
    bits[::2] ^= 1
    protocol.modeler(run, ModelerShares(bits, shares.keys), statement, source)


def randomises_share_bits(run, shares, statement, source):
    bits = np.random.default_rng(1).integers(0, 2, shares.bits.shape, np.uint8)
    protocol.modeler(run, ModelerShares(bits, shares.keys), statement, source)


def uses_its_own_keys(run, shares, statement, source):
    """Takes the first submission to be its own, and puts its bits and keys in everyone's place."""
    own = np.zeros(len(shares.bits), int)
    protocol.modeler(run, ModelerShares(shares.bits[own], shares.keys[own]), statement, source)


def sends_inconsistent_columns(run, shares, statement, source):
    """Gives half of Δ's digits another choice bit, in a transfer that nothing else reads."""

    def dishonest(evaluator):
        send = evaluator._ot.bulk._send

        def send_inconsistent(corrections, chosen, columns):
            corrections[16:, -1] ^= 1
            send(corrections, chosen, columns)

        evaluator._ot.bulk._send = send_inconsistent
        return source(evaluator)

    protocol.modeler(run, shares, statement, dishonest)


def forges_the_verdict(run, shares, statement, source):
    """Turns the colours of "fail" into those of "pass"."""

    def change(label, message):
        if label == "output labels":
            message[0] ^= 1
            message[16] ^= 1
        return message

    protocol.modeler(altered(run, change), shares, statement, source)


def withholds_the_verdict(run, shares, statement, source):
    run = altered(run, lambda label, message: b"" if label == "output labels" else message)
    protocol.modeler(run, shares, statement, source)


def rehearse(shares, statement, source):
    """The messages of an honest run against a regulator of the modeler's own making."""
    sent = []
    kept = RegulatorShares(shares.bits, np.stack([shares.keys] * 2, axis=2))
    model = source.keywords["model"]
    levels = np.zeros((statement.rows, len(model.commitments)), np.uint16)
    scores = partial(families.regulator_scores, model=model, inputs=levels)
    labels = protocol.Labels.blank(statement.rows)

    def record(label, message):
        sent.append(message)
        return message

    run_pair(
        lambda run: protocol.modeler(altered(run, record), shares, statement, source),
        lambda run: protocol.regulator(run, kept, statement, scores, labels),
    )
    return sent


def replays(*labels):
    """A modeler that takes the named messages, or all, from an earlier run."""

    def modeler(run, shares, statement, source):
        earlier = iter(rehearse(shares, statement, source))

        def change(label, message):
            old = next(earlier)
            return old if label in labels or not labels else message

        protocol.modeler(altered(run, change), shares, statement, source)

    return modeler


CHEATERS = {
    "computes with another model": (computes_with_another_model, "link"),
    "opens the committed model": (opens_the_committed_model, "equality"),
    "flips one score's sign": (flips_one_sign, "equality"),
    "randomises decisions": (randomises_decisions, "equality"),
    "shifts two counts": (shifts_two_counts, "equality"),
    "flips share bits": (flips_share_bits, "equality"),
    "randomises share bits": (randomises_share_bits, "equality"),
    "uses its own submission's keys": (uses_its_own_keys, "equality"),
    "sends inconsistent OT columns": (sends_inconsistent_columns, "ot"),
    "forges the verdict": (forges_the_verdict, "verdict"),
    "withholds the verdict": (withholds_the_verdict, "message"),
    "replays a whole run": (replays(), "ot"),
    "replays the link opening": (replays("link opening"), "link"),
    "replays the equality test": (replays("equality point", "equality proof"), "equality"),
    "replays the verdict": (replays("output labels"), "verdict"),
}
