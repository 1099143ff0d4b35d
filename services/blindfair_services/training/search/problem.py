"""One fit under bounds on the groups' gaps, by an augmented Lagrangian.

A gap is the logarithm of one group's acceptance rate over another's, as the propensity model
estimates them. The loss is a smoothed count of errors. The logistic loss is mixed in, which keeps
the problem well behaved; on its own it gives up more accuracy for the same p%.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from blindfair.logistic import gram
from blindfair_services.training.instruments import Floats, Singles
from blindfair_services.training.search.learners.base import Basis
from blindfair_services.training.search.numerics import minimise, sigmoid, softplus

_PENALTY = 2  # error rate per squared excess of a gap
_MIX = 0.15  # of the logistic loss in the objective,
_MIX_FOR_TERMS = 10  # and this much more for each coefficient a row
_SMOOTHING = (0.05, 0.5)  # decisions are smoothed over a fifth of the scores' spread, within these
_FEW_ACCEPTED = 2  # people added to each rate, so that a gap is defined when nobody is accepted
_FLATTEST = 0.02  # the least curvature assumed of a row, as the bounds may move it to the cut-off
_WIDEST_CUTOFF = 6  # logits


@dataclass(frozen=True, repr=False)
class Comparisons:
    """The rates that the rules compare: one for each group and each rule's rows."""

    weights: Singles  # (rates, fitted people); each row adds up to 1
    allowed: Floats  # (rates, rates): the gap that the rule allows, or 0 if they are not compared


