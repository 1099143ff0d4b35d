"""A scorecard: points for each bin of each feature.

Boosting finds the cuts that predict the label. Even cuts are added, so that the search can tilt a
feature anywhere. A number's coefficients are its steps from bin to bin: shrinking them keeps
neighbours alike, and a sign on them makes the feature monotone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import MAX_TERMS, BinColumn, CategoryColumn, Encoding
from blindfair.encoding.fit import RARE
from blindfair.families.linear.model import Linear
from blindfair.model import Model
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.features import Feature
from blindfair_services.training.search.learners.base import Basis
from blindfair_services.training.search.learners.boosting import Booster
from blindfair_services.training.search.learners.linear import linear_model
from blindfair_services.training.search.task import Task

_MOST_CUTS = 64  # of one number
_EVEN_BINS = (4, 16)  # the fewest and the most; between them, half the cube root of the rows
_USUAL_TERMS = 600  # the numbers of a wide table get fewer cuts each


@dataclass(frozen=True, repr=False)
class Characteristic:
    """One feature on the card."""

    column: BinColumn | CategoryColumn  # whose first bin is the reference
    bins: NDArray[np.uint8]  # everyone's
    shape: Floats  # (bins, coefficients): what each coefficient adds to each bin's points
    directions: list[int]


class ScorecardLearner:
    def __init__(self, task: Task, features: Sequence[Feature]) -> None:
        numbers = [feature for feature in features if isinstance(feature.column, BinColumn)]
        categories = sum(f.column.width for f in features if isinstance(f.column, CategoryColumn))
        room = (min(_USUAL_TERMS, MAX_TERMS - 1 - categories) - len(numbers)) // max(
            len(numbers), 1
        )
        most = int(np.clip(room, 1, _MOST_CUTS))
        boosted = Booster(task, features).cuts() if numbers else [[] for _ in features]
        self.card = [
            _characteristic(task, feature, cuts, most)
            for feature, cuts in zip(features, boosted, strict=True)
        ]
        # Every term is an indicator, so one bit for numbers keeps scores, and certification, small.
        self._encoding = Encoding(number_bits=1, columns=tuple(part.column for part in self.card))
        self._people = task.people
        ends = np.cumsum([1, *(part.shape.shape[1] for part in self.card)])
        self._spans = list(map(slice, ends, ends[1:]))  # of each characteristic's coefficients
        design = np.ones((len(task.fitted), ends[-1]), np.float32)
        for part, span in zip(self.card, self._spans, strict=True):
            design[:, span] = part.shape.astype(np.float32)[part.bins[task.fitted]]
        directions = np.array([0, *(sign for part in self.card for sign in part.directions)])
        feature_of = (
            np.repeat(np.arange(len(self.card)), [len(p.directions) for p in self.card])
            if self.card
            else None
        )
        self.basis = Basis.fit(design, task.labels[task.fitted], directions, feature_of)

    def points(self, theta: Floats) -> list[Floats]:
        """The points of each characteristic's bins."""
        return [part.shape @ theta[span] for part, span in zip(self.card, self._spans, strict=True)]

    def total(self, base: float, points: Sequence[Floats]) -> Floats:
        scores = np.full(self._people, base, np.float64)
        for part, own in zip(self.card, points, strict=True):
            scores += own.take(part.bins)
        return scores

    def scores(self, theta: Floats) -> Floats:
        rounded = Linear.from_logits(self._encoding, self._weights(theta))
        ends = np.cumsum([1, *(part.column.width for part in self.card)])
        base, *weights, _ = np.split(np.array(rounded.weights, float), ends)
        units = self.total(base[0], [np.r_[0, own] for own in weights])
        return units * (rounded.scale * (1 << self._encoding.number_bits))

    def model(self, theta: Floats, cutoff: float) -> Model:
        return linear_model(self._encoding, self._weights(theta), cutoff)

    def _weights(self, theta: Floats) -> Floats:
        """The weights of the encoding's terms, which leave out each first bin."""
        points = self.points(theta)
        base = theta[0] + sum(own[0] for own in points)
        return np.concatenate([[base], *(own[1:] - own[0] for own in points)])


def _characteristic(task: Task, feature: Feature, boosted: list[int], most: int) -> Characteristic:
    fine, counts = feature.column, feature.counts
    if isinstance(fine, CategoryColumn):
        return Characteristic(fine, feature.codes, np.eye(len(counts)), [0] * len(counts))
    even_bins = min(int(np.clip(len(task.fitted) ** (1 / 3) / 2, *_EVEN_BINS)), 2 + most // 2)
    even = sorted(feature.cuts_near([place / even_bins for place in range(1, even_bins)]))
    wanted = [cut for cut in [*even, *boosted] if 0 <= cut < len(fine.cuts)]
    cuts = sorted(list(dict.fromkeys([*wanted[:1], *feature.extreme_cuts, *wanted]))[:most])

    bin_of = np.searchsorted(cuts, np.arange(len(counts)))
    shape, directions = (
        np.tri(len(cuts) + 1, len(cuts), -1),
        [task.direction(fine.name)] * len(cuts),
    )
    median = int(bin_of[np.searchsorted(np.cumsum(counts[:-1]), counts[:-1].sum() / 2)])
    blanks_have_a_bin = counts[-1] >= RARE * task.people or not cuts
    bin_of[-1] = len(cuts) + 1 if blanks_have_a_bin else median
    if blanks_have_a_bin:  # it starts from the median's points
        shape = np.column_stack([np.vstack([shape, shape[median]]), np.eye(len(cuts) + 2)[-1]])
        directions.append(0)
    changes = {
        "cuts": tuple(fine.cuts[cut] for cut in cuts),
        "blank": None if blanks_have_a_bin else median,
    }
    bins = bin_of.astype(np.uint8)[feature.codes]
    return Characteristic(fine.model_copy(update=changes), bins, shape, directions)
