"""The spellings by which a category may be named, or a question declined.

Each is listed in full. Nothing is matched by likeness, and a cohort's own names come first.
"""

from collections.abc import Sequence

from blindfair import cells

# The federal EEO-1 form and New York City's rule name two of the same categories differently.
_SYNONYMS = (
    {"native hawaiian or pacific islander", "native hawaiian or other pacific islander"},
    {"native american or alaska native", "american indian or alaska native"}
    | {"native american or alaskan native", "american indian or alaskan native"},
)
_NOT_HISPANIC = " (not hispanic or latino)"  # which the EEO-1 instructions add to every race
_COUNTRY = " (united states of america)"  # which applicant systems add to the federal categories

_REFUSALS = (
    *("decline to", "declined to", "declines to", "prefer not to", "choose not to", "chose not to"),
    *(f"{not_} {wish} to" for not_ in ("do not", "don't", "don’t") for wish in ("wish", "want")),
)
_ANSWERING = ("answer", "say", "state", "disclose", "identify", "self identify", "self-identify")
_DECLINING = {
    *("", "undisclosed", "undeclared", "unspecified", "unknown", "decline", "declined"),
    *(f"not {done}" for done in ("declared", "disclosed", "specified", "provided", "answered")),
    *(
        f"{who}{refusal} {verb}"
        for who in ("", "i ")
        for refusal in _REFUSALS
        for verb in _ANSWERING
    ),
}


def places_by_key(categories: Sequence[str]) -> dict[str, int]:
    """Each category's place, under the `cells.key` of its name and of its official synonyms."""
    own = {cells.key(category): place for place, category in enumerate(categories)}
    meanings: dict[str, set[int]] = {}
    for key, place in own.items():
        for name in next((names for names in _SYNONYMS if key in names), {key}):
            qualified = [name] if "hispanic" in name else [name, name + _NOT_HISPANIC]
            for spelling in (*qualified, *(one + _COUNTRY for one in qualified)):
                meanings.setdefault(spelling, set()).add(place)
    return {key: places.pop() for key, places in meanings.items() if len(places) == 1} | own


def answers_by_key(categories: Sequence[str]) -> dict[str, int]:
    """The answer that each accepted spelling gives: 1 + the category's place, or 0 to decline."""
    declining = {key + country: 0 for key in _DECLINING for country in ("", _COUNTRY)}
    return declining | {key: 1 + place for key, place in places_by_key(categories).items()}
