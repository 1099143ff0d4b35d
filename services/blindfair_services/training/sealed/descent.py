"""Steps down the logistic loss, on a shared point. This is where nearly all bytes go.

The sigmoid is a staircase of K stairs: a row's logit is compared with the K logits at which
K·σ + offset passes a whole number. Each row's offset is uniform in [0, 1), so the mean is the true
sigmoid and the optimisers approach the true optimum, which a fixed polyline would move.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import xor

import numpy as np

from blindfair_services.engine import arithmetic
from blindfair_services.engine.wires import stack
from blindfair_services.training.sealed.fixed_point import Fixed, Floats, Format, Private, Shared
from blindfair_services.training.sealed.landscape import Batch
from blindfair_services.training.sealed.plan import Schedule

POINT = Format(3, 8)  # φ, as it enters a gradient
STEPPED = Format(3, 14)  # φ after a step
_RING = 32


def descend(
    point: Fixed, shifts: Sequence[Shared], batches: Iterator[Batch], plan: Schedule
) -> Fixed:
    """A gradient step for each of `shifts`, which is added to it.

    Each gradient is begun two steps before it is used, so that both parties compute at once.
    """
    under_way = deque(Gradient(point, next(batches), plan) for _ in shifts[:2])
    change, stepped = under_way.popleft().change(), point
    for done, shift in enumerate(shifts):
        finish = (stepped.shared + shift + change).begin_fix(STEPPED)
        if done + 2 < len(shifts):
            under_way.append(Gradient(stepped.shortened(POINT.fraction), next(batches), plan))
        if under_way:
            change = under_way.popleft().change()
        stepped = finish()
    return stepped


class Gradient:
    """One batch's estimate of the gradient at `point`."""

    def __init__(self, point: Fixed, batch: Batch, plan: Schedule) -> None:
        self._point, self._batch, self._plan = point, batch, plan
        self._logit, party = Format(3, plan.sigmoid_bits + 1), point.party
        rows = Private.of(party, batch.rows.T, 4, 32 * math.sqrt(plan.terms) + 6 * plan.terms)
        logits = point.times(rows, _RING) + Private.of(party, batch.logits, 12, 256)
        self._logits = logits.begin_fix(self._logit)

    def change(self) -> Shared:
        """−rate · the gradient."""
        party, batch, plan = self._point.party, self._batch, self._plan
        stairs = 2**plan.sigmoid_bits - 1
        edges = stair_edges(batch.offsets, stairs, self._logit)
        heights = climb(self._logits(), edges)
        # The same stairs at φ = 0, in the clear: most of their rounding error then cancels.
        above = batch.logits * 2**self._logit.fraction >= edges + 0.5
        at_start = above.sum(axis=0) - heights.bound

        pulls = Private.of(party, batch.rows * (plan.rate / stairs / plan.batch), 18, 2048 / stairs)
        # From the rounded matrix, or its errors would be multiplied by whole sigmoids.
        drift = at_start @ pulls.share.view(np.int64) / 2**pulls.fraction - plan.rate * batch.slope
        bend = Private.of(party, plan.rate * batch.curvature, 10, 512)
        change = Private.of(party, drift, 18, 2048) - heights.times(pulls, _RING)
        return change - self._point.times(bend, _RING)


def stair_edges(offsets: Floats, stairs: int, logit: Format) -> Floats:
    """For each stair and row, the largest logit below the stair, in the format's units."""
    chances = np.clip((np.arange(1, stairs + 1)[:, None] - offsets) / stairs, 1e-9, 1 - 1e-9)
    edges: Floats = np.floor(np.log(chances / (1 - chances)) * 2**logit.fraction)
    return edges.clip(-(2 ** (logit.bits - 1)), 2 ** (logit.bits - 1) - 1)


def climb(logits: Fixed, edges: Floats) -> Fixed:
    """How many of the modeler's 2^k − 1 rising edges each logit is above, less 2^(k − 1)."""
    own = arithmetic.to_bits(edges.astype(np.int64), len(logits.wires))
    above = arithmetic.less(logits.party.garbler_input(own), logits.wires, signed=True)
    # A count in unary gives its binary digits for free: each is the XOR of every 2^b-th wire.
    spacings = (1 << bit for bit in range(len(edges).bit_length()))
    *digits, top = (reduce(xor, above[every - 1 :: every]) for every in spacings)
    return Fixed(stack([*digits, ~top])[:, None], 0)
