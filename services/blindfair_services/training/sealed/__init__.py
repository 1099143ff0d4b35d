"""Sealed training: a logistic model under |Aθ| ≤ c, fitted while A, θ and λ stay shared.

Source: Kilbertus, Gascón, Kusner, Veale, Gummadi and Weller, "Blind Justice" (2018).

Inputs: both parties' shares of the answers; the modeler's features and labels. Public: the plan,
the number of terms, and the layout of one signed sum.

1. The regulator garbles, and `signed_sums` gives shares of each group's sum of the modeler's
   signs. With a budget, these are instruments and both parties add noise. Without, they are the
   features' own bits.
2. The modeler garbles from here on. `constraints` turns the sums into A, and one of `optimisers`
   finds θ.
3. θ is opened to the modeler, and `release` tells it which rounding of θ meets the constraint.

All that the regulator brings to steps 2 and 3 is its share of the noisy sums. So a modeler that
garbles another circuit learns at most those sums, which are ρ-zero-concentrated private. Without
noise, even the model can give away the answers of people with rare features. The regulator learns
how long the modeler computes. By feeding in other shares it can steer the model.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.model import Model
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.channel import Run
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Wires
from blindfair_services.training import signed_sums
from blindfair_services.training.sealed import constraints, release, signs
from blindfair_services.training.sealed.constraints import Constraints
from blindfair_services.training.sealed.landscape import Batch, Landscape, design_of
from blindfair_services.training.sealed.optimisers import OPTIMISERS, OptimiserState
from blindfair_services.training.sealed.plan import (
    METHODS,
    Schedule,
    SealedPlan,
    check_groupings,
    check_work,
)
from blindfair_services.training.sealed.signs import columns_for
from blindfair_services.training.signed_sums import Progress, SumLayout

__all__ = [
    "METHODS",
    "SealedPlan",
    "check_groupings",
    "check_work",
    "columns_for",
    "modeler",
    "regulator",
]


def modeler(
    run: Run,
    shares: ModelerShares,
    layout: SumLayout,
    encoding: Encoding,
    levels: NDArray[np.uint16],
    labels: NDArray[np.bool_],
    plan: SealedPlan,
) -> Model:
    schedule = Schedule.of(plan, layout.people, len(encoding.terms))
    design = design_of(encoding, levels)
    landscape = Landscape(design, labels, schedule)
    if layout.rho is None:
        chosen, restoring = signs.exact(encoding, levels)
    else:
        variance = 2 * layout.variance(*layout.columns)
        chosen, restoring = signs.instrumental(design, landscape.logits, variance)
    sums = signed_sums.SumEvaluator(run, shares, layout).sums(chosen, _summing(run))

    garbler = Garbler(run)
    read = constraints.readout(restoring, design, landscape.start, landscape.axes)
    bounds = constraints.build(garbler, sums, layout, read)
    opened = garbler.reveal_to_garbler(_optimise(bounds, landscape.batches(run.id), schedule))

    theta = landscape.theta(from_bits(opened, signed=True)[0] / 2**release.OPENED.fraction)
    thetas = release.candidates(theta, landscape, encoding.weight_bits, run.id)
    feasible = release.first_feasible(bounds, landscape.points(thetas), schedule.limit)
    found = garbler.reveal_to_garbler(feasible)
    run.progress(1)
    return Model.from_logits(encoding, thetas[found.argmax()] if found[-1] else landscape.constant)


def regulator(
    run: Run, shares: RegulatorShares, layout: SumLayout, terms: int, plan: SealedPlan
) -> None:
    schedule = Schedule.of(plan, layout.people, terms)
    sums = signed_sums.SumGarbler(run, shares, layout).sums(_summing(run))

    evaluator = Evaluator(run)
    bounds = constraints.build(evaluator, sums, layout, np.zeros((*layout.columns, terms + 2)))
    batches = itertools.repeat(Batch.blank(schedule))
    evaluator.reveal_to_garbler(_optimise(bounds, batches, schedule))

    points = np.zeros((release.CANDIDATES, terms))
    evaluator.reveal_to_garbler(release.first_feasible(bounds, points, schedule.limit))
    run.channel.flush()
    run.progress(1)


def _summing(run: Run) -> Progress:
    """The sum is the first tenth of the job, and the optimiser reports the rest."""
    return lambda done: run.progress(done / 10)


def _optimise(bounds: Constraints, batches: Iterator[Batch], schedule: Schedule) -> Wires:
    point = OPTIMISERS[schedule.method](OptimiserState(bounds, batches, schedule))
    return point.fix(release.OPENED).wires
