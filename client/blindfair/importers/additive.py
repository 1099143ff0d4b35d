"""A linear model behind any steps, as a sum of lines, bins and categories of raw columns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from blindfair import cells
from blindfair.encoding import (
    MAX_SCORE_BITS,
    MAX_TERMS,
    BinColumn,
    CategoryColumn,
    Column,
    Encoding,
    GroupColumn,
    NumberColumn,
    fit,
)
from blindfair.encoding.profiling import profiled, sample_places
from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.linear.model import Linear
from blindfair.importers import readings
from blindfair.importers.forest import Floats
from blindfair.importers.learner import Line
from blindfair.importers.probe import Probe
from blindfair.importers.readings import Categories, Numbers, plain_signature
from blindfair.importers.source import Cutoff, SourceModel
from blindfair.importers.steps import Steps, find_steps

WEIGHT_BITS = 16
NUMBER_BITS = (12, 16)
_UNITS, _HEADROOM = 32, 1 / 32  # how many units are tried, and how much coarser the last is
_STRAIGHT = 1e-4  # of a line's whole rise: loose enough for an estimator that computes in 32 bits

# The range that a number is clipped to: beyond the table's, the table's, or without its outliers.
Reach = Literal["wide", "table", "bulk"]


@dataclass(frozen=True)
class _Part:
    """A column of the encoding, its coefficients over the design, and its part of the intercept."""

    column: Column
    coefficients: list[float]
    offset: float


@dataclass(frozen=True)
class _Slope:
    """A straight line from `low` to `high`, and level beyond them."""

    column: Numbers
    low: float
    high: float
    at_low: float
    slope: float
    blank: float

    def part(self, bits: int, reach: Reach) -> _Part:
        known = self.column.values[~np.isnan(self.column.values)]
        low, high = self._range(known, bits, reach)
        whole = all(np.array_equal(own, np.floor(own)) for own in (known, [low, high]))
        steps = int(high - low) if whole and high - low < 2**bits else 2**bits - 1
        per_level = self.slope * (high - low) / steps
        offset = self.at_low + self.slope * (low - self.low)
        # The level is public, so it is the median's. An indicator holds what a blank really adds.
        median = float(np.sort(known)[len(known) // 2]) if len(known) else low
        blank = round(min(max((median - low) / (high - low), 0), 1) * steps)
        coefficients = [per_level * 2 ** steps.bit_length()]
        if blank_term := self.column.takes_blank or bool(self.column.codes):
            coefficients.append(self.blank - offset - per_level * blank)
        column = NumberColumn(
            name=cells.feature_name(self.column.name),
            missing=tuple(self.column.codes),
            low=low + 0.0,
            high=high + 0.0,
            steps=steps,
            blank=blank,
            blank_term=blank_term,
        )
        return _Part(column, coefficients, offset)

    def _range(self, known: Floats, bits: int, reach: Reach) -> tuple[float, float]:
        if reach == "wide" or not len(known):
            return self.low, self.high
        low, high = fit.robust_range(known, bits) if reach == "bulk" else (known.min(), known.max())
        low, high = max(float(low), self.low), min(float(high), self.high)
        return (low, high) if low < high else (self.low, self.high)


@dataclass(frozen=True)
class Effects:
    """What each of the table's columns adds to a weighted sum of the model's features."""

    readings: Mapping[str, Categories | Numbers]
    constant: float
    varying: Mapping[str, _Part | _Slope]

    @classmethod
    def of(cls, probe: Probe, line: Floats) -> "Effects":
        """`line` holds a weight for each feature."""
        weights = {name: line[own] for name, own in probe.own.items()}
        fixed = np.setdiff1d(np.arange(len(line)), [at for own in probe.own.values() for at in own])
        categories, numbers = readings.read(probe, plain_signature, _is_finite)
        steps = find_steps(probe, numbers, plain_signature, MAX_TERMS)
        effects: dict[str, _Part | _Slope | float] = {}
        effects |= {name: _categories(own, weights[name]) for name, own in categories.items()}
        effects |= {name: _bins(numbers[name], own, weights[name]) for name, own in steps.items()}
        effects |= _slopes(probe, {n: own for n, own in numbers.items() if n not in steps}, weights)
        constant = sum(effect for effect in effects.values() if isinstance(effect, float))
        return cls(
            {**categories, **numbers},
            float(probe.first_row[fixed] @ line[fixed]) + constant,
            {name: own for name in probe.own if not isinstance(own := effects[name], float)},
        )

    def parts(self, bits: int, reach: Reach) -> list[_Part]:
        """For each column that varies. A number is rounded to `bits`, within its `reach`."""
        effects = self.varying.values()
        parts = [own.part(bits, reach) if isinstance(own, _Slope) else own for own in effects]
        if (terms := 1 + sum(part.column.width for part in parts)) > MAX_TERMS:
            raise InputError(
                f"The model needs {terms:,} terms, and at most {MAX_TERMS:,} can be "
                "certified. Pool rare categories, or use fewer bins or columns."
            )
        return parts

    @property
    def most_number_bits(self) -> int:
        return MAX_SCORE_BITS - WEIGHT_BITS - (2 * len(self.varying) + 1).bit_length()


def candidates(
    source: SourceModel,
    line: Line,
    probe: Probe,
    table: pl.DataFrame,
    cutoff: Cutoff,
    weight_bits: int | None,
    number_bits: int | None,
) -> Iterator[Family]:
    """Integer forms of the model, the cheapest and the safest on fresh rows first."""
    sign = 1 if source.second_is_favourable else -1
    effects = Effects.of(probe, sign * line.weights)
    sloped = any(isinstance(effect, _Slope) for effect in effects.varying.values())
    unsloped: list[tuple[int, Reach]] = [(number_bits or 1, "wide")]
    for bits, reach in _attempts(number_bits, effects.most_number_bits) if sloped else unsloped:
        parts = effects.parts(bits, reach)
        theta = [sign * line.base + effects.constant + sum(part.offset for part in parts)]
        theta += [coefficient for part in parts for coefficient in part.coefficients]
        encoding = Encoding(
            weight_bits=weight_bits or WEIGHT_BITS,
            number_bits=bits,
            columns=profiled([part.column for part in parts], table),
        )
        yield _rounded(encoding, np.array(theta), cutoff.score, table)


def _rounded(encoding: Encoding, theta: Floats, cutoff: float, table: pl.DataFrame) -> Linear:
    """Round `theta` in whichever of several scales changes the table's scores least."""
    design = encoding.design(encoding.levels(table[sample_places(table.height, len(theta))]))
    exact = design @ theta - cutoff
    top = (1 << (encoding.weight_bits - 1)) - 1
    largest = max(abs(theta[0] - cutoff), np.abs(theta[1:]).max(initial=0)) or 1

    def weights_in(unit: float) -> Floats:
        rest = np.rint(theta[1:] / unit)
        # The intercept takes back what rounding the others adds to the average row.
        intercept = np.rint(np.mean(exact / unit - design[:, 1:] @ rest))
        return np.append(np.clip(intercept, -top, top), rest)

    units: list[float] = (largest / top * np.linspace(1, 1 + _HEADROOM, _UNITS)).tolist()
    unit = min(units, key=lambda unit: np.abs(design @ weights_in(unit) * unit - exact).mean())
    return Linear(
        architecture=LinearArchitecture(encoding=encoding),
        weights=tuple(weights_in(unit).astype(int).tolist()),
        scale=unit / (1 << encoding.number_bits),
        cutoff=cutoff,
    )


