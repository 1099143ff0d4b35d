"""Sealed training: a fair logistic model, fitted while the constraint stays shared."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.cohort import Grouping
from blindfair_services.engine.channel import Run
from blindfair_services.protocols.sealed.plan import METHODS, Plan

__all__ = ["METHODS", "Plan", "modeler", "regulator"]


def modeler(
    run: Run,
    bits: NDArray[np.uint8],
    groupings: Sequence[Grouping],
    encoding: "Encoding",
    levels: NDArray[np.uint16],
    labels: NDArray[np.bool_],
    plan: Plan,
    rho: float | None,
) -> "Model":
    raise NotImplementedError


def regulator(
    run: Run,
    bits: NDArray[np.uint8],
    groupings: Sequence[Grouping],
    terms: int,
    plan: Plan,
    rho: float | None,
) -> None:
    raise NotImplementedError
