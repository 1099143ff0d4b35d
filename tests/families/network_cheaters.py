"""Modelers that compute with another network than they committed to.

Each has the signature of `families.modeler_scores`. `NETWORK_CHEATERS` maps a name to the function
and to the one check that stands in its way. On the model of `example`, each changes some decision.
"""

from dataclasses import replace
from unittest import mock

import numpy as np

from blindfair.encoding import fit_encoding
from blindfair.families.networks.model import Network
from blindfair.families.networks.plain import Dense, build_network
from blindfair_services.families.link import LinkProver
from blindfair_services.families.networks import protocol

FIRST, SECOND, OUTPUT = range(3)


def example(table):
    """Favourable from a skill of 5 on. Income counts for a little.

    In each hidden layer, unit 0 speaks for the person and unit 1 against.
    """
    encoding = fit_encoding(table, ["income", "skill"])
    levels = encoding.levels(table)
    middle = encoding.design(levels)[:, 2].mean()
    layers = [
        Dense(np.array([[0, 0, 1.0], [1, -1, 0]]), np.array([-middle, middle, 0])),
        Dense(np.array([[1, 0], [0, 1], [0.01, 0]]), np.zeros(2)),
        Dense(np.array([[1.0], [-1]]), np.zeros(1)),
    ]
    return build_network(layers, encoding, levels, activation_bits=10)


def other_weight(network):
    return replace(network, weights=(*network.weights[:3], 0, *network.weights[4:]))


def other_cutoff(network):
    return replace(network, weights=(*network.weights[:-1], 1 << 21))


def opens_what_it_uses(change):
    def prover(evaluator, model, opening):
        used = change(Network.from_committed(model.architecture, opening.weights))
        opened = replace(opening, weights=used.committed_values())
        return protocol.NetworkProver(evaluator, model.architecture, opened)

    return prover


def opens_what_it_committed(change):
    def prover(evaluator, model, opening):
        def link(evaluator, numbers, _):
            return LinkProver(evaluator, numbers, opening)

        with mock.patch.object(protocol, "LinkProver", link):
            return opens_what_it_uses(change)(evaluator, model, opening)

    return prover


def moves_biases(index, *moves):
    def prover(evaluator, model, opening):
        cheater = protocol.NetworkProver(evaluator, model.architecture, opening)
        cheater._parameters[index][1][: len(moves)] += moves
        return cheater

    return prover


def multiplies_by_another_weight(index):
    def prover(evaluator, model, opening):
        cheater = protocol.NetworkProver(evaluator, model.architecture, opening)
        cheater._parameters[index][0][0, 0] += 1
        return cheater

    return prover


def raises_an_activation(index):
    """Its own share of one, for the first row alone."""

    def prover(evaluator, model, opening):
        cheater = protocol.NetworkProver(evaluator, model.architecture, opening)
        honest = cheater._hidden[index].activate

        def raised(*arguments):
            shares = honest(*arguments)
            shares[0, :1] += 1023
            return shares

        cheater._hidden[index].activate = raised
        return cheater

    return prover


def flips_a_sums_sign(evaluator, model, opening):
    """The error is half the ring, which an even factor would hide if the check were in the ring."""
    cheater = protocol.NetworkProver(evaluator, model.architecture, opening)
    honest, top = cheater._hidden[FIRST].activate, model.architecture.layers[FIRST].sum_bits - 1

    def flipped(shares, rho):
        shares[0, 0] ^= np.uint64(1 << top)
        return honest(shares, rho)

    cheater._hidden[FIRST].activate = flipped
    return cheater


NETWORK_CHEATERS = {
    "opens another weight": (opens_what_it_uses(other_weight), "opening"),
    "opens another output bias": (opens_what_it_uses(other_cutoff), "opening"),
    "feeds in another weight": (opens_what_it_committed(other_weight), "link"),
    "feeds in another output bias": (opens_what_it_committed(other_cutoff), "link"),
    "moves a bias in the first layer": (moves_biases(FIRST, 1 << 19), "intermediate"),
    "moves a bias in the second layer": (moves_biases(SECOND, 1 << 20), "intermediate"),
    "moves two biases that cancel": (moves_biases(FIRST, 1 << 19, -1 << 19), "intermediate"),
    "multiplies by another hidden weight": (multiplies_by_another_weight(SECOND), "intermediate"),
    "raises a first activation": (raises_an_activation(FIRST), "intermediate"),
    "flips a sum's sign": (flips_a_sums_sign, "intermediate"),
    "moves the output's bias": (moves_biases(OUTPUT, 1 << 21), "product"),
    "multiplies by another output weight": (multiplies_by_another_weight(OUTPUT), "product"),
    "raises a last activation": (raises_an_activation(SECOND), "product"),
}
