"""Neural networks: in the clear, and their protocol and challenge between two threads."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from benchmarks.pair import run_pair
from blindfair.crypto.commitment import Opening
from blindfair.encoding import fit_encoding, rows_as_text
from blindfair.errors import CheckFailedError
from blindfair.families.networks.architecture import HiddenLayers, NetworkArchitecture
from blindfair.families.networks.model import Network
from blindfair.families.networks.plain import Dense, build_network
from blindfair.families.opened import commit, opened
from blindfair.families.public import PACKED_BITS, Committed
from blindfair_services import families
from blindfair_services.challenges import protocol as challenge
from blindfair_services.engine.channel import Channel
from blindfair_services.families import link
from blindfair_services.families.networks import protocol
from tests.families.ensembles import people
from tests.families.network_cheaters import NETWORK_CHEATERS, example
from tests.families.secure import secure_scores
from tests.system import world

TABLE = people(150)
APPLICANTS = world.people(60)
EXAMPLE = example(APPLICANTS)
MODEL, OPENING = commit(EXAMPLE)
INPUTS = MODEL.architecture.read(APPLICANTS)
POOR, GOOD = {"income": "10", "skill": "0"}, {"income": "10", "skill": "6"}


def plain_score(network, row):
    """By the format's description, in Python's integers."""
    hidden, numbers = network.architecture.network, iter(network.weights)
    values = network.encoding.encode_row(row)[1:]
    for units, shift in zip((*hidden.units, 1), (*hidden.shifts, None), strict=True):
        products = [sum(next(numbers) * value for value in values) for _ in range(units)]
        sums = [product + next(numbers) for product in products]
        if shift is not None:
            values = [min(max(one >> shift, 0), 2**hidden.activation_bits - 1) for one in sums]
    return sums[0]


def architecture_of(units, shifts, activation_bits, **bits):
    hidden = HiddenLayers(activation_bits=activation_bits, units=units, shifts=shifts)
    return NetworkArchitecture(encoding=fit_encoding(TABLE, **bits), network=hidden)


def check_secure_scores(architecture, values, table, **options):
    opening = Opening.fresh(values)
    model = Committed(architecture=architecture, commitments=opening.commitments)
    network, inputs = opened(model, opening), architecture.read(table)
    wanted = [plain_score(network, row) for row in rows_as_text(table, architecture.encoding)]
    scores, failed = secure_scores(model, opening, inputs, **options)
    assert (scores.tolist(), network.scores(inputs).tolist(), failed) == (wanted, wanted, set())


@pytest.mark.parametrize(
    ("units", "shifts", "activation_bits", "weight_bits", "rows"),
    [
        ((1,), (0,), 1, 2, 1),
        ((7,), (12,), 9, 12, 65),
        ((9, 4, 5), (14, 11, 11), 8, 13, 130),
        ((5, 8), (19, 17), 16, 16, 64),
    ],
)
def test_any_committed_bits_pass_the_checks_and_give_the_plain_scores(
    units, shifts, activation_bits, weight_bits, rows
):
    rng = np.random.default_rng(rows)
    bits = {"weight_bits": weight_bits, "number_bits": max(8, weight_bits)}
    architecture = architecture_of(units, shifts, activation_bits, **bits)
    count = architecture.commitment_count
    values = [int.from_bytes(rng.bytes(32)) % (1 << PACKED_BITS) for _ in range(count)]
    check_secure_scores(architecture, values, people(rows, 1), step=70)


def random_network(rng, units, table=TABLE, **options):
    encoding = fit_encoding(table, number_bits=14)
    widths, levels = [len(encoding.terms) - 1, *units, 1], encoding.levels(table)
    layers = [
        Dense(rng.normal(size=(before, after)), rng.normal(size=after))
        for before, after in pairwise(widths)
    ]
    values = encoding.design(levels)[:, 1:]
    for weights, biases in layers:
        raw = values @ weights + biases
        values = raw.clip(0)
    cutoff = float(np.median(raw))
    return build_network(layers, encoding, levels, cutoff=cutoff, **options), raw[:, 0] - cutoff


def test_the_integer_network_follows_the_real_one_in_the_clear_and_in_secret():
    network, raw = random_network(np.random.default_rng(0), (70, 6), activation_bits=14)
    model = bf.Model.from_json(bf.Model.of(network).to_json())
    assert np.abs(model.decision_function(TABLE) - raw).max() < 0.01 * raw.std()
    assert opened(*commit(model.family)).weights == network.weights
    check_secure_scores(network.architecture, network.committed_values(), TABLE)


@pytest.mark.parametrize("signs", [(1, 1, 1), (1, -1, -1), (1, 1, -1), (-1, -1, -1)])
def test_the_most_extreme_weights_and_biases_do_not_overflow(signs):
    architecture = architecture_of((4, 4), (0, 0), 16, weight_bits=16, number_bits=16)
    weights = []
    for sign, layer in zip(signs, architecture.layers, strict=True):
        for bits, count in (layer.weight_bits, layer.inputs), (layer.bias_bits, 1):
            weights += [sign * (1 << bits - 1) - (sign > 0)] * count * layer.units
    network = Network(architecture=architecture, weights=tuple(weights))
    largest = pl.DataFrame({"age": [999, 0], "debt": [999.0, None], "job": ["cook", "pilot"]})
    check_secure_scores(architecture, network.committed_values(), largest)
    with pytest.raises(bf.InputError, match="does not fit"):
        replace(network, weights=(*weights[:-1], weights[-1] + signs[-1]))


@pytest.mark.parametrize(
    ("units", "shifts", "cause"),
    [
        ((4, 4), (0,), "one shift"),
        ((4,), (20,), "must fit within"),
        ((1024, 1024), (0, 0), "at most 131,072"),
        ((1025,), (0,), "1024"),
        ((), (), "at least 1"),
    ],
)
def test_a_malformed_public_part_is_refused(units, shifts, cause):
    with pytest.raises(bf.InputError, match=cause):
        architecture_of(units, shifts, 8)


def test_reasons_name_the_columns_that_cost_most_and_are_the_same_in_a_batch():
    rows = [{"income": "0", "skill": "1"}, {"income": "79", "skill": "4"}, GOOD]
    decided = [(one.reasons, one.method) for one in EXAMPLE.decide_rows(rows)]
    method = "points-below-average"
    assert decided == [(("skill", "income"), method), (("skill",), method), ((), None)]

    columns = [column.model_copy(update={"profile": None}) for column in EXAMPLE.encoding.columns]
    encoding = EXAMPLE.encoding.model_copy(update={"columns": tuple(columns)})
    bare = EXAMPLE.architecture.model_copy(update={"encoding": encoding})
    (unprofiled,) = replace(EXAMPLE, architecture=bare).decide_rows(rows[:1])
    assert unprofiled == (False, ("skill", "income"), "points-below-best")

    network, _ = random_network(np.random.default_rng(1), (9, 4), activation_bits=12)
    rows = rows_as_text(TABLE, network.encoding)
    assert network.decide_rows(rows) == [network.decide_rows([row])[0] for row in rows]


@pytest.mark.parametrize("name", NETWORK_CHEATERS)
def test_each_cheat_changes_a_decision_and_one_check_alone_catches_it(name, monkeypatch):
    prover, check = NETWORK_CHEATERS[name]
    if check == "opening":
        with pytest.raises(CheckFailedError, match="link"):
            secure_scores(MODEL, OPENING, INPUTS, prover=prover)
        monkeypatch.setattr(link, "check_opening", lambda *_: None)
    scores, failed = secure_scores(MODEL, OPENING, INPUTS, prover=prover)
    assert failed == {check} - {"opening"}
    assert ((scores >= 0) != EXAMPLE.decide(APPLICANTS)).any()


def test_one_check_for_a_whole_layer_would_miss_errors_that_cancel(monkeypatch):
    digest, (prover, _) = protocol._digest, NETWORK_CHEATERS["moves two biases that cancel"]
    monkeypatch.setattr(protocol, "_digest", lambda layers: digest([sum(one)] for one in layers))
    assert not secure_scores(MODEL, OPENING, INPUTS, prover=prover)[1]


def challenged(features, stated, **options):
    return run_pair(
        lambda run: challenge.modeler(run, MODEL, OPENING, stated),
        lambda run: challenge.regulator(run, MODEL, features),
        **options,
    )[1]


@pytest.mark.parametrize(("features", "favourable"), [(POOR, False), (GOOD, True)])
def test_a_challenge_verifies_the_true_decision_and_no_other(features, favourable):
    assert challenged(features, favourable) is favourable
    with pytest.raises(CheckFailedError, match="decision"):
        challenged(features, not favourable)


@pytest.mark.parametrize("name", ["feeds in another output bias", "raises a first activation"])
@pytest.mark.parametrize("stated", [False, True])
def test_a_cheater_fails_a_challenge_whatever_it_states(name, stated, monkeypatch):
    monkeypatch.setattr(families, "modeler_scores", NETWORK_CHEATERS[name][0])
    with pytest.raises(CheckFailedError, match="decision"):
        challenged(POOR, stated)


def test_the_modeler_sends_nothing_that_depends_on_a_label():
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
