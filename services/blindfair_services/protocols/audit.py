"""Audit: how many people in each group were selected and rejected, opened to the regulator.

Inputs: each party's share of the answer bits, and the modeler's decisions. Each person is one
one-hot row over the cells (selected or rejected, by true outcome if there are outcomes).

Output, to the regulator: for each grouping, counts of shape (1 + groups, cells). Row 0 is the
undisclosed. The modeler learns nothing here.

Rows have norm 1, so other answers or another decision for one person move the counts by at most
√(2·groupings). Both parties will read the report and each knows its own noise, so each adds all
that ρ requires. With `rho` None there is no noise. Both parties are trusted to follow these steps.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.audit.decisions import CELLS, OUTCOME_CELLS, Decisions
from blindfair.documents.terms import Grouping
from blindfair.errors import RefusedError
from blindfair_services.engine import ring
from blindfair_services.engine.channel import Run
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Bits
from blindfair_services.protocols import group_sums, noise

MIN_EXACT_CELL = 30


def modeler(
    run: Run, bits: Bits, groupings: Sequence[Grouping], decisions: Decisions, rho: float | None
) -> None:
    if rho is None:
        check_exact(decisions)
    width = group_sums.ring_width(len(bits), 1, noise_variance(groupings, rho))
    rows = decisions.cells().view(np.uint8)
    for share in group_sums.modeler(Garbler(run), bits, groupings, rows, width, run.progress):
        ring.send_share(run.channel, _with_noise(share, groupings, rho), width)
    run.channel.flush()


def regulator(
    run: Run, bits: Bits, groupings: Sequence[Grouping], has_outcomes: bool, rho: float | None
) -> list[NDArray[np.int64]]:
    width = group_sums.ring_width(len(bits), 1, noise_variance(groupings, rho))
    cells = len(OUTCOME_CELLS if has_outcomes else CELLS)
    return [
        ring.open_shares(run.channel, _with_noise(share, groupings, rho), width)
        for share in group_sums.regulator(
            Evaluator(run), bits, groupings, cells, width, run.progress
        )
    ]


def noise_variance(groupings: Sequence[Grouping], rho: float | None) -> float:
    """Of both parties' noise on one count, as `build_report` needs it."""
    return 0 if rho is None else 2 * noise.variance(1, len(groupings), rho)


def check_exact(decisions: Decisions) -> None:
    """Refuse exact counts that would give the groups of a few people whom the modeler can name.

    The modeler's daemon calls this on the agreed rows, before the one exact audit is spent.
    """
    selected = int(decisions.selected.sum())
    sizes = dict(zip(CELLS, (selected, len(decisions.selected) - selected), strict=True))
    cure = "Ask for a noisy audit."
    if decisions.outcomes is not None and min(sizes.values()) >= MIN_EXACT_CELL:
        cells = zip(OUTCOME_CELLS, decisions.cells().sum(axis=0).tolist(), strict=True)
        sizes = {cell: size for cell, size in cells if size}  # an empty cell exposes nobody
        cure = "Leave out the outcomes, or ask for a noisy audit."
    for cell, size in sizes.items():
        if size < MIN_EXACT_CELL:
            raise RefusedError(
                f"Too few people were {cell} for an exact audit: the counts of fewer than "
                f"{MIN_EXACT_CELL} could reveal their answers. {cure}"
            )


def _with_noise(
    share: ring.Shares, groupings: Sequence[Grouping], rho: float | None
) -> ring.Shares:
    if rho is None:
        return share
    return share + noise.sample(noise.variance(1, len(groupings), rho), share.shape).view(np.uint64)
