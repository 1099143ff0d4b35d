"""Modelers that compute with other trees than they committed to.

Each has the signature of `families.modeler_scores`. `TREE_CHEATERS` maps a name to the function and
to the one check that stands in its way. On the model of `example`, each makes some score wrong.
"""

from dataclasses import replace
from unittest import mock

import numpy as np

from blindfair.families.trees.model import Ensemble, switches_of
from blindfair.families.trees.plain import Cut, build_ensemble
from blindfair_services.families.link import LinkProver
from blindfair_services.families.trees import protocol


def example(table):
    """Favourable from a skill of 5 on. Income counts for a little."""
    by_income = Cut("income", 40, -1.0, -0.9, True)
    plain = [Cut("skill", 4.5, by_income, 1.0, True), Cut("skill", 7.5, 0.0, 0.2, True)]
    return build_ensemble(plain, table)


def other_test(family):
    """The root asks what the last node does."""
    return replace(family, tests=(family.tests[-1], *family.tests[1:]))


def other_leaf(family):
    return replace(family, weights=(-family.weights[0], *family.weights[1:]))


def other_cutoff(family):
    return replace(family, weights=(*family.weights[:-1], 20_000))


def changed(model, opening, change):
    return change(Ensemble.from_committed(model.architecture, opening.weights))


def opens_what_it_uses(change):
    def prover(evaluator, model, opening):
        values = changed(model, opening, change).committed_values()
        return protocol.TreeProver(evaluator, model.architecture, replace(opening, weights=values))

    return prover


def opens_what_it_committed(change):
    def prover(evaluator, model, opening):
        def link(evaluator, numbers, _):
            return LinkProver(evaluator, numbers, opening)

        with mock.patch.object(protocol, "LinkProver", link):
            return opens_what_it_uses(change)(evaluator, model, opening)

    return prover


def sets_its_own_switches(evaluator, model, opening):
    prover = protocol.TreeProver(evaluator, model.architecture, opening)
    prover._routing._settings = switches_of(model.architecture).settings(
        changed(model, opening, other_test).tests
    )
    return prover


def flips_a_test_bit(evaluator, model, opening):
    prover = protocol.TreeProver(evaluator, model.architecture, opening)
    start = prover._routing.start

    def start_and_flip(rows):
        start(rows)
        prover._routing._shares[0, 0] ^= 1  # the root's, in the chunk's first row

    prover._routing.start = start_and_flip
    return prover


def multiplies_by_another_leaf(evaluator, model, opening):
    prover = protocol.TreeProver(evaluator, model.architecture, opening)
    prover._deltas = -prover._deltas
    return prover


def adds_another_cutoff(evaluator, model, opening):
    prover = protocol.TreeProver(evaluator, model.architecture, opening)
    honest = prover.score_shares
    prover.score_shares = lambda rows: honest(rows) + np.uint64(100_000)
    return prover


def raises_one_score(evaluator, model, opening):
    prover = protocol.TreeProver(evaluator, model.architecture, opening)
    honest = prover.score_shares

    def raised(rows):
        shares = honest(rows)
        shares[0] += np.uint64(1 << prover._width - 2)
        return shares

    prover.score_shares = raised
    return prover


TREE_CHEATERS = {
    "opens another test": (opens_what_it_uses(other_test), "opening"),
    "opens another leaf": (opens_what_it_uses(other_leaf), "opening"),
    "opens another cut-off": (opens_what_it_uses(other_cutoff), "opening"),
    "feeds in another test": (opens_what_it_committed(other_test), "link"),
    "feeds in another leaf": (opens_what_it_committed(other_leaf), "link"),
    "feeds in another cut-off": (opens_what_it_committed(other_cutoff), "link"),
    "sets its own switches": (sets_its_own_switches, "intermediate"),
    "flips a test bit": (flips_a_test_bit, "intermediate"),
    "multiplies by another leaf": (multiplies_by_another_leaf, "product"),
    "adds another cut-off": (adds_another_cutoff, "product"),
    "raises one score": (raises_one_score, "product"),
}
