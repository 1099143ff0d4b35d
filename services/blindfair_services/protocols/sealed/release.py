"""Opening θ to the modeler, and finding integer weights that still meet the constraint.

Rounding θ to a model's few bits can move Aθ by more than a tight c, and the modeler cannot see by
how much. So it lists roundings of θ, and learns which is the first to meet the constraint. Down the
list they shrink towards the constant model, which always meets it: slowly at first, where only the
rounding is at fault, and then fast, for a run that had too few steps to converge.
"""

import numpy as np

from blindfair_services.engine import arithmetic
from blindfair_services.engine.wires import Wires, concatenate
from blindfair_services.protocols.sealed.constraints import Constraints
from blindfair_services.protocols.sealed.fixed_point import FINE, Floats, Format, Private, public

CANDIDATES = 128
OPENED = Format(3, FINE)
_GUARD = 4e-6  # more than the fixed-point error of the check


def roundings(theta: Floats, constant: Floats, weight_bits: int, seed: bytes) -> Floats:
    """Rows that `Model.from_logits` keeps as they are. The first is the nearest to θ."""
    shrink = (np.arange(CANDIDATES)[:, None] / CANDIDATES) ** 6
    thetas = theta + shrink * (constant - theta)
    top = 2 ** (weight_bits - 1) - 1
    unit = np.maximum(np.abs(thetas).max(axis=1, keepdims=True), 1e-12) / top
    dither = np.random.default_rng(list(seed)).uniform(-0.499, 0.499, thetas.shape)
    dither[0] = 0
    return np.asarray(np.rint(thetas / unit + dither) * unit)


def first_feasible(constraints: Constraints, points: Floats, limit: float) -> Wires:
    """For each of the modeler's points, whether it or an earlier one has |Aθ| ≤ limit."""
    party, terms = constraints.normals.party, points.shape[1]
    matrix = Private.of(party, points.T, FINE, 8 * terms)
    values = constraints.offset[0, :, None] + constraints.normals @ matrix
    room = public(party, limit - _GUARD)
    signs = [(room + side).fix(Format(0, FINE)).wires[-1] for side in (values, -values)]
    found, reach = ~arithmetic.any_of(concatenate(signs)), 1
    while reach < len(found):
        found = concatenate([found[:reach], found[reach:] | found[:-reach]])
        reach *= 2
    return found
