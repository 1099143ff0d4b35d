"""Each protocol's seeded traffic has a pinned digest, so that no change to it goes unnoticed.

After a change on purpose: python -m tests.test_traffic
"""

import hashlib
import json
import os
import random
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from benchmarks import pair
from benchmarks.pair import run_pair, share_answers
from blindfair.encoding import fit_encoding
from blindfair.families.networks.architecture import HiddenLayers, NetworkArchitecture
from blindfair.families.networks.model import Network
from blindfair.families.opened import commit
from blindfair_services.audit import protocol as audit
from blindfair_services.challenges import protocol as challenge
from blindfair_services.engine import equality
from blindfair_services.engine.channel import Channel
from blindfair_services.training import signed_sums
from blindfair_services.training.sealed import SealedPlan
from tests.audit.examples import layout_of, terms_of
from tests.certification.cases import counted
from tests.families.cheaters import example
from tests.families.secure import secure_scores
from tests.sealed.cohorts import synthetic

PINNED = Path(__file__).parent / "vectors/traffic.json"
TERMS = terms_of(sex=["f", "m"], age=["young", "middle", "old"])
ANSWERS = [(row % 3, row % 4) for row in range(90)]
APPLICANTS = {
    "income": [row * 7 % 80 for row in range(70)],
    "skill": [row % 10 for row in range(70)],
}


class Recorder:
    """Gives each party its own seeded randomness, and hashes what each sends."""

    def __init__(self):
        self._local, self.sent = threading.local(), {}
        self.become("set-up")

    def become(self, name):
        self._local.random = random.Random(name)
        self._local.digest = self.sent[name] = hashlib.sha256()

    def urandom(self, size):
        return self._local.random.randbytes(size)

    def note(self, content):
        self._local.digest.update(content)


@contextmanager
def seeded(*, sizes_only=False):
    recorder, send, play = Recorder(), Channel.send, pair.play

    def recording(channel, label, message):
        content = message.tobytes() if isinstance(message, np.ndarray) else bytes(message)
        recorder.note(f"{label} {len(content)}".encode() + (b"" if sizes_only else content))
        send(channel, label, message)

    def playing(party, *rest):
        recorder.become(party)
        return play(party, *rest)

    with (
        mock.patch.object(os, "urandom", recorder.urandom),
        mock.patch.object(random, "_urandom", recorder.urandom),  # which `secrets` uses
        mock.patch.object(Channel, "send", recording),
        mock.patch.object(pair, "play", playing),
    ):
        yield recorder


def equality_test():
    run_pair(
        lambda run: equality.prove(run, "a", b"b"), lambda run: equality.verify(run, "a", b"b")
    )


def certification():
    assert counted((40, 50), (40, 50), missing=1, exact=False).certify() != "inconclusive"


def tree_scores():
    family = example(APPLICANTS)
    assert not secure_scores(*commit(family), family.architecture.read(APPLICANTS))[1]


def network_scores():
    """Of fixed bits, since the rounding of real weights follows the machine's floating point."""
    hidden = HiddenLayers(activation_bits=6, units=(3, 2), shifts=(12, 10))
    model = NetworkArchitecture(encoding=fit_encoding(APPLICANTS, ["skill"]), network=hidden)
    family = Network.from_committed(model, [3**150] * model.commitment_count)
    assert not secure_scores(*commit(family), model.read(APPLICANTS))[1]


def tree_challenge():
    model, opening = commit(example(APPLICANTS))
    run_pair(
        lambda run: challenge.modeler(run, model, opening, True),
        lambda run: challenge.regulator(run, model, {"income": "10", "skill": "6"}),
    )


def dual_execution():
    layout, indexes = layout_of(TERMS), np.uint16([[1 + row % 2 for row in range(len(ANSWERS))]])
    ours, theirs = share_answers(TERMS, ANSWERS, np.random.default_rng(0))
    run_pair(
        lambda run: audit.modeler(run, layout, TERMS.privacy, ours, indexes),
        lambda run: audit.regulator(run, layout, TERMS.privacy, theirs),
    )


def training_sums():
    """Without noise, which OpenDP draws from a generator that takes no seed."""
    layout = signed_sums.SumLayout(TERMS.groupings(), len(ANSWERS), (3,), None)
    ours, theirs = share_answers(TERMS, ANSWERS, np.random.default_rng(0))
    signs = np.arange(3 * len(ANSWERS)).reshape(-1, 3) % 5 < 2
    run_pair(
        lambda run: signed_sums.SumEvaluator(run, ours, layout).sums(signs, lambda _: None),
        lambda run: signed_sums.SumGarbler(run, theirs, layout).sums(lambda _: None),
    )


def sealed_training():
    """Its bytes follow the machine's floating point, so only labels and sizes are pinned."""
    synthetic([0.1, 0.4, 0.5], people=200, features=2).train(
        SealedPlan("lagrangian", 0.01, 2), None
    )


PROTOCOLS = [
    equality_test,
    certification,
    tree_scores,
    tree_challenge,
    network_scores,
    dual_execution,
    training_sums,
    sealed_training,
]


def digests(protocol):
    with seeded(sizes_only=protocol is sealed_training) as recorder:
        protocol()
    return {party: recorder.sent[party].hexdigest()[:32] for party in ("modeler", "regulator")}


@pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda protocol: protocol.__name__)
def test_traffic_is_as_pinned(protocol):
    assert digests(protocol) == json.loads(PINNED.read_text())[protocol.__name__]


if __name__ == "__main__":
    pinned = {protocol.__name__: digests(protocol) for protocol in PROTOCOLS}
    PINNED.write_text(json.dumps(pinned, indent=2) + "\n")
