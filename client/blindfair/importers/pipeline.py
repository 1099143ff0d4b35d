"""Looking through wrappers, and what a pipeline's steps say about the table's columns."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from blindfair.errors import InputError
from blindfair.importers import frames

# For each input or output of a step: the table's column whose values it still holds, or None.
Origins = list[str | None]


@dataclass
class Unwrapped:
    steps: list[object]  # the transformers, in order
    last: object
    thresholds: list[tuple[object, float]]  # a class, and the probability from which it is chosen


def unwrap(estimator: object) -> Unwrapped:
    steps: list[object] = []
    thresholds = []
    while (inner := _inside(estimator)) is not None:
        if hasattr(estimator, "steps") and not _is_frozen(estimator):
            steps += [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
        elif is_scorecard(estimator):
            steps.append(Binning(estimator))
        elif hasattr(estimator, "support_") and not _is_frozen(estimator):  # RFE
            steps.append(estimator)
        chosen = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if hasattr(estimator, "response_method") and isinstance(chosen, float):
            thresholds.append((getattr(estimator, "pos_label", None), chosen))
        estimator = inner
    return Unwrapped(steps, estimator, thresholds)


def _is_frozen(estimator: object) -> bool:
    """A FrozenEstimator passes off the attributes of what it holds as its own."""
    return type(estimator).__name__ == "FrozenEstimator"


def _inside(estimator: object) -> object | None:
    """The one model that a wrapper decides by."""
    if _is_frozen(estimator):
        return getattr(estimator, "estimator", None)
    if hasattr(estimator, "steps"):
        return estimator.steps[-1][1]  # type: ignore[no-any-return]
    if hasattr(estimator, "calibrated_classifiers_"):
        first, *others = estimator.calibrated_classifiers_
        if others:
            raise InputError(
                f"The CalibratedClassifierCV averages {1 + len(others)} models, which is not one "
                "cut-off on one score. Fit it with ensemble=False."
            )
        return getattr(first, "estimator", None)
    if hasattr(estimator, "label_binarizer_") and hasattr(estimator, "estimators_"):  # one-vs-rest
        return estimator.estimators_[0]  # type: ignore[no-any-return]
    if hasattr(estimator, "estimators_"):  # there, `estimator_` is only the members' template
        return None
    if hasattr(estimator, "response_method") and not hasattr(estimator, "estimator_"):
        return getattr(estimator, "estimator", None)  # a fixed threshold needs no fitting
    return getattr(estimator, "best_estimator_", getattr(estimator, "estimator_", None))


def is_scorecard(estimator: object) -> bool:
    return hasattr(estimator, "binning_process_") and not _is_frozen(estimator)


class Binning:
    """The step of optbinning's Scorecard that gives each bin's weight of evidence."""

    def __init__(self, scorecard: object) -> None:
        self.held = vars(scorecard)
        self.process = self.held["binning_process_"]

    def transform(self, table: frames.Frame) -> object:
        return self.process.transform(
            table,
            metric_special=self.held["_metric_special"],
            metric_missing=self.held["_metric_missing"],
        )


def fitted_names(step: object) -> list[str] | None:
    """The names of the columns that `step` was fitted on, if it knows them."""
    step = step.process if isinstance(step, Binning) else step
    names = getattr(step, "variable_names", getattr(step, "feature_names_in_", None))
    return None if names is None else [str(name) for name in names]


@dataclass
class Stated:
    """What the estimator itself says about one column."""

    categories: list[object] = field(default_factory=list)
    coded: bool = False  # the library wants the column's type to declare those categories
    codes: list[object] = field(default_factory=list)  # values that are not amounts
    edges: list[float] = field(default_factory=list)
    blank: object = math.nan  # what its imputer takes for one
    filled: list[object] = field(default_factory=list)  # what its imputer puts there


class Statements:
    """Follows each column through the steps, for as long as its values stay as they are."""

    def __init__(self, steps: Iterable[object], names: Sequence[str]) -> None:
        self.columns: defaultdict[str, Stated] = defaultdict(Stated)
        self.read: set[str | None] = set()  # the columns that are not simply dropped
        self.outputs = self._chain(steps, list(names))
        self.read.update(self.outputs or ())

    def _chain(self, steps: Iterable[object], inputs: Origins | None) -> Origins | None:
        for step in steps:
            if inputs is not None:
                inputs = self._follow(step, inputs)
        return inputs

    def _follow(self, step: object, inputs: Origins) -> Origins | None:
        """The origins of the step's outputs, or None if not even their number is known."""
        if step is None or step == "passthrough" or getattr(step, "func", ...) is None:
            return inputs
        if hasattr(step, "steps"):
            return self._chain((inner for _, inner in step.steps), inputs)
        if hasattr(step, "transformers_") and hasattr(step, "output_indices_"):
            outputs: Origins = []
            names = fitted_names(step) or []
            for name, inner, chosen in step.transformers_:
                if inner != "drop" and (own := _chosen(chosen, names, inputs)):
                    span = step.output_indices_[name]
                    outputs += self._follow(inner, own) or [None] * (span.stop - span.start)
            return outputs
        process = step.process if isinstance(step, Binning) else step
        if hasattr(process, "get_binned_variable") and hasattr(process, "get_support"):
            origins = dict(zip(fitted_names(process) or (), inputs, strict=False))
            for name in process.get_support(names=True):
                self._note_bins(origins.get(str(name)), process.get_binned_variable(name))
            return None
        self.read.update(inputs)
        for _, inner in getattr(step, "transformer_list", ()):  # a FeatureUnion
            self._follow(inner, inputs)
        if hasattr(step, "get_support"):
            return [inputs[place] for place in step.get_support(indices=True)]
        self._note(step, inputs)
        return _imputed(step, inputs) if hasattr(step, "missing_values") else None

    def _note(self, step: object, inputs: Origins) -> None:
        for place, name in enumerate(inputs):
            if name is None:
                continue
            stated = self.columns[name]
            if len(getattr(step, "categories_", ())) == len(inputs) and hasattr(
                step, "categories_"
            ):
                listed = step.categories_[place].tolist()
                stated.categories += [value for value in listed if value not in stated.filled]
            if hasattr(step, "bin_edges_"):
                stated.edges += step.bin_edges_[place].tolist()
            if hasattr(step, "missing_values"):
                if frames.text(step.missing_values):
                    stated.codes.append(step.missing_values)
                else:
                    stated.blank = step.missing_values
                if getattr(step, "strategy", None) == "constant" and hasattr(step, "statistics_"):
                    stated.filled.append(step.statistics_[place])

    def _note_bins(self, name: str | None, binning: object) -> None:
        if name is None:
            return
        self.read.add(name)
        stated = self.columns[name]
        special = getattr(binning, "special_codes", None)
        groups = special.values() if isinstance(special, dict) else [special]
        stated.codes += [
            code
            for group in groups
            for code in np.ravel(np.array(group, object))
            if code is not None
        ]
        splits = getattr(binning, "splits", ())
        if getattr(binning, "dtype", None) == "categorical":
            stated.categories += [category for group in splits for category in group.tolist()]
        else:
            stated.edges += list(splits)


def _imputed(step: object, inputs: Origins) -> Origins | None:
    """An imputer drops the columns that were all blank, and may add indicators."""
    if not hasattr(step, "get_feature_names_out"):
        return None
    names = fitted_names(step) or [f"x{place}" for place in range(len(inputs))]
    origins = dict(zip(names, inputs, strict=False))
    return [origins.get(name) for name in step.get_feature_names_out()]


def _chosen(chosen: object, names: list[str], inputs: Origins) -> Origins:
    """A ColumnTransformer's choice of columns: by name, place, mask or slice."""
    if isinstance(chosen, slice):
        start = names.index(chosen.start) if isinstance(chosen.start, str) else chosen.start
        stop = names.index(chosen.stop) + 1 if isinstance(chosen.stop, str) else chosen.stop
        return inputs[start : stop : chosen.step]
    picks = np.atleast_1d(np.asarray(chosen))
    if picks.dtype.kind in "biu":
        return [inputs[place] for place in np.arange(len(inputs))[picks]]
    return [inputs[names.index(str(name))] for name in picks]
