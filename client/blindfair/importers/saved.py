"""A model in a file as a source: a library's trees, an ONNX network or a points table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from blindfair import tables
from blindfair.errors import InputError
from blindfair.files import PathLike
from blindfair.importers import (
    boosters,
    catboost_format,
    comparison,
    contradictions,
    frames,
    isolated,
    lightgbm_format,
    onnx_format,
    parsing,
    points_table,
    sample,
    xgboost_format,
)
from blindfair.importers.catboost_format import SavedCatBoost
from blindfair.importers.comparison import Recorded
from blindfair.importers.conversion import Converted, convert
from blindfair.importers.forest import SourceForest
from blindfair.importers.isolated import CannotAskError, SavedModel
from blindfair.importers.learner import Line, SourceScorer
from blindfair.importers.pipeline import Stated
from blindfair.importers.sample import Sample
from blindfair.importers.source import (
    BoosterCutoff,
    Cutoff,
    SourceModel,
    check_cutoff,
    check_threshold,
    favours_second,
)
from blindfair.importers.xgboost_format import SavedXGBoost
from blindfair.table_source import TableSource
from blindfair.tables import workbooks

_TREES = re.compile(rb"(\xef\xbb\xbf)?\s*(tree\r?\n|\{)|CBM1")
_MAX_CARD_BYTES = 4 << 20  # of text; a workbook may hold much else


@dataclass(frozen=True)
class _Saved:
    learner: SourceScorer
    names: list[str]  # none if it was fitted on an array
    model: SavedModel | None  # for its library, which cannot load LightGBM's JSON
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    raw_cutoff: float | None = None  # where the classifier that saved it cuts a raw score
    classes: Sequence[object] = (0, 1)


def from_file(
    path: PathLike,
    table: TableSource,
    *,
    favourable: object = None,
    threshold: float | None = None,
    rounds: int | None = None,
    missing: float | None = None,
    cutoff: float | None = None,
    special: Sequence[float | str] | None = None,
    scores: str | None = None,
    decisions: str | None = None,
    positive: object = None,
) -> Converted:
    """Import a model from its library's own file, or from a table of points.

    Args:
        path: A file of XGBoost, LightGBM, CatBoost or ONNX, or the table of points.
        table: The model's training table.
        favourable: The class that is good for the person: 0, 1 or CatBoost's own label.
        threshold: The least probability of that class that is a favourable decision.
        rounds: For XGBoost, how many rounds decide.
        missing: For XGBoost, the value that it reads as missing, or NaN for none.
        cutoff: For a table of points, the least favourable score. For a model of raw scores,
            the score above which it chooses class 1.
        special: For a table of points, the codes of its bin Special.
        scores: A column of `table` with the original model's scores, to compare with.
        decisions: A column of `table` with its decisions, to compare with.
        positive: The favourable value of that column.

    Returns:
        The imported `family`, for `Model.of`, and its `agreement` with the original. That is None
        if there is neither such a column nor the model's library to compare with.
    """
    with parsing.reading(path):
        held = _opened(Path(path), rounds, missing)
    if isinstance(held, pl.DataFrame):
        _refuse(
            "a points table",
            favourable=favourable,
            threshold=threshold,
            rounds=rounds,
            missing=missing,
        )
        return from_points(
            held,
            table,
            cutoff=cutoff,
            special=special,
            scores=scores,
            decisions=decisions,
            positive=positive,
        )
    _refuse("a fitted model", special=special)
    cut = _cutoff(held, favourable, threshold, cutoff)
    recorded, people = Recorded.taken_from(tables.read_table(table), scores, decisions, positive)
    learner = held.learner
    rows, statements, categories = sample.prepared(
        people, held.names, learner.width, learner, retype=True
    )
    source = SourceModel(
        learner, None, categories, statements.columns, cut.second, [cut.on_score], None
    )
    if not isinstance(learner.scorer, SourceForest):
        _check_numbers(rows)
    doubts = contradictions.find(source, rows, held.ranges, missing_given=missing is not None)
    references = recorded.references(source, rows, next(doubts, None), favourable=favourable)
    try:
        if held.model is None:
            raise CannotAskError("LightGBM cannot load its own JSON.")
        with parsing.reading(path):
            references.insert(0, comparison.with_library(held.model, source, rows, cut))
    except CannotAskError as error:
        return replace(convert(source, rows, references=references), why_no_library=str(error))
    return convert(source, rows, references=references)


def _check_numbers(rows: Sample) -> None:
    for name in rows.table.columns:
        if np.isnan(tables.parse_numbers(rows.table, name)[0]).any():
            raise InputError(
                f"Column {name!r} holds a blank or text, and an ONNX network reads only numbers. "
                "Give the table just as the network was given it."
            )


def _refuse(what: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"The file holds {what}, to which {' and '.join(given)} cannot apply. Leave that out."
        )


def _opened(path: Path, rounds: int | None, missing: float | None) -> _Saved | pl.DataFrame:
    """Trees, a network, or the rows of a points table."""
    content = parsing.content(path)
    if onnx_format.is_onnx(path, content):
        _refuse("a neural network", rounds=rounds, missing=missing)
        network = onnx_format.read(path, content)
        return _Saved(network.learner, [], SavedModel("onnxruntime", network.content, ()))
    if not _TREES.match(content):
        is_workbook = content.startswith((workbooks.ZIP, workbooks.OLD_EXCEL))
        if len(content) > _MAX_CARD_BYTES and not is_workbook:
            raise _neither(f"It has over {_MAX_CARD_BYTES >> 20} MiB.")
        return _card(path)
    if content.startswith(b"{L"):  # XGBoost's binary JSON, which it writes unless told .json
        content = _as_json(SavedModel("XGBoost", content, xgboost_format.binary_version(content)))
    if content.startswith(b"CBM1"):
        content = _as_json(SavedModel("CatBoost", content, catboost_format.version(content)))
    text = content.decode("utf-8-sig").lstrip().replace("\r\n", "\n")
    document = parsing.load_json(text) if text.startswith("{") else None
    if isinstance(document, dict) and "tree_info" not in document:
        if "learner" in document:
            return _xgboost(xgboost_format.read_json(document), text, rounds, missing)
        if "features_info" in document:
            _refuse("CatBoost's trees", rounds=rounds, missing=missing)
            return _catboost(catboost_format.read_json(document), text.encode())
        return points_table.from_toad(document)
    is_text = document is None
    light = lightgbm_format.read_text(text) if is_text else lightgbm_format.read_json(document)
    _refuse("LightGBM's trees", rounds=rounds, missing=missing)
    model = SavedModel("LightGBM", text.encode(), light.version) if is_text else None
    return _Saved(
        boosters.lightgbm_learner(light), boosters.lightgbm_names(light), model, light.ranges
    )


def _as_json(model: SavedModel) -> bytes:
    try:
        return isolated.as_json(model)
    except CannotAskError as error:
        raise InputError(
            f"The file is in {model.library}'s binary format, which only that library reads. "
            f"{error} Use a current release of it, or save the model as JSON."
        ) from None


def _xgboost(saved: SavedXGBoost, text: str, rounds: int | None, missing: float | None) -> _Saved:
    rounds = _rounds(saved, rounds)
    learner = boosters.xgboost_learner(saved, rounds, missing)
    model = SavedModel("XGBoost", text.encode(), saved.version, rounds, learner.missing)
    # XGBClassifier takes a raw score for a probability.
    raw_cutoff = 0.5 if saved.raw and saved.saved_by_classifier else None
    return _Saved(learner, saved.names, model, raw_cutoff=raw_cutoff)


def _catboost(saved: SavedCatBoost, content: bytes) -> _Saved:
    model = SavedModel("CatBoost", content, catboost_format.version(content))
    return _Saved(boosters.catboost_learner(saved), saved.names, model, classes=saved.classes)


def _rounds(saved: SavedXGBoost, rounds: int | None) -> int:
    total = len(saved.by_round)
    if rounds is not None:
        if not 1 <= rounds <= total:
            raise InputError(f"The model has {total:,} rounds. Give rounds from 1 to that.")
        return rounds
    if saved.best_rounds in (None, total) or saved.saved_by_classifier:
        return saved.best_rounds or total
    raise InputError(
        f"The model stopped early. XGBClassifier decides with its best {saved.best_rounds} rounds "
        f"and Booster.predict with all {total}, so say which you use: --rounds "
        f"{saved.best_rounds} or --rounds {total}."
    )


def _cutoff(
    saved: _Saved, favourable: object, threshold: float | None, cutoff: float | None
) -> BoosterCutoff:
    check_threshold(threshold)
    if favourable is None:
        choices = " or ".join(str(label)[:60] for label in saved.classes[:2])
        raise InputError(
            f"Name the favourable class, {choices}: a saved model does not say which is good for "
            "the person. If a label 1 was a default, it is 0."
        )
    if saved.raw_cutoff is not None and threshold is not None:
        raise InputError(
            "With the objective 'binary:logitraw', XGBClassifier's predict_proba gives raw scores, "
            "so a threshold could mean two things. Give cutoff instead: the raw score above which "
            "the class is 1."
        )
    second = favours_second(saved.classes, favourable)
    cutoff = saved.raw_cutoff if cutoff is None else cutoff
    return BoosterCutoff(saved.learner.raw, second, threshold, cutoff, saved.learner.threshold)


def _card(card: TableSource) -> pl.DataFrame:
    try:
        bins = tables.read_table(card)
        points_table.headers(bins)
    except InputError as error:
        raise _neither(str(error)) from None
    return bins


def _neither(cause: str) -> InputError:
    return InputError(
        f"The file is neither a model of {parsing.LIBRARIES}, nor ONNX, nor a points table, which "
        f"is best saved as CSV in UTF-8. {cause}"
    )


def from_points(
    card: TableSource,
    table: TableSource,
    *,
    cutoff: float | None,
    special: Sequence[float | str] | None = None,
    scores: str | None = None,
    decisions: str | None = None,
    positive: object = None,
) -> Converted:
    """A scorecard from a table of features, bins and points. `cutoff` and more is favourable.

    The other arguments are those of `from_file`.
    """
    whole = tables.read_table(table)
    tables.require_rows(whole)
    recorded, people = Recorded.taken_from(whole, scores, decisions, positive)
    base, features = points_table.read(_card(card), people, special)
    if cutoff is None:
        raise InputError("A points table needs a cutoff: the least favourable score, such as 600.")
    check_cutoff(cutoff)
    read = pl.DataFrame([people[feature.name] for feature in features])
    stated = {feature.name: _stated(feature) for feature in features}

    def looked_up(frame: frames.Frame) -> object:
        texts = ([frames.text(v) for v in frames.values(frame, at)] for at in range(len(features)))
        return np.array([own.points(cells) for own, cells in zip(features, texts, strict=True)]).T

    learner = SourceScorer(Line(np.ones(len(features)), base, logit=False), len(features))
    source = SourceModel(learner, looked_up, {}, stated, True, [Cutoff(cutoff, True)], None)
    rows = Sample(sample.typed(read, stated), read)
    doubt = next((feature.doubt for feature in features if feature.doubt), None)
    points = np.array([own for feature in features for own in feature.all_points()])
    rounding = (len(features) + 1) * comparison.half_unit(points)
    references = recorded.references(source, rows, doubt, rounding=rounding)
    _check_reach(source, rows)
    return convert(source, rows, references=references)


def _check_reach(source: SourceModel, rows: Sample) -> None:
    scores, cutoff = source.scores(rows.given), source.cutoffs[0]
    if len(reached := np.unique(cutoff.decide(scores))) == 1:
        raise InputError(
            f"{'Every' if reached[0] else 'No'} row reaches the cutoff of {cutoff.score:g}: the "
            f"table's scores run from {scores.min():g} to {scores.max():g}. Check the cutoff, and "
            "that the points table has its base points, in a row whose feature is Base."
        )


def _stated(feature: points_table.FeaturePoints) -> Stated:
    values: list[object] = [text for text in feature.values if text]
    if not feature.intervals:
        return Stated(categories=values)
    edges = [edge for own in feature.intervals for edge in (own.first, own.last)]
    return Stated(codes=values, edges=edges)