def _attempts(number_bits: int | None, room: int) -> list[tuple[int, Reach]]:
    choices = [number_bits] if number_bits else sorted({min(bits, room) for bits in NUMBER_BITS})
    narrower: list[tuple[int, Reach]] = [(choices[-1], "table"), (choices[-1], "bulk")]
    return [*((bits, "wide") for bits in choices), *narrower]


def _is_finite(features: Floats) -> bool:
    return bool(np.isfinite(features).all())


def _categories(column: Categories, weights: Floats) -> _Part | float:
    name = cells.feature_name(column.name)
    points = {text: float(features @ weights) for text, features in column.features.items()}
    (reference, usual), *rest = points.items()
    unseen = float(column.unseen @ weights)
    if all(own == usual for own in [*points.values(), unseen]):
        return usual
    # Grouped by features and not by points, so that the public groups say nothing of the weights.
    groups: dict[bytes, list[str]] = {}
    for text, features in column.features.items():
        groups.setdefault(features.tobytes(), []).append(text)
    if all(len(set(group) - {""}) <= 1 for group in groups.values()):
        other = not np.array_equal(column.unseen, column.features[reference])
        listed = CategoryColumn(
            name=name, reference=reference, categories=[text for text, _ in rest], other=other
        )
        added = [own for _, own in rest] + ([unseen] if other else [])
        return _Part(listed, [own - usual for own in added], usual)
    shared = (
        list(groups).index(column.unseen.tobytes()) if column.unseen.tobytes() in groups else None
    )
    added = [points[group[0]] for group in groups.values()] + ([unseen] if shared is None else [])
    grouped = GroupColumn(name=name, groups=list(groups.values()), other=shared)
    return _Part(grouped, [own - usual for own in added[1:]], usual)


