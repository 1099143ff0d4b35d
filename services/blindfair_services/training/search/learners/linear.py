"""Logistic regression on numbers and categories, as in the paper."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.families.linear.model import Linear
from blindfair.model import Model
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.features import Feature
from blindfair_services.training.search.learners.base import Basis
from blindfair_services.training.search.task import Task


class LinearLearner:
    def __init__(
        self, task: Task, features: Sequence[Feature], whole: Encoding, levels: NDArray[np.uint16]
    ) -> None:
        names = {feature.name for feature in features}
        columns = tuple(column for column in whole.columns if column.name in names)
        used = [True, *(c.name in names for c in whole.columns for _ in range(c.width))]
        self._encoding = whole.model_copy(update={"columns": columns})
        self._levels = levels if all(used) else levels.compress(used, axis=1)
        directions = [0]
        for column in columns:  # a number's first term is its amount, and its last are its extremes
            sign = task.direction(column.name)
            extremes = (
                [sign if extreme > column.high else -sign for extreme in column.extremes]
                if column.kind == "number"
                else []
            )
            directions += [sign, *[0] * (column.width - 1 - len(extremes)), *extremes]
        design = self._encoding.design(self._levels[task.fitted]).astype(np.float32)
        self.basis = Basis.fit(design, task.labels[task.fitted], np.array(directions))

    def scores(self, theta: Floats) -> Floats:
        rounded = Linear.from_logits(self._encoding, theta)
        return rounded.scores(self._levels).astype(np.float64) * rounded.scale

    def model(self, theta: Floats, cutoff: float) -> Model:
        return linear_model(self._encoding, theta, cutoff)


def linear_model(encoding: Encoding, theta: Floats, cutoff: float) -> Model:
    logits = np.r_[theta[0] + cutoff, theta[1:]]
    return Model.of(Linear.from_logits(encoding, logits, cutoff=cutoff))
