"""A scorecard as a table of features, bins and points, as in docs/guides/importing.md."""

import itertools
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from blindfair import cells, tables
from blindfair.encoding.columns import MAX_TERMS, code_of
from blindfair.errors import InputError

_HEADERS = {
    "feature": ("feature", "variable", "characteristic", "name"),
    "bin": ("bin", "attribute", "value"),
    "points": ("points", "score"),
}
_STATISTICS = (  # of optbinning, R's scorecard and scorecardpy, and a card's usual remarks
    *("bin id", "count", "count (%)", "non-event", "event", "event rate", "woe", "iv", "js"),
    *("coefficient", "count_distr", "neg", "pos", "posprob", "good", "bad", "badprob", "bin_iv"),
    *("total_iv", "breaks", "is_special_values", "index", "unnamed: 0"),
    *("description", "comment", "comments", "note", "notes", "reason", "reason code"),
)
_BASE = ("base", "base points", "basepoints", "base score", "intercept", "constant")
_BLANK = ("missing", "blank", "nan")
_OTHER = ("other", "else")
_SAVED_BLANKS = ("na", "n/a", "nan", "null")  # as R and other programs write one
_MOST_ROWS = 2 * MAX_TERMS
_MOST_COMMAS = 8  # within one category

_NUMBER = r"\s*([-+]?(?:inf|[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|\.[0-9]+))\s*"
_BRACKETS = re.compile(rf"([\[(]){_NUMBER}[,~]{_NUMBER}([\])])")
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
class FeaturePoints:
    """One feature's rows of the table."""

    name: str
    intervals: list[_Interval] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)  # by spelling; "" is blank
    other: float = math.nan
    doubt: str | None = None  # what its bins and the table seem to contradict

    def all_points(self) -> list[float]:
        listed = [*self.values.values(), *(interval.points for interval in self.intervals)]
        return listed if math.isnan(self.other) else [*listed, self.other]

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
) -> tuple[float, list[FeaturePoints]]:
    """The base points and the features. `table` shows which features are numbers."""
    names, bins, points = headers(card)
    if card.height > _MOST_ROWS:
        raise InputError(f"The points table has over {_MOST_ROWS:,} rows. Use fewer bins.")
    known = {*_STATISTICS, *map(cells.key, (names, bins, points))}
    if unknown := [name for name in card.columns if cells.key(name) not in known]:
        raise InputError(
            f"The points table has a column {cells.listed(unknown[:1])} that blindfair does not "
            "know. Remove it if it does not change the score, or else work it into the points."
        )
    rows = zip(
        tables.texts(card, names).forward_fill().fill_null(""),  # as merged cells are saved
        tables.texts(card, bins).fill_null(""),
        tables.numbers(card, points).tolist(),
        strict=True,
    )
    base, listed = 0.0, dict[str, list[tuple[str, float]]]()
    for number, (name, text, own) in enumerate(rows, 1):
        if cells.key(name) in _BASE and cells.key(text) in ("", *_SAVED_BLANKS):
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


def headers(card: pl.DataFrame) -> list[str]:
    """Its columns of features, bins and points."""
    found = {
        role: [name for name in card.columns if cells.key(name) in names]
        for role, names in _HEADERS.items()
    }
    for role, names in found.items():
        if len(names) != 1:
            raise InputError(
                "A points table needs one column each named feature, bin and points, and this has "
                f"{len(names) or 'none'} for {role!r}. "
                f"Its columns are {cells.listed(card.columns)}."
            )
    return [name for (name,) in found.values()]


def from_toad(document: Mapping[str, object]) -> pl.DataFrame:
    """The rows of toad's JSON, which maps each feature's bins to their points."""
    if not document:
        raise ValueError("it has no features")
    rows = []
    for name, bins in document.items():
        if not isinstance(bins, dict) or not bins:
            raise ValueError("a feature has no bins")
        rows += [(name, text, float(points)) for text, points in bins.items()]
    return pl.DataFrame(rows, list(_HEADERS), orient="row")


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


