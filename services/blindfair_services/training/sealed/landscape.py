"""What the modeler works out alone and in the clear, from its own features and labels.

The optimisers move a point φ, and θ = θ₀ + Pφ. The start θ₀ is the unconstrained optimum, and P
makes the loss about equally curved in every direction there, so a few steps are enough. None of
this leaves the modeler, and no public parameter depends on it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindfair import logistic
from blindfair.encoding import Encoding
from blindfair.logistic import Design
from blindfair_services.training.sealed.fixed_point import Floats
from blindfair_services.training.sealed.plan import Schedule
from blindfair_services.training.tall import blocks

_WIDEST_START = 6  # the standard deviation of the starting logits
_TALL = 1 << 17  # rows
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, repr=False)
class Batch:
    """The gradient at φ is near slope + φ·curvature + mean((σ(logits + rows·φ) − σ(logits))·rows).

    The whole table gives the gradient and the Hessian at φ = 0, so the batch only has to estimate
    what is left: `curvature` is the table's Hessian less the batch's own.
    """

    rows: Floats  # X·P
    logits: Floats  # X·θ₀
    offsets: Floats  # in [0, 1), for rounding each row's sigmoid
    slope: Floats
    curvature: Floats

    @classmethod
    def blank(cls, schedule: Schedule) -> Self:
        """What the regulator has of a batch: its shape."""
        size, terms = schedule.batch, schedule.terms
        shapes = (size, terms), size, size, terms, (terms, terms)
        return cls(*(np.zeros(shape) for shape in shapes))


def design_of(encoding: Encoding, levels: NDArray[np.uint16]) -> Design:
    """A tall one is in single precision, which holds it exactly in half the memory."""
    design = np.empty(levels.shape, np.float32 if len(levels) > _TALL else np.float64)
    for block in blocks(levels):
        design[block] = encoding.design(levels[block])
    return design


class Landscape:
    def __init__(self, design: Design, labels: NDArray[np.bool_], schedule: Schedule) -> None:
        self._design, self._schedule = design, schedule
        self.optimum = logistic.fit(design, labels)
        # Labels that a line separates have an optimum far out, where the loss is flat.
        spread = float(logistic.logits_of(design, self.optimum).std())
        self.start = self.optimum * _WIDEST_START / max(spread, _WIDEST_START)
        self.logits = logistic.logits_of(design, self.start)
        self._root = np.linalg.cholesky(self._metric())
        self.axes = np.linalg.inv(self._root).T  # P
        self._slope = logistic.gradient(design, labels, self.start) @ self.axes
        self._hessian = self.axes.T @ logistic.hessian(design, self.start) @ self.axes
        # The best model that treats everyone alike. It has Aθ = 0, whatever the answers are.
        self.constant = np.zeros(schedule.terms)
        self.constant[0] = np.log((labels.sum() + 0.5) / ((~labels).sum() + 0.5))

    def theta(self, point: Floats) -> Floats:
        return self.start + self.axes @ point

    def points(self, thetas: Floats) -> Floats:
        return (thetas - self.start) @ self._root

    def batches(self, seed: bytes) -> Iterator[Batch]:
        """Batches without end.

        Each epoch takes the rows in a new order, drawn from the public seed.
        """
        size, people = self._schedule.batch, self._schedule.people
        generator = np.random.default_rng(list(seed))
        offsets = generator.random(people)
        for epoch in itertools.count():
            order = generator.permutation(people)
            for first in range(0, people - size + 1, size):
                chosen = order[first : first + size]
                rows, logits = self._design[chosen].astype(float) @ self.axes, self.logits[chosen]
                curvature = self._hessian - logistic.gram(rows.astype(np.float32), _bend(logits))
                # Adding the golden ratio spreads a row's offsets evenly, so its rounding errors
                # cancel.
                turned = (offsets[chosen] + epoch * _GOLDEN) % 1
                yield Batch(rows, logits, turned, self._slope, curvature)

    def _metric(self) -> Floats:
        """The Hessian, raised where the constraint may pull a row from a flat tail to the bend."""
        size = np.maximum(np.abs(self.logits), 1e-6)
        steepest = np.tanh(size / 2) / (2 * size)  # Jaakkola and Jordan's bound on the loss
        weights = np.maximum(0.6 * _bend(size) + 0.4 * steepest, 0.02)
        schedule = self._schedule
        # The damping keeps one rare row in a batch from throwing the step.
        damping = logistic.RIDGE + 0.1 * schedule.rate * (1 / schedule.batch - 1 / schedule.people)
        metric = damping * np.eye(schedule.terms)
        for block in blocks(self._design):  # in doubles, since it is factored
            rows = self._design[block].astype(float)
            metric += logistic.gram(rows, weights[block]) * (len(rows) / schedule.people)
        return metric


def _bend(logits: Floats) -> Floats:
    chance = logistic.sigmoid(logits)
    return chance * (1 - chance)
