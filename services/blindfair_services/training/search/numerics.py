"""Single-precision pieces that the propensity model and the path share."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from blindfair_services.training.instruments import Floats, Singles

_MAX_STEPS = 40


def sigmoid(logits: Singles) -> Singles:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def softplus(logits: Singles) -> Singles:
    # The cap keeps the exponential clear of subnormal numbers, which are slow.
    tail = np.exp(-np.minimum(np.abs(logits), 30))
    return np.asarray(np.maximum(logits, 0) + np.log(1 + tail))


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    tolerance: float,
    lowest: Floats | None = None,
) -> Floats:
    """L-BFGS, until a step gains less than `tolerance`. No coordinate goes below `lowest`."""
    found = optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=None if lowest is None else optimize.Bounds(lowest, np.inf),
        options={"ftol": tolerance, "maxiter": _MAX_STEPS},
    )
    return np.asarray(found.x)
