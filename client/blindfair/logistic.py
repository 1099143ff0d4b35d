"""Logistic regression in the clear. This is the loss that every training method minimises:

    mean(log(1 + exp(z)) − y·z) + ridge/2 · ‖θ‖²,   where z = design · θ

The ridge covers the intercept too, so the optimum is unique and finite for any data.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import fit_encoding
from blindfair.errors import InputError
from blindfair.model import Model, Table

RIDGE = 1e-6

Floats = NDArray[np.float64]

_BLOCK = 2048  # rows of the Hessian's product at a time, so no copy of the design is made
_MAX_STEPS = 200


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def loss(design: Floats, labels: NDArray[np.bool_], theta: Floats, ridge: float = RIDGE) -> float:
    logits = design @ theta
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float(np.mean(softplus - labels * logits) + ridge / 2 * theta @ theta)


def gradient(
    design: Floats, labels: NDArray[np.bool_], theta: Floats, ridge: float = RIDGE
) -> Floats:
    return (sigmoid(design @ theta) - labels) @ design / len(design) + ridge * theta


def hessian(design: Floats, theta: Floats, ridge: float = RIDGE) -> Floats:
    total = np.zeros((len(theta), len(theta)))
    for start in range(0, len(design), _BLOCK):
        block = design[start : start + _BLOCK]
        chance = sigmoid(block @ theta)
        weighted = block * np.sqrt(chance * (1 - chance))[:, None]
        total += weighted.T @ weighted
    return total / len(design) + ridge * np.eye(len(theta))


def fit(design: Floats, labels: NDArray[np.bool_], ridge: float = RIDGE) -> Floats:
    """The minimiser of `loss`, by Newton's method with backtracking."""
    if not len(design) or len(design) != len(labels):
        raise InputError("Training needs at least one row, and one label for each row.")
    theta = np.zeros(design.shape[1])
    current = loss(design, labels, theta, ridge)
    for _ in range(_MAX_STEPS):
        slope = gradient(design, labels, theta, ridge)
        # The floor keeps collinear columns solvable when the caller asks for no ridge.
        step = np.linalg.solve(hessian(design, theta, max(ridge, 1e-12)), slope)
        gain = float(slope @ step)
        if gain < 1e-9:
            return theta - step
        size = 1.0
        while (
            trial := loss(design, labels, theta - size * step, ridge)
        ) > current - size * gain / 4:
            size /= 2
        theta, current = theta - size * step, trial
    return theta


def fit_unconstrained(
    table: Table, label: str, positive: object, columns: Sequence[str] | None = None
) -> Model:
    """The best fit, with no regard to any rule. By default it reads all other columns."""
    from blindfair import tables

    frame = tables.read_table(table)
    labels = tables.labels(frame, label, positive)
    label = tables.column(frame, label).name
    if columns is None:
        columns = [name for name in frame.columns if name != label]
    encoding = fit_encoding(frame, columns)
    if any(column.name == label for column in encoding.columns):
        raise InputError(f"The label {label!r} cannot be a feature. Leave it out of the columns.")
    return Model.from_logits(encoding, fit(encoding.design(encoding.levels(frame)), labels))
