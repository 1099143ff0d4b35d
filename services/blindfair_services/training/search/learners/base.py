"""What the search needs of a family of models."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from blindfair import logistic
from blindfair.model import Model
from blindfair_services.training.instruments import Floats, Singles

_PINNED = 1e3  # a ridge that holds a coefficient at 0
_PINNING_ROUNDS = 8
_EVIDENCE_ROUNDS = 3
_BORROWED = 2  # coefficients' worth of evidence that each feature takes from all the others
_STRONGEST_PRIOR = 100  # the precision of a coefficient, in logits


@dataclass(frozen=True, repr=False)
class Basis:
    """The fitted people's terms, the first of which is 1, and the logistic fit to them."""

    design: Singles
    directions: NDArray[np.int64]  # the sign that each coefficient must have, or 0
    ridge: Floats
    start: Floats
    freedom: float  # how many coefficients are in effect fitted

    @classmethod
    def fit(
        cls,
        design: Singles,
        labels: NDArray[np.bool_],
        directions: NDArray[np.int64],
        feature_of: NDArray[np.int64] | None = None,
    ) -> Self:
        """Given the feature of each term but the first, coefficients are shrunk towards 0."""
        people, terms = design.shape
        ridge = np.full(terms, logistic.RIDGE)
        if feature_of is not None:
            ridge[1:] = 1 / people
        start, freedom = logistic.fit(design, labels, ridge), float(terms)
        if feature_of is not None:
            for _ in range(_EVIDENCE_ROUNDS):
                fitted = 1 - ridge * np.diag(np.linalg.inv(logistic.hessian(design, start, ridge)))
                ridge[1:] = _precisions(start[1:], fitted[1:], feature_of) / people
                start, freedom = logistic.fit(design, labels, ridge, start), fitted.sum()

        pinned = np.zeros(terms, np.bool_)
        for _ in range(_PINNING_ROUNDS):
            if not (wrong := (start * directions < 0) & ~pinned).any():
                break
            pinned |= wrong
            start = logistic.fit(design, labels, np.where(pinned, _PINNED, ridge), start * ~pinned)
        start[start * directions < 0] = 0
        return cls(design, directions, ridge, start, float(freedom))


def _precisions(theta: Floats, fitted: Floats, feature_of: NDArray[np.int64]) -> Floats:
    """For each feature, the prior that the labels make likeliest (MacKay 1992).

    `fitted` says how far the labels, not the prior, settle each coefficient.
    """
    common = (theta @ theta + 1e-6) / max(fitted.sum(), 0.1)
    squares = np.bincount(feature_of, theta**2) + _BORROWED * common
    variances = squares / (np.bincount(feature_of, fitted) + _BORROWED)
    return np.asarray(np.minimum(1 / variances, _STRONGEST_PRIOR)[feature_of], np.float64)


class Learner(Protocol):
    basis: Basis

    def scores(self, theta: Floats) -> Floats:
        """Everyone's score under the model that these coefficients round to. 0 is favourable."""

    def model(self, theta: Floats, cutoff: float) -> Model:
        """That model. It gives a score of 0 the logit `cutoff`."""
