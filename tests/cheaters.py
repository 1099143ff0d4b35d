"""Modelers that deviate from the certification protocol.

Each has the signature of `certification.modeler`. `CHEATERS` maps a name to the function and to
the check that must catch it.
"""

from dataclasses import replace

import numpy as np

from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.garbling import Evaluator
from blindfair_services.protocols import certification
from blindfair_services.protocols.certification import answers, link, scores
from blindfair_services.protocols.shares import ModelerShares, RegulatorShares
from tests.pair import run_pair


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


def accept_everyone(opening):
    return replace(opening, weights=(0,) * len(opening.weights))


def computes_with_another_model(run, shares, statement, opening):
    """Opens the link check to the weights on the wires, which satisfies the tag."""
    certification.modeler(run, shares, statement, accept_everyone(opening))


def opens_the_committed_model(run, shares, statement, opening):
    """Computes with another model too, but opens the link check as the commitments require."""
    evaluator, encoding = Evaluator(run), statement.encoding
    values = np.array(accept_everyone(opening).weights)
    weights = evaluator.evaluator_input(to_bits(values, encoding.weight_bits))
    linked = link.Modeler(evaluator, weights, opening)
    scored = scores.Modeler(evaluator, weights, values, encoding)
    answered = answers.Modeler(evaluator, shares)
    verdict = certification.circuit(evaluator, statement, scored, answered)
    for part in (scored, linked, answered):
        part.prove()
    evaluator.reveal_to_garbler(verdict)


def with_score_shares(change):
    """A modeler that calls change(bits) on its shares of the first chunk of scores."""

    class Dishonest(Evaluator):
        inputs = 0

        def evaluator_input(self, bits):
            self.inputs += 1
            if self.inputs == 3:  # after the weights and the mask
                change(bits)
            return super().evaluator_input(bits)

    return lambda run, *inputs: certification.evaluate(Dishonest(run), *inputs)


@with_score_shares
def flips_one_sign(bits):
    bits[-1, -1] ^= 1


@with_score_shares
def randomises_decisions(bits):
    bits[-1] ^= np.random.default_rng(0).integers(0, 2, bits.shape[1], np.uint8)


def flips_share_bits(run, shares, statement, opening):
    """With two categories, this moves every second person to the other group."""
    bits = shares.bits.copy()
    bits[::2] ^= 1
    certification.modeler(run, ModelerShares(bits, shares.keys), statement, opening)


def randomises_share_bits(run, shares, statement, opening):
    bits = np.random.default_rng(1).integers(0, 2, shares.bits.shape, np.uint8)
    certification.modeler(run, ModelerShares(bits, shares.keys), statement, opening)


def uses_its_own_keys(run, shares, statement, opening):
    """Takes the first submission to be its own, and puts its bits and keys in everyone's place."""
    own = np.zeros(len(shares.bits), int)
    certification.modeler(
        run, ModelerShares(shares.bits[own], shares.keys[own]), statement, opening
    )


def sends_inconsistent_columns(run, shares, statement, opening):
    """Gives half of Δ's digits another choice bit, in a transfer that nothing else reads."""
    evaluator = Evaluator(run)
    send = evaluator._ot._send

    def send_inconsistent(corrections, chosen, columns):
        corrections[16:, -1] ^= 1
        send(corrections, chosen, columns)

    evaluator._ot._send = send_inconsistent
    certification.evaluate(evaluator, shares, statement, opening)


def forges_the_verdict(run, shares, statement, opening):
    """Turns the colours of "fail" into those of "pass"."""

    def change(label, message):
        if label == "output labels":
            message[0] ^= 1
            message[16] ^= 1
        return message

    certification.modeler(altered(run, change), shares, statement, opening)


def withholds_the_verdict(run, shares, statement, opening):
    run = altered(run, lambda label, message: b"" if label == "output labels" else message)
    certification.modeler(run, shares, statement, opening)


def rehearse(shares, statement, opening):
    """The messages of an honest run against a regulator of the modeler's own making."""
    sent = []
    kept = RegulatorShares(shares.bits, np.stack([shares.keys] * 2, axis=2))
    levels = np.zeros((statement.rows, len(opening.weights)), np.uint16)

    def record(label, message):
        sent.append(message)
        return message

    run_pair(
        lambda run: certification.modeler(altered(run, record), shares, statement, opening),
        lambda run: certification.regulator(run, kept, statement, levels),
    )
    return sent


def replays(*labels):
    """A modeler that takes the named messages, or all, from an earlier run."""

    def modeler(run, shares, statement, opening):
        earlier = iter(rehearse(shares, statement, opening))

        def change(label, message):
            old = next(earlier)
            return old if label in labels or not labels else message

        certification.modeler(altered(run, change), shares, statement, opening)

    return modeler


CHEATERS = {
    "computes with another model": (computes_with_another_model, "link"),
    "opens the committed model": (opens_the_committed_model, "link"),
    "flips one score's sign": (flips_one_sign, "product"),
    "randomises decisions": (randomises_decisions, "product"),
    "flips share bits": (flips_share_bits, "share"),
    "randomises share bits": (randomises_share_bits, "share"),
    "uses its own submission's keys": (uses_its_own_keys, "share"),
    "sends inconsistent OT columns": (sends_inconsistent_columns, "ot"),
    "forges the verdict": (forges_the_verdict, "verdict"),
    "withholds the verdict": (withholds_the_verdict, "message"),
    "replays a whole run": (replays(), "ot"),
    "replays the link opening": (replays("link opening"), "link"),
    "replays the share digest": (replays("share digest"), "share"),
    "replays the verdict": (replays("output labels"), "verdict"),
}
