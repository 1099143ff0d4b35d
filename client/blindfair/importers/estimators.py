"""A fitted estimator of scikit-learn, LightGBM, XGBoost, CatBoost or optbinning as a source."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from blindfair.errors import InputError
from blindfair.importers import boosters, frames, pipeline, sample, sklearn_models
from blindfair.importers.conversion import Converted, convert
from blindfair.importers.forest import Flags
from blindfair.importers.learner import Line, SourceScorer
from blindfair.importers.pipeline import Binning, Unwrapped
from blindfair.importers.sample import Sample
from blindfair.importers.source import (
    BoosterCutoff,
    Cutoff,
    SourceModel,
    at_probability,
    check_cutoff,
    check_threshold,
    favours_second,
)
from blindfair.table_source import TableSource


def from_estimator(
    estimator: object,
    table: TableSource,
    *,
    favourable: object = None,
    threshold: float | None = None,
    cutoff: float | None = None,
    weight_bits: int | None = None,
    number_bits: int | None = None,
) -> Converted:
    """The integer form of a fitted classifier of two classes. `table` is its training table.

    `favourable` is the class that is good for the person; it may be left out if it is the 1 of 0
    and 1. A decision is favourable if that class's probability is at least `threshold`, or if an
    optbinning Scorecard's points are at least `cutoff`. Without either, `predict` decides. For
    a booster that gives raw scores, `cutoff` is the score above which it chooses the later class.
    """
    check_threshold(threshold)
    parts = _unwrapped(estimator)
    if cutoff is not None and pipeline.is_scorecard(estimator):
        if threshold is not None or favourable is not None:
            raise _misplaced_cutoff()
        return convert(*_by_points(estimator, table, cutoff), weight_bits, number_bits)

    classes = _classes(parts.last)
    _check_direction(estimator, favourable)
    second = favours_second(classes, favourable)
    learner, names = boosters.read(parts.last) or (sklearn_models.read(parts.last), None)
    predict: Callable[[object], Flags]
    # LGBMClassifier predicts raw scores too, if its objective is a function.
    if boosters.is_plain_booster(estimator) or (learner.raw and hasattr(parts.last, "booster_")):
        cut = BoosterCutoff(learner.raw, second, threshold, cutoff, learner.threshold)
        predict, cutoffs = partial(_booster_decisions, estimator, cut), [cut.on_score]
    elif cutoff is None:
        predict = _predictor(estimator, classes, second, threshold)
        cutoffs = _cutoffs(learner, parts, classes, second, threshold)
    else:
        raise _misplaced_cutoff()
    if parts.steps or names is None:
        first = next(iter(parts.steps), parts.last)
        names, width = pipeline.fitted_names(first), getattr(first, "n_features_in_", None)
    else:
        width = learner.width
    # It was fitted on an array. A first step that says neither is given the frame.
    as_array = not names and width is not None

    def before(steps: Sequence[object], frame: frames.Frame) -> object:
        given = frame.to_numpy() if as_array else frame
        for step in steps:
            given = step.transform(given)  # type: ignore[attr-defined]
        return given

    steps = [*parts.steps, *learner.steps]
    transform = partial(before, steps) if steps else None
    rows, statements, categories = sample.prepared(table, names, width, learner, steps, transform)
    source = SourceModel(
        learner,
        transform,
        categories,
        statements.columns,
        second,
        cutoffs,
        # An array would lose the categories of a booster that was fitted on unnamed columns.
        lambda frame: predict(frame if categories and not steps else before((), frame)),
    )
    return convert(source, rows, weight_bits, number_bits)


def _misplaced_cutoff() -> InputError:
    return InputError(
        "A cutoff is the least favourable score of an optbinning Scorecard, and goes without "
        "favourable and threshold. For a probability, give threshold alone."
    )


def _booster_decisions(booster: object, cutoff: BoosterCutoff, given: object) -> Flags:
    return cutoff.decide(boosters.output(booster, given))


def _unwrapped(estimator: object) -> Unwrapped:
    if isinstance(estimator, str | bytes | os.PathLike):
        raise InputError(
            "Give the fitted estimator, not a path. For a saved file use `blindfair import`, or "
            "blindfair.importers.from_file."
        )
    parts = pipeline.unwrap(estimator)
    if hasattr(parts.last, "get_binned_variable"):
        raise InputError(
            "A BinningProcess only makes bins, and decides nothing. Import the Scorecard or the "
            "Pipeline that puts a classifier after it."
        )
    return parts


def _classes(last: object) -> list[object]:
    if boosters.is_plain_booster(last):
        return [0, 1]
    listed: Sequence[object] | None = getattr(last, "classes_", None)
    classes = () if listed is None else listed
    if len(classes) != 2 or isinstance(classes[0], np.ndarray):
        found = (
            f"has {len(classes)} classes or labels" if len(classes) else "is none, or is not fitted"
        )
        raise InputError(
            f"Only a fitted classifier of two classes can be imported, and this "
            f"{type(last).__name__} {found}. To test any other model, audit its decisions."
        )
    return list(np.asarray(classes).tolist())


def _check_direction(estimator: object, favourable: object) -> None:
    scaled = pipeline.is_scorecard(estimator) and getattr(estimator, "scaling_method", None)
    if favourable is None and scaled and not getattr(estimator, "reverse_scorecard", False):
        raise InputError(
            "Name the favourable class, one of '0', '1'. This Scorecard gives more points to "
            "class 0, as if 1 were a default. Or give cutoff, the least favourable score."
        )


def _predictor(
    estimator: object, classes: list[object], second: bool, threshold: float | None
) -> Callable[[object], Flags]:
    """The estimator's own favourable decisions."""
    if threshold is None and hasattr(estimator, "predict"):
        return lambda given: np.asarray(estimator.predict(given)) == classes[second]
    if threshold is None or not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"This {type(estimator).__name__} gives no probabilities, so a threshold does not "
            "apply. Leave it out, or wrap the model in CalibratedClassifierCV(ensemble=False)."
        )
    least = float(threshold)
    return lambda given: np.asarray(estimator.predict_proba(given), float)[:, int(second)] >= least


