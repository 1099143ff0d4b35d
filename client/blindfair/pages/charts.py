"""The geometry of charts, in percent of the plot, so that text keeps its size on any screen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Iterable[float]) -> Self:
        """An axis that holds all the values, with round ticks at both ends."""
        low, *_, high = sorted([*values] * 2)
        rough = max(high - low, 0.01) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(unit * power for unit in (1, 2, 5, 10) if unit * power >= rough)
        start = math.floor(low / step + 1e-9)
        return cls(start * step, max(math.ceil(high / step - 1e-9), start + 1) * step, step)

    @property
    def ticks(self) -> list[float]:
        steps = round((self.high - self.low) / self.step)
        return [round(self.low + self.step * k, 9) for k in range(steps + 1)]

    def across(self, value: float) -> str:
        return f"{self._proportion(value):.2%}"

    def down(self, value: float) -> str:
        return f"{1 - self._proportion(value):.2%}"

    def _proportion(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


@dataclass(frozen=True)
class Strip:
    label: str
    text: str
    value: float | None
    span: tuple[float, float] | None
    style: str
    line: float | None = None  # in place of the chart's


@dataclass(frozen=True)
class Strips:
    """A dot and an interval for each label, against one line."""

    caption: str
    axis: Axis
    line: float
    strips: list[Strip]
    kind = "strips"


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    x_span: tuple[float, float]
    y_span: tuple[float, float]


@dataclass(frozen=True)
class Scatter:
    """A path of points in percent, one of them chosen, against one upright line."""

    caption: str
    x_title: str
    y_title: str
    x: Axis
    y: Axis
    line: float
    points: list[Point]
    chosen: int
    others: tuple[tuple[str, Point], ...] = ()  # named points that are not on the path
    kind = "scatter"


@dataclass(frozen=True)
class Estimate:
    place: float  # from 0 at the chart's left to 1 at its right
    value: float | None
    span: tuple[float, float]
    style: str


@dataclass(frozen=True)
class Trend:
    """Estimates in percent over time, against one level line."""

    caption: str
    axis: Axis
    line: float | None
    estimates: list[Estimate]
    ticks: list[tuple[float, str]]  # a place and its date
