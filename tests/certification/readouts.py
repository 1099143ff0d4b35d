"""Regulators that turn a certification into a readout, and the defences that they are up against.

Each attack has the signature of `certification.regulator`, for an exact cohort. It garbles so that
something which the modeler sends would take one of a few hundred values, by the modeler's secrets,
and then searches those values. It returns the secrets, or None if nothing that was sent matches.
"""

import copy
import hashlib
import itertools
import os
from collections import deque
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np

from blindfair.crypto import curve
from blindfair.errors import BlindfairError
from blindfair_services.certification import protocol
from blindfair_services.certification.protocol import counting, release
from blindfair_services.certification.protocol.tally import RuleTally, counts_shape
from blindfair_services.engine import equality
from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.blocks import BLOCK, words
from blindfair_services.engine.circuits import answers
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.products import NARROW
from blindfair_services.engine.wires import Wires
from blindfair_services.families import link
from tests.cheaters import altered

PEOPLE = 3  # whose answers an attack aims at


@contextmanager
def unblinded():
    """A modeler whose equality test is no more than a plain hash."""
    with mock.patch.object(equality, "curve", SimpleNamespace(**vars(curve))) as own:
        own.random_scalar = lambda: 1
        yield


def trusting():
    """A modeler that returns whatever labels it has."""
    return mock.patch.object(release, "is_listed", lambda *_: True)


def _compute(run, shares, statement, source, labels, prepare=lambda *parts: None):
    """As an honest regulator, up to the release."""
    garbler = Garbler(run)
    scored, answered = source(garbler), answers.ShareVerifier(garbler, shares)
    counter = counting.CountVerifier(garbler, counts_shape(statement), statement.count_bits)
    tally = RuleTally(garbler, statement, labels, counter)
    prepare(scored, answered)
    protocol.stream(run, statement, scored, answered, tally)
    checks, counts = scored.checks(), counter.counts()
    return SimpleNamespace(
        garbler=garbler,
        checks=checks,
        answered=answered,
        counts=counts,
        counted=counter.evidence(),
        judge=lambda: tally.verdict(counts, garbler.zeros(1)),
    )


def _evidence(done, digest=None, **checks):
    return [
        b"".join(done.checks._replace(**checks)),
        digest or done.answered.digest(),
        done.counted,
    ]


def _search_evidence(done, candidates):
    """End as an honest regulator would, up to the modeler's point in the equality test."""
    run, verdict = done.garbler.run, done.judge()

    def search(*_):
        point = run.channel.receive("equality point", 32)
        with unblinded():
            for secrets, evidence in candidates:
                if equality._blind(run, "equality", release._joined(evidence))[1] == point:
                    raise _DoneError(secrets)
        # The point told it nothing, so it goes on to the proof, which can confirm one guess.
        run.channel.send("equality point", equality._blind(run, "equality", b"a guess")[1])
        run.channel.receive("equality proof", 32)
        raise _DoneError(None)

    try:
        with mock.patch.object(release, "equality", SimpleNamespace(verify=search)):
            release.regulator(done.garbler, verdict, [])
    except _DoneError as found:
        return found.args[0]


class _DoneError(Exception):
    pass


def _all_weights(source):
    encoding = source.keywords["model"].encoding
    half = 1 << encoding.weight_bits - 1
    return itertools.product(range(-half, half), repeat=len(encoding.terms)), encoding.weight_bits


def through_the_link_check(run, shares, statement, source, labels):
    """Adds 2^i to the factor of the i-th bit of the weights."""
    honest = link.product_modulo

    def marked(party, bits, factors, modulus):
        if isinstance(party, Garbler) and len(bits.shape) == 2:
            factors = [factor + (1 << place) for place, factor in enumerate(factors)]
        return honest(party, bits, factors, modulus)

    with mock.patch.object(link, "product_modulo", marked):
        done = _compute(run, shares, statement, source, labels)
    candidates, bits = _all_weights(source)

    def evidence(weights):
        planes = [weight >> bit & 1 for bit in range(bits) for weight in weights]
        mark = sum(bit << place for place, bit in enumerate(planes))
        tag = curve.scalar_bytes(int.from_bytes(done.checks.link, "little") + mark)
        return _evidence(done, link=tag)

    return _search_evidence(done, ((one, evidence(one)) for one in candidates))


