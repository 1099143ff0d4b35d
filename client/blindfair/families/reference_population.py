"""Made-up people who stand for the model's training table, as its columns' profiles describe it.

Reasons compare a person with their average. Profiles say nothing about how columns go together, so
each column is shuffled by itself.
"""

import numpy as np

from blindfair.encoding import Column, Encoding
from blindfair.encoding.columns import Numeric, code_of
from blindfair.encoding.profile import LEVELS, Profile

_PEOPLE = 400
_AMOUNTS = 40  # evenly spaced quantiles


def reference_rows(encoding: Encoding) -> list[dict[str, str]]:
    """Empty unless every column has a profile that says something."""
    generator = np.random.default_rng(0)
    columns = {}
    for column in encoding.columns:
        proportions = _proportions(column, column.profile) if column.profile else {}
        if not sum(proportions.values()):
            return []
        ends = np.cumsum(list(proportions.values()))
        picks = np.searchsorted(ends, (np.arange(_PEOPLE) + 0.5) / _PEOPLE * ends[-1])
        texts = list(proportions)
        columns[column.name] = [texts[pick] for pick in generator.permutation(picks)]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _proportions(column: Column, profile: Profile) -> dict[str, float]:
    """Cells that the column can read, each with its proportion of the rows."""
    proportions = {**profile.common, "": profile.blanks}
    if not isinstance(column, Numeric):
        return proportions
    apart = ("", *column.codes, *profile.apart)
    proportions = {
        text: proportion
        for text, proportion in proportions.items()
        if (code := code_of(text)) in apart or (isinstance(code, float) and not profile.quantiles)
    }
    if profile.quantiles:
        each = max(1 - sum(proportions.values()), 0) / _AMOUNTS
        levels = (np.arange(_AMOUNTS) + 0.5) / _AMOUNTS
        for text in map(repr, np.interp(levels, LEVELS, profile.quantiles).tolist()):
            proportions[text] = proportions.get(text, 0) + each
    return proportions
