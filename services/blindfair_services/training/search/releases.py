"""What the modeler makes of one noisy sum."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair_services.training.instruments import Floats
from blindfair_services.training.signed_sums import Signs, SumLayout, group_rows
from blindfair_services.training.tall import column_sums

_FEWEST_DEVIATIONS = 16  # with fewer people, noise moves even a half's rate by about ten points

NoisySums = Callable[[Signs], NDArray[np.int64]]  # gives the next table of `signed_sums`, opened


def check_size(people: int, groupings: Sequence[Grouping], rho: float) -> None:
    """Refuse, from public numbers alone, a training that could learn nothing about any group."""
    needed = math.ceil(_FEWEST_DEVIATIONS * math.sqrt(2 * len(groupings) / rho))
    if people < needed:
        raise InputError(
            f"{people:,} people are too few to train on with this privacy budget: noise would "
            f"hide every group's acceptance rate. Collect at least {needed:,}, or train with a "
            "larger part of the budget or fewer attributes. Nothing was spent."
        )


def grouping_of(groupings: Sequence[Grouping]) -> NDArray[np.int64]:
    """For each group, the position of its grouping."""
    return np.repeat(np.arange(len(groupings)), [grouping.size for grouping in groupings])


def release(noisy_sums: NoisySums, signs: Signs, layout: SumLayout) -> tuple[Floats, float]:
    """Each group's sum of signs, and the variance that both parties' noise gives it."""
    table = noisy_sums(signs).astype(float)
    everyone = 2 * column_sums(signs) - len(signs)
    sums = []
    for groups in group_rows(layout.groupings):
        # With the people in no group, the true sums add up to everyone's. Any excess is noise.
        whole = table[groups.start - 1 : groups.stop]
        sums.append(table[groups] - (whole.sum(axis=0) - everyone) / len(whole))
    return np.vstack(sums), 2 * layout.variance(signs.shape[1])


def largest_two(sizes: Floats, grouping: NDArray[np.int64]) -> NDArray[np.bool_]:
    larger = (sizes > sizes[:, None]) & (grouping == grouping[:, None])
    return np.asarray(larger.sum(axis=1) < 2)


def clear_of_noise(
    sizes: Floats, error: float, grouping: NDArray[np.int64], min_group: int, deviations: float
) -> NDArray[np.bool_]:
    """Groups that certification may compare, and whose size is not just the largest noise draw."""
    floor = (math.sqrt(2 * math.log(len(sizes))) + deviations) * error
    on_fresh_people = sizes + 2 * np.sqrt(error**2 + 2 * np.maximum(sizes, 0))
    # Every grouping needs a pair, so the cohort that is certified must make two groups count.
    kept = (sizes >= floor) & ((on_fresh_people >= min_group) | largest_two(sizes, grouping))
    return np.asarray(kept & (np.bincount(grouping, kept)[grouping] >= 2))
