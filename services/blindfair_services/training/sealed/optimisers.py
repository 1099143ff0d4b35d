"""The three optimisers of Kilbertus et al., "Blind Justice" (2018), for |Aθ| ≤ c in every row.

Both parties run these functions, on values that neither can read. Each takes a fixed number of
gradient steps, and ends on the mean of its later steps, which averages the batches' noise away.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from blindfair_services.training.sealed.constraints import Constraints
from blindfair_services.training.sealed.descent import POINT, STEPPED, descend
from blindfair_services.training.sealed.fixed_point import (
    FINE,
    Fixed,
    Floats,
    Format,
    Shared,
    inverse,
    public,
)
from blindfair_services.training.sealed.landscape import Batch
from blindfair_services.training.sealed.plan import Schedule, SealedMethod, rounds_for

Polyline = tuple[Floats, Floats]  # knots and the values there; flat beyond the outer knots
# As wide as 64 bits allow for the most constraints and terms that a job may have.
_MULTIPLIER = Format(7, FINE)
_GRAM = Format(5, FINE)


def lagrangian(problem: "OptimiserState") -> Shared:
    """The method of multipliers: each stride of gradient steps is followed by one update of λ."""
    point = problem.pull(problem.origin, problem.box, problem.rounds)
    for steps in problem.strides:
        point = problem.pull(problem.descend(point, steps), problem.box, rounds=1)
    return problem.finish(problem.box)


def projected(problem: "OptimiserState") -> Shared:
    """Projected gradients: each step is projected back onto the constraints that it crosses."""
    point = problem.pull(problem.origin, problem.box, 2 * problem.rounds)
    for _ in range(problem.steps):
        point = problem.pull(problem.descend(point), problem.box, problem.rounds)
    return problem.finish(problem.box)


def barrier(problem: "OptimiserState") -> Shared:
    """An interior-point method on loss − t·Σ log(c² − (Aθ)²), with t shrinking towards 0.

    The step on the barrier is implicit, so that no step size can carry it over the edge.
    """
    first, *weights, last = np.geomspace(0.05, 1e-4, problem.steps + 2)
    point = problem.pull(problem.origin, problem.log_barrier(first), 2 * problem.rounds)
    for weight in weights:
        point = problem.pull(problem.descend(point), problem.log_barrier(weight), problem.rounds)
    return problem.finish(problem.log_barrier(last))


OPTIMISERS: dict[SealedMethod, Callable[["OptimiserState"], Shared]] = {
    "lagrangian": lagrangian,
    "projected": projected,
    "barrier": barrier,
}


class OptimiserState:
    """The moves that the optimisers are made of, and the state that they carry between steps."""

    def __init__(self, constraints: Constraints, batches: Iterator[Batch], plan: Schedule) -> None:
        self._constraints, self._batches, self._plan = constraints, batches, plan
        normals = constraints.normals
        self._party, count = normals.party, normals.shape[0]
        whole, rest = divmod(plan.steps, plan.stride)
        self.strides = ([rest] if rest else []) + [plan.stride] * whole
        self.steps = len(self.strides)
        self.rounds = rounds_for(count)
        self.origin = self._zeros(plan.terms, STEPPED)
        self.box: Polyline = (np.array([-plan.aim, plan.aim]),) * 2

        # With G = normals·normalsᵀ, (G + εI)⁻¹ turns an excess into the λ that removes it. The ε
        # lets rows be tiny or depend on each other, as the rows of one attribute always do.
        self._gram = (normals @ normals.T).fix(_GRAM)
        softened = self._gram.shared + public(self._party, plan.softness * np.eye(count))
        self._gain = inverse(softened.fix(_GRAM), plan.softness, 64, 14, 0.02)
        self._multipliers = self._zeros(count, _MULTIPLIER)
        self._slack = self._target = self._apply(self.box, constraints.offset)

        self._taken, self._averaged = 0, math.ceil((0.5 if plan.momentum else 0.6) * self.steps)
        self._total = self._last = self._push = self.origin.shared

    def descend(self, point: Shared, steps: int = 1) -> Fixed:
        """Gradient steps on the next batches. The result has not been pulled to the constraints."""
        rounded = point.fix(POINT)
        shifts = [self.origin.shared]  # zero
        if steps > 1:
            # λ is fixed within a stride. Each step applies a part of the last pull, so that the
            # gradients are taken where the constraints hold. The last step undoes all of it.
            share = (self._push * (1 / self._plan.stride)).fix(STEPPED).shared
            shifts = [*[-share] * (steps - 1), share * (steps - 1)]
        stepped = descend(rounded, shifts, self._batches, self._plan)
        if momentum := self._plan.momentum:  # Nesterov's
            last, self._last = self._last, stepped.shared
            if self._taken:
                stepped = (self._last + (self._last - last) * momentum).fix(STEPPED)
        self._taken += 1
        if self._taken > self.steps - self._averaged:
            self._total += stepped.shared
        self._party.run.progress(0.1 + 0.85 * self._taken / self.steps)
        return stepped

    def pull(self, point: Fixed, confine: Polyline, rounds: int) -> Shared:
        """Move towards the φ that minimises ½‖φ − point‖² + h(Aθ).

        `confine` is h's proximal map. That φ is point − λ·normals. Each round is one of the
        alternating direction method of multipliers (Boyd et al. 2011), which splits Aθ from a slack
        s that always obeys h. A constraint with room to spare ends with λ = 0.
        """
        normals = self._constraints.normals
        unpulled = self._constraints.offset + point @ normals.T
        for _ in range(rounds):
            excess = (unpulled - self._multipliers @ self._gram - self._target).fix(_GRAM)
            self._multipliers = (self._multipliers.shared + excess @ self._gain).fix(_MULTIPLIER)
            pressed = self._slack + self._multipliers.shared * self._plan.softness
            slack = self._apply(confine, pressed)
            self._slack, self._target = slack, slack * 2 - self._slack
        self._push = self._multipliers @ normals
        return point.shared - self._push

    def finish(self, confine: Polyline) -> Shared:
        """The mean of the later steps, pulled until the multipliers rest."""
        mean = self._total * (round(2**30 / self._averaged) / 2**30)
        return self.pull(mean.fix(STEPPED), confine, self.rounds**2)

    def log_barrier(self, weight: float) -> Polyline:
        """The proximal map of −t·log(c² − s²) for t = weight·c, which stays strictly inside ±c."""
        half = 1 - 0.4 ** np.arange(1, 9)
        inside = np.concatenate([-half[::-1], half])
        push = self._plan.softness * weight * 2 * inside / (1 - inside**2)
        return self._plan.aim * inside + push, self._plan.aim * inside

    def _apply(self, line: Polyline, values: Shared) -> Shared:
        """A public polyline of each value, as a sum of hinges at its knots."""
        knots, heights = (np.rint(part * 2**FINE) / 2**FINE for part in line)
        slopes = np.diff(heights) / np.maximum(np.diff(knots), 2.0**-FINE)
        bends = np.diff(np.rint(slopes * 2**FINE) / 2**FINE, prepend=0, append=0)
        past = values[0, :, None] - public(self._party, knots)
        hinges = past.fix(Format(math.ceil(math.log2(past.bound + 1)), FINE)).positive_part()
        result = hinges @ public(self._party, bends[:, None]) + public(self._party, heights[0])
        # The hinges were too wide to saturate, so they cancel and the result is one of the heights.
        return replace(result[None, :, 0], bound=self._plan.aim + 1)

    def _zeros(self, count: int, form: Format) -> Fixed:
        return Fixed(self._party.zeros(form.bits, 1, count), form.fraction)
