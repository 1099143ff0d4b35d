"""The paper's baseline: the constrained optimum by SLSQP, with everyone's answers in the clear."""

import numpy as np
from scipy.optimize import minimize

from blindfair import logistic


def covariances(design: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """A = (Z − Z̄)ᵀX / n, with a row for each category, over the people who disclosed."""
    rows = []
    for column in answers.T:
        known = column > 0
        members = column[known, None] == np.unique(column[known])
        rows.append((members - members.mean(axis=0)).T @ design[known] / known.sum())
    return np.vstack(rows)


def fit(design: np.ndarray, labels: np.ndarray, matrix: np.ndarray, bound: float) -> np.ndarray:
    """The θ of least loss with |matrix·θ| ≤ bound."""
    start = logistic.fit(design, labels)
    # SLSQP's first guess at the Hessian is the identity, so work in axes where that is near.
    axes = np.linalg.inv(np.linalg.cholesky(logistic.hessian(design, start, 1e-4))).T
    sides = np.vstack([matrix, -matrix])
    result = minimize(
        lambda point: logistic.loss(design, labels, start + axes @ point),
        np.zeros(len(start)),
        jac=lambda point: logistic.gradient(design, labels, start + axes @ point) @ axes,
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": lambda point: bound - sides @ (start + axes @ point),
            "jac": lambda point: -sides @ axes,
        },
        options={"ftol": 1e-10, "maxiter": 500},
    )
    if not result.success:
        raise RuntimeError(f"SLSQP did not converge: {result.message}")
    return start + axes @ result.x
