"""LightGBM on the features' codes. It sees labels, and nothing that depends on an answer."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from blindfair.encoding import BinColumn
from blindfair.errors import InputError
from blindfair.importers import lightgbm_format
from blindfair.importers.forest import AtMost, SourceForest
from blindfair_services.training.instruments import Floats, Singles
from blindfair_services.training.search.features import Feature, RowNumbers
from blindfair_services.training.search.task import Task

_COMMON = {"objective": "binary", "num_threads": 1, "force_col_wise": True, "verbosity": -1}
# A cut must gain a χ² of two standard errors. The ridge deals with those that are still luck.
_CUTTING = {"num_leaves": 4, "learning_rate": 0.5, "min_gain_to_split": 4, "min_data_in_leaf": 8}
_CUTTING_ROUNDS = 120
_GROWING = {"num_leaves": 8, "max_depth": 4, "learning_rate": 0.2, "lambda_l2": 10}
_MOST_TREES = 80
_PATIENCE = 8
_FOLDS = 3


def check_installed() -> None:
    """Raise, before any budget is spent, if the system lacks the OpenMP that LightGBM needs."""
    try:
        importlib.import_module("lightgbm")
    except OSError:
        raise InputError(
            "Scorecards and trees need the OpenMP library on the modeler's host. Install libgomp1 "
            "(Debian, Ubuntu) or libomp (Homebrew), or train the family 'linear'."
        ) from None


class Booster:
    def __init__(self, task: Task, features: Sequence[Feature]) -> None:
        self._task, self._features = task, features
        self._settings: dict[str, Any] = _COMMON | {
            "monotone_constraints": [task.direction(feature.name) for feature in features]
        }

    def cuts(self) -> list[list[int]]:
        """For each feature, the places of the cuts that an additive model uses, best first."""
        import lightgbm  # slow to import, and linear models do without it

        alone = [[place] for place in range(len(self._features))]
        settings = self._settings | _CUTTING | {"interaction_constraints": alone}
        forest = _forest(lightgbm.train(settings, self._data(None), _CUTTING_ROUNDS))
        cuts: list[list[int]] = [[] for _ in self._features]
        for rule in reversed(forest.rules):  # they are listed from the last tree
            # An infinite threshold parts the blanks from all numbers, which takes no cut.
            if isinstance(rule, AtMost) and np.isfinite(rule.threshold):
                cuts[rule.feature].append(int(np.floor(rule.threshold)))
        return cuts

    def grow(self, start: Floats) -> tuple[SourceForest, Floats, Floats]:
        """Trees that improve on the fitted people's logits `start`, while cross-validation agrees.

        Also gives what they add for everyone, and for each fitted person what trees add that were
        grown without that person.
        """
        import lightgbm

        fitted, settings, data = self._task.fitted, self._settings | _GROWING, self._data(start)
        fold = np.arange(len(fitted)) % _FOLDS
        folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_FOLDS)]
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        crossed: Any = lightgbm.cv(
            settings, data, _MOST_TREES, folds, callbacks=[stop], return_cvbooster=True
        )["cvbooster"]
        unseen = np.empty(len(fitted))
        for partial, (_, left_out) in zip(crossed.boosters, folds, strict=True):
            unseen[left_out] = self._logits(partial, fitted[left_out])
        whole = lightgbm.train(settings, data, crossed.best_iteration)
        return _forest(whole), self._logits(whole, np.arange(self._task.people)), unseen

    def _logits(self, booster: Any, rows: RowNumbers) -> Floats:
        return np.asarray(booster.predict(self._matrix(rows), raw_score=True, num_threads=1))

    def _data(self, start: Floats | None) -> Any:
        import lightgbm

        numbers = [isinstance(feature.column, BinColumn) for feature in self._features]
        return lightgbm.Dataset(
            self._matrix(self._task.fitted),
            self._task.labels[self._task.fitted].astype(np.float32),
            init_score=start,
            categorical_feature=[place for place, number in enumerate(numbers) if not number],
            params={"feature_pre_filter": False, "verbosity": -1, "num_threads": 1},
        )

    def _matrix(self, rows: RowNumbers) -> Singles:
        matrix = np.empty((len(rows), len(self._features)), np.float32, order="F")
        for column, feature in zip(matrix.T, self._features, strict=True):
            column[:] = feature.codes[rows]
            if isinstance(feature.column, BinColumn):
                column[column == feature.column.blank_bin] = np.nan
        return matrix


def _forest(booster: Any) -> SourceForest:
    return lightgbm_format.read_text(booster.model_to_string()).forest
