"""What each column adds to a scikit-learn classifier's score.

That is measured, not read out: change one column of a base row and see how far
`decision_function` moves. So any scaler, imputer or encoder works, and none is imported.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import MAX_TERMS, CategoryColumn, Column, fit, matrix
from blindfair.errors import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class NumberEffect:
    """What a column of numbers adds to the base row's score."""

    name: str
    values: Floats
    base: float
    slope: float
    blank: float | None  # None if the estimator takes no blank

    def on_table(self) -> Floats:
        return np.where(
            np.isnan(self.values), self.blank or 0, (self.values - self.base) * self.slope
        )

    def encoded(self, bits: int, clip_outliers: bool) -> tuple[Column | None, list[float], float]:
        """The column, its coefficients over the design, and its part of the intercept."""
        if clip_outliers:
            low, high = fit.robust_range(self.values, bits)
        else:
            low, high = self.base, float(np.nanmax(self.values, initial=self.base))
        column = fit.fit_number(self.name, self.values, bits, low, high)
        offset = (low - self.base) * self.slope
        if column is None:
            return None, [], offset
        per_level = self.slope / column.density
        coefficients = [per_level * 2 ** column.steps.bit_length()]
        if self.blank is not None:
            coefficients.append(self.blank - offset - per_level * column.blank)
        column = column.model_copy(update={"blank_term": self.blank is not None})
        return column, coefficients, offset


@dataclass(frozen=True)
class CategoryEffect:
    """What a column of categories adds to the base row's score."""

    column: CategoryColumn
    table: pl.DataFrame
    added: list[float]  # by each of the column's indicators

    def on_table(self) -> Floats:
        return np.array([*self.added, 0])[matrix.places(self.column, self.table)]

    def encoded(self, bits: int, clip_outliers: bool) -> tuple[Column | None, list[float], float]:
        return self.column, self.added, 0


