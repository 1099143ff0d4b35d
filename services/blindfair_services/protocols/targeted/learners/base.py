"""What the search needs of a family of models."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from blindfair import logistic
from blindfair.model import Model
from blindfair_services.protocols.instruments import Floats, Singles

_PINNED = 1e3  # a ridge that holds a coefficient at 0
_PINNING_ROUNDS = 8
_EVIDENCE_ROUNDS = 2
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
        *,
        shrink: bool,
    ) -> Self:
        """With `shrink`, the ridge is the one that the labels make likeliest (MacKay 1992)."""
        people, terms = design.shape
        ridge = np.full(terms, logistic.RIDGE)
        if shrink:
            ridge[1:] = 1 / people
        start, freedom = logistic.fit(design, labels, ridge), float(terms)
        for _ in range(_EVIDENCE_ROUNDS if shrink else 0):
            freedom = terms - ridge @ np.diag(np.linalg.inv(logistic.hessian(design, start, ridge)))
            precision = max(freedom - 1, 0.1) / (start[1:] @ start[1:] + 1e-6)
            ridge[1:] = min(precision, _STRONGEST_PRIOR) / people
            start = logistic.fit(design, labels, ridge, start)

        pinned = np.zeros(terms, np.bool_)
        for _ in range(_PINNING_ROUNDS):
            if not (wrong := (start * directions < 0) & ~pinned).any():
                break
            pinned |= wrong
            start = logistic.fit(design, labels, np.where(pinned, _PINNED, ridge), start * ~pinned)
        start[start * directions < 0] = 0
        return cls(design, directions, ridge, start, float(freedom))


class Learner(Protocol):
    basis: Basis

    def scores(self, theta: Floats) -> Floats:
        """Everyone's score under the model that these coefficients round to. 0 is favourable."""

    def model(self, theta: Floats, cutoff: float) -> Model:
        """That model. It gives a score of 0 the logit `cutoff`."""
