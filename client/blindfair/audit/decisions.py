"""What the modeler brings to an audit, one entry a person. It never leaves the modeler."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import InputError

Basis = Literal["decisions", "scores"]

# The columns of an audit's counts. Everyone is in exactly one.
CELLS = ("selected", "rejected")
OUTCOME_CELLS = (
    "selected with a positive outcome",
    "rejected with a positive outcome",
    "selected with a negative outcome",
    "rejected with a negative outcome",
)


def above_median(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Who scored strictly above the median of these very scores."""
    if not np.isfinite(scores).all():
        row = np.flatnonzero(~np.isfinite(scores))[0] + 1
        raise InputError(f"The score in row {row} is not a finite number. Correct or remove it.")
    if not len(scores):
        return np.zeros(0, np.bool_)
    # No score lies between the two middle ones, so the lower serves and nothing is rounded.
    above: NDArray[np.bool_] = scores > np.quantile(scores, 0.5, method="lower")
    return above


@dataclass(frozen=True, repr=False, eq=False)
class Decisions:
    selected: NDArray[np.bool_]
    outcomes: NDArray[np.bool_] | None = None  # true where selecting would have been right
    basis: Basis = "decisions"

    def __post_init__(self) -> None:
        for values in (self.selected, self.outcomes):
            if values is not None and (values.dtype != np.bool_ or values.ndim != 1):
                raise InputError("Decisions and outcomes must be one true or false a person.")
        if self.outcomes is not None and len(self.outcomes) != len(self.selected):
            raise InputError("Give an outcome for every decision, or none at all.")

    @classmethod
    def from_scores(
        cls, scores: NDArray[np.float64], outcomes: NDArray[np.bool_] | None = None
    ) -> Self:
        """Pass the scores of the audited people alone, since the median is theirs."""
        return cls(above_median(scores), outcomes, "scores")

    def cells(self) -> NDArray[np.bool_]:
        """One-hot rows over CELLS, or over OUTCOME_CELLS if there are outcomes."""
        cells = np.stack([self.selected, ~self.selected], axis=1)
        if self.outcomes is None:
            return cells
        positive = self.outcomes[:, None]
        return np.hstack([cells & positive, cells & ~positive])
