"""A rounded description of one column, which is safe to publish. Needs no numpy.

The regulator's schema holds one for each column of its table, and a model's column may hold one
of the table that it was fitted to.
"""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from blindfair import cells
from blindfair.record import Record

COMMON = 0.01  # a value is listed if this proportion of the rows holds it,
MIN_ROWS = 5  # and this many rows. No figure rests on fewer.
MAX_COMMON = 100
LEVELS = (0.001, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999)  # of the quantiles

Kind = Literal["number", "category", "date", "identifier", "empty"]
Proportion = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, StringConstraints(max_length=500)]
Amount = Annotated[float, Field(gt=-1e300, lt=1e300)]


def resolution(rows: int) -> float:
    """What proportions are rounded to."""
    return COMMON if rows * COMMON >= MIN_ROWS else 0.05


def step(value: float, spread: float) -> float:
    """What a quantile is rounded to: two digits of itself, or of the spread if that is less."""
    size = min(abs(value), spread) or abs(value)
    return 10.0 ** (math.floor(math.log10(size)) - 1) if size else 0.0


class Profile(Record):
    """One column's rounded statistics. Every proportion is of all the rows."""

    kind: Kind
    rows: int = Field(ge=1, lt=10**9, description="how many rows the figures rest on, roughly")
    blanks: Proportion
    numbers: Proportion = Field(description="cells that hold a number")
    common: dict[Text, Proportion] = Field(default={}, max_length=MAX_COMMON)
    rare: Proportion = Field(description="cells that are neither blank nor common")
    missing: tuple[Text, ...] = Field(default=(), max_length=MAX_COMMON, description="codes")
    apart: tuple[Amount, ...] = Field(
        default=(), max_length=MAX_COMMON, description="codes and very common numbers"
    )
    quantiles: tuple[Amount, ...] = Field(default=(), description="of the numbers not set apart")

    @model_validator(mode="after")
    def _sound(self) -> Self:
        rising = list(self.quantiles) == sorted(self.quantiles)
        if len(self.quantiles) not in (0, len(LEVELS)) or not rising:
            raise ValueError(f"there must be {len(LEVELS)} rising quantiles, or none")
        return self

    @cached_property
    def by_key(self) -> dict[str, float]:
        """The common values' proportions by `cells.key`."""
        return {cells.key(text): proportion for text, proportion in self.common.items()}

    @cached_property
    def by_number(self) -> dict[float, float]:
        """The proportions of those common values that are numbers."""
        proportions: dict[float, float] = {}
        for text, proportion in self.common.items():
            if (number := cells.number(text)) is not None:
                proportions[number] = proportions.get(number, 0) + proportion
        return proportions

    @property
    def spread(self) -> float:
        return self.quantiles[-1] - self.quantiles[0] if self.quantiles else 0

    @property
    def unlisted_limit(self) -> float:
        """The greatest proportion that a value can have without being listed."""
        listed_from = max(COMMON, MIN_ROWS / self.rows)
        return min(listed_from, self.rare + max(resolution(self.rows) / 2, MIN_ROWS / self.rows))

    def proportion_of(self, code: float | str) -> float:
        """The proportion of rows with this number or key, or 0 if it is not a common one."""
        return self.by_key.get(code, 0) if isinstance(code, str) else self.by_number.get(code, 0)

    def covers(self, number: float) -> bool:
        """Whether the number is common or within the range."""
        in_range = bool(self.quantiles) and self.quantiles[0] <= number <= self.quantiles[-1]
        return in_range or number in self.by_number

    def summary(self, most: int = 6) -> str:
        """The profile in words, such as "17 to 90, median 37; 2% blank"."""
        parts = []
        listed = self.common
        if self.kind == "number" and self.quantiles:
            points = sorted({*self.quantiles, *self._spikes})
            low, high = map(cells.text_of, (points[0], points[-1]))
            least, greatest = map(cells.text_of, self.median_bounds())
            median = least if least == greatest else f"between {least} and {greatest}"
            parts.append(f"{low} to {high}, median {median}")
            listed = {
                text: proportion for text, proportion in listed.items() if self._stands_out(text)
            }
        shown = [
            f"{text[:60]} ({proportion:.0%})" for text, proportion in list(listed.items())[:most]
        ]
        if len(listed) > most:
            shown.append(f"{len(listed) - most} more")
        if shown:
            parts.append(", ".join(shown))
        if self.kind == "category" and self.rare:
            parts.append(f"{self.rare:.0%} rarer values")
        if self.blanks:
            parts.append(f"{self.blanks:.0%} blank")
        return "; ".join(parts)

    def median_bounds(self) -> tuple[float, float]:
        """Bounds on the median of all the numbers but the declared codes.

        The profile must have quantiles. Those leave out the very common numbers, so their own
        middle is not the column's.
        """
        spikes = self._spikes
        ranged = max(self.numbers - sum(map(self.proportion_of, set(self.apart))), 0)
        half = (ranged + sum(spikes.values())) / 2
        rounding = resolution(self.rows) / 2 * len(spikes)
        levels = list(zip(self.quantiles, LEVELS, strict=True))
        points = sorted({*self.quantiles, *spikes})
        lows, highs = [points[0]], [points[-1]]
        for point in points:
            below = ranged * min((level for at, level in levels if at >= point), default=1)
            below += sum(proportion for value, proportion in spikes.items() if value < point)
            up_to = ranged * max((level for at, level in levels if at <= point), default=0)
            up_to += sum(proportion for value, proportion in spikes.items() if value <= point)
            lows += [point] * (below <= half - rounding)
            highs += [point] * (up_to >= half + rounding)
        return min(max(lows), min(highs)), min(highs)

    @property
    def _spikes(self) -> dict[float, float]:
        """The proportion of each common number that is set apart but is not a declared code."""
        undeclared = set(self.apart).difference(map(cells.number, self.missing))
        return {
            value: proportion for value in undeclared if (proportion := self.proportion_of(value))
        }

    def _stands_out(self, text: str) -> bool:
        return cells.number(text) in (None, *self.apart)
