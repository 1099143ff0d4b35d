"""Candidate models, from the unconstrained one to one that slightly overcorrects.

A gap is the logarithm of one group's acceptance rate over another's, as the helper model
estimates them. Each candidate minimises a smoothed count of errors under a bound on every gap,
by an augmented Lagrangian that starts from the candidate before. The logistic loss is mixed in,
which keeps the problem well behaved; on its own it gives up more accuracy for the same p%.

A few lenient candidates follow, which accept more people than accuracy asks for. High rates have
a steadier ratio, so these can meet the rule where noise hides the way to equal rates. Where
accurate models accept too few people for any margin, half of all candidates are lenient.
"""

import copy
import math

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from blindfair import logistic
from blindfair_services.protocols.targeted.numerics import Singles, minimise, sigmoid, softplus
from blindfair_services.protocols.targeted.releases import CANDIDATES, Floats

_PENALTY = 2  # error rate per squared excess of a gap
_APPROACH = 5  # candidates on the way to the rule; the others lie closer together, beyond it
_FAVOURS = (1.5, 2.2, 3.3, 5)  # what a wrong rejection costs a lenient candidate, in errors
_FEW_ACCEPTED = 2  # people added to each rate, so that a gap is defined when nobody is accepted
_RARE = 1 / 8  # an acceptance rate below this is low enough to be the obstacle
_WIDEST = 0.12  # the further share of people that may then be accepted
_RUNGS = 4  # acceptance rates that are then tried, with three candidates each


def trace(
    design: Floats,
    labels: NDArray[np.bool_],
    start: Floats,
    weights: Singles,
    grouping: NDArray[np.int64],
    rule: float,
    steady: float,
) -> tuple[list[Floats], list[Floats]]:
    """Coefficients of the path's candidates, and of the lenient ones.

    `start` is the unconstrained fit. `weights` are the helper's, one row a group. From an
    acceptance rate of `steady`, equal rates would meet the rule with a margin.
    """
    if not len(weights) or not rule:
        return [start], []
    problem = _Problem(design, labels, start, weights, grouping)
    allowed = -math.log(rule / 100)
    needed = min(allowed, float(problem.gaps.max()))
    scores = design @ start
    acceptance = float(np.mean(scores >= 0))
    if labels.any() and acceptance < min(_RARE, 2 * steady):  # equal rates tend to halve it
        on_path, even = _tighten(problem, needed, CANDIDATES - 3 * _RUNGS)
        top = min(1.8 * steady, acceptance + _WIDEST)
        shares = np.geomspace(max(top / 2.5, 1.2 * acceptance), max(top, 1.6 * acceptance), _RUNGS)
        favours = np.exp(np.clip(-np.quantile(scores, 1 - shares), 0.1, 6))
        return on_path, _widen(even, allowed, favours)

    on_path, even = _tighten(problem, needed, CANDIDATES - len(_FAVOURS))
    lenient, least_lift = [], problem.lift(start) / 2
    for favour in _FAVOURS:
        theta = even.solve(needed / 4, favour)
        if problem.lift(theta) <= least_lift:
            break
        lenient.append(problem.calibrated(theta))
    return on_path, lenient


def _tighten(problem: "_Problem", needed: float, count: int) -> tuple[list[Floats], "_Problem"]:
    """The path, and the problem as it stood where rates were nearest to even."""
    widest = float(problem.gaps.max())
    approach = min(math.ceil((widest - needed) / 0.04), _APPROACH)
    bounds = np.r_[
        np.linspace(widest, needed, approach, endpoint=False),
        np.linspace(needed, -0.1 - 0.1 * widest, count - approach),
    ]
    # Close candidates are nearly on a line, so every other one is interpolated.
    solved = sorted({0, *range(approach), *range(count - 1, approach - 1, -2)})
    knots, even = [problem.start], problem
    for bound in bounds[solved[1:]]:
        knots.append(problem.solve(bound))
        if bound >= 0:
            even = copy.copy(problem)
    blend = np.array([np.interp(range(count), solved, unit) for unit in np.eye(len(solved))])
    return [problem.start, *map(problem.calibrated, blend.T[1:] @ np.array(knots))], even


def _widen(problem: "_Problem", allowed: float, favours: Floats) -> list[Floats]:
    """For each favour, a short path across even rates, along which the second sum can steer."""
    lenient = []
    for favour in favours:
        short = problem.solve(allowed / 4, favour)
        past = copy.copy(problem).solve(-allowed / 2, favour)
        lenient += [short, (short + past) / 2, past]
    return [problem.calibrated(theta) for theta in lenient]


