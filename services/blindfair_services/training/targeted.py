"""Targeted training: the most accurate model that meets the rules, from two noisy group sums.

Source: Kilbertus et al., "Blind Justice" (2018), for the setting; the method is in `search`.

Inputs: each party's share of the answers; the modeler's features and labels.
Output: a model and its frontier, to the modeler alone.

The modeler learns two tables of `signed_sums`, and its second set of signs may depend on the
first table. Each costs half of ρ, so whatever the modeler does, together they are
ρ-zero-concentrated private in each person's answers. The search reads them only with the modeler's
own noise added, so the model is as private against the regulator.
The regulator learns the number of columns in each sum, and how long the modeler computes.
"""

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Frontier
from blindfair.model import Model
from blindfair_services.engine import ring
from blindfair_services.engine.channel import Run
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.training import signed_sums
from blindfair_services.training.search import fair_model, rates
from blindfair_services.training.search.releases import check_size
from blindfair_services.training.search.survey import ValueIndicators, value_indicators_for
from blindfair_services.training.search.task import Goal, Task
from blindfair_services.training.search.validation import Incumbent, Validation
from blindfair_services.training.signed_sums import Progress, Signs, SumLayout

__all__ = [
    "Goal",
    "Incumbent",
    "Task",
    "Validation",
    "check_size",
    "columns_for",
    "modeler",
    "regulator",
    "value_indicators_for",
]


def columns_for(task: Task, value_indicators: ValueIndicators) -> tuple[int, int]:
    return value_indicators.columns, rates.columns_for(task)


def modeler(
    run: Run,
    shares: ModelerShares,
    layout: SumLayout,
    task: Task,
    value_indicators: ValueIndicators,
) -> tuple[Model, Frontier]:
    summer, stages = signed_sums.SumEvaluator(run, shares, layout), iter(_stages(run))

    def noisy_sums(signs: Signs) -> NDArray[np.int64]:
        return ring.open_shares(run.channel, summer.sums(signs, next(stages)), layout.width)

    return fair_model.train(noisy_sums, layout, task, value_indicators)


def regulator(run: Run, shares: RegulatorShares, layout: SumLayout) -> None:
    summer = signed_sums.SumGarbler(run, shares, layout)
    for stage in _stages(run):
        ring.send_share(run.channel, summer.sums(stage), layout.width)
        run.channel.flush()


def _stages(run: Run) -> list[Progress]:
    """Progress within each sum. The modeler's search fills the gap between them."""
    return [lambda done: run.progress(0.4 * done), lambda done: run.progress(0.8 + 0.2 * done)]
