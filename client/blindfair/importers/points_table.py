"""A scorecard as a table of features, bins and points. docs/importing.md gives the notation."""

import itertools
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from blindfair import cells, tables
from blindfair.encoding.columns import code_of
from blindfair.errors import InputError

_HEADERS = {
    "feature": ("feature", "variable", "characteristic"),
    "bin": ("bin", "attribute"),
    "points": ("points",),
}
_BASE = ("base", "base points", "basepoints", "base score", "intercept", "constant")
_BLANK = ("missing", "blank")
_OTHER = ("other", "else")

_NUMBER = r"\s*([-+]?(?:inf|[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|\.[0-9]+))\s*"
_BRACKETS = re.compile(rf"([\[(]){_NUMBER},{_NUMBER}([\])])")
_FROM_TO = re.compile(rf"{_NUMBER}(?:-|–|to){_NUMBER}")
_COMPARED = re.compile(rf"(<=|≤|<|>=|≥|>){_NUMBER}")
_AND_UP = re.compile(rf"{_NUMBER}\+")
# How numpy and pandas print a list of categories, and so how optbinning's table holds one.
_PRINTED = re.compile(r"(<\w+>\s*)?\[(.*?)\](\s*(?:Length|Categories).*)?", re.DOTALL)
_QUOTED = re.compile(r"""(['"])(.*?)\1(?=,?\s+['"]|\s*$)""", re.DOTALL)


@dataclass(frozen=True, order=True)
class _Interval:
    first: float
    last: float
    points: float


@dataclass
class Feature:
    """One feature's rows of the table."""

    name: str
    intervals: list[_Interval] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)  # by spelling; "" is blank
    other: float = math.nan

    def points(self, texts: Sequence[str]) -> list[float]:
        """NaN where the table does not say. A number between bins counts as in the lower one."""
        by_value = {self._key(text): points for text, points in self.values.items()}
        firsts = [interval.first for interval in self.intervals]

        def look_up(value: float | str) -> float:
            if value in by_value or isinstance(value, str):
                return by_value.get(value, self.other)
            return self.intervals[max(bisect_right(firsts, value) - 1, 0)].points

        found = {text: look_up(self._key(text)) for text in set(texts)}
        return [found[text] for text in texts]

    def uncovered(self, texts: Sequence[str]) -> list[bool]:
        listed = set(map(self._key, self.values))

        def covers(value: float | str) -> bool:
            if value in listed or isinstance(value, str):
                return value in listed or not math.isnan(self.other)
            return any(own.first <= value <= own.last for own in self.intervals)

        found = {text: not covers(self._key(text)) for text in set(texts)}
        return [found[text] for text in texts]

    def _key(self, text: str) -> float | str:
        return code_of(text) if self.intervals else cells.key(text)


def read(
    card: pl.DataFrame, table: pl.DataFrame, special: Sequence[float | str] | None
) -> tuple[float, list[Feature]]:
    """The base points and the features. `table` shows which features are numbers."""
    names, bins, points = (_header(card, role) for role in _HEADERS)
    rows = zip(
        tables.texts(card, names).forward_fill().fill_null(""),  # as merged cells are saved
        tables.texts(card, bins).fill_null(""),
        tables.numbers(card, points).tolist(),
        strict=True,
    )
    base, listed = 0.0, dict[str, list[tuple[str, float]]]()
    for number, (name, text, own) in enumerate(rows, 1):
        if cells.key(name) in _BASE and not text:
            base += own
        elif name and text:
            items = _items(text, special)
            listed.setdefault(tables.column(table, name).name, []).extend((i, own) for i in items)
        else:
            raise InputError(
                f"Row {number} of the points table lacks a feature or a bin. Write Missing as the "
                "bin of blanks, and Base as the feature of points that everybody gets."
            )
    if not listed:
        raise InputError("The points table has no bins. Give a row for each bin of each feature.")
    if special is not None and "special" not in map(
        cells.key, tables.texts(card, bins).drop_nulls()
    ):
        raise InputError("The points table has no bin Special, so leave out the special codes.")
    return base, [_feature(name, own, table) for name, own in listed.items()]


def _header(card: pl.DataFrame, role: str) -> str:
    found = [name for name in card.columns if cells.key(name) in _HEADERS[role]]
    if len(found) != 1:
        raise InputError(
            f"A points table needs one column each named feature, bin and points, and this has "
            f"{len(found) or 'none'} for {role!r}. Its columns are {cells.listed(card.columns)}."
        )
    return found[0]