def _cutoffs(
    learner: SourceScorer,
    parts: Unwrapped,
    classes: list[object],
    second: bool,
    threshold: float | None,
) -> list[Cutoff]:
    if threshold is not None:
        return [at_probability(learner, threshold, ties_favourable=True)]
    stated = []
    for chosen, least in parts.thresholds:
        same = (chosen is None or chosen == classes[1]) == second
        stated.append(Cutoff(least if same else -least, same))  # if it is on the raw score
        if 0 < least < 1:
            stated.append(
                at_probability(learner, least if same else 1 - least, ties_favourable=same)
            )
    usual = learner.threshold if second else 1 - learner.threshold
    return [*reversed(stated), at_probability(learner, usual, ties_favourable=not second)]


def _by_points(scorecard: object, table: TableSource, cutoff: float) -> tuple[SourceModel, Sample]:
    """optbinning's `score`, which may be rounded, is a sum of points that it looks up by bin."""
    check_cutoff(cutoff)
    assert hasattr(scorecard, "table") and hasattr(scorecard, "intercept_")
    assert hasattr(scorecard, "score")
    binning = Binning(scorecard)
    points = {name: own.to_numpy() for name, own in scorecard.table().groupby("Variable")["Points"]}

    def looked_up(frame: frames.Frame) -> object:
        bins = binning.process.transform(frame, "indices", "empirical", "empirical")
        return np.column_stack([own[bins[name]] for name, own in points.items()])

    line = Line(np.ones(len(points)), float(np.ravel(scorecard.intercept_)[0]), logit=False)
    learner = SourceScorer(line, len(points))
    rows, statements, _ = sample.prepared(
        table, pipeline.fitted_names(binning), None, learner, [binning], looked_up
    )
    least = Cutoff(cutoff, ties_favourable=True)

    def decide(frame: frames.Frame) -> Flags:
        return least.decide(np.asarray(scorecard.score(frame), float))

    return SourceModel(learner, looked_up, {}, statements.columns, True, [least], decide), rows
