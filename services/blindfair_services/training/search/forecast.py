"""How each model would fare in certification on as many fresh people, by simulation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.rules import TRAINING_MARGIN, RatioRule, Rows, margin
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.rates import RateEstimates
from blindfair_services.training.search.releases import clear_of_noise, largest_two
from blindfair_services.training.search.task import Goal

_CELLS = 1 << 15  # groups times simulated cohorts
_COHORTS = (1000, 4000)  # the fewest and the most


@dataclass(frozen=True, repr=False)
class Forecast:
    judged: dict[Rows, NDArray[np.bool_]]  # the groups whose rates show through the noise
    blind_spots: NDArray[np.bool_]  # groups that certification needs, and noise hides
    ratios: dict[Rows, Floats]  # (models, cohorts): the p% in the grouping where it is lowest
    chance: Floats  # of each model to pass one attempt
    has_margin: NDArray[np.bool_]  # whether its expected counts pass with people to spare


def forecast(
    goal: Goal, found: Mapping[Rows, RateEstimates], grouping: NDArray[np.int64]
) -> Forecast:
    simulation = np.random.default_rng(0)  # no secret; fixed so that equal sums give equal results
    cohorts, models = int(np.clip(_CELLS // len(grouping), *_COHORTS)), len(found["all"].overall)
    margins, aim = np.zeros(cohorts), 0
    if not goal.exact_verdicts:
        steps = simulation.geometric(1 - math.exp(-margin.EPSILON), (2, cohorts))
        margins, aim = margin.CENTRE + steps[0] - steps[1], TRAINING_MARGIN

    passes, has_margin = np.ones((models, cohorts), np.bool_), np.ones(models, np.bool_)
    judged, ratios, blind_spots = {}, {}, np.zeros(len(grouping), np.bool_)
    for rows, rates in found.items():
        rules = [rule for rule in goal.ratio_rules if rule.rows == rows]
        least = goal.policy.min_group
        judged[rows] = clear_of_noise(rates.sizes, rates.size_error, grouping, least, 2)
        # Certification needs a pair in every grouping, and compares every group that is large
        # enough. Nothing can be promised about one of these that noise hides.
        needed = largest_two(rates.sizes, grouping)
        if rules:
            blind_spots |= ~judged[rows] & (needed | (rates.sizes >= least))
        counted = judged[rows] if judged[rows].any() else needed
        ratios[rows] = np.full((models, cohorts), 100.0)
        for place in np.unique(grouping[counted]):
            groups = np.flatnonzero(counted & (grouping == place))
            sizes = np.maximum(rates.sizes[groups], 1)
            means, deviations = _on_fresh_people(rates.means[groups], rates.noise[groups], sizes)
            luck = simulation.standard_normal((len(groups), 1, cohorts), np.float32)
            fresh = np.clip(means[..., None] + deviations[..., None] * luck, 0, 1)
            ratio = 100 * fresh.min(axis=0) / np.maximum(fresh.max(axis=0), 1e-9)
            ratios[rows] = np.minimum(ratios[rows], ratio)
            for rule in rules:
                passes &= meets(rule, sizes, fresh, margins)
                has_margin &= meets(rule, sizes, means[..., None], np.full(1, aim))[:, 0]
    return Forecast(judged, blind_spots, ratios, passes.mean(axis=1), has_margin)


def meets(rule: RatioRule, sizes: Floats, rates: Floats, margins: Floats) -> NDArray[np.bool_]:
    """`rule.meets` for many cohorts at once. `rates` has the shape (groups, models, cohorts)."""
    members = sizes[:, None, None]
    compared = members + margins >= rule.min_group
    met = np.count_nonzero(members - margins >= rule.min_group, axis=0) >= 2
    met = met & ((rates * members).sum(axis=0) - margins >= rule.min_accepted)
    low = np.where(compared, np.clip(rates - margins / members, 0, 1), 1)
    high = np.where(compared, np.clip(rates + margins / members, 0, 1), 0)
    # No group is compared with itself: set each against those before it, and those after it.
    for order in (slice(None), slice(None, None, -1)):
        highest_before = np.maximum.accumulate(high[order][:-1])
        met &= (low[order][1:] >= rule.percent / 100 * highest_before).all(axis=0)
    return np.asarray(met)


def _on_fresh_people(means: Floats, noise: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The rates to expect in a new cohort, and their deviations.

    This cohort is one sample of the population, and the new one is another.
    """
    smoothed = (means * sizes[:, None] + 0.5) / (sizes[:, None] + 1)
    sampling = smoothed * (1 - smoothed) / sizes[:, None]
    # Among many groups, some spread is this sample's luck and will not recur (James and Stein).
    # A group that luck cannot explain keeps its distance.
    distance = means - np.average(means, axis=0, weights=sizes)
    squares = distance**2 / sampling
    luck = np.clip((len(sizes) - 3) / (squares.sum(axis=0) + 1e-9), 0, 1)
    luck = luck * (squares < 1 + 2 * math.log(len(sizes)))
    return means - luck * distance, np.sqrt(noise + (2 - luck) * sampling)
