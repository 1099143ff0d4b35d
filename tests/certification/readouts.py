"""Regulators that turn a certification into a readout, and the defences that they are up against.

Each attack has the signature of `certification.regulator`. It garbles so that something which the
modeler sends would take one of a few hundred values, by the modeler's secrets, and then searches
those values. It returns the secrets, or None if nothing that the modeler sent matches.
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
from blindfair_services.engine import equality
from blindfair_services.engine.blocks import BLOCK, words
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.kernels import PRIME
from blindfair_services.engine.wires import Wires
from blindfair_services.protocols import certification
from blindfair_services.protocols.certification import answers, release
from blindfair_services.protocols.certification.tally import Tally
from blindfair_services.protocols.families import link, scores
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


def _compute(run, shares, statement, source, labels, prepare=lambda answered: None):
    garbler = Garbler(run)
    scored, answered = source(garbler), answers.Regulator(garbler, shares)
    prepare(answered)
    verdict = certification.circuit(garbler, statement, scored, answered, labels)
    return garbler, verdict, scored, answered


def _search_evidence(garbler, verdict, candidates):
    """End as an honest regulator would, up to the modeler's point in the equality test."""
    run = garbler.run

    def search(*_):
        point = run.channel.receive("equality point", 32)
        with unblinded():
            for secrets, evidence in candidates:
                if equality._blind(run, "equality", release._joined(evidence))[1] == point:
                    raise _DoneError(secrets)
        raise _DoneError(None)

    try:
        with mock.patch.object(release, "equality", SimpleNamespace(verify=search)):
            release.regulator(garbler, verdict, [])
    except _DoneError as done:
        return done.args[0]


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
        garbler, verdict, scored, answered = _compute(run, shares, statement, source, labels)
    checks, (candidates, bits) = scored.checks(), _all_weights(source)

    def evidence(weights):
        planes = [weight >> bit & 1 for bit in range(bits) for weight in weights]
        mark = sum(bit << place for place, bit in enumerate(planes))
        tag = curve.scalar_bytes(int.from_bytes(checks.link, "little") + mark)
        return [b"".join(checks._replace(link=tag)), answered.digest()]

    return _search_evidence(garbler, verdict, ((one, evidence(one)) for one in candidates))


def through_the_product_check(run, shares, statement, source, labels):
    """Adds 2^(bits·j) to the factor of the j-th weight."""
    garbler, verdict, scored, answered = _compute(run, shares, statement, source, labels)
    (candidates, bits), folded = _all_weights(source), scored.folded()
    places = [1 << bits * place for place in range(len(folded))]
    scored.folded = lambda: (folded + np.array(places, np.uint64)) % np.uint64(PRIME)
    checks = scored.checks()

    def evidence(weights):
        mark = sum(place * weight for place, weight in zip(places, weights, strict=True))
        share = scores._residue(int.from_bytes(checks.product, "little") - mark)
        return [b"".join(checks._replace(product=share)), answered.digest()]

    return _search_evidence(garbler, verdict, ((one, evidence(one)) for one in candidates))


def through_the_share_check(run, shares, statement, source, labels):
    """Flips a bit of the first people's gaps. No weight reaches this check, but their shares do."""
    wanted, hashed = shares.bits[:PEOPLE], bytearray()

    def flip(message, bits):
        message = bytearray(message)
        for place, bit in enumerate(bits):
            message[16 * place] ^= bit
        return message

    def change(label, message):
        return flip(message, [1] * wanted.size) if label == "share gaps" else message

    def record(answered):
        answered._digest = SimpleNamespace(update=lambda data: hashed.extend(bytes(data)))

    garbler, verdict, scored, _ = _compute(
        altered(run, change), shares, statement, source, labels, record
    )
    evidence = scored.evidence()
    candidates = (
        (
            ((wanted ^ np.reshape(bits, wanted.shape)) @ [1, 2]).tolist(),
            [evidence, hashlib.sha256(run.id + flip(hashed, bits)).digest()],
        )
        for bits in itertools.product((0, 1), repeat=wanted.size)
    )
    return _search_evidence(garbler, verdict, candidates)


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
    """Sends noise for the tally's gates, so that the output labels are a hash of its inputs.

    The regulator must have listed PEOPLE people. It reads their answers and their decisions.
    """
    seen, gates = {}, []

    class Spoilt(Tally):
        def add(self, rows, scores, answers):
            if isinstance(self._party, Garbler):
                seen.update(scores=scores, answers=answers, hasher=copy.copy(self._party.hasher))
            super().add(rows, scores, answers)

    def change(label, message):
        if label == "gates" and seen:
            gates.append(os.urandom(len(message)))
            return gates[-1]
        return message

    with mock.patch.object(certification, "Tally", Spoilt):
        garbler, verdict, scored, answered = _compute(
            altered(run, change), shares, statement, source, labels
        )
    evidence = release._joined([scored.evidence(), answered.digest()])

    def output(given, accepted):
        replay = _Replay(seen["hasher"], gates)
        signs = seen["scores"][-1:] ^ garbler.constant(1 - np.array([accepted]))
        bits = seen["answers"] ^ garbler.constant([np.array(given) >> bit & 1 for bit in (0, 1)])
        tally = Tally(replay, statement, certification.Labels.blank(PEOPLE))
        tally.add(slice(PEOPLE), Wires(replay, signs.labels), Wires(replay, bits.labels))
        return words(tally.verdict(replay.zeros(1)).labels).tobytes()

    guesses = itertools.product(
        itertools.product((1, 2), repeat=PEOPLE), itertools.product((0, 1), repeat=PEOPLE)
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
