"""Run sealed training between two threads."""

import numpy as np

from benchmarks.pair import run_pair, share_answers
from blindfair_services.training import sealed
from blindfair_services.training.signed_sums import SumLayout


def train(terms, answers, encoding, levels, labels, plan, rho=None, groupings=()):
    groupings = terms.groupings(groupings)
    ours, theirs = share_answers(terms, answers, np.random.default_rng())
    columns = sealed.columns_for(encoding, noisy=rho is not None)
    layout = SumLayout(groupings, len(labels), (columns,), rho)
    model, _ = run_pair(
        lambda run: sealed.modeler(run, ours, layout, encoding, levels, labels, plan),
        lambda run: sealed.regulator(run, theirs, layout, len(encoding.terms), plan),
    )
    return model


def logits(model):
    """The integer model's θ, over its encoding's design."""
    return np.array(model.weights) * model.scale * 2**model.encoding.number_bits
