"""The modeler's search for a model. All that it sees of people's answers is two noisy sums.

1. Group sums of whitened features give a helper model of who is in each group.
2. With it, a path of candidates is fitted under ever tighter bounds on the ratio of rates.
3. Group sums of the candidates' decisions correct what the helper got wrong.
4. The most accurate candidate that meets the rule with a margin is chosen, or else the best bet.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair import logistic
from blindfair.documents.frontier import Frontier
from blindfair.documents.terms import Grouping, Policy
from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair_services.protocols.targeted import advice, path, rates
from blindfair_services.protocols.targeted.helper import fit_helper
from blindfair_services.protocols.targeted.releases import (
    NoisySums,
    clear_of_noise,
    grouping_of,
    largest_two,
    release,
)
from blindfair_services.protocols.targeted.review import Review
from blindfair_services.protocols.whitening import blocks, whiten

_HELD_OUT = 8  # one label in so many is kept out of the fit
_SAMPLE_ROWS = 1 << 17  # fitting on more gains next to nothing; the sums still cover everyone
_SAMPLE_CELLS = 1 << 25


def train(
    noisy_sums: NoisySums,
    groupings: Sequence[Grouping],
    encoding: Encoding,
    levels: NDArray[np.uint16],
    labels: NDArray[np.bool_],
    policy: Policy,
    rho: float,
) -> tuple[Model, Frontier]:
    people, terms = levels.shape
    if people < 2 or len(labels) != people:
        raise InputError("Training needs at least two rows, and one label for each row.")
    order = np.random.default_rng(0).permutation(people)  # no secret: tables often come sorted
    sample = order[: min(_SAMPLE_ROWS, _SAMPLE_CELLS // terms)]
    fitted, held_out = np.split(order, [min(people - 1 - people // _HELD_OUT, len(sample))])
    grouping = grouping_of(groupings)

    rows = whiten(levels)
    first = release(noisy_sums, rows, groupings, rho)
    steered = clear_of_noise(first.sizes, first.size_error, grouping, policy.min_group, 0.5)
    steered |= largest_two(first.sizes, grouping)
    rows, design = rows[sample], encoding.design(levels[sample])
    start = logistic.fit(design[: len(fitted)], labels[fitted])
    helper = fit_helper(rows, design @ start, people, first, steered)

    # Held-out rows stay out of the bounds too, or they would be the cheapest rows to sacrifice.
    weights = helper.weights[steered, : len(fitted)]
    steady = rates.steady_acceptance(first, steered, policy.rule)
    fitting = design[: len(fitted)], labels[fitted], start
    on_path, lenient = path.trace(*fitting, weights, grouping[steered], policy.rule, steady)
    models = [Model.from_logits(encoding, theta) for theta in on_path + lenient]
    decisions = _decisions(models, levels)
    acceptance = decisions.mean(axis=0)

    rows, step = rates.decision_rows(decisions)
    second = release(noisy_sums, rows, groupings, rho)
    found = rates.estimate(first, second, step, acceptance, helper, decisions[sample])
    found = found.discounted(acceptance, terms * people / len(fitted))

    review = Review(groupings, policy, found, people)
    candidates = review.candidates(decisions[held_out] == labels[held_out, None], acceptance)
    chosen, shown = review.choose(candidates, len(on_path))
    constant = 0.5 + abs(float(labels[held_out].mean()) - 0.5)
    return models[chosen], Frontier(
        rule=policy.rule,
        people=people,
        rho=rho,
        groupings=tuple(grouping.name for grouping in groupings),
        chosen=shown.index(chosen),
        met=review.met(candidates[chosen]),
        warnings=tuple(advice.warnings(review, chosen, candidates[chosen], constant)),
        candidates=tuple(candidates[place] for place in shown),
    )


def _decisions(models: Sequence[Model], levels: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Every model's decisions at once. Scores have at most 40 bits, so doubles are exact."""
    shifts = [term.shift for term in models[0].encoding.terms]
    weights = (np.array([model.weights for model in models]) << shifts).T.astype(float)
    return np.concatenate([levels[block].astype(float) @ weights >= 0 for block in blocks(levels)])
