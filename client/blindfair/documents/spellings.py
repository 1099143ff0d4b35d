"""The spellings by which a category may be named."""

from collections.abc import Sequence

from blindfair import cells

# The federal EEO-1 form and New York City's rule name two of the same categories differently.
_SYNONYMS = (
    {"native hawaiian or pacific islander", "native hawaiian or other pacific islander"},
    {"native american or alaska native", "american indian or alaska native"},
)
_QUALIFIER = " (not hispanic or latino)"  # which the EEO-1 instructions add to every race


def places_by_key(categories: Sequence[str]) -> dict[str, int]:
    """Each category's place, under the `cells.key` of its name and of its official synonyms."""
    own = {cells.key(category): place for place, category in enumerate(categories)}
    others = {}
    for key, place in own.items():
        for name in next((names for names in _SYNONYMS if key in names), {key}):
            others[name] = others[name + _QUALIFIER] = place
    return others | own
