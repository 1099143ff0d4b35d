"""Opening θ to the modeler, and finding integer weights that still meet the constraint.

Rounding θ to a model's few bits can move Aθ by more than a tight c, and the modeler cannot see by
how much. So it lists integer models, and learns which is the first to meet the constraint. The list
opens with the unconstrained optimum, which nothing beats if it is allowed. Roundings of θ follow.
They shrink towards the constant model, which always meets the constraint: slowly at first, where
only the rounding is at fault, and then fast, for a run that had too few steps to converge.
"""

import numpy as np

from blindfair_services.engine import arithmetic
from blindfair_services.engine.wires import Wires, concatenate
from blindfair_services.training.sealed.constraints import Constraints
from blindfair_services.training.sealed.fixed_point import FINE, Floats, Format, Private, public
from blindfair_services.training.sealed.landscape import Landscape

CANDIDATES = 128
OPENED = Format(3, FINE)
_GUARD = 4e-6  # the check errs by under 1e-6, divided by the fraction of people who disclosed


def candidates(theta: Floats, landscape: Landscape, weight_bits: int, seed: bytes) -> Floats:
    """The modeler's list, as rows that `Model.from_logits` keeps as they are."""
    shrink = (np.arange(CANDIDATES - 1)[:, None] / CANDIDATES) ** 6
    thetas = np.vstack([landscape.optimum, theta + shrink * (landscape.constant - theta)])
    top = 2 ** (weight_bits - 1) - 1
    unit = np.maximum(np.abs(thetas).max(axis=1, keepdims=True), 1e-12) / top
    dither = np.random.default_rng(list(seed)).uniform(-0.499, 0.499, thetas.shape)
    dither[:2] = 0
    return np.asarray(np.rint(thetas / unit + dither) * unit)


def first_feasible(constraints: Constraints, points: Floats, limit: float) -> Wires:
    """For each of the modeler's points, whether it or an earlier one has |Aθ| ≤ limit."""
    party = constraints.normals.party
    matrix = Private.of(party, points.T, FINE, 2**14)
    values = constraints.offset[0, :, None] + constraints.normals @ matrix
    room = public(party, limit - _GUARD)
    signs = [(room + side).fix(Format(0, FINE)).wires[-1] for side in (values, -values)]
    found, reach = ~arithmetic.any_of(concatenate(signs)), 1
    while reach < len(found):
        found = concatenate([found[:reach], found[reach:] | found[:-reach]])
        reach *= 2
    return found
