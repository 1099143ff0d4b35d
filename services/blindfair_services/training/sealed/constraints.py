"""From shared group sums to the shared constraint, Aθ = offset + φ·normalsᵀ.

A has a row for each group: the covariance of membership and features, among the people who are in
one of the grouping's groups. With everyone in a group, that is the paper's (Z − Z̄)ᵀX / n.
Everything here is computed from the sums alone, after any noise, so it spends no privacy.
"""

from dataclasses import dataclass

import numpy as np

from blindfair.logistic import Design
from blindfair_services.engine.arithmetic import from_shares, resize
from blindfair_services.engine.garbling import Party
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires, concatenate
from blindfair_services.training.sealed.fixed_point import (
    FINE,
    Fixed,
    Floats,
    Format,
    Private,
    Shared,
    inverse,
)
from blindfair_services.training.sealed.plan import constrained_groups
from blindfair_services.training.signed_sums import SumLayout, group_rows

COVARIANCE = Format(4, FINE)
_FEWEST_DISCLOSED = 1 / 32


@dataclass(frozen=True, repr=False)
class Constraints:
    offset: Shared  # (1, constraints): Aθ₀
    normals: Fixed  # (constraints, terms): A·P


def readout(restoring: Floats, design: Design, start: Floats, axes: Floats) -> Floats:
    """The modeler's map from a group's sums to 1/n of: its size, Σ(x − x̄)·θ₀ and Σ(x − x̄)·P."""
    size = restoring[:, :1]
    centred = restoring - size * design.mean(axis=0, dtype=np.float64)
    return np.column_stack([size, centred @ start, centred @ axes]) / len(design)


def build(party: Party, sums: Shares, layout: SumLayout, read: Floats) -> Constraints:
    """`sums` are as `signed_sums` gives them. The regulator's `read` gives only the shape."""
    matrix = Private.of(party, read * 2 ** (layout.width - 1), FINE - 1, 2**18)
    rows = []
    for at, grouping in zip(group_rows(layout.groupings), layout.groupings, strict=True):
        covariances = _centre(_read(from_shares(party, sums[at], layout.width), matrix))
        rows.append(covariances.wires[:, : constrained_groups(grouping)])
    table = Fixed(concatenate(rows, axis=1), FINE)
    return Constraints(table[:, 1:2].T.shared, table[:, 2:])


def _read(sums: Wires, matrix: Private) -> Fixed:
    """sums / 2^(width − 1) @ matrix. In two parts, as the whole product could outgrow 64 bits."""
    cut = max(len(sums) - 1 - FINE, 0)
    high = Fixed(sums[cut:], len(sums) - 1 - cut)
    low = Fixed(resize(sums[:cut], cut + 1), len(sums) - 1)
    return (high @ matrix + (low @ matrix).fix(COVARIANCE).shared).fix(COVARIANCE)


def _centre(moments: Fixed) -> Fixed:
    """Rescale and recentre from all people to those who disclosed. Column 0 holds the sizes."""
    disclosed = moments.shared[:, :1].total().fix(COVARIANCE)
    scale = inverse(disclosed, _FEWEST_DISCLOSED, 4, FINE, 1e-6)
    scaled = (moments.reshape(-1, 1) @ scale).fix(COVARIANCE).reshape(*moments.shape)
    overall = scaled.shared.total().fix(COVARIANCE)
    return (scaled.shared - scaled[:, :1] @ overall).fix(COVARIANCE)
