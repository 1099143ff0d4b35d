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
_USUAL_NAMES = (" sex ", " race ", " ethnicity ")
# A lender's table need not use the cohort's words.
_SYNONYMS = {
    "sex": ("gender", "sx", "gndr", "sexe", "sexo", "geschlecht"),
    "female": (
        "woman",
        "women",
        "females",
        "fem",
        "femme",
        "mujer",
        "femenino",
        "weiblich",
        "frau",
    ),
    "male": ("man", "men", "males", "masc", "homme", "hombre", "masculino", "männlich", "mann"),
    "white": ("caucasian",),
    "black": ("black or african american", "african american"),
    "hispanic": ("hispanic or latino", "latino", "latina", "latinx"),
}
_MEANING = {other: word for word, others in _SYNONYMS.items() for other in others}
_SYNONYM = re.compile(f"(?<= )({'|'.join(_MEANING)})(?= )")


def revealing(table: pl.DataFrame, attributes: Mapping[str, Sequence[str]]) -> list[str]:
    """The names of such columns. `attributes` gives each attribute's categories."""
    worded = [(_words(name), list(map(_words, own))) for name, own in attributes.items()]
    for attribute, categories in worded:
        if attribute == " sex ":  # whose categories may be F and M, or 1 and 2
            categories += {" female ", " male "}.difference(categories)
    hints = [*_USUAL_NAMES, *(words for name, own in worded for words in (name, *own))]
    found = []
    for series in table.gather_every(1 + table.height // _SAMPLE):
        name = _words(series.name)
        if not any(words in name for words in hints) and tables.all_numbers(series):
            continue  # numbers tell nothing without a name
        proportions = _proportions(series)
        if any(
            _reveals(name, proportions, attribute, categories) for attribute, categories in worded
        ):
            found.append(series.name)
    return found


def _proportions(series: pl.Series) -> dict[str, float]:
    """The commonest values, as words, with their proportions of the cells that are not blank."""
    texts = tables.texts(series.to_frame(), series.name).drop_nulls()
    counts: Counter[str] = Counter()
    for text, count in tables.counted(texts, _VALUES):
        counts[_words(text)] += count
    return {words: count / len(texts) for words, count in counts.items()}


def _reveals(
    name: str, proportions: dict[str, float], attribute: str, categories: list[str]
) -> bool:
    if name == attribute:
        return True
    named_after = attribute in name
    telling = [category for category in categories if not _is_generic(category.strip())]
    names_a_category = any(
        name in (category, f" is{category}") or (named_after and category in name)
        for category in telling
    )
    if names_a_category and len(proportions) <= 2:  # an indicator, such as sex_Female
        return True

    def proportion(values: set[str]) -> float:
        return sum(proportions.get(words, 0) for words in values)

    if proportion(set(categories if named_after else telling)) > 0.9:
        return True
    # F and M may as well be felony and misdemeanour, so initials need a telling name.
    suggestive = named_after or any(word in name for word in _USUAL_NAMES)
    initials = {f" {category[1]} " for category in telling}
    if " female " in telling:
        initials.add(" w ")
    if suggestive and proportion(initials) > 0.9:
        return True
    # As in "male single", or beside "Joint" and "Not available".
    mentioned = [
        category for category in telling if any(category in words for words in proportions)
    ]
    mentioning = {
        words for words in proportions if any(category in words for category in mentioned)
    }
    return len(mentioned) > 1 and proportion(mentioning) > (0.1 if named_after else 0.5)


def _words(text: str) -> str:
    """One word for each meaning, with a space on each side, so that `in` finds whole words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = f" {' '.join(re.findall(r'[^_ ,;:/()-]+', cells.key(spaced)))} "
    return _SYNONYM.sub(lambda found: _MEANING[found[0]], words)


def _is_generic(category: str) -> bool:
    return len(category) < 2 or category in _GENERIC or cells.number(category) is not None
