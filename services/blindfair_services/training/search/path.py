"""Candidate models, from the unconstrained one to one that slightly overcorrects.

Unless an approval rate is asked for, a few lenient candidates follow, which accept more people
than accuracy asks for. High rates have a steadier ratio, so these can meet the rule where noise
hides the way to equal rates.
"""

import copy
import math

import numpy as np
from numpy.typing import NDArray

from blindfair_services.training.instruments import Floats, Singles
from blindfair_services.training.search.problem import Comparisons, Problem
from blindfair_services.training.search.propensity import Propensities
from blindfair_services.training.search.task import Task

_APPROACH = 4  # candidates on the way to the rule
_NEAR = (7, 37)  # from there on, so many are fitted, and so many interpolated along them
_LENIENT = (4, 8)  # the same for the levels of leniency, each of which gives three candidates
_PAST_EVEN = 0.4  # the path ends this far beyond equal rates, and a tenth of the first gap more
_NARROWEST = 0.05  # gaps are measured in what a rule allows, which is nothing at 100%


def comparisons(
    task: Task, propensities: Propensities, steered: NDArray[np.bool_], grouping: NDArray[np.int64]
) -> Comparisons:
    """The rates to compare among the `steered` groups.

    `grouping` says which grouping each group is in.
    """
    weights: list[Singles] = [np.empty((0, len(task.fitted)), np.float32)]
    pools: list[int] = []
    allowed: list[float] = []
    for place, rule in enumerate(task.goal.ratio_rules):
        counted = propensities.weights[steered] * task.rows(rule.rows)[task.fitted]
        if rule.percent and counted.any():
            weights.append(counted / counted.sum(axis=1, keepdims=True))
            pools += list(grouping[steered] + place * len(grouping))
            allowed += [max(-math.log(rule.percent / 100), _NARROWEST)] * len(counted)
    return Comparisons(np.vstack(weights), np.equal.outer(pools, pools) * np.array(allowed))


def trace(problem: Problem, *, lenient: bool) -> list[Floats]:
    """The candidates' coefficients. The first are unconstrained."""
    free, widest = problem.unconstrained()
    if not widest:
        return [free]
    needed = min(widest, 1)
    steps = min(math.ceil(5 * (widest - needed)), _APPROACH)
    approach = [problem.solve(b) for b in np.linspace(widest, needed, steps, endpoint=False)[1:]]
    near: list[Floats] = []
    for bound in np.linspace(needed, -_PAST_EVEN - widest / 10, _NEAR[0]):
        near.append(problem.solve(bound))
        if bound >= 0:
            even, last_even = copy.copy(problem), near[-1]
    found = [free, *approach, *_along(near, _NEAR[1])]
    if not lenient:
        return found

    # At each level, a short path across even rates, along which the second sum can steer.
    short, past = [last_even], [near[-2]]
    for favour in np.geomspace(1, even.greatest_favour(last_even), _LENIENT[0] + 1)[1:]:
        short.append(even.solve(needed / 3, favour))
        past.append(copy.copy(even).solve(-_PAST_EVEN / 2, favour))
    levels = zip(_along(short, _LENIENT[1] + 1)[1:], _along(past, _LENIENT[1] + 1)[1:], strict=True)
    return found + [theta for ends in levels for theta in _along(list(ends), 3)]


def _along(knots: list[Floats], count: int) -> list[Floats]:
    """Evenly spaced points on the line through the knots. Close fits are nearly on it."""
    places, known = np.linspace(0, len(knots) - 1, count), range(len(knots))
    blend = np.array([np.interp(places, known, unit) for unit in np.eye(len(knots))])
    return list(blend.T @ np.array(knots))
