"""Where saved trees and their training table do not fit together.

The library cannot notice any of these: it scores whatever it is given.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from blindfair.encoding import placeholders
from blindfair.importers import frames
from blindfair.importers.forest import AtMost, Floats, SourceForest
from blindfair.importers.sample import Sample
from blindfair.importers.source import SourceModel

_MANY_CUTS, _MANY_VALUES = 5, 20  # with these, a table that no cut divides is in other units
_UNKNOWN, _OUTSIDE = 0.01, 0.1  # the parts of a table that rows held out of training explain
_USUAL_MISSING = (0, -1, -9, -99, -999, -9999, -99999, 99, 999, 9999, 99999, 999999)
_OTHER_UNITS = (
    "so the model was fitted on other units or other columns. Give its training table, or "
    "import the whole pipeline with Model.from_sklearn."
)
_CERTAIN = 20  # a logit


def find(
    source: SourceModel,
    rows: Sample,
    ranges: Mapping[int, tuple[float, float]],
    *,
    missing_given: bool,
) -> Iterator[str]:
    """Each as a cause and its cure. `ranges` are those of training, if the file has them."""
    forest, names = source.learner.scorer, rows.table.columns
    if not isinstance(forest, SourceForest):
        yield from _saturated(source, rows)
        return
    features = source.features(rows.given, {})
    yield from _unknown_categories(source, forest, rows)
    yield from _cuts_outside(forest, features, names)
    yield from _outside_training(forest, features, names, ranges)
    if source.learner.absent_is_missing and not missing_given:  # which only XGBoost does
        yield from _missing_codes(forest, features, names)


def _saturated(source: SourceModel, rows: Sample) -> Iterator[str]:
    """An ONNX file says nothing of its training data, but a wrong scale shows in the scores."""
    scores = source.scores(rows.given)
    if np.median(np.abs(scores)) > _CERTAIN or len(np.unique(source.cutoffs[0].decide(scores))) < 2:
        yield (
            "The network is all but certain of most rows, or decides them all alike, as if it had "
            "been fitted on scaled columns. Export it with its scaling as the first layer."
        )


def _unknown_categories(source: SourceModel, forest: SourceForest, rows: Sample) -> Iterator[str]:
    for feature in sorted(source.categories.keys() & set(forest.features)):
        known, values = set(source.categories[feature]), frames.values(rows.given, feature)
        unknown = {value for value in set(values) - known if frames.text(value)}
        if (part := sum(value in unknown for value in values) / len(values)) > _UNKNOWN:
            yield (
                f"The model does not know the category of {part:.0%} of the rows in column "
                f"{rows.table.columns[feature]!r}. Give its training table, with the categories "
                "spelled as they were."
            )


def _cuts_outside(forest: SourceForest, features: Floats, names: list[str]) -> Iterator[str]:
    """A file holds no scaler, so nothing else would show that the model was fitted behind one."""
    cuts = [rule for rule in forest.rules if isinstance(rule, AtMost)]
    for feature in forest.features:
        thresholds = np.unique([rule.threshold for rule in cuts if rule.feature == feature])
        values = np.unique(_known(features, feature))
        if len(thresholds) < _MANY_CUTS or len(values) < _MANY_VALUES:
            continue
        if not ((thresholds >= values[0]) & (thresholds < values[-1])).any():
            yield (
                f"Every cut of column {names[feature]!r} lies outside the table's range, "
                + _OTHER_UNITS
            )


def _outside_training(
    forest: SourceForest,
    features: Floats,
    names: list[str],
    ranges: Mapping[int, tuple[float, float]],
) -> Iterator[str]:
    for feature in sorted(ranges.keys() & set(forest.features)):
        (low, high), values = ranges[feature], _known(features, feature)
        slack = 1e-5 * max(abs(low), abs(high))  # training may have had 32 bits
        outside = int(((values < low - slack) | (values > high + slack)).sum())
        if outside > _OUTSIDE * len(values):
            yield (
                f"{outside / len(values):.0%} of the numbers in column {names[feature]!r} lie "
                f"outside the range that training saw, {_OTHER_UNITS}"
            )


def _missing_codes(forest: SourceForest, features: Floats, names: list[str]) -> Iterator[str]:
    """XGBoost does not save its `missing`, so only the table can show that it may have had one."""
    for code, feature in _likely_codes(forest, features).items():
        holding = features[(features == code).any(axis=1)]
        blanked = np.where(holding == code, np.nan, holding)
        if (forest.scores(blanked) != forest.scores(holding)).any():
            yield (
                f"Column {names[feature]!r} may hold a code for an unknown value, and XGBoost "
                "does not save which number it read as missing. Give --missing with the number "
                "that the model was fitted with (0 for a sparse matrix), or --missing nan if "
                "none was set."
            )


def _known(features: Floats, feature: int) -> Floats:
    return features[:, feature][~np.isnan(features[:, feature])]


def _likely_codes(forest: SourceForest, features: Floats) -> dict[float, int]:
    """Numbers that may stand for a missing value, each with a feature that holds it."""
    cuts = [rule for rule in forest.rules if isinstance(rule, AtMost)]
    found: dict[float, int] = {}
    for feature in sorted({rule.feature for rule in cuts}):
        values = _known(features, feature)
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
