"""One step down the logistic loss, on a shared point. This is where nearly all bytes go.

The sigmoid is rounded at random to a multiple of 1/7: a row's logit is compared with the seven
logits at which 7σ + offset passes a whole number. The offset is uniform, so the mean is the true
sigmoid, and the optimisers approach the true optimum, which no fixed polyline would give them.
"""

import math

import numpy as np

from blindfair_services.engine import arithmetic
from blindfair_services.engine.wires import Wires, stack
from blindfair_services.protocols.sealed.fixed_point import Fixed, Floats, Format, Private
from blindfair_services.protocols.sealed.landscape import Batch

POINT = Format(3, 8)  # φ, as it enters a gradient
STEPPED = Format(3, 14)  # φ after a step
LOGIT = Format(3, 4)
_STAIRS = 7
_RING = 32


def descend(point: Fixed, batch: Batch, rate: float) -> Fixed:
    """φ − rate · (the batch's estimate of the gradient at φ)."""
    party, (size, terms) = point.party, batch.rows.shape
    rows = Private.of(party, batch.rows.T, 4, 32 * math.sqrt(terms) + 6 * terms)
    logits = (point.times(rows, _RING) + Private.of(party, batch.logits, 12, 256)).fix(LOGIT)

    edges = stair_edges(batch.offsets)
    stairs = climb(logits, edges)
    # The same stairs at φ = 0: most of their rounding error then cancels.
    at_start = (batch.logits * 2**LOGIT.fraction >= edges + 0.5).sum(axis=0) - 4

    pulls = Private.of(party, batch.rows * (rate / _STAIRS / size), 18, 256)
    # From the rounded matrix, or its errors would be multiplied by whole sigmoids.
    drift = at_start @ pulls.share.view(np.int64) / 2**pulls.fraction - rate * batch.slope
    bend = Private.of(party, rate * batch.curvature, 10, 512)
    change = Private.of(party, drift, 18, 1024) - stairs.times(pulls, _RING)
    return (point.shared + change - point.times(bend, _RING)).fix(STEPPED)


def stair_edges(offsets: Floats) -> Floats:
    """For each stair and row, the largest logit below it, in LOGIT's units."""
    chances = np.clip((np.arange(1, _STAIRS + 1)[:, None] - offsets) / _STAIRS, 1e-9, 1 - 1e-9)
    edges: Floats = np.floor(np.log(chances / (1 - chances)) * 2**LOGIT.fraction)
    return edges.clip(-(2 ** (LOGIT.bits - 1)), 2 ** (LOGIT.bits - 1) - 1)


def climb(logits: Fixed, edges: Floats) -> Fixed:
    """How many of the modeler's rising edges each logit is above, less 4."""
    own = logits.party.garbler_input(arithmetic.to_bits(edges.astype(np.int64), LOGIT.bits))
    above: list[Wires] = list(arithmetic.less(own, logits.wires, signed=True))
    # From a count in unary to one in binary takes only XOR.
    twos = above[1] ^ above[3] ^ above[5]
    ones = above[0] ^ above[2] ^ above[4] ^ above[6] ^ twos
    return Fixed(stack([ones, twos, ~above[3]]).reshape(3, 1, -1), 0)
