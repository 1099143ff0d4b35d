import contextlib
import itertools
from dataclasses import replace

import numpy as np
import pytest

from blindfair.crypto import curve
from blindfair.documents.terms import Policy
from blindfair.errors import CheckFailedError
from blindfair_services.certification import protocol
from blindfair_services.certification.protocol import counting, release
from blindfair_services.engine import equality, garbling, ot
from blindfair_services.engine.blocks import words
from blindfair_services.engine.circuits import answers
from blindfair_services.families import link, scores
from blindfair_services.families.linear import protocol as linear
from tests import cheaters
from tests.certification.cases import Case, counted

UNFAIR = counted((1600, 2000), (400, 2000))
ONE_SHORT = counted((15, 20), (11, 20))


def caught(case, modeler):
    with pytest.raises(CheckFailedError) as failure:
        case.certify(modeler)
    return failure.value.check


@pytest.mark.parametrize("name", cheaters.CHEATERS)
def test_each_cheater_is_caught(name):
    modeler, check = cheaters.CHEATERS[name]
    assert caught(ONE_SHORT, modeler) == check


def without(check, monkeypatch):
    """Both parties leave one check out."""
    if check == "opening":
        monkeypatch.setattr(link, "check_opening", lambda *arguments: None)
    elif check == "count":
        for side in (counting.CountProver, counting.CountVerifier):
            monkeypatch.setattr(side, "evidence", lambda self: b"")
    elif check == "share":
        for side in (answers.ShareProver, answers.ShareVerifier):
            monkeypatch.setattr(side, "digest", lambda self: b"")
    else:
        for side in (scores.ScoreProver, scores.ScoreVerifier):
            monkeypatch.setattr(
                side, "evidence", lambda self: b"".join(self.checks()._replace(**{check: b""}))
            )


@pytest.mark.parametrize(
    ("name", "case", "check"),
    [
        ("computes with another model", UNFAIR, "opening"),
        ("opens the committed model", UNFAIR, "link"),
        ("flips one score's sign", ONE_SHORT, "product"),
        ("randomises decisions", UNFAIR, "product"),
        ("shifts two counts", UNFAIR, "count"),
        ("flips share bits", UNFAIR, "share"),
        ("randomises share bits", UNFAIR, "share"),
        ("uses its own submission's keys", UNFAIR, "share"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_without_its_check_a_cheater_passes_an_unfair_model(name, case, check, monkeypatch):
    assert case.clear_verdict() == "fail"
    without(check, monkeypatch)
    assert case.certify(cheaters.CHEATERS[name][0]) == "pass"


def test_a_forged_verdict_would_pass_if_colours_alone_were_read(monkeypatch):
    def by_colour(garbler, verdict, evidence):
        run = garbler.run
        run.channel.send("verdict hashes", bytes(96))
        return {(1, 0): "fail", (0, 1): "pass"}[tuple(garbler.reveal_to_garbler(verdict))]

    monkeypatch.setattr(release, "regulator", by_colour)
    monkeypatch.setattr(equality, "prove", lambda *arguments: None)
    monkeypatch.setattr(garbling, "check_labels", lambda *arguments: None)
    assert UNFAIR.certify(cheaters.forges_the_verdict) == "pass"


@pytest.mark.parametrize(
    ("name", "module", "check"),
    [
        ("sends inconsistent OT columns", ot, "check_columns"),
        ("replays the equality test", equality, "check_proof"),
    ],
)
def test_without_its_check_a_cheater_goes_unnoticed(name, module, check, monkeypatch):
    monkeypatch.setattr(module, check, lambda *arguments: None)
    assert ONE_SHORT.certify(cheaters.CHEATERS[name][0]) == "fail"


def test_a_replayed_run_that_got_past_the_ot_checks_would_fail_the_next(monkeypatch):
    for check in ("check_trees", "check_columns"):
        monkeypatch.setattr(ot, check, lambda *arguments: None)
    assert caught(ONE_SHORT, cheaters.CHEATERS["replays a whole run"][0]) == "link"


def test_dropping_rows_passes_only_if_nobody_counts_them():
    policy = Policy(min_accepted=3)
    assert counted((100, 1000), (50, 1000), policy=policy).certify() == "fail"
    assert counted((60, 960), (50, 1000), policy=policy).certify() == "pass"
    assert counted((60, 960), (50, 1000), missing=40, policy=policy).certify() == "fail"


def test_both_keys_of_a_submission_change_that_answer_and_do_not_give_delta():
    case = counted((15, 20), (12, 20))  # passes until row 20 leaves the second group
    bits, keys = case.held.bits.copy(), case.held.keys.copy()
    bits[20] ^= 1
    keys[20] = case.kept.keys[20, [0, 1], bits[20]]
    own = replace(case.held, bits=bits, keys=keys)
    assert case.certify(lambda run, _, *inputs: protocol.modeler(run, own, *inputs)) == "fail"

    def forge(run, shares, statement, source):
        """If keys encrypted labels, a gap stripped of both keys would be Δ."""
        gaps, receive = [], run.channel.receive_array

        def listen(label, *arguments):
            message = receive(label, *arguments)
            gaps.extend([message[:2].copy()] * (label == "share gaps"))
            return message

        def change(label, message):
            if label != "output labels":
                return message
            guess = gaps[0] ^ words(case.kept.keys[0, 0, 0] ^ case.kept.keys[0, 0, 1])
            return (np.frombuffer(message, np.uint64) ^ np.tile(guess, 2)).tobytes()

        run.channel.receive_array = listen
        protocol.modeler(cheaters.altered(run, change), shares, statement, source)

    assert caught(case, forge) == "verdict"


@pytest.mark.parametrize("point", [curve.IDENTITY, bytes(32), b"\xff" * 32, b"short"])
def test_a_commitment_that_is_no_point_is_refused(point):
    case = counted((15, 20), (15, 20))
    case.model = case.model.model_copy(update={"commitments": (case.opening.commitments[0], point)})
    assert caught(case, protocol.modeler) == "link"


def test_a_mask_commitment_that_is_no_point_is_refused():
    def change(label, message):
        return (2).to_bytes(32, "little") if label == "mask commitment" else message

    def modeler(run, *inputs):
        protocol.modeler(cheaters.altered(run, change), *inputs)

    assert caught(ONE_SHORT, modeler) == "link"


def test_a_weight_outside_its_range_cannot_be_linked(monkeypatch):
    case = Case(ONE_SHORT.answers, ONE_SHORT.levels, weights=(4096, 0))  # the wires would carry 0
    monkeypatch.setattr(linear, "Linear", lambda architecture, weights: case.opening)
    assert caught(case, protocol.modeler) == "equality"


@pytest.mark.parametrize("seed", range(3))
def test_altering_any_message_gives_an_abort_or_the_true_verdict(seed):
    rng, case = np.random.default_rng(seed), [ONE_SHORT, counted((15, 20), (12, 20))][seed % 2]
    messages = len(cheaters.rehearse(case.held, case.statement, case.modeler_source))
    verdicts = []
    for target in range(messages):
        position = itertools.count()

        def change(label, message, position=position, target=target):
            if next(position) == target:
                start = rng.integers(len(message))
                for place in range(start, min(start + 4**seed, len(message))):
                    message[place] ^= rng.integers(1, 256)
            return message

        def modeler(run, *inputs, change=change):
            protocol.modeler(cheaters.altered(run, change), *inputs)

        with contextlib.suppress(CheckFailedError):
            verdicts.append(case.certify(modeler))
    assert set(verdicts) <= {case.clear_verdict()}
    assert len(verdicts) <= 3 < messages  # only the half of a tree level that goes unread
