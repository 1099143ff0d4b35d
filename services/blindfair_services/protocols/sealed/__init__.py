"""Sealed training: a logistic model under |Aθ| ≤ c, fitted while A, θ and λ stay shared.

Source: Kilbertus, Gascón, Kusner, Veale, Gummadi and Weller, "Blind Justice" (2018).

Inputs: both parties' shares of the answer bits; the modeler's features and labels. Public: the
plan, the groupings, the numbers of people and terms, and ρ. The modeler garbles.

1. `group_sums` gives shares of each group's sum of the modeler's rows. With a budget ρ, the rows
   are whitened and clipped, and the regulator adds Gaussian noise to its share.
2. `constraints` turns the sums into A, and one of `optimisers` finds θ.
3. θ is opened to the modeler, and `release` tells it which rounding of θ meets the constraint.

The regulator learns only how long the modeler computes. The modeler learns the outputs of step 3,
which depend on the answers only through the sums: with ρ they are ρ-zero-concentrated private, and
without it they can give away the answers of people with rare features. Both parties are trusted to
follow the protocol.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair.encoding import Encoding
from blindfair.model import Model
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.channel import Run
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Bits, Wires
from blindfair_services.protocols import group_sums, noise, whitening
from blindfair_services.protocols.sealed import constraints, release
from blindfair_services.protocols.sealed.constraints import Constraints
from blindfair_services.protocols.sealed.landscape import Batch, Landscape
from blindfair_services.protocols.sealed.optimisers import OPTIMISERS, Problem
from blindfair_services.protocols.sealed.plan import METHODS, Plan, Schedule, check_groupings

__all__ = ["METHODS", "Plan", "check_groupings", "modeler", "regulator"]

_EXACT_BITS = 16  # exact rows are the design at this scale, which holds any encoding's levels


def modeler(
    run: Run,
    bits: Bits,
    groupings: Sequence[Grouping],
    encoding: Encoding,
    levels: NDArray[np.uint16],
    labels: NDArray[np.bool_],
    plan: Plan,
    rho: float | None,
) -> Model:
    schedule = Schedule.of(plan, len(bits), len(encoding.terms))
    width, _ = _ring_and_noise(len(bits), groupings, rho)
    garbler, design = Garbler(run), encoding.design(levels)
    rows: NDArray[np.int16] | NDArray[np.int32]
    if rho is None:
        rows = (design * 2**_EXACT_BITS).astype(np.int32)
        restoring = np.eye(schedule.terms) / 2**_EXACT_BITS
    else:
        rows = whitening.whiten(design)
        restoring = whitening.restoring_matrix(rows, design)
    sums = group_sums.modeler(garbler, bits, groupings, rows, width)

    landscape = Landscape(design, labels, schedule)
    read = constraints.readout(restoring, design, landscape.start, landscape.axes)
    bounds = constraints.build(garbler, sums, width, groupings, read)
    opened = garbler.reveal_to_garbler(_optimise(bounds, landscape.batches(run.id), schedule))

    theta = landscape.theta(from_bits(opened, signed=True)[0] / 2**release.OPENED.fraction)
    thetas = release.candidates(theta, landscape, encoding.weight_bits, run.id)
    feasible = release.first_feasible(bounds, landscape.points(thetas), schedule.limit)
    found = garbler.reveal_to_garbler(feasible)
    run.progress(1)
    return Model.from_logits(encoding, thetas[found.argmax()] if found[-1] else landscape.constant)


def regulator(
    run: Run,
    bits: Bits,
    groupings: Sequence[Grouping],
    terms: int,
    plan: Plan,
    rho: float | None,
) -> None:
    schedule = Schedule.of(plan, len(bits), terms)
    width, variance = _ring_and_noise(len(bits), groupings, rho)
    evaluator = Evaluator(run)
    sums = group_sums.regulator(evaluator, bits, groupings, terms, width)
    if rho is not None:
        sums = [share + noise.sample(variance, share.shape).view(np.uint64) for share in sums]

    bounds = constraints.build(evaluator, sums, width, groupings, np.zeros((terms, terms + 2)))
    batches = itertools.repeat(Batch.blank(schedule))
    evaluator.reveal_to_garbler(_optimise(bounds, batches, schedule))

    points = np.zeros((release.CANDIDATES, terms))
    evaluator.reveal_to_garbler(release.first_feasible(bounds, points, schedule.limit))
    run.channel.flush()
    run.progress(1)


def _ring_and_noise(
    people: int, groupings: Sequence[Grouping], rho: float | None
) -> tuple[int, float]:
    """The width of the group sums and the variance of their noise, from public numbers alone."""
    check_groupings(groupings)
    if rho is None:
        return constraints.sum_width(people, 2**_EXACT_BITS, 0), 0
    variance = noise.variance(whitening.NORM, len(groupings), rho)
    return constraints.sum_width(people, whitening.NORM, variance), variance


def _optimise(bounds: Constraints, batches: Iterator[Batch], schedule: Schedule) -> Wires:
    point = OPTIMISERS[schedule.method](Problem(bounds, batches, schedule))
    return point.fix(release.OPENED).wires
