"""Measuring a table's columns, and rounding the measures into profiles."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import kinds, matrix, placeholders
from blindfair.encoding.columns import MAX_CATEGORY, Column, Numeric
from blindfair.encoding.declared import Declared
from blindfair.encoding.profile import (
    COMMON,
    LEVELS,
    MAX_COMMON,
    MIN_ROWS,
    Kind,
    Profile,
    resolution,
    step,
)
from blindfair.encoding.schema import Schema

SAMPLE_ROWS = 30_000
SAMPLE_CELLS = 6_000_000
SPIKE = 0.15  # a number this common is set apart, or it would fill the quantiles
_HUGE = 1e299
_COUNTED = 200  # the commonest spellings
# A published profile is replaced only when both this proportion and this number of the rows
# contradict it.
_CHANGE, _CHANGED_ROWS = 0.02, 10


def sample_places(rows: int, columns: int) -> NDArray[np.int64]:
    """The rows that are measured. They are no secret, so a fixed seed will do."""
    size = min(rows, SAMPLE_ROWS, SAMPLE_CELLS // max(columns, 1))
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def profiled(columns: Sequence[Column], source: tables.TableSource) -> tuple[Column, ...]:
    """The columns, each with the profile of the table that it was fitted to."""
    table = tables.as_frame(source)
    tables.require_rows(table)
    places = sample_places(table.height, len(columns))
    described = []
    for column in columns:
        sample = tables.column(table, column.name).gather(places).to_frame()
        codes = column.codes if isinstance(column, Numeric) else ()
        measures = Measures.of(sample, column.name, codes, not isinstance(column, Numeric))
        described.append(column.model_copy(update={"profile": measures.profile()}))
    return tuple(described)


def schema_of(sample: pl.DataFrame, declared: Declared, published: Mapping[str, Profile]) -> Schema:
    """A profile for each column, under the name that an encoding would give it.

    One that is in `published`, by `cells.key`, is kept while it is still about right. Otherwise
    two loads that differ in one person would show that person's values.
    """
    found = {}
    for name in filter(_can_name_a_feature, sample.columns):
        measures = Measures.of(sample, name, declared.codes(name), declared.is_category(name))
        earlier = published.get(cells.key(name))
        keep = earlier if earlier and measures.agree_with(earlier) else None
        found[cells.feature_name(name)] = keep or measures.profile()
    return Schema(columns=found)


def _can_name_a_feature(name: str) -> bool:
    return 0 < len(name) <= 200 and " ".join(name.split()).isprintable() and bool(cells.key(name))


@dataclass(frozen=True, repr=False)
class Measures:
    """The exact figures, which are never published."""

    kind: Kind
    rows: int
    blanks: int
    numbers: NDArray[np.float64]  # sorted
    counts: Counter[str]  # by each value's commonest spelling
    codes: tuple[float | str, ...]

    @classmethod
    def of(
        cls, table: pl.DataFrame, name: str, codes: tuple[float | str, ...], is_category: bool
    ) -> "Measures":
        texts, is_float = tables.texts(table, name), tables.column(table, name).dtype.is_float()
        as_typed = is_category or is_float or tables.all_numbers(texts)
        if not as_typed and (texts.n_unique() > MAX_COMMON or tables.holds_truths(texts)):
            texts = matrix.numerals(table, name)
        table = texts.to_frame()
        amounts, code_places, words = matrix.parse_with_codes(table, name, codes)
        values = tables.parse_numbers(table, name)[0] if codes else amounts
        kind: Kind
        if texts.count() < min(MIN_ROWS, len(texts)):
            kind = "empty"
        elif is_category:
            kind = "category"
        elif unusable := kinds.unusable(table.filter(code_places < 0) if codes else table, name):
            kind = unusable
        else:
            kind = "number" if np.isfinite(amounts).sum() >= words.sum() else "category"
        numbers = np.sort(values[~np.isnan(values)]).clip(-_HUGE, _HUGE)
        counts = _commonest(_repeated(texts, values, numbers) if is_float else texts)
        return cls(kind, len(texts), texts.null_count(), numbers, counts, codes)

    def profile(self) -> Profile:
        # A date or an identifier is no feature, so nothing needs its values.
        common = self._common() if self.kind in ("number", "category") else {}
        # Codes of categories have a range too, for a model that reads them as numbers.
        has_range = self.kind in ("number", "category")
        apart = self._apart(common) if self.kind == "number" else ()
        proportions = {text: self._rounded(count) for text, count in common.items()}
        return Profile(
            kind=self.kind,
            rows=self._rough_rows,
            blanks=1 if self.kind == "empty" else self._rounded(self.blanks),
            numbers=self._rounded(len(self.numbers)),
            # Sorted after rounding, so that the order shows nothing finer than the proportions do.
            common=dict(sorted(proportions.items(), key=lambda item: (-item[1], item[0]))),
            rare=self._rounded(self.rows - self.blanks - sum(common.values())),
            missing=self._missing,
            apart=apart,
            quantiles=_quantiles(self._without(apart)) if has_range else (),
        )

    def agree_with(self, old: Profile) -> bool:
        """Whether `old` describes these cells too, but for a few rows."""
        if old.missing != self._missing or not self._could_be(old.kind):
            return False
        if not 0.5 <= old.rows / self.rows <= 2:
            return False
        slack = max(_CHANGE, _CHANGED_ROWS / self.rows) + resolution(old.rows) / 2
        proportions = [(old.blanks, self.blanks), (old.numbers, len(self.numbers))]
        has_values = old.kind in ("number", "category")
        if has_values:
            counts = {cells.key(text): count for text, count in self.counts.items()}
            if not old.by_key.keys() <= counts.keys():
                return False
            proportions += [(old.by_key.get(key, COMMON), count) for key, count in counts.items()]
        if any(abs(proportion - count / self.rows) > slack for proportion, count in proportions):
            return False
        return not has_values or _quantiles_hold(old, self._without(old.apart))

    def _could_be(self, kind: Kind) -> bool:
        """Whether changing a few rows could make the column one of that kind."""
        filled = self.rows - self.blanks
        if kind == self.kind:
            return True
        if "empty" in (kind, self.kind):
            return filled < MIN_ROWS + _CHANGED_ROWS
        evenly_mixed = abs(len(self.numbers) - filled / 2) < _CHANGED_ROWS
        return {kind, self.kind} == {"number", "category"} and evenly_mixed

    @property
    def _rough_rows(self) -> int:
        return round(self.rows, 1 - len(str(self.rows)))

    @property
    def _missing(self) -> tuple[str, ...]:
        return tuple(map(cells.text_of, self.codes))[:MAX_COMMON]

    def _rounded(self, count: int) -> float:
        if count < min(MIN_ROWS, self.rows):
            return 0
        unit = resolution(self._rough_rows)
        return round(max(round(count / self.rows / unit), 1) * unit, 2)

    def _common(self) -> dict[str, int]:
        least = max(MIN_ROWS, COMMON * self.rows)
        return {
            text: count
            for text, count in self.counts.items()
            if count >= least and len(text) <= MAX_CATEGORY
        }

    def _apart(self, common: Mapping[str, int]) -> tuple[float, ...]:
        distinct, counts = np.unique(self.numbers, return_counts=True)
        is_placeholder = np.isin(distinct, placeholders.find(self.numbers))
        stands_out = (is_placeholder | (counts >= SPIKE * self.rows)) & (counts >= MIN_ROWS)
        if not any(cells.number(text) is not None for text in common):  # as in 5%, 10%
            stands_out &= is_placeholder
        declared = {code for code in self.codes if isinstance(code, float) and abs(code) < _HUGE}
        apart = {*(distinct[stands_out] + 0.0).tolist(), *declared}
        return tuple(sorted(apart))[:MAX_COMMON]

    def _without(self, apart: tuple[float, ...]) -> NDArray[np.float64]:
        return self.numbers[~np.isin(self.numbers, apart)]


def _repeated(
    texts: pl.Series, values: NDArray[np.float64], ordered: NDArray[np.float64]
) -> pl.Series:
    """`texts` without the numbers that occur once, if there are too many of those to count."""
    again = ordered[1:][np.diff(ordered) == 0]
    if len(ordered) - len(again) <= _COUNTED:
        return texts
    return texts.filter(np.isnan(values) | np.isin(values, again))


def _commonest(texts: pl.Series) -> Counter[str]:
    spelled: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in tables.counted(texts, _COUNTED):
        counts[spelled.setdefault(cells.key(text), cells.spelling(text))] += count
    return counts


def _quantiles(ordered: NDArray[np.float64]) -> tuple[float, ...]:
    """Rounded quantiles, none of which is among the few least or greatest values.

    The ends are rounded outwards.
    """
    if len(ordered) < 2 * MIN_ROWS:
        return ()
    places = (np.array(LEVELS) * len(ordered)).astype(int)
    exact: list[float] = ordered[places.clip(MIN_ROWS - 1, len(ordered) - MIN_ROWS)].tolist()
    spread = exact[-1] - exact[0]
    rounded = []
    for at, value in enumerate(exact):
        unit = step(value, spread)
        direction = {0: math.floor, len(exact) - 1: math.ceil}.get(at, round)
        units = direction(round(value / unit, 6)) if unit else 0
        rounded.append(float(f"{units * unit:.15g}") + 0.0)
    return tuple(sorted(rounded))


def _quantiles_hold(old: Profile, ordered: NDArray[np.float64]) -> bool:
    if not old.quantiles or not len(ordered):
        return not old.quantiles and len(ordered) < 2 * MIN_ROWS + _CHANGED_ROWS
    slack = max(_CHANGE, _CHANGED_ROWS / len(ordered)) + MIN_ROWS / len(ordered)
    for level, value in zip(LEVELS, old.quantiles, strict=True):
        unit = step(value, old.spread)
        below = np.searchsorted(ordered, value - unit, "left") / len(ordered)
        up_to = np.searchsorted(ordered, value + unit, "right") / len(ordered)
        if not below - slack <= level <= up_to + slack:
            return False
    return True