class _Problem:
    """Works in steps from `start`, along axes in which the logistic loss is round."""

    def __init__(
        self,
        design: Floats,
        labels: NDArray[np.bool_],
        start: Floats,
        weights: Singles,
        grouping: NDArray[np.int64],
    ) -> None:
        self.start, self.weights = start, weights / weights.sum(axis=1, keepdims=True)
        self.pairs = grouping[:, None] == grouping
        self.design = design.astype(np.float32)
        self.labels = labels.astype(np.float32)
        self.signs = 1 - 2 * self.labels
        # With few rows for each term, a count of errors overfits sooner than the logistic loss.
        self.mix = 0.1 + 10 * len(start) / len(labels)

        scores = self._scores(start)
        # Decisions are smoothed over a fifth of the scores' spread, and at most half a logit.
        self.sharpness = 1 / float(np.clip(scores.std() / 5, 0.05, 0.5))
        chances = sigmoid(scores)
        rooted = self.design * np.sqrt(chances * (1 - chances) + 0.02)[:, None]
        curvature = (rooted.T @ rooted).astype(float) / len(design)
        curvature += np.diag(1e-4 * np.diag(curvature) + logistic.RIDGE)
        root = linalg.cholesky(curvature * (0.5 + self.mix))
        self.axes = linalg.solve_triangular(root, np.eye(len(start)))

        self.step = np.zeros(len(start))
        self.multipliers = np.zeros(self.pairs.shape)
        self._measure(start)
        self.reversal = self.gaps / max(float(self.gaps.max()), 1e-9)

    def solve(self, bound: float, favour: float = 1) -> Floats:
        """The best coefficients whose gaps keep, or nearly keep, to `bound`."""
        # The helper may understate gaps, so a bound below zero reverses a part of each.
        bounds = max(bound, 0) + min(bound, 0) * self.reversal
        slack = bounds - self.correction - self.multipliers
        costs = 1 + (favour - 1) * self.labels
        costs /= costs.mean()
        self.step = minimise(lambda step: self._objective(step, slack, costs), self.step, 2e-6)
        theta: Floats = self.start + self.axes @ self.step
        self._measure(theta)
        self.multipliers = np.maximum(self.multipliers + self.gaps - bounds, 0) * self.pairs
        return theta

    def lift(self, theta: Floats) -> float:
        """Accuracy on the fitted rows, beyond that of giving everyone the same decision."""
        right = (self._scores(theta) >= 0) == self.labels
        return float(right.mean() - 0.5 - abs(self.labels.mean() - 0.5))

    def calibrated(self, theta: Floats) -> Floats:
        """The same decisions, scaled so that scores are logits again."""
        scores, factor = self._scores(theta), 0.0
        for _ in range(6):
            chances = sigmoid(factor * scores)
            curvature = float((chances * (1 - chances) * scores) @ scores)
            factor += float((self.labels - chances) @ scores) / (curvature + 1e-6)
        return theta * min(max(factor, 0.01), 1)

    def _scores(self, theta: Floats) -> Singles:
        return self.design @ theta.astype(np.float32)

    def _rates(self, decisions: Singles) -> Floats:
        return np.asarray(self.weights @ decisions, np.float64) + _FEW_ACCEPTED / len(decisions)

    def _gaps(self, rates: Floats) -> Floats:
        logs = np.log(rates)
        return np.asarray((logs[:, None] - logs) * self.pairs)

    def _measure(self, theta: Floats) -> None:
        """The gaps of real decisions, and how far smoothing puts them off."""
        scores = self._scores(theta)
        self.gaps = self._gaps(self._rates((scores >= 0).astype(np.float32)))
        self.correction = self.gaps - self._gaps(self._rates(sigmoid(self.sharpness * scores)))

    def _objective(self, step: Floats, slack: Floats, costs: Singles) -> tuple[float, Floats]:
        theta = self.start + self.axes @ step
        scores = self._scores(theta)
        soft = sigmoid(self.sharpness * scores)
        slope = self.sharpness * soft * (1 - soft)

        rates = self._rates(soft)
        excess = np.maximum(self._gaps(rates) - slack, 0) * self.pairs
        pull = 2 * _PENALTY * (excess.sum(axis=1) - excess.sum(axis=0)) / rates
        by_score = pull.astype(np.float32) @ self.weights * slope

        errors = self.signs * soft + self.mix * (softplus(scores) - self.labels * scores)
        by_error = self.signs * slope + self.mix * (sigmoid(scores) - self.labels)
        by_score += costs * by_error / len(scores)
        loss = (costs * errors).mean(dtype=np.float64)

        ridge = self.mix * logistic.RIDGE * theta
        value = loss + _PENALTY * np.sum(excess**2) + ridge @ theta / 2
        return float(value), (by_score @ self.design + ridge) @ self.axes