def _items(text: str, special: Sequence[float | str] | None) -> list[str]:
    if cells.key(text) == "special":
        if special is None:
            raise InputError(
                "The points table has a bin Special, and does not say which codes it holds. Name "
                'them, as in --special=-9,-8, or give --special "" if there are none.'
            )
        return [cells.text_of(code) for code in special]
    printed = _PRINTED.fullmatch(text)
    if not printed or (_interval(text) and not printed[1] and not printed[3]):
        return [item.strip() for item in re.split(r"\||%,%", text) if item.strip()]
    if re.search(r"(^|\s)\.\.\.,?\s", printed[2]):
        raise InputError(
            "A list of categories in the points table is cut short by '...'. Write them all, "
            "with | between them."
        )
    quoted = [match[2] for match in _QUOTED.finditer(printed[2])]
    return quoted or [item.removesuffix(".") for item in printed[2].replace(",", " ").split()]


def _interval(text: str) -> tuple[float, float] | None:
    """The first and the last double in it."""
    text = text.lower().replace("−", "-").replace("∞", "inf")
    if found := _BRACKETS.fullmatch(text):
        low, high = float(found[2]), float(found[3])
        return _above(low) if found[1] == "(" else low, _below(high) if found[4] == ")" else high
    if found := _FROM_TO.fullmatch(text):
        return float(found[1]), float(found[2])
    if found := _AND_UP.fullmatch(text):
        return float(found[1]), math.inf
    if found := _COMPARED.fullmatch(text):
        sign, edge = found[1], float(found[2])
        if sign in ("<", "<=", "≤"):
            return -math.inf, _below(edge) if sign == "<" else edge
        return _above(edge) if sign == ">" else edge, math.inf
    return None


def _above(number: float) -> float:
    return math.nextafter(number, math.inf) if math.isfinite(number) else number


def _below(number: float) -> float:
    return math.nextafter(number, -math.inf) if math.isfinite(number) else number


def _feature(name: str, items: list[tuple[str, float]], table: pl.DataFrame) -> Feature:
    texts = tables.texts(table, name).fill_null("").to_list()
    held = set(map(cells.key, set(texts)))
    ranges = {text: found for text, _ in items if (found := _interval(text))}
    # A table that holds "4+" or "18-25" itself has categories there.
    if not held.isdisjoint(map(cells.key, ranges)):
        ranges = {}
    feature, seen = Feature(name), set[float | str]()
    for text, points in items:
        key = cells.key(text)
        if (identity := code_of(text) if ranges else key) in seen:
            raise InputError(f"The points table lists {text[:60]!r} twice for {name!r}. Keep one.")
        seen.add(identity)
        if text in ranges:
            feature.intervals.append(_Interval(*ranges[text], points))
        elif key in _OTHER:
            feature.other = points
        elif key in _BLANK:
            feature.values |= {"": points} | ({text: points} if key in held else {})
        elif ranges and cells.number(text) is None and key not in held:
            raise InputError(
                f"The bin {text[:60]!r} of {name!r} is neither a range of numbers nor a value in "
                "the table. Write it like [18, 25), >= 60 or -9 | -8."
            )
        else:
            feature.values[text] = points
    if ranges:
        _join_up(feature)
    tables.refuse(
        np.array(feature.uncovered(texts)),
        name,
        "is in no bin of the points table. Add its bin: Missing takes blanks, Other takes any "
        "other category, and | joins several values.",
    )
    return feature


def _join_up(feature: Feature) -> None:
    """Single numbers next to the ranges, as in 0, 1, 2-4, become ranges. The rest are codes."""
    singles = {cells.number(text): text for text in feature.values}
    numbers = sorted(number for number in singles if number is not None)
    for number in [*numbers, *reversed(numbers)]:
        distance = min(max(own.first - number, number - own.last) for own in feature.intervals)
        if 0 < distance <= 1:
            points = feature.values.pop(singles[number])
            feature.intervals.append(_Interval(number, number, points))
    feature.intervals.sort()
    if any(own.first > own.last for own in feature.intervals):
        raise InputError(
            f"A bin of {feature.name!r} ends before it starts. Put the lower end first."
        )
    for lower, upper in itertools.pairwise(feature.intervals):
        if lower.last >= upper.first:
            raise InputError(
                f"Two bins of {feature.name!r} overlap at {upper.first:g}. "
                "Say which end belongs to each, as in [18, 25) and [25, 35)."
            )
        skipped = math.floor(lower.last) + 1
        if skipped < upper.first and skipped not in numbers:
            raise InputError(f"No bin of {feature.name!r} holds {skipped:g}. Close the gap.")
