"""Run sealed training between two threads."""

import numpy as np

from blindfair_services.protocols import sealed
from tests.pair import run_pair, share_answers


def train(terms, answers, encoding, levels, labels, plan, rho=None, groupings=()):
    groupings = terms.groupings(groupings)
    ours, theirs = share_answers(terms, answers, np.random.default_rng())
    model, _ = run_pair(
        lambda run: sealed.modeler(run, ours.bits, groupings, encoding, levels, labels, plan, rho),
        lambda run: sealed.regulator(run, theirs.bits, groupings, len(encoding.terms), plan, rho),
    )
    return model


def logits(model):
    """The integer model's θ, over its encoding's design."""
    return np.array(model.weights) * model.scale * 2**model.encoding.number_bits
