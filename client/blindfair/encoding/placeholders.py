"""Finding values such as 9999 or -1 that may stand for "unknown" in a column of amounts.

They may as well be amounts, such as a loan's cap. So they get a weight or a bin of their own,
which suits both, and are never read as blank.
"""

import itertools
import re

import numpy as np
from numpy.typing import NDArray

MOST_AT_AN_END = 4  # as in 9996, 9997, 9998, 9999
MIN_REPEATS = 3
MIN_AMOUNTS = 8  # different values; with fewer, the column may be a scale or a list of codes
FAR = 5  # times the span of the amounts

_USUAL = re.compile(r"[01]|-[1-9]|-?(9{2,}[0-9]?|8{3,}|7{3,})")
_NEGATIVE = re.compile(r"-[3-9]|-9{2,}[0-9]?")  # -1 and -2 may be steps of a scale


def find(values: NDArray[np.float64]) -> tuple[float, ...]:
    """The repeated extremes that stand far apart from every other value. NaN is ignored."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    could_be_code = (counts >= MIN_REPEATS) & (distinct == np.floor(distinct))
    at_bottom = _leading(could_be_code)
    at_top = _leading(could_be_code[::-1])
    choices = itertools.product(range(at_bottom + 1), range(at_top + 1))
    for bottom, top in sorted(choices, key=sum, reverse=True):
        end = len(distinct) - top
        if end - bottom < MIN_AMOUNTS:
            continue
        codes: list[float] = [*distinct[:bottom].tolist(), *distinct[end:].tolist()]
        low, high = float(distinct[bottom]), float(distinct[end - 1])
        if all(_stands_apart(code, low, high) for code in codes):
            return tuple(code + 0.0 for code in codes)
    return ()


def _leading(flags: NDArray[np.bool_]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, flags[:MOST_AT_AN_END]))


def _stands_apart(code: float, low: float, high: float) -> bool:
    gap, span, written = max(low - code, code - high), high - low, f"{code:.0f}"
    if gap > FAR * span or (low >= 0 and _NEGATIVE.fullmatch(written)):
        return True
    # Amounts that keep well away from 0, such as scores, have no long tail to explain a gap.
    compact = 0 < high / 10 < low
    return compact and gap > span / 4 and bool(_USUAL.fullmatch(written))
