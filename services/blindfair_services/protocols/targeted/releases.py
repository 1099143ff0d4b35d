"""The two noisy sums: how much noise each carries, and what the modeler makes of one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair_services.protocols import noise
from blindfair_services.protocols.whitening import NORM

CANDIDATES = 24  # the second sum has a column for each, after the count
_FEWEST_DEVIATIONS = 16  # with fewer people, noise moves even a half's rate by about ten points

Floats = NDArray[np.float64]
# Takes one row a person. Gives, for each grouping in turn, the sum over those who are in none of
# its groups and then the sum over each group, all with independent noise.
NoisySums = Callable[[NDArray[np.int16]], NDArray[np.int64]]


def release_variance(groupings: Sequence[Grouping], rho: float) -> float:
    return noise.variance(NORM, len(groupings), rho / 2)


def check_size(people: int, groupings: Sequence[Grouping], rho: float) -> None:
    """Refuse, from public numbers alone, a training that could learn nothing about any group."""
    deviation = math.sqrt(release_variance(groupings, rho)) / NORM
    needed = max(math.ceil(_FEWEST_DEVIATIONS * deviation), 20)
    if people < needed:
        raise InputError(
            f"{people:,} people are too few to train on with this privacy budget: noise would "
            f"hide every group's acceptance rate. Collect at least {needed:,}, or train with a "
            "larger share of the budget or fewer attributes. Nothing was spent."
        )


def grouping_of(groupings: Sequence[Grouping]) -> NDArray[np.int64]:
    """For each group, the position of its grouping."""
    return np.repeat(np.arange(len(groupings)), [grouping.size for grouping in groupings])


@dataclass(frozen=True, repr=False)
class Release:
    """Estimates for every group of every grouping, each with the deviation of its noise."""

    sizes: Floats
    size_error: float
    sums: Floats  # (groups, columns after the count), about the mean of everyone's rows
    sum_error: float


def release(
    noisy_sums: NoisySums, rows: NDArray[np.int16], groupings: Sequence[Grouping], rho: float
) -> Release:
    """Spend half of `rho` on `rows`, whose column 0 is a constant that counts people."""
    total = rows.sum(axis=0, dtype=np.int64)
    ends = np.cumsum([1 + grouping.size for grouping in groupings])
    tables = np.split(noisy_sums(rows).astype(float), ends[:-1])
    # Each table truly adds up to `total`, so whatever it has beyond that is noise.
    sums = np.vstack([(table - (table.sum(axis=0) - total) / len(table))[1:] for table in tables])
    count, error = int(rows[0, 0]), math.sqrt(release_variance(groupings, rho))
    sizes = sums[:, 0] / count
    return Release(
        sizes, error / count, sums[:, 1:] - np.outer(sizes, total[1:] / len(rows)), error
    )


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
