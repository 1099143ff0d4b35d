"""How well a model predicts the labels of rows that it was not fitted to."""

import math

import numpy as np
from numpy.typing import NDArray

from blindfair_services.training.instruments import Floats


def performance(
    accepted: NDArray[np.bool_], scores: Floats | None, labels: NDArray[np.bool_]
) -> dict[str, float | None]:
    """Accuracy, AUC and bad rate, under a frontier's names.

    A column of decisions has no `scores`.
    """
    right, bad = accepted == labels, ~labels[accepted]
    return {
        "accuracy": float(right.mean()),
        "accuracy_error": standard_error(right),
        "auc": None if scores is None else auc(scores, labels),
        "bad_rate": float(bad.mean()) if len(bad) else None,
        "bad_rate_error": standard_error(bad) if len(bad) else None,
    }


def standard_error(flags: NDArray[np.bool_]) -> float:
    """The standard error of the mean of `flags`, by Agresti and Coull, so it is never zero."""
    centre = (np.count_nonzero(flags) + 2) / (len(flags) + 4)
    return math.sqrt(centre * (1 - centre) / (len(flags) + 4))


def auc(scores: Floats, labels: NDArray[np.bool_]) -> float | None:
    """The chance that a favourable label outscores an unfavourable one. A tie counts half."""
    good, bad = scores[labels], np.sort(scores[~labels])
    if not len(good) or not len(bad):
        return None
    beaten = np.searchsorted(bad, good, "left") + np.searchsorted(bad, good, "right")
    return float(beaten.mean() / (2 * len(bad)))
