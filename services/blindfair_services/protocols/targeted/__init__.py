"""Targeted training: the most accurate model that meets a p%-rule, from two noisy group sums.

Source: Kilbertus et al., "Blind Justice" (2018), for the setting; the method is in `search`.

Inputs: each party's share of the answer bits; the modeler's features and labels.
Output: a model and its frontier, to the modeler alone.

The modeler learns two tables of group sums, each with discrete Gaussian noise. Its second set of
rows may depend on the first table. Every row has a norm of at most NORM, so each table costs
half of ρ, and together they are ρ-zero-concentrated private in each person's answers.
The regulator learns the number of terms. It sets the noise from public numbers alone.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Frontier
from blindfair.documents.terms import Grouping, Policy
from blindfair.encoding import Encoding
from blindfair.model import Model
from blindfair_services.engine import ring
from blindfair_services.engine.channel import Run
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.protocols import group_sums, noise
from blindfair_services.protocols.targeted import search
from blindfair_services.protocols.targeted.releases import (
    CANDIDATES,
    check_size,
    release_variance,
)
from blindfair_services.protocols.whitening import NORM

__all__ = ["check_size", "modeler", "regulator"]


def modeler(
    run: Run,
    bits: NDArray[np.uint8],
    groupings: Sequence[Grouping],
    encoding: Encoding,
    levels: NDArray[np.uint16],
    labels: NDArray[np.bool_],
    policy: Policy,
    rho: float,
) -> tuple[Model, Frontier]:
    width = group_sums.ring_width(len(bits), NORM, release_variance(groupings, rho))
    garbler, stages = Garbler(run), iter(_stages(run))

    def noisy_sums(rows: NDArray[np.int16]) -> NDArray[np.int64]:
        shares = group_sums.modeler(garbler, bits, groupings, rows, width, next(stages))
        return ring.open_shares(run.channel, np.vstack(shares), width)

    return search.train(noisy_sums, groupings, encoding, levels, labels, policy, rho)


def regulator(
    run: Run, bits: NDArray[np.uint8], groupings: Sequence[Grouping], terms: int, rho: float
) -> None:
    variance = release_variance(groupings, rho)
    width = group_sums.ring_width(len(bits), NORM, variance)
    evaluator = Evaluator(run)
    for columns, stage in zip((terms, 1 + CANDIDATES), _stages(run), strict=True):
        share = np.vstack(group_sums.regulator(evaluator, bits, groupings, columns, width, stage))
        draws = noise.sample(variance, share.shape)
        ring.send_share(run.channel, share + ring.reduce(draws, width), width)
        run.channel.flush()


def _stages(run: Run) -> list[Callable[[float], None]]:
    """Progress within each sum. The modeler's search fills the gap between them."""
    return [lambda done: run.progress(0.4 * done), lambda done: run.progress(0.7 + 0.3 * done)]
