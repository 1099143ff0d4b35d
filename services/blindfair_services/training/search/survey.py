"""The first sum: how many of each group have each common value of each feature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import BinColumn
from blindfair_services.training import instruments
from blindfair_services.training.instruments import Floats, Instruments, SumEstimator, Whitener
from blindfair_services.training.search.features import Feature
from blindfair_services.training.search.releases import NoisySums, release
from blindfair_services.training.search.task import Task
from blindfair_services.training.signed_sums import SumLayout
from blindfair_services.training.tall import BitTable, blocks

_FEW_VALUES = 50  # so many different numbers may be the codes of categories,
_MOSTLY = 0.8  # if the common ones among them cover this proportion of the people
_FEWEST_PEOPLE = 20  # fewer are lost in any noise
_USUAL_INDICATORS = 256  # each adds noise to the others, so a wide table is read more coarsely
# The proportion of people that a value needs, and where a number is cut. The last gives at most two
# indicators a feature.
_DETAILS = (
    (0.01, (0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96)),
    (0.04, (0.05, 0.3, 0.7, 0.95)),
    (0.15, (0.3, 0.7)),
    (0.34, (0.5,)),
)


@dataclass(frozen=True, repr=False)
class ValueIndicators:
    """An indicator for each common value of each feature, but the feature's first."""

    table: BitTable  # (people, indicators); the label comes last if a rule needs it
    spans: tuple[slice, ...]  # of each feature's indicators
    whitener: Whitener

    @property
    def columns(self) -> int:
        return instruments.count_for(self.whitener.rank)


@dataclass(frozen=True, repr=False)
class Survey:
    value_indicators: ValueIndicators
    label_axis: Floats  # the whitened direction that predicts the label
    reading: SumEstimator
    sizes: Floats
    sums: Floats  # (groups, whitened directions)

    @property
    def whitener(self) -> Whitener:
        return self.value_indicators.whitener

    @property
    def size_error(self) -> float:
        return math.sqrt(self.reading.noise[0, 0])

    def errors(self, spread: float) -> Floats:
        """The covariance of a group's sums, if its membership has this variance."""
        return (self.reading.noise + spread * self.reading.rounding)[1:, 1:]

    def directions(self, indicators: slice) -> Floats:
        """Orthonormal whitened directions that span these indicators."""
        spanning = (self.whitener.covariance[indicators] @ self.whitener.axes).T
        axes, lengths, _ = np.linalg.svd(spanning, full_matrices=False)
        return np.asarray(axes[:, lengths > 1e-6])


def value_indicators_for(task: Task) -> ValueIndicators:
    for least, cuts in _DETAILS:
        bins = [_coarse_bins(feature, least, cuts) for feature in task.features]
        if sum(own.max() for own in bins) <= _USUAL_INDICATORS:
            break
    ends = np.cumsum([0, *(own.max() for own in bins)]).tolist()
    spans = tuple(map(slice, ends, ends[1:]))
    table = BitTable(task.people, ends[-1] + task.goal.policy.needs_labels)
    indicators = [own[:, None] == np.arange(1, own.max() + 1) for own in bins]
    for block in blocks(table):
        pairs = zip(task.features, indicators, strict=True)
        parts = [own.take(feature.codes[block], axis=0) for feature, own in pairs]
        table[block] = np.hstack([*parts, task.labels[block, None]])[:, : table.shape[1]]
    return ValueIndicators(table, spans, Whitener(table))


def survey(
    noisy_sums: NoisySums, layout: SumLayout, value_indicators: ValueIndicators, task: Task
) -> Survey:
    table, whitener = value_indicators.table, value_indicators.whitener
    # The best linear guess at the label from the features, which end where the label begins.
    features = slice(value_indicators.spans[-1].stop)
    favoured = sum(table[block][task.labels[block]].sum(axis=0) for block in blocks(table))
    with_label = favoured / len(table) - task.labels.mean() * whitener.mean
    slopes = np.zeros(table.shape[1])
    spread = whitener.covariance[features, features]
    slopes[features] = np.linalg.pinv(spread, 1e-9, hermitian=True) @ with_label[features]
    scores = np.concatenate([table[block] @ slopes for block in blocks(table)])
    axis = slopes @ whitener.covariance @ whitener.axes

    chosen = Instruments(table, whitener, scores, whitener.rank)
    sums, variance = release(noisy_sums, chosen.signs, layout)
    reading = chosen.reading(variance)
    found = sums @ reading.matrix
    axis /= np.linalg.norm(axis) or 1
    return Survey(value_indicators, axis, reading, found[:, 0], found[:, 1:])


def _coarse_bins(feature: Feature, least: float, cuts: Sequence[float]) -> NDArray[np.intp]:
    """For each of the feature's codes, a bin from 0 up. Rare values share one."""
    counts, fewest = feature.counts, max(least * len(feature.codes), _FEWEST_PEOPLE)
    bins = np.arange(len(counts))
    mostly_common = counts[counts >= fewest].sum() >= _MOSTLY * counts.sum()
    are_codes = mostly_common and len(counts) - 1 <= _FEW_VALUES
    if isinstance(feature.column, BinColumn) and not are_codes:
        bins[:-1] = np.searchsorted(
            sorted({*feature.cuts_near(cuts), *feature.extreme_cuts}), bins[:-1]
        )
    people = np.bincount(bins, counts)
    rare = people[bins] < fewest
    enough = feature.counts[rare].sum() >= _FEWEST_PEOPLE
    bins[rare] = -1 if enough else people.argmax()
    return np.unique(bins, return_inverse=True)[1]