def through_the_product_check(run, shares, statement, source, labels):
    """Adds 2^(bits·j) to the factor of the j-th weight."""
    candidates, bits = _all_weights(source)
    places = [1 << bits * place for place in range(len(source.keywords["model"].commitments))]

    def mark(scored, _):
        honest = scored.folded
        scored.folded = lambda: (honest() + np.array(places, np.uint64)) % np.uint64(NARROW.prime)

    done = _compute(run, shares, statement, source, labels, mark)

    def evidence(weights):
        mark = sum(place * weight for place, weight in zip(places, weights, strict=True))
        share = NARROW.residue(int.from_bytes(done.checks.product, "little") - mark)
        return _evidence(done, product=share)

    return _search_evidence(done, ((one, evidence(one)) for one in candidates))


def through_the_share_check(run, shares, statement, source, labels):
    """Flips a bit of the first people's gaps. No weight reaches this check, but their shares do."""
    wanted, hashed = shares.bits[:PEOPLE], bytearray()

    def flip(message, bits):
        message = bytearray(message)
        for place, bit in enumerate(bits):
            message[8 * place] ^= bit
        return message

    def change(label, message):
        return flip(message, [1] * wanted.size) if label == "share gaps" else message

    def record(_, answered):
        answered._digest = SimpleNamespace(update=lambda data: hashed.extend(bytes(data)))

    done = _compute(altered(run, change), shares, statement, source, labels, record)
    candidates = (
        (
            ((wanted ^ np.reshape(bits, wanted.shape)) @ [1, 2]).tolist(),
            _evidence(done, hashlib.sha256(run.id + flip(hashed, bits)).digest()),
        )
        for bits in itertools.product((0, 1), repeat=wanted.size)
    )
    return _search_evidence(done, candidates)


class _Replay(Evaluator):
    """The modeler's evaluation of recorded gates, from labels that the regulator guesses."""

    def __init__(self, hasher, gates):
        waiting = deque(gates)
        channel = SimpleNamespace(
            receive_array=lambda *_: np.frombuffer(waiting.popleft(), "u1").copy()
        )
        Party.__init__(self, SimpleNamespace(channel=channel), b"", np.zeros(1, BLOCK))
        self.hasher = copy.copy(hasher)


def through_a_verdict_label(run, shares, statement, source, labels):
    """Sends noise for the gates that judge, so that the output labels are a hash of the counts.

    The regulator must have listed PEOPLE people. It reads each group's size and acceptances.
    """
    gates, spoiling = [], False

    def change(label, message):
        if label == "gates" and spoiling:
            gates.append(os.urandom(len(message)))
            return gates[-1]
        return message

    done = _compute(altered(run, change), shares, statement, source, labels)
    hasher, spoiling = copy.copy(done.garbler.hasher), True
    verdict, evidence = done.judge(), release._joined(_evidence(done))

    def output(members, accepted):
        replay, everyone = _Replay(hasher, gates), sum(accepted)
        just_one = [n + everyone - 2 * a for n, a in zip(members, accepted, strict=True)]
        bits = to_bits(np.array([[*members, *just_one, everyone]]), statement.count_bits)
        counts = Wires(replay, (done.counts ^ done.garbler.constant(bits)).labels)
        tally = RuleTally(replay, statement, protocol.Labels.blank(PEOPLE), None)
        return words(tally.verdict(counts, replay.zeros(1)).labels).tobytes()

    guesses = (
        ([women, PEOPLE - women], list(accepted))
        for women in range(PEOPLE + 1)
        for accepted in itertools.product(range(women + 1), range(PEOPLE - women + 1))
    )
    run.channel.send("verdict hashes", os.urandom(96))
    try:
        equality.verify(run, "equality", evidence)
        returned = run.channel.receive("output labels", verdict.labels.nbytes)
    except BlindfairError:
        return None
    return next((guess for guess in guesses if output(*guess) == returned), None)


ATTACKS = {
    "link": (through_the_link_check, unblinded),
    "product": (through_the_product_check, unblinded),
    "share": (through_the_share_check, unblinded),
    "label": (through_a_verdict_label, trusting),
}
