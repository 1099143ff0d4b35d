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


def typical_rows(encoding: Encoding) -> list[dict[str, str]]:
    """Empty unless every column has a profile that says something."""
    generator = np.random.default_rng(0)
    columns = {}
    for column in encoding.columns:
        shares = _shares(column, column.profile) if column.profile else {}
        if not sum(shares.values()):
            return []
        ends = np.cumsum(list(shares.values()))
        picks = np.searchsorted(ends, (np.arange(_PEOPLE) + 0.5) / _PEOPLE * ends[-1])
        texts = list(shares)
        columns[column.name] = [texts[pick] for pick in generator.permutation(picks)]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shares(column: Column, profile: Profile) -> dict[str, float]:
    """Cells that the column can read, each with its share of the rows."""
    shares = {**profile.common, "": profile.blanks}
    if not isinstance(column, Numeric):
        return shares
    apart = ("", *column.codes, *profile.apart)
    shares = {
        text: share
        for text, share in shares.items()
        if (code := code_of(text)) in apart or (isinstance(code, float) and not profile.quantiles)
    }
    if profile.quantiles:
        each = max(1 - sum(shares.values()), 0) / _AMOUNTS
        levels = (np.arange(_AMOUNTS) + 0.5) / _AMOUNTS
        for text in map(repr, np.interp(levels, LEVELS, profile.quantiles).tolist()):
            shares[text] = shares.get(text, 0) + each
    return shares
