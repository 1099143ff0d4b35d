"""Where a model's reading of a column of numbers changes, found by bisection."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.importers.forest import Floats
from blindfair.importers.probe import Probe
from blindfair.importers.readings import Numbers, Signature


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
        middles = {name: own.middles() for name, own in spans.items() if own.is_open()}
        if not middles:
            break
        for name, found in marks({n: _numbers_at(own) for n, own in middles.items()}).items():
            spans[name] = spans[name].halved(middles[name], found)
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

    def middles(self) -> NDArray[np.int64]:
        # The mean, rounded down, without a sum that could overflow.
        return np.asarray((self.low & self.high) + ((self.low ^ self.high) >> 1))

    def halved(self, middles: NDArray[np.int64], at_middles: Floats) -> "_Spans":
        return _Spans(
            np.concatenate([self.low, middles]),
            np.concatenate([middles, self.high]),
            np.concatenate([self.at_low, at_middles]),
            np.concatenate([at_middles, self.at_high]),
        ).uneven()


def _ranks(numbers: Floats) -> NDArray[np.int64]:
    """Integers in the order of the doubles, one apart for neighbours."""
    bits = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -bits, bits)


def _numbers_at(ranks: NDArray[np.int64]) -> Floats:
    return np.sign(ranks) * np.abs(ranks).view(np.float64)