def _bins(column: Numbers, steps: Steps, weights: Floats) -> _Part | float:
    special: dict[bytes, list[float | str]] = {}
    for code, features in column.codes.items():
        special.setdefault(features.tobytes(), []).append(code)
    rows = [*steps.features, *(column.codes[group[0]] for group in special.values()), column.blank]
    points = np.array(rows) @ weights
    if not np.isfinite(points).all():
        raise _not_additive(column.name)
    if (points == points[0]).all():
        return float(points[0])
    cuts, closed = _plainest(steps.cuts.tolist(), column)
    # Blanks keep a bin of their own, unless the estimator takes none.
    shared = [np.array_equal(row, column.blank) for row in rows].index(True)
    blank = None if column.takes_blank or shared == len(rows) - 1 else shared
    binned = BinColumn(
        name=cells.feature_name(column.name),
        cuts=cuts,
        closed=closed,
        special=list(special.values()),
        blank=blank,
    )
    return _Part(binned, (points[1 : binned.bins] - points[0]).tolist(), float(points[0]))


def _plainest(ends: list[float], column: Numbers) -> tuple[list[float], Literal["left", "right"]]:
    """The same bins by their first numbers or by their last, whichever reads better."""
    starts = [end if end in column.codes else math.nextafter(end, math.inf) + 0.0 for end in ends]
    return (starts, "left") if len(repr(starts)) <= len(repr(ends)) else (ends, "right")


def _slopes(
    probe: Probe, columns: Mapping[str, Numbers], weights: Mapping[str, Floats]
) -> dict[str, _Part | _Slope | float]:
    points = {name: _points_to_try(column) for name, column in columns.items()}
    found = probe.respond(points)
    return {
        name: _slope(column, points[name], found[name], weights[name])
        for name, column in columns.items()
    }


def _points_to_try(column: Numbers) -> Floats:
    """Numbers across the table's range and beyond it, where a new row may well lie."""
    known = column.values[~np.isnan(column.values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    if not np.array_equal(np.unique(known), [0, 1]):
        span = high - low or max(1, abs(low))
        low, high = max(low - span, 0 if low >= 0 else -math.inf), high + span
    low, high = max(low, column.grid[0]), min(high, column.grid[-1])
    inside = column.grid[(column.grid > low) & (column.grid < high)]
    return np.unique(column.off_codes(np.concatenate([inside, np.linspace(low, high, 101)])))


def _slope(
    column: Numbers, points: Floats, features: Floats, weights: Floats
) -> _Part | _Slope | float:
    added, blank = features @ weights, float(column.blank @ weights)
    if not weights.any():
        return 0.0
    if (added == added[0]).all():  # the number has no weight, but its being blank has
        return _bins(column, Steps(np.empty(0), features[:1]), weights)
    rise = float(added[-1] - added[0])
    tolerance = _STRAIGHT * abs(rise)
    rising = np.flatnonzero(np.minimum(abs(added - added[0]), abs(added - added[-1])) > tolerance)
    if len(rising) < 2 or not rise or added[rising[-1]] == added[rising[0]]:
        raise _not_additive(column.name)
    first, last = rising[[0, -1]]
    slope = float((added[last] - added[first]) / (points[last] - points[first]))
    # A step such as clip() levels the line off before the ends.
    ends = points[first] + (added[[0, -1]] - added[first]) / slope
    tried = column.snapped(points[[0, -1]])
    low, high = np.where(np.abs(ends - tried) * abs(slope) < tolerance / 100, tried, ends).tolist()
    line = np.interp(points, [low, high], added[[0, -1]])
    if not (low < high and (np.abs(line - added) <= tolerance).all()):
        raise _not_additive(column.name)
    if any(not math.isclose(own @ weights, blank) for own in column.codes.values()):
        raise InputError(
            f"The model gives a special code in column {column.name!r} points of its own, beside "
            "a straight line. Bin that column, or put the code into a column of its own."
        )
    at_low = float(added[first] + slope * (low - points[first]))
    return _Slope(column, low, high, at_low, slope, blank)


def _not_additive(name: str) -> InputError:
    return InputError(
        f"The estimator's score is not additive in a way that can be certified: column {name!r} "
        "adds a curve, not a straight line or steps. Put its logarithm or other function into the "
        "table as a column of its own, or bin it, and fit the model again."
    )
