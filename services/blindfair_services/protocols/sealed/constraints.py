"""From shared group sums to the shared constraint, Aθ = offset + φ·normalsᵀ.

A has a row for each group: the covariance of membership and features, among the people who are in
one of the grouping's groups. With everyone in a group, that is the paper's (Z − Z̄)ᵀX / n.
Everything here is computed from the sums alone, after any noise, so it spends no privacy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindfair.cohort import Grouping
from blindfair_services.engine.garbling import Party
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import concatenate
from blindfair_services.protocols.sealed.fixed_point import (
    FINE,
    Fixed,
    Floats,
    Format,
    Private,
    Shared,
    inverse,
)
from blindfair_services.protocols.sealed.plan import constrained_groups

COVARIANCE = Format(4, FINE)
_FEWEST_DISCLOSED = 1 / 32


@dataclass(frozen=True, repr=False)
class Constraints:
    offset: Shared  # (1, constraints): Aθ₀
    normals: Fixed  # (constraints, terms): A·P


def sum_width(people: int, entry: int, noise_variance: float) -> int:
    """Bits for a sum of entries up to `entry` and 12 deviations of noise: a sign and one spare."""
    return (people * entry + math.ceil(12 * math.sqrt(noise_variance))).bit_length() + 2


def readout(restoring: Floats, design: Floats, start: Floats, axes: Floats) -> Floats:
    """The modeler's map from a group's sums to 1/n of: its size, Σ(x − x̄)·θ₀ and Σ(x − x̄)·P."""
    size = restoring[:, :1]
    centred = restoring - size * design.mean(axis=0)
    return np.column_stack([size, centred @ start, centred @ axes]) / len(design)


def build(
    party: Party, sums: Sequence[Shares], width: int, groupings: Sequence[Grouping], read: Floats
) -> Constraints:
    """`sums` are as `group_sums` returns them. The regulator's `read` gives only the shape."""
    matrix = Private.of(party, read * 2 ** (width - 1), FINE - 1, 2**17)
    rows = []
    for shares, grouping in zip(sums, groupings, strict=True):
        groups = Shared(party, shares[1:], width - 1, 0.5, width).fix(Format(0, min(width - 1, 23)))
        covariances = _centre((groups @ matrix).fix(COVARIANCE))
        rows.append(covariances.wires[:, : constrained_groups(grouping)])
    table = Fixed(concatenate(rows, axis=1), FINE)
    return Constraints(table[:, 1:2].T.shared, table[:, 2:])


def _centre(moments: Fixed) -> Fixed:
    """Rescale and recentre from all people to those who disclosed. Column 0 holds the sizes."""
    disclosed = moments.shared[:, :1].total().fix(COVARIANCE)
    scale = inverse(disclosed, _FEWEST_DISCLOSED, 4, 18, 1e-5)
    scaled = (moments.reshape(-1, 1) @ scale).fix(COVARIANCE).reshape(*moments.shape)
    overall = scaled.shared.total().fix(COVARIANCE)
    return (scaled.shared - scaled[:, :1] @ overall).fix(COVARIANCE)