class Problem:
    """Works in steps from the logistic fit, along axes in which its loss is round.

    Each solution starts from the one before. Bounds and gaps are in units of what a rule allows.
    """

    def __init__(
        self, basis: Basis, labels: NDArray[np.bool_], compared: Comparisons, rate: float | None
    ) -> None:
        self._design, self._weights, self._allowed = (
            basis.design,
            compared.weights,
            compared.allowed,
        )
        self._pairs = compared.allowed > 0
        self._labels = labels.astype(np.float32)
        self._signs = 1 - 2 * self._labels
        # With few rows for each term, a count of errors overfits sooner than the logistic loss.
        self._mix = _MIX + _MIX_FOR_TERMS * basis.freedom / len(labels)
        self._ridge = self._mix * basis.ridge

        # At a fixed approval rate, the cut-off says what a wrong rejection must be worth.
        self._rate, self._start, self._favour = rate, basis.start.copy(), 1.0
        if rate is not None:
            cutoff = float(np.quantile(self._scores(basis.start), 1 - rate))
            self._start[0] -= cutoff
            self._favour = math.exp(-np.clip(cutoff, -_WIDEST_CUTOFF, _WIDEST_CUTOFF))
        self._aim = _log_odds(rate or 0.5)

        scores = self._scores(self._start)
        self._sharpness = 1 / float(np.clip(scores.std() / 5, *_SMOOTHING))
        chances = sigmoid(scores)
        curvature = gram(self._design, chances * (1 - chances) + _FLATTEST)
        curvature += np.diag(1e-4 * np.diag(curvature) + basis.ridge)
        self._axes, self._lowest = _axes(
            curvature * (0.5 + self._mix), basis.directions, self._start
        )

        self._step = np.zeros(len(self._start))
        self._multipliers = np.zeros(self._pairs.shape)
        self._measure(self._start)
        self._reversal = np.zeros(self._pairs.shape)

    def unconstrained(self) -> tuple[Floats, float]:
        """The best coefficients under no bound, and their widest gap. Call this first."""
        theta = self.solve(1e6)
        gaps = np.divide(self._gaps, self._allowed, out=self._gaps * 0, where=self._pairs)
        widest = float(gaps.max(initial=0))
        self._reversal = self._gaps / max(widest, 1e-9)
        return theta, widest

    def solve(self, bound: float, favour: float = 1) -> Floats:
        """The best coefficients whose gaps keep, or nearly keep, to `bound`.

        `favour` is what a wrong rejection costs, in wrong acceptances.
        """
        # The propensities may understate gaps, so a bound below zero reverses a part of each.
        bounds = max(bound, 0) * self._allowed + min(bound, 0) * self._reversal
        slack = bounds - self._correction - self._multipliers
        costs = 1 + np.float32(favour * self._favour - 1) * self._labels
        costs /= costs.mean()
        self._step = minimise(
            lambda step: self._objective(step, slack, costs), self._step, 2e-6, self._lowest
        )
        theta: Floats = self._start + self._axes @ self._step
        if self._rate is not None:
            scores = self._scores(theta)
            self._aim -= _log_odds(float(np.mean(scores >= 0))) - _log_odds(self._rate)
            theta[0] -= np.quantile(scores, 1 - self._rate)
        self._measure(theta)
        self._multipliers = np.maximum(self._multipliers + self._gaps - bounds, 0) * self._pairs
        return theta

    def greatest_favour(self, theta: Floats) -> float:
        """Roughly the `favour` beyond which a model is little better than a constant decision."""
        scores = self._scores(theta)
        constant = max(self._labels.mean(), 1 - self._labels.mean())
        drops = np.linspace(0.2, 2, 10)  # of the cut-off, in logits
        leads = [np.mean((scores >= -drop) == self._labels) - constant for drop in (0, *drops)]
        spent = [drop for drop, lead in zip(drops, leads[1:], strict=True) if lead < leads[0] / 4]
        return math.exp(min(spent, default=drops[-1]))

    def _scores(self, theta: Floats) -> Singles:
        return self._design @ theta.astype(np.float32)

    def _rates(self, decisions: Singles) -> Floats:
        return np.asarray(self._weights @ decisions, np.float64) + _FEW_ACCEPTED / len(decisions)

    def _gaps_of(self, rates: Floats) -> Floats:
        logs = np.log(rates)
        return np.asarray((logs[:, None] - logs) * self._pairs)

    def _measure(self, theta: Floats) -> None:
        """The gaps of real decisions, and how far smoothing puts them off."""
        scores = self._scores(theta)
        self._gaps = self._gaps_of(self._rates((scores >= 0).astype(np.float32)))
        smoothed = self._gaps_of(self._rates(sigmoid(self._sharpness * scores)))
        self._correction = self._gaps - smoothed

    def _objective(self, step: Floats, slack: Floats, costs: Singles) -> tuple[float, Floats]:
        theta = self._start + self._axes @ step
        scores = self._scores(theta)
        soft = sigmoid(self._sharpness * scores)
        slope = self._sharpness * soft * (1 - soft)

        rates = self._rates(soft)
        excess = np.maximum(self._gaps_of(rates) - slack, 0) * self._pairs
        pull = 2 * _PENALTY * (excess.sum(axis=1) - excess.sum(axis=0)) / rates
        by_decision = pull.astype(np.float32) @ self._weights
        value = _PENALTY * np.sum(excess**2)
        if self._rate is not None:
            rate = _inside(float(soft.mean(dtype=np.float64)))
            off = _log_odds(rate) - self._aim
            value += _PENALTY * off**2
            by_decision += 2 * _PENALTY * off / (rate * (1 - rate) * len(scores))

        errors = self._signs * soft + self._mix * (softplus(scores) - self._labels * scores)
        by_error = self._signs * slope + self._mix * (sigmoid(scores) - self._labels)
        by_score = by_decision * slope + costs * by_error / len(scores)
        ridge = self._ridge * theta
        value += (costs * errors).mean(dtype=np.float64) + ridge @ theta / 2
        return float(value), (by_score @ self._design + ridge) @ self._axes


def _axes(
    curvature: Floats, directions: NDArray[np.int64], start: Floats
) -> tuple[Floats, Floats | None]:
    """Axes for steps, and how far back along each a step may go.

    A coefficient with a sign keeps an axis to itself, so that its bound is a bound on one step.
    """
    free, signed = np.flatnonzero(directions == 0), np.flatnonzero(directions)
    axes, among_free = np.zeros_like(curvature), np.ix_(free, free)
    root = linalg.cholesky(curvature[among_free])
    axes[among_free] = linalg.solve_triangular(root, np.eye(len(free)))
    if not len(signed):
        return axes, None
    across = curvature[np.ix_(free, signed)]
    following = -linalg.cho_solve((root, False), across)
    scale = directions[signed] / np.sqrt(curvature[signed, signed] + (across * following).sum(0))
    axes[signed, signed], axes[np.ix_(free, signed)] = scale, following * scale
    lowest = np.full(len(start), -np.inf)
    lowest[signed] = -start[signed] / scale
    return axes, lowest


def _inside(proportion: float) -> float:
    return min(max(proportion, 1e-4), 1 - 1e-4)


def _log_odds(proportion: float) -> float:
    return math.log(_inside(proportion) / (1 - _inside(proportion)))
