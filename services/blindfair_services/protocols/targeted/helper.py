"""A logistic model of who is in each group, fitted to noisy sums alone.

A group's sum of rows is the sufficient statistic of such a model. It only weighs people when a
candidate's acceptance rates are estimated: it is never stored, and it decides nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair_services.protocols.targeted.numerics import Singles, minimise, sigmoid, softplus
from blindfair_services.protocols.targeted.releases import Floats, Release

_LEAST_SHIFT = 0.5  # assumed of any group: its mean's squared distance from everyone's, whitened
_SCORE_SHIFT = 0.25  # and along the score, which is where a disparity comes from


@dataclass(frozen=True, repr=False)
class Helper:
    weights: Singles  # (groups, sampled people); `weights @ decisions` estimates the groups' rates
    doubt: Floats  # the variance that noise leaves in each group's mean, per whitened direction
    sampled_share: float


def fit_helper(
    rows: NDArray[np.int16], scores: Floats, people: int, first: Release, wanted: NDArray[np.bool_]
) -> Helper:
    """`rows` are a random sample of the summed rows, and `scores` their unconstrained scores.

    Groups that are not `wanted` are taken to be like everyone else.
    """
    used = rows[:, 1:].any(axis=0)
    features, sums = rows[:, 1:][:, used].astype(np.float32), first.sums[:, used]
    weights = np.full((len(sums), len(rows)), 1 / len(rows), np.float32)
    rank = features.shape[1]
    doubt = np.full(len(sums), 1 / max(rank, 1))
    if not rank:
        return Helper(weights, doubt, len(rows) / people)
    features -= features.mean(axis=0, dtype=np.float64)
    unit = math.sqrt(np.square(features).mean(dtype=np.float64)) or 1
    features /= unit
    along = (scores - scores.mean()).astype(np.float32) @ features
    along = along.astype(float) / (float(np.linalg.norm(along)) or 1)

    for group in np.flatnonzero(wanted):
        share = float(np.clip(first.sizes[group] / people, 1 / people, 1 - 1 / people))
        spread = share * (1 - share)
        # The group's mean less the others', and what noise and sampling add to each coordinate.
        shift = sums[group] / unit / (people * spread)
        blur = (first.sum_error / unit / (people * spread)) ** 2 + 1 / (len(rows) * spread)
        signal = max(shift @ shift - blur * (rank + math.sqrt(2 * rank)), _LEAST_SHIFT)
        # As in discriminant analysis, slopes outgrow the shift as the group becomes separable.
        prior = signal / rank / (1 - min(spread * signal, 0.9)) ** 2
        eased = max(blur / prior - blur / _SCORE_SHIFT, 0)
        ridge = blur / prior * np.eye(rank) - eased * np.outer(along, along)
        chances = _chances(features, share, shift, ridge)
        weights[group] = chances / chances.sum(dtype=np.float64)
        doubt[group] = (1 - share) ** 2 / (1 / blur + 1 / max(prior, _SCORE_SHIFT))
    return Helper(weights, doubt, len(rows) / people)


def _chances(features: Singles, share: float, shift: Floats, ridge: Floats) -> Singles:
    """Each person's chance of being in the group. The loss is scaled to a curvature near 1."""
    spread = share * (1 - share)

    def logits(slopes: Floats) -> Singles:
        return features @ slopes[1:].astype(np.float32) + np.float32(slopes[0])

    def objective(slopes: Floats) -> tuple[float, Floats]:
        scores, tilt = logits(slopes), slopes[1:]
        chances = sigmoid(scores)
        loss = (softplus(scores).mean(dtype=np.float64) - share * slopes[0]) / spread
        gradient = np.r_[chances.mean() - share, chances @ features / len(features)] / spread
        gradient[1:] += ridge @ tilt - shift
        return float(loss + (ridge @ tilt / 2 - shift) @ tilt), gradient

    start = np.r_[math.log(share / (1 - share)), shift / (1 + np.diag(ridge))]
    return np.maximum(sigmoid(logits(minimise(objective, start, 1e-4))), np.float32(1e-9))
