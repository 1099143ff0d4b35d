"""Finding the columns that plainly hold a sensitive attribute, whatever they are called."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from blindfair import cells, tables

_SAMPLE = 5_000  # cells
_VALUES = 60  # the commonest
# These say nothing about which question was answered.
_GENERIC = {"yes", "no", "y", "n", "other", "others", "none", "unknown", "low", "medium", "high"}
_USUAL_NAMES = (" sex ", " gender ", " race ", " ethnicity ")


def revealing(table: pl.DataFrame, attributes: Mapping[str, Sequence[str]]) -> list[str]:
    """The names of such columns. `attributes` gives each attribute's categories."""
    found = []
    for series in table.gather_every(1 + table.height // _SAMPLE):
        name, shares = _words(series.name), _shares(series)
        if any(
            _reveals(name, shares, _words(attribute), list(map(_words, categories)))
            for attribute, categories in attributes.items()
        ):
            found.append(series.name)
    return found


def _shares(series: pl.Series) -> dict[str, float]:
    """The commonest values, as words, with their shares of the cells that are not blank."""
    texts = tables.texts(series.to_frame(), series.name).drop_nulls()
    counts: Counter[str] = Counter()
    for text, count in tables.counted(texts, _VALUES):
        counts[_words(text)] += count
    return {words: count / len(texts) for words, count in counts.items()}


def _reveals(name: str, shares: dict[str, float], attribute: str, categories: list[str]) -> bool:
    if name == attribute:
        return True
    named_after = attribute in name
    telling = [category for category in categories if not _is_generic(category.strip())]
    names_a_category = any(
        name in (category, f" is{category}") or (named_after and category in name)
        for category in telling
    )
    if names_a_category and len(shares) <= 2:  # an indicator, such as sex_Female
        return True

    def share(values: set[str]) -> float:
        return sum(shares.get(words, 0) for words in values)

    if share(set(categories if named_after else telling)) > 0.9:
        return True
    # F and M may as well be felony and misdemeanour, so initials need a telling name.
    suggestive = named_after or any(word in name for word in _USUAL_NAMES)
    if suggestive and share({f" {category[1]} " for category in telling}) > 0.9:
        return True
    # As in "male single", or beside "Joint" and "Not available".
    mentioned = [category for category in telling if any(category in words for words in shares)]
    mentioning = {words for words in shares if any(category in words for category in mentioned)}
    return len(mentioned) > 1 and share(mentioning) > (0.1 if named_after else 0.5)


def _words(text: str) -> str:
    """With a space on each side of each word, so that `in` finds whole words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return f" {' '.join(re.findall(r'[^_ ,;:/()-]+', cells.key(spaced)))} "


def _is_generic(category: str) -> bool:
    return len(category) < 2 or category in _GENERIC or cells.number(category) is not None
