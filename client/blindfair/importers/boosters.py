"""The models of LightGBM, XGBoost and CatBoost as learners, and which features are categories."""

import math
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from blindfair import cells
from blindfair.errors import InputError
from blindfair.importers import catboost_format, frames, lightgbm_format, parsing, xgboost_format
from blindfair.importers.catboost_format import SavedCatBoost
from blindfair.importers.forest import Floats, SourceForest, check_size
from blindfair.importers.learner import Categories, SourceScorer
from blindfair.importers.lightgbm_format import SavedLightGBM
from blindfair.importers.xgboost_format import SavedXGBoost


def read(model: object) -> tuple[SourceScorer, list[str]] | None:
    """The learner and its features' names, if `model` is a booster of one of those libraries."""
    with parsing.reading(f"The {type(model).__name__}"):
        return _read(model)


def _read(model: object) -> tuple[SourceScorer, list[str]] | None:
    if is_catboost(model):
        cat = catboost_format.read_json(parsing.load_json(as_json(model).decode()))
        return catboost_learner(cat), cat.names
    booster = getattr(model, "booster_", model)
    if hasattr(booster, "model_to_string"):
        light = lightgbm_format.read_text(booster.model_to_string())
        return lightgbm_learner(light), lightgbm_names(light)
    trees: object = model.get_booster() if hasattr(model, "get_booster") else model
    if not hasattr(trees, "save_raw"):
        return None
    saved = xgboost_format.read_json(parsing.load_json(as_json(trees).decode()))
    # XGBClassifier predicts with its best rounds, and a Booster with all of them.
    rounds = None if trees is model else saved.best_rounds
    return xgboost_learner(saved, rounds, getattr(model, "missing", None)), saved.names


def is_catboost(model: object) -> bool:
    return hasattr(model, "get_cat_feature_indices")


def is_plain_booster(model: object) -> bool:
    """A `Booster`, or a `CatBoost` that is no classifier. It makes no decisions."""
    if is_catboost(model):
        return not hasattr(model, "predict_proba")
    return hasattr(model, "model_to_string") or hasattr(model, "save_raw")


def as_json(booster: object) -> bytes:
    if hasattr(booster, "save_raw"):
        return bytes(booster.save_raw("json"))
    assert hasattr(booster, "save_model") and hasattr(booster, "get_text_feature_indices")
    assert hasattr(booster, "get_embedding_feature_indices")
    if booster.get_text_feature_indices() or booster.get_embedding_feature_indices():
        raise InputError(
            "The CatBoost model reads free text or embeddings, which cannot be certified. Fit it "
            "without text_features and embedding_features."
        )
    with tempfile.TemporaryDirectory() as folder:  # CatBoost writes JSON to files only
        booster.save_model(str(path := Path(folder, "model.json")), format="json")
        return path.read_bytes()


def output(booster: object, given: object, rounds: int = 0, missing: float = math.nan) -> Floats:
    """A booster's own prediction: the probability of class 1, or else its raw score."""
    assert hasattr(booster, "predict")
    if hasattr(booster, "inplace_predict"):
        predicted = booster.inplace_predict(
            given, iteration_range=(0, rounds), missing=missing, validate_features=False
        )
    elif is_catboost(booster):
        predicted = booster.predict(given, prediction_type="Probability")
    else:
        predicted = booster.predict(given)
    found = np.asarray(predicted, np.float64)
    return found if found.ndim == 1 else found[:, 1]


def lightgbm_names(saved: SavedLightGBM) -> list[str]:
    unnamed = all(name == f"Column_{place}" for place, name in enumerate(saved.names))
    return [] if unnamed else saved.names


def lightgbm_learner(saved: SavedLightGBM) -> SourceScorer:
    _check(saved.forest, len(saved.names), saved.names)
    return SourceScorer(
        saved.forest,
        len(saved.names),
        raw=saved.raw,
        zero=lightgbm_format.ZERO,
        threshold_between=lightgbm_format.threshold_between,
        find_categories=partial(_lightgbm_categories, saved),
    )


def xgboost_learner(saved: SavedXGBoost, rounds: int | None, missing: float | None) -> SourceScorer:
    forest = saved.forest(rounds)
    _check(forest, saved.width, saved.names)
    return SourceScorer(
        forest,
        saved.width,
        raw=saved.raw,
        float32=True,
        missing=math.nan if missing is None else missing,
        absent_is_missing=True,
        threshold_between=lambda low, high: math.nextafter(high, -math.inf),
        find_categories=partial(_xgboost_categories, saved),
    )


