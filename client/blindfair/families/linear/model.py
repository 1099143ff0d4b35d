"""A linear model's secret weights, its scores and its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.families.base import Family, Inputs, blocks
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.public import ReasonMethod


@dataclass(frozen=True, repr=False, kw_only=True)
class Linear(Family):
    """score = Σ weight · feature, over the terms of the encoding."""

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.encoding.terms):
            raise InputError("There must be one weight for each term of the encoding.")
        limit = 1 << (self.encoding.weight_bits - 1)
        if not all(-limit <= weight < limit for weight in self.weights):
            raise InputError("A weight does not fit the encoding's weight_bits.")

    @classmethod
    def from_logits(cls, encoding: Encoding, theta: ArrayLike, cutoff: float = 0) -> Self:
        """Round `theta`, the coefficients of `encoding.design`, so the largest fills its bits.

        A decision is favourable if the logit reaches `cutoff`.
        """
        logits = np.array(theta, np.float64)
        if logits.shape != (len(encoding.terms),) or not np.isfinite(logits + cutoff).all():
            raise InputError("A model needs one finite coefficient for each term of its encoding.")
        logits[0] -= cutoff
        largest = float(np.abs(logits).max()) or 1.0
        top = (1 << (encoding.weight_bits - 1)) - 1
        return cls(
            architecture=LinearArchitecture(encoding=encoding),
            weights=tuple(np.rint(logits / largest * top).astype(np.int64).tolist()),
            scale=largest / top / (1 << encoding.number_bits),
            cutoff=cutoff,
        )

    @classmethod
    def from_committed(cls, architecture: LinearArchitecture, values: Sequence[int]) -> Self:
        return cls(architecture=architecture, weights=tuple(values))

    def committed_values(self) -> tuple[int, ...]:
        return self.weights

    def scores(self, inputs: Inputs) -> NDArray[np.int64]:
        scores = np.empty(len(inputs), np.int64)
        for rows in blocks(len(inputs), len(self.weights)):
            scores[rows] = inputs[rows] @ self._points
        return scores

    def points_lost(self, inputs: Inputs, method: ReasonMethod) -> NDArray[np.float64]:
        mark = self._best_points if method == "points-below-best" else self._average_points
        return mark - self._by_column(inputs)

    def _by_column(self, inputs: Inputs) -> NDArray[np.int64]:
        points = np.empty((len(inputs), len(self._terms)), np.int64)
        for index, terms in enumerate(self._terms):
            points[:, index] = inputs[:, terms] @ self._points[terms]
        return points

    @cached_property
    def _points(self) -> NDArray[np.int64]:
        """What one level of each term adds to the score."""
        return np.array(self.weights, np.int64) << [term.shift for term in self.encoding.terms]

    @cached_property
    def _average_points(self) -> NDArray[np.float64]:
        return np.asarray(self._by_column(self.reference_population).mean(axis=0))

    @cached_property
    def _best_points(self) -> NDArray[np.float64]:
        best = []
        for column, terms in zip(self.encoding.columns, self._terms, strict=True):
            points = self._points[terms]
            if column.kind == "number":
                ends = (*map(repr, (column.low, column.high, *column.extremes)), "")
                best.append(max(points @ column.encode(text) for text in ends))
            else:  # a cell sets one indicator, or none
                best.append(points.max(initial=0))
        return np.array(best, np.float64)
