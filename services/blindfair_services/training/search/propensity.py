"""A logistic model of who is in each group, fitted to the first sum alone.

A group's sum of rows is the sufficient statistic of such a model. It only weighs people when a
candidate's acceptance rates are estimated: it is never stored, and it decides nothing. So it
reads proxy features too, which no candidate does.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair_services.training.instruments import Floats, Singles
from blindfair_services.training.search.features import RowNumbers
from blindfair_services.training.search.numerics import minimise, sigmoid, softplus
from blindfair_services.training.search.survey import Survey
from blindfair_services.training.tall import blocks

_LEAST_SHIFT = 0.5  # assumed of any group: its mean's squared distance from everyone's, whitened
_SCORE_SHIFT = 0.25  # and along the score, which is where a disparity comes from
_MOST_EXPLAINED = 0.9  # of a group's membership; at 1 its slopes would be infinite


@dataclass(frozen=True, repr=False)
class Propensities:
    weights: Singles  # (groups, fitted people); `weights @ decisions` estimates the groups' rates
    doubt: Floats  # the variance that noise leaves in each group's mean, per whitened direction


def fit_propensities(survey: Survey, rows: RowNumbers, wanted: NDArray[np.bool_]) -> Propensities:
    """Groups that are not `wanted` are taken to be like everyone else."""
    people, rank = len(survey.value_indicators.table), survey.whitener.rank
    weights = np.full((len(wanted), len(rows)), 1 / len(rows), np.float32)
    doubt = np.full(len(wanted), _SCORE_SHIFT)
    if not rank:
        return Propensities(weights, doubt)
    features = np.empty((len(rows), rank), np.float32)
    for block in blocks(features):
        features[block] = survey.whitener(survey.value_indicators.table[rows[block]])
    features -= features.mean(axis=0, dtype=np.float64)
    along = np.outer(survey.label_axis, survey.label_axis)

    for group in np.flatnonzero(wanted):
        proportion = float(np.clip(survey.sizes[group] / people, 1 / people, 1 - 1 / people))
        spread = proportion * (1 - proportion)
        # The group's mean less the others', and what noise and sampling add to it.
        shift = survey.sums[group] / (people * spread)
        blur = survey.errors(spread) / (people * spread) ** 2
        blur += np.eye(rank) / (len(rows) * spread)
        signal = max(shift @ shift - np.trace(blur) - math.sqrt(2 * np.sum(blur**2)), _LEAST_SHIFT)
        # As in discriminant analysis, slopes outgrow the shift as the group becomes separable.
        prior = signal / rank / (1 - min(spread * signal, _MOST_EXPLAINED)) ** 2
        widest = max(prior, _SCORE_SHIFT)
        shrink = (np.eye(rank) - along) / math.sqrt(prior) + along / math.sqrt(widest)
        chances = _chances(features, proportion, shift, shrink @ blur @ shrink)
        weights[group] = chances / chances.sum(dtype=np.float64)
        doubt[group] = (1 - proportion) ** 2 / (rank / np.trace(blur) + 1 / widest)
    return Propensities(weights, doubt)


def _chances(features: Singles, proportion: float, shift: Floats, ridge: Floats) -> Singles:
    """Each person's chance of being in the group. The loss is scaled to a curvature near 1."""
    spread = proportion * (1 - proportion)

    def logits(slopes: Floats) -> Singles:
        return features @ slopes[1:].astype(np.float32) + np.float32(slopes[0])

    def objective(slopes: Floats) -> tuple[float, Floats]:
        scores, tilt = logits(slopes), slopes[1:]
        chances = sigmoid(scores)
        loss = (softplus(scores).mean(dtype=np.float64) - proportion * slopes[0]) / spread
        gradient = np.r_[chances.mean() - proportion, chances @ features / len(features)] / spread
        gradient[1:] += ridge @ tilt - shift
        return float(loss + (ridge @ tilt / 2 - shift) @ tilt), gradient

    start = np.r_[math.log(proportion / (1 - proportion)), shift / (1 + np.diag(ridge))]
    return np.maximum(sigmoid(logits(minimise(objective, start, 1e-4))), np.float32(1e-9))