def catboost_learner(saved: SavedCatBoost) -> SourceScorer:
    _check(saved.forest, saved.width, saved.names)
    return SourceScorer(
        saved.forest,
        saved.width,
        threshold=saved.threshold,
        float32=True,
        threshold_between=lambda low, high: float(np.float32((low + high) / 2)),
        hashed=saved.hashed,
    )


def _check(forest: SourceForest, width: int, names: list[str]) -> None:
    check_size(len(forest.trees), sum(1 for _ in forest.splits()))
    if names and len(names) != width:
        raise InputError(f"The model names {len(names):,} of {width:,} features. Save it again.")
    if not all(0 <= feature < width for feature in forest.features):
        raise InputError("The model splits on a feature that it does not list. Save it again.")


def _lightgbm_categories(saved: SavedLightGBM, frame: frames.Frame) -> Categories:
    """LightGBM keeps the categories of each column of that type, but not its name."""
    lists, places = saved.pandas_categories, range(frame.shape[1])
    typed = [at for at in places if frames.declared_categories(frame, at) is not None]
    if len(typed) == len(lists) or not lists:
        return dict(zip(typed, lists, strict=False))
    held = [_keys(frame, place) for place in places]

    def fits(place: int, categories: list[object]) -> bool:
        low, high = saved.ranges.get(place, (0, 0))
        if low < 0 or high >= max(len(categories), 1):  # training saw numbers that are no codes
            return False
        return not held[place] or not held[place].isdisjoint(map(_key, categories))

    if len(saved.categorical) == len(lists):
        declared = dict(zip(sorted(saved.categorical), lists, strict=True))
        if all(fits(place, categories) for place, categories in declared.items()):
            return declared

    def fits_well(place: int, categories: list[object]) -> bool:
        known = held[place].intersection(map(_key, categories))
        return fits(place, categories) and 2 * len(known) > len(held[place])

    earliest = _first_fits(places, lists, fits_well)
    latest = _first_fits(places[::-1], lists[::-1], fits_well)
    used = saved.forest.features
    if len(earliest) < len(lists) or any(earliest.get(at) != latest.get(at) for at in used):
        raise InputError(
            "The table does not show which of its columns the LightGBM model's lists of "
            "categories belong to. Give the training table, with the categories spelled as they "
            "were; from Python, give those columns the dtype 'category'."
        )
    return earliest


def _first_fits(
    places: Sequence[int], lists: list[list[object]], fits: Callable[[int, list[object]], bool]
) -> Categories:
    found: dict[int, list[object]] = {}
    for place in places:
        if len(found) < len(lists) and fits(place, lists[len(found)]):
            found[place] = lists[len(found)]
    return found


def _xgboost_categories(saved: SavedXGBoost, frame: frames.Frame) -> Categories:
    found = {}
    for place in saved.categorical:
        declared = frames.declared_categories(frame, place)
        if saved.categories and place in saved.categories:
            known = declared or sorted(set(map(frames.text, frames.values(frame, place))) - {""})
            names = saved.categories[place].names([str(category) for category in known])
            if names is None:
                raise InputError(
                    f"XGBoost garbled the categories of {frames.names(frame)[place]!r}, as it does "
                    "with letters outside ASCII, and the table does not have the same ones. Give "
                    "the training table."
                )
            found[place] = names
        elif declared is not None:  # before XGBoost 3.1 the frame's own codes are all there is
            found[place] = declared
        elif saved.categories is None and not _are_codes(_keys(frame, place)):
            raise InputError(
                "XGBoost before 3.1 does not save the categories of "
                f"{frames.names(frame)[place]!r}. Put their codes 0, 1, 2 and so on into the "
                "table, or import the model from Python with the frame that it was fitted on."
            )
    return found


def _are_codes(keys: set[str]) -> bool:
    return keys == set(map(str, range(len(keys))))


def _key(value: object) -> str:
    return cells.key(frames.text(value))


def _keys(frame: frames.Frame, place: int) -> set[str]:
    return set(map(_key, set(frames.values(frame, place)))) - {""}