class Probe:
    """The estimator, with the table in the types that it was fitted on."""

    def __init__(self, estimator: Any, table: pl.DataFrame, sign: int) -> None:
        self.estimator, self.table, self.sign = estimator, table, sign
        self.named = hasattr(estimator, "feature_names_in_")
        names = list(estimator.feature_names_in_) if self.named else table.columns
        if len(names) != getattr(estimator, "n_features_in_", len(names)):
            raise InputError(
                f"The estimator was fitted on {estimator.n_features_in_} unnamed columns and the "
                f"table has {len(names)}. Give just those columns, in the same order."
            )
        self.numbers: dict[str, Floats] = {}
        self.categories: dict[str, dict[str, Any]] = {}  # spelling to value; the reference first
        self.inputs: dict[str, Any] = {name: np.zeros(table.height) for name in names}
        self.base: dict[str, Any] = dict.fromkeys(names, 0.0)
        for name, own in dict(_columns_read(estimator, names)).items():
            self._add(name, own)
        self.scores = self.sign * self.call("decision_function", self.inputs).astype(np.float64)
        self.base_score = float(self._scores([{}])[0])

    def _add(self, name: str, own: list[Any] | None) -> None:
        in_table = tables.column(self.table, name).name
        if own is None and (values := fit.numbers_in(self.table, in_table)) is not None:
            self.inputs[name] = self.numbers[name] = values
            self.base[name] = 0.0 if np.isnan(values).all() else float(np.nanmin(values))
            return
        seen = [text for text, _ in fit.spellings(self.table, in_table).most_common()]
        if own is None:
            own = [_typed(text) for text in seen]
        if len(own) > MAX_TERMS:
            raise InputError(f"Column {name!r} has over {MAX_TERMS:,} categories. Pool rare ones.")
        by_key = {cells.key(_spelled(value)): value for value in own}
        if len(by_key) < len(own):
            raise InputError(
                f"The estimator has categories of {name!r} that differ only in letter case or "
                "spaces. Clean that column and fit it again."
            )
        usual = (by_key[cells.key(text)] for text in seen if cells.key(text) in by_key)
        self.base[name] = next(usual, own[0])
        self.categories[name] = {_spelled(value): value for value in [self.base[name], *own]}
        texts = tables.texts(self.table, name).fill_null("").to_list()
        typed = {text: by_key.get(cells.key(text), _typed(text, own[0])) for text in set(texts)}
        self.inputs[name] = [typed[text] for text in texts]

    def effects(self) -> list[NumberEffect | CategoryEffect]:
        spans = {
            name: float(np.nanmax(values, initial=self.base[name])) - self.base[name] or 1.0
            for name, values in self.numbers.items()
        }
        moved = self._added([{name: self.base[name] + span} for name, span in spans.items()])
        slopes = {name: change / spans[name] for name, change in zip(spans, moved, strict=True)}
        effects: list[NumberEffect | CategoryEffect] = []
        for name in self.inputs:
            if name in self.numbers:
                blank = self._if_taken(name, np.nan)
                values = self.numbers[name]
                effects.append(NumberEffect(name, values, self.base[name], slopes[name], blank))
            elif name in self.categories and (effect := self._category_effect(name)):
                effects.append(effect)
        return effects

    def _category_effect(self, name: str) -> CategoryEffect | None:
        (reference, usual), *rest = self.categories[name].items()
        spelled = [text for text, _ in rest]
        added = self._added([{name: value} for _, value in rest])
        if "" not in self.categories[name] and (blank := self._if_taken(name, np.nan)) is not None:
            spelled.append("")
            added.append(blank)
        if unseen := self._if_taken(name, "\1unseen" if isinstance(usual, str) else -(2**31) + 7):
            added.append(unseen)
        if not added:
            return None
        column = CategoryColumn(
            name=fit.feature_name(name),
            reference=reference,
            categories=spelled,
            other=bool(unseen),
        )
        return CategoryEffect(column, self.table, added)

    def _if_taken(self, name: str, value: Any) -> float | None:
        """What a blank or unseen value adds, if the estimator takes it."""
        if hasattr(self.estimator, "coef_") and not hasattr(self.estimator, "steps"):
            return None  # nothing comes before the linear model that could fill it in
        try:
            (added,) = self._added([{name: value}])
        except InputError:
            return None
        return added if np.isfinite(added) else None

    def _added(self, changes: list[dict[str, Any]]) -> list[float]:
        if not changes:
            return []
        base, *scores = self._scores([{}, *changes]).tolist()
        # Two equal rows may differ in the last bits, which would give an unused column a weight.
        return [0.0 if abs(score - base) < 1e-12 * abs(base) else score - base for score in scores]

    def _scores(self, changes: list[dict[str, Any]]) -> Floats:
        columns = {
            name: [row.get(name, base) for row in changes] for name, base in self.base.items()
        }
        return self.sign * self.call("decision_function", columns).astype(np.float64)

    def call(self, method: str, columns: dict[str, Any]) -> NDArray[Any]:
        if find_spec("pandas"):
            import pandas as pd

            frame = pd.DataFrame(columns)
        else:
            frame = pl.DataFrame(columns, strict=False)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about the unseen categories that we try
                result = getattr(self.estimator, method)(frame if self.named else frame.to_numpy())
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(
                f"The estimator cannot score this table ({type(error).__name__}). Give the table "
                "that it was fitted on, with no blank or category that it does not take."
            ) from error
        return np.asarray(result).reshape(len(frame))


def _columns_read(step: Any, names: list[str]) -> Iterator[tuple[str, list[Any] | None]]:
    """Each column that `step` reads, with its encoder's categories if it has one."""
    if hasattr(step, "best_estimator_"):
        yield from _columns_read(step.best_estimator_, names)
    elif hasattr(step, "transformers_"):
        for _, transformer, chosen in step.transformers_:
            if transformer != "drop":
                yield from _columns_read(transformer, _chosen(chosen, names))
    elif hasattr(step, "categories_") and len(step.categories_) == len(names):
        yield from zip(names, (own.tolist() for own in step.categories_), strict=True)
    else:
        for _, inner in getattr(step, "steps", ()):
            found = dict(_columns_read(inner, names))
            if hasattr(inner, "transformers_") or any(found.values()) or len(found) < len(names):
                yield from found.items()
                return
        yield from dict.fromkeys(names).items()


def _chosen(chosen: Any, names: list[str]) -> list[str]:
    """A ColumnTransformer's choice of columns: by name, place, mask or slice."""
    if isinstance(chosen, slice):
        start = names.index(chosen.start) if isinstance(chosen.start, str) else chosen.start
        stop = names.index(chosen.stop) + 1 if isinstance(chosen.stop, str) else chosen.stop
        return names[start:stop]
    picks = np.atleast_1d(chosen)
    picked = np.array(names)[picks] if picks.dtype.kind in "biu" else picks
    return [str(name) for name in picked]


def _spelled(value: Any) -> str:
    return "" if value != value else cells.spelling(cells.text_of(value))


def _typed(text: str, like: Any = "") -> Any:
    """A cell that no encoder has listed, as pandas would hold it."""
    if not isinstance(like, str) and (number := cells.number(text)) is not None:
        return number
    return {"": np.nan, "true": True, "false": False}.get(text.lower(), text)
