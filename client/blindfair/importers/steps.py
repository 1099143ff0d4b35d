"""Where a model's reading of a column of numbers changes, found by bisection."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.importers.forest import Floats
from blindfair.importers.probe import Probe
from blindfair.importers.readings import Numbers, Signature

_POINTS = 2_048  # a pipeline takes hardly longer for this many rows than for one


@dataclass(frozen=True)
class Steps:
    cuts: Floats  # the last number of each step but the top one
    features: Floats  # on each step


def find_steps(
    probe: Probe, columns: Mapping[str, Numbers], signature: Signature, most: int
) -> dict[str, Steps]:
    """For each column that has at most `most` steps: their ends, to the last bit, by bisection."""

    def marks(points: Mapping[str, Floats]) -> dict[str, Floats]:
        moved = {name: columns[name].off_codes(own) for name, own in points.items()}
        return {name: signature(name, rows) for name, rows in probe.respond(moved).items()}

    grids = {name: column.grid for name, column in columns.items()}
    spans = {
        name: _Spans(_ranks(grids[name][:-1]), _ranks(grids[name][1:]), own[:-1], own[1:]).uneven()
        for name, own in marks(grids).items()
    }
    while True:
        spans = {name: own for name, own in spans.items() if len(own.low) < most}
        points = {name: own.points() for name, own in spans.items() if own.is_open()}
        if not points:
            break
        inner = {name: _numbers_at(own[:, 1:-1].ravel()) for name, own in points.items()}
        for name, found in marks(inner).items():
            spans[name] = spans[name].divided(points[name], found)
    ends = {
        name: np.append(np.sort(_numbers_at(own.low)), grids[name][-1])
        for name, own in spans.items()
    }
    features = probe.respond({name: columns[name].off_codes(own) for name, own in ends.items()})
    return {name: Steps(columns[name].snapped(ends[name][:-1]), features[name]) for name in ends}


@dataclass(frozen=True)
class _Spans:
    """Stretches of doubles, by rank, with the signature at each end."""

    low: NDArray[np.int64]
    high: NDArray[np.int64]
    at_low: Floats
    at_high: Floats

    def uneven(self) -> "_Spans":
        keep = (self.at_low != self.at_high).any(axis=1)
        return _Spans(self.low[keep], self.high[keep], self.at_low[keep], self.at_high[keep])

    def is_open(self) -> bool:
        return bool((self.low + 1 < self.high).any())

    def points(self) -> NDArray[np.int64]:
        """A row for each stretch: its ends, and between them its middle, quarters and so on."""
        points = np.column_stack([self.low, self.high])
        while points.shape[1] == 2 or 2 * points.size <= _POINTS:
            low, high = points[:, :-1], points[:, 1:]
            middles = (low & high) + ((low ^ high) >> 1)  # a plain sum could overflow
            points = np.insert(points, np.arange(1, points.shape[1]), middles, axis=1)
        return points

    def divided(self, points: NDArray[np.int64], inner: Floats) -> "_Spans":
        """`inner` are the signatures at the points between the ends."""
        width = self.at_low.shape[1]
        between = inner.reshape(len(points), -1, width)
        marks = np.concatenate([self.at_low[:, None], between, self.at_high[:, None]], axis=1)
        return _Spans(
            points[:, :-1].ravel(),
            points[:, 1:].ravel(),
            marks[:, :-1].reshape(-1, width),
            marks[:, 1:].reshape(-1, width),
        ).uneven()


def _ranks(numbers: Floats) -> NDArray[np.int64]:
    """Integers in the order of the doubles, one apart for neighbours."""
    bits = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -bits, bits)


def _numbers_at(ranks: NDArray[np.int64]) -> Floats:
    return np.sign(ranks) * np.abs(ranks).view(np.float64)
