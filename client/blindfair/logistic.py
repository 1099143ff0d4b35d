"""Logistic regression in the clear. This is the loss that every training method minimises:

    mean(log(1 + exp(z)) − y·z) + ridge/2 · ‖θ‖²,   where z = design · θ

The ridge covers the intercept too, so the optimum is unique and finite for any data. It may differ
from term to term. Products with the design keep its precision.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair import tables
from blindfair.encoding import fit_encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair.table_source import TableSource

RIDGE = 1e-6

Floats = NDArray[np.float64]
Design = NDArray[np.floating[Any]]
Labels = NDArray[np.bool_]
Ridge = float | Floats

_BLOCK = 2048  # rows of the Hessian's product at a time, so no copy of the design is made
_MAX_STEPS = 200


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def loss(design: Design, labels: Labels, theta: Floats, ridge: Ridge = RIDGE) -> float:
    logits = logits_of(design, theta)
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float(np.mean(softplus - labels * logits) + ridge * theta @ theta / 2)


def gradient(design: Design, labels: Labels, theta: Floats, ridge: Ridge = RIDGE) -> Floats:
    residuals = (sigmoid(logits_of(design, theta)) - labels).astype(design.dtype)
    return np.asarray(residuals @ design / len(design) + ridge * theta)


def hessian(design: Design, theta: Floats, ridge: Ridge = RIDGE) -> Floats:
    chance = sigmoid(logits_of(design, theta))
    return gram(design, chance * (1 - chance)) + ridge * np.eye(len(theta))


def gram(design: Design, weights: Design) -> Floats:
    """The mean over the rows x of weight · x·xᵀ."""
    total, roots = np.zeros((design.shape[1],) * 2), np.sqrt(weights).astype(design.dtype)
    for start in range(0, len(design), _BLOCK):
        weighted = design[start : start + _BLOCK] * roots[start : start + _BLOCK, None]
        total += weighted.T @ weighted
    return total / len(design)


def fit(
    design: Design, labels: Labels, ridge: Ridge = RIDGE, start: Floats | None = None
) -> Floats:
    """The minimiser of `loss`, by Newton's method with backtracking."""
    if not len(design) or len(design) != len(labels):
        raise InputError("Training needs at least one row, and one label for each row.")
    theta = np.zeros(design.shape[1]) if start is None else start
    current = loss(design, labels, theta, ridge)
    rounding = float(np.finfo(design.dtype).eps)
    floor = max(1e-12, 100 * rounding)  # keeps collinear columns solvable, whatever the ridge
    for _ in range(_MAX_STEPS):
        slope = gradient(design, labels, theta, ridge)
        step = np.linalg.solve(hessian(design, theta, np.maximum(ridge, floor)), slope)
        gain = float(slope @ step)
        if gain < max(1e-9, 10 * rounding):
            return theta - step
        size = 1.0
        while (
            trial := loss(design, labels, theta - size * step, ridge)
        ) > current - size * gain / 4:
            size /= 2
        theta, current = theta - size * step, trial
    return theta


def logits_of(design: Design, theta: Floats) -> Floats:
    return np.asarray(design @ theta.astype(design.dtype), np.float64)


def fit_unconstrained(
    table: TableSource, label: str, positive: object, columns: Sequence[str] | None = None
) -> Model:
    """Fit a logistic regression locally, with no regard to any fairness rule.

    Args:
        table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
        label: The column of true outcomes.
        positive: The label that is favourable to the person.
        columns: The features. By default they are all the other columns.

    Returns:
        A linear model.
    """
    frame = tables.read_table(table)
    labels = tables.labels(frame, label, positive)
    label = tables.column(frame, label).name
    if columns is None:
        columns = [name for name in frame.columns if name != label]
    encoding = fit_encoding(frame, columns)
    if any(column.name == label for column in encoding.columns):
        raise InputError(f"The label {label!r} cannot be a feature. Leave it out of the columns.")
    return Model.from_logits(encoding, fit(encoding.design(encoding.levels(frame)), labels))
