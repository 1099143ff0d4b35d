"""A model in a file as a source: LightGBM's text or JSON, XGBoost's JSON, or a points table.

Nothing is unpickled, because that would run whatever the file holds.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from blindfair import tables
from blindfair.encoding import placeholders
from blindfair.errors import InputError
from blindfair.files import PathLike
from blindfair.importers import (
    boosters,
    frames,
    isolated,
    lightgbm_format,
    points_table,
    sample,
    xgboost_format,
)
from blindfair.importers.conversion import Converted, convert
from blindfair.importers.forest import AtMost, Floats, Forest
from blindfair.importers.learner import Learner, Line
from blindfair.importers.pipeline import Stated
from blindfair.importers.sample import MIXED_ROWS, Sample
from blindfair.importers.source import (
    Cutoff,
    Source,
    at_probability,
    check_cutoff,
    check_threshold,
    favours_second,
)
from blindfair.importers.xgboost_format import SavedXGBoost
from blindfair.table_source import TableSource

MAX_BYTES = 64 << 20
_PICKLES = (".pkl", ".pickle", ".joblib", ".sav", ".dill")
_SAME_PROBABILITY = 1e-4  # XGBoost adds in 32 bits
_MANY_CUTS, _MANY_VALUES = 5, 20  # with these, a table that no cut divides is in other units
_USUAL_MISSING = (0, -1, -9, -99, -999, -9999, -99999, 99, 999, 9999, 99999, 999999)

Probability = Callable[[Floats], Floats]  # of class 1, by the library itself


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
) -> Converted:
    """The integer form of a saved model. `table` is its training table.

    Trees need `favourable`, 0 or 1, and take `threshold`, that class's least probability.
    XGBoost's also take `rounds` and `missing` (NaN for none), which its files leave open. A points
    table needs `cutoff`, the least favourable score, and the codes of its bin Special if any.
    """
    content = _content(Path(path))
    if not re.match(rb"(\xef\xbb\xbf)?\s*(tree\r?\n|\{)", content):
        _refuse(
            "a points table",
            favourable=favourable,
            threshold=threshold,
            rounds=rounds,
            missing=missing,
        )
        return from_points(path, table, cutoff=cutoff, special=special)
    _refuse("trees", cutoff=cutoff, special=special)
    check_threshold(threshold)
    with _parsing(path):
        learner, names, probability = _trees(content, rounds, missing)
    if favourable is None:
        raise InputError(
            "Name the favourable class, 0 or 1: a saved model does not say which is good for the "
            "person. If the label 1 was a default, it is 0."
        )
    second = favours_second([0, 1], favourable)
    rows, statements, categories = sample.prepared(
        tables.read_table(table), names, learner.width, learner, retype=True
    )

    cut = at_probability(learner, threshold or 0.5, ties_favourable=bool(threshold) or not second)
    source = Source(learner, None, categories, statements.columns, second, [cut], None)
    _check_units(source, rows)
    if missing is None and learner.absent_is_missing:  # which only XGBoost does
        _check_missing(source, rows)
    if probability:
        with _parsing(path):
            _check_reading(source, rows, probability)
    return convert(source, rows)


def _refuse(what: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"The file holds {what}, to which {' and '.join(given)} cannot apply. Leave that out."
        )


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES >> 20} MiB. Fit a smaller model, or check the path."
        )
    if content.startswith(b"\x80") or not set(_PICKLES).isdisjoint(path.suffixes):
        raise InputError(
            f"{path} is a pickle, and opening one runs whatever it holds. Save the booster with "
            "save_model, or load the file yourself and call Model.from_sklearn."
        )
    if re.match(rb'\s*(booster\[|0:(\[|leaf)|\[\s*"?\{\s*\\?"nodeid)', content):
        raise InputError(
            f"{path} is from XGBoost's dump_model, which leaves out the base score and the "
            "objective. Save the model with save_model('model.json')."
        )
    return content


@contextmanager
def _parsing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or cut short, or is not a model of LightGBM or XGBoost. Save it "
            "again with save_model."
        ) from error


def _trees(
    content: bytes, rounds: int | None, missing: float | None
) -> tuple[Learner, list[str], Probability | None]:
    if content.startswith(b"{L"):  # XGBoost's binary JSON, which it writes unless told .json
        if not find_spec("xgboost"):
            raise InputError(
                "The file is in XGBoost's binary format. Install xgboost, or save the model under "
                "a name that ends in .json."
            )
        content = isolated.as_json(content)
    text = content.decode("utf-8-sig").lstrip().replace("\r\n", "\n")
    document = json.loads(text) if text.startswith("{") else None
    if document is not None and "learner" in document:
        saved = xgboost_format.read_json(document)
        rounds = _rounds(saved, rounds)
        ask = partial(isolated.probabilities, "xgboost", text.encode(), rounds=rounds)
        learner = boosters.xgboost_learner(saved, rounds, missing)
        return learner, saved.names, ask if find_spec("xgboost") else None
    is_text = document is None  # LightGBM cannot load its own JSON
    light = lightgbm_format.read_text(text) if is_text else lightgbm_format.read_json(document)
    _refuse("LightGBM's trees", rounds=rounds, missing=missing)
    ask = partial(isolated.probabilities, "lightgbm", text.encode(), rounds=0)
    return (
        boosters.lightgbm_learner(light),
        boosters.lightgbm_names(light),
        ask if is_text else None,
    )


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


def _check_reading(source: Source, rows: Sample, probability: Probability) -> None:
    """The trees as they were read here must give the probabilities that their library gives."""
    both = (rows.given[:MIXED_ROWS], rows.mixed().given)
    features = np.concatenate([source.features(frame, {}) for frame in both])
    read = expit(source.learner.scorer.scores(features))
    if not np.allclose(read, probability(features), rtol=0, atol=_SAME_PROBABILITY):
        raise InputError(
            "The model's own library scores it otherwise than its file reads here. Save it again "
            "with a current release of that library, or import it with Model.from_sklearn."
        )


def _check_units(source: Source, rows: Sample) -> None:
    """A file holds no scaler, so nothing else would show that the model was fitted behind one."""
    assert isinstance(source.learner.scorer, Forest)
    features = source.features(rows.given, {})
    cuts = [rule for rule in source.learner.scorer.rules if isinstance(rule, AtMost)]
    for feature in source.learner.scorer.features:
        thresholds = np.unique([rule.threshold for rule in cuts if rule.feature == feature])
        values = np.unique(features[:, feature][~np.isnan(features[:, feature])])
        if len(thresholds) < _MANY_CUTS or len(values) < _MANY_VALUES:
            continue
        if not ((thresholds >= values[0]) & (thresholds < values[-1])).any():
            raise InputError(
                f"Every cut of column {rows.table.columns[feature]!r} lies outside the table's "
                "range, so the model was fitted on other units or other columns. Give its "
                "training table, or import the whole pipeline with Model.from_sklearn."
            )


def _check_missing(source: Source, rows: Sample) -> None:
    """XGBoost does not save its `missing`, so only the table can show that it may have had one."""
    forest = source.learner.scorer
    assert isinstance(forest, Forest)
    features = source.features(rows.given, {})
    for code, feature in _likely_codes(forest, features).items():
        holding = features[(features == code).any(axis=1)]
        blanked = np.where(holding == code, np.nan, holding)
        if (forest.scores(blanked) != forest.scores(holding)).any():
            raise InputError(
                f"Column {rows.table.columns[feature]!r} may hold a code for an unknown value, and "
                "XGBoost does not save which number it read as missing. Give --missing with the "
                "number that the model was fitted with (0 for a sparse matrix), or --missing nan "
                "if none was set."
            )


def _likely_codes(forest: Forest, features: Floats) -> dict[float, int]:
    """Each with a feature that holds it."""
    cuts = [rule for rule in forest.rules if isinstance(rule, AtMost)]
    found: dict[float, int] = {}
    for feature in sorted({rule.feature for rule in cuts}):
        values = features[:, feature][~np.isnan(features[:, feature])]
        if len(values):
            ends = {float(values.min()), float(values.max())}
            usual = [code for code in ends if _is_usual_code(code, values[values != code])]
            found = dict.fromkeys([*placeholders.find(values), *usual], feature) | found
    # Trees learn to send blanks left only where training met some. If the table has none there,
    # a number that all those columns hold may have stood for them.
    met_blanks = sorted({rule.feature for rule in cuts if rule.missing_left})
    if full := [feature for feature in met_blanks if not np.isnan(features[:, feature]).any()]:
        for code in _USUAL_MISSING:
            if (features[:, full] == code).any(axis=0).all():
                found.setdefault(code, full[0])
    return found


def _is_usual_code(code: float, others: Floats) -> bool:
    """The only negative number, or nines far above the rest. However rare, it counts."""
    apart = others >= 0 if code < 0 else others < code / 2
    return code != 0 and code in _USUAL_MISSING and bool(apart.all())


def from_points(
    card: TableSource,
    table: TableSource,
    *,
    cutoff: float | None,
    special: Sequence[float | str] | None = None,
) -> Converted:
    """A scorecard from a table of features, bins and points. `cutoff` and more is favourable."""
    people = tables.read_table(table)
    tables.require_rows(people)
    try:
        bins = tables.read_table(card)
    except InputError as error:
        raise InputError(
            "The file is no model of LightGBM or XGBoost, and cannot be read as a points table, "
            f"which is best saved as CSV in UTF-8. {error}"
        ) from None
    base, features = points_table.read(bins, people, special)
    if cutoff is None:
        raise InputError("A points table needs a cutoff: the least favourable score, such as 600.")
    check_cutoff(cutoff)
    read = pl.DataFrame([people[feature.name] for feature in features])
    stated = {feature.name: _stated(feature) for feature in features}

    def looked_up(frame: frames.Frame) -> object:
        texts = ([frames.text(v) for v in frames.values(frame, at)] for at in range(len(features)))
        return np.array([own.points(cells) for own, cells in zip(features, texts, strict=True)]).T

    learner = Learner(Line(np.ones(len(features)), base, logit=False), len(features))
    source = Source(learner, looked_up, {}, stated, True, [Cutoff(cutoff, True)], None)
    return convert(source, Sample(sample.typed(read, stated), read))


def _stated(feature: points_table.Feature) -> Stated:
    values: list[object] = [text for text in feature.values if text]
    if not feature.intervals:
        return Stated(categories=values)
    edges = [edge for own in feature.intervals for edge in (own.first, own.last)]
    return Stated(codes=values, edges=edges)
