"""Finding the columns that plainly hold a sensitive attribute, whatever they are called."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from blindfair import cells, tables

_SAMPLE = 20_000  # cells
_VALUES = 300  # the commonest
# These say nothing about which question was answered.
_GENERIC = {"yes", "no", "y", "n", "other", "others", "none", "unknown", "low", "medium", "high"}
_USUAL_NAMES = (" sex ", " gender ", " race ", " ethnicity ")


def revealing(table: pl.DataFrame, attributes: Mapping[str, Sequence[str]]) -> list[str]:
    """The names of such columns. `attributes` gives each attribute's categories."""
    sample = table.gather_every(1 + table.height // _SAMPLE)
    return [
        name
        for name in table.columns
        if any(_reveals(sample, name, *attribute) for attribute in attributes.items())
    ]


def _reveals(sample: pl.DataFrame, name: str, attribute: str, categories: Sequence[str]) -> bool:
    if _words(name) == _words(attribute):
        return True
    named_after = _words(attribute) in _words(name)
    telling = [_words(text) for text in categories if not _is_generic(text)]
    indicator_names = {f"{start}{words.lstrip()}" for words in telling for start in (" ", " is ")}
    if _words(name) in indicator_names or (named_after and any(w in _words(name) for w in telling)):
        return sample[name].drop_nulls().n_unique() <= 2  # such as sex_Female
    if sample[name].dtype.is_numeric() and not named_after:
        return False

    counts = tables.counted(tables.texts(sample, name))
    filled = sum(count for _, count in counts)
    held = [(_words(text), count) for text, count in counts[:_VALUES]]

    def share(values: set[str]) -> float:
        return sum(count for words, count in held if words in values) / max(filled, 1)

    if share(set(map(_words, categories)) if named_after else set(telling)) > 0.9:
        return True
    initials = {f" {words[1]} " for words in telling}
    values = {words for words, _ in held}
    # F and M may as well be felony and misdemeanour, so initials need a telling name.
    suggestive = named_after or any(word in _words(name) for word in _USUAL_NAMES)
    if suggestive and len(initials) == len(categories) and share(initials) > 0.9:
        return True
    # As in "male single", or beside "Joint" and "Not available".
    mentioned = [category for category in telling if any(category in words for words in values)]
    mentioning = {words for words in values if any(category in words for category in mentioned)}
    return len(mentioned) > 1 and share(mentioning) > (0.1 if named_after else 0.5)


def _words(text: str) -> str:
    """With a space on each side of each word, so that `in` finds whole words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return f" {' '.join(re.findall(r'[^_ ,;:/()-]+', cells.key(spaced)))} "


def _is_generic(category: str) -> bool:
    key = _words(category).strip()
    return len(key) < 2 or key in _GENERIC or cells.number(key) is not None
