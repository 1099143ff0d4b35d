"""Single-precision pieces that the helper model and the path share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from blindfair_services.protocols.targeted.releases import Floats

Singles = NDArray[np.float32]
_MAX_STEPS = 40


def sigmoid(logits: Singles) -> Singles:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def softplus(logits: Singles) -> Singles:
    # The cap keeps the exponential clear of subnormal numbers, which are slow.
    tail = np.exp(-np.minimum(np.abs(logits), 30))
    return np.asarray(np.maximum(logits, 0) + np.log(1 + tail))


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, tolerance: float
) -> Floats:
    """L-BFGS, until a step gains less than `tolerance`."""
    found = optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        options={"ftol": tolerance, "maxiter": _MAX_STEPS},
    )
    return np.asarray(found.x)