def _feature(name: str, items: list[tuple[str, float]], table: pl.DataFrame) -> FeaturePoints:
    texts = tables.texts(table, name).fill_null("").to_list()
    held = set(map(cells.key, set(texts)))
    ranges = {text: found for text, _ in items if (found := _interval(text))}
    # A table that holds "4+" or "18-25" itself has categories there.
    if not held.isdisjoint(map(cells.key, ranges)):
        ranges = {}
    if not ranges:
        items = [(part, points) for text, points in items for part in _parts(text, held)]
    keys = {cells.key(text) for text, _ in items}
    blank_word, other_word = (_keyword(name, keys, words, held) for words in (_BLANK, _OTHER))
    feature, seen = FeaturePoints(name), set[float | str]()
    for text, points in items:
        key = cells.key(text)
        if (identity := code_of(text) if ranges else key) in seen:
            raise InputError(f"The points table lists {text[:60]!r} twice for {name!r}. Keep one.")
        seen.add(identity)
        if text in ranges:
            feature.intervals.append(_Interval(*ranges[text], points))
        elif key == other_word:
            feature.other = points
        elif key == blank_word:
            feature.values |= {"": points} | ({text: points} if key in held else {})
        elif ranges and cells.number(text) is None and key not in held:
            raise InputError(
                f"The bin {text[:60]!r} of {name!r} is neither a range of numbers nor a value in "
                "the table. Write it like [18, 25), >= 60 or -9 | -8."
            )
        else:
            feature.values[text] = points
    if blank_word:
        _add_saved_blanks(feature, {text for text in set(texts) if cells.key(text) not in keys})
    if ranges:
        _join_up(feature)
    tables.refuse(
        np.array(feature.uncovered(texts)),
        name,
        "is in no bin of the points table. Add its bin: Missing takes blanks, Other takes any "
        "other category, and | joins several values.",
    )
    feature.doubt = _empty_ranges(feature, held) if ranges else _unmatched(feature, held, keys)
    return feature


def _parts(text: str, held: set[str]) -> list[str]:
    """toad joins categories by commas, and only the table shows which commas are their own."""
    pieces, parts, start = text.split(","), [], 0
    while start < len(pieces):
        stops = range(min(len(pieces), start + 1 + _MOST_COMMAS), start, -1)
        stop = next(
            (at for at in stops if cells.key(",".join(pieces[start:at])) in held), start + 1
        )
        parts.append(",".join(pieces[start:stop]).strip())
        start = stop
    is_list = all(parts) and not held.isdisjoint(map(cells.key, parts))
    return parts if is_list and cells.key(text) not in held else [text]


def _keyword(name: str, keys: set[str], words: Sequence[str], held: set[str]) -> str | None:
    """Which of `words` has its special meaning. Beside `else`, `other` is just a category."""
    listed = [word for word in words if word in keys]
    if len(listed) > 1 and len(listed := [word for word in listed if word not in held]) != 1:
        twice = " and ".join(repr(word) for word in words if word in keys)
        raise InputError(f"The bins {twice} of {name!r} mean the same. Keep one.")
    return listed[0] if listed else None


def _add_saved_blanks(feature: FeaturePoints, unlisted: set[str]) -> None:
    """A table from R has NA for a blank, and that is in the bin of blanks if it can be no other."""
    for text in sorted(text for text in unlisted if cells.key(text) in _SAVED_BLANKS):
        if not math.isnan(feature.other) and feature.other != feature.values[""]:
            raise InputError(
                f"Column {feature.name!r} holds {text!r}, which could be a blank or a category. "
                f"Write its bin as Missing | {text} or as Other | {text}."
            )
        if cells.key(text) not in map(cells.key, feature.values):
            feature.values[text] = feature.values[""]


def _unmatched(feature: FeaturePoints, held: set[str], keys: set[str]) -> str | None:
    """A message about categories that the card and the table do not both have, if any.

    The rows of a misspelt category are in no bin, or go unnoticed into the bin Other. With one,
    they hide.
    """
    absent = [text for text in feature.values if text and cells.key(text) not in held]
    if absent and held - keys - set(map(cells.key, feature.values)):
        return (
            f"No row holds {cells.listed(absent[:1])}, which the points table lists for "
            f"{feature.name!r}, while some rows fall to Other. Spell it as the table does, with | "
            "between several values, or remove it."
        )
    return None


def _empty_ranges(feature: FeaturePoints, held: set[str]) -> str | None:
    codes = set(map(cells.number, feature.values))
    numbers = set(map(cells.number, held)) - codes
    firsts = [interval.first for interval in feature.intervals]
    filled = len({bisect_right(firsts, number) for number in numbers if number is not None})
    if filled < len(firsts) / 2 or filled == 1 < len(firsts):
        return (
            f"The table's rows lie in only {filled} of the {len(firsts)} ranges of "
            f"{feature.name!r}, as if it were in other units. Give the table that the scorecard "
            "was built on, or join those bins."
        )
    return None


def _join_up(feature: FeaturePoints) -> None:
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
