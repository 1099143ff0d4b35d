"""Ready terms for cohorts that a law describes."""

import warnings
from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from blindfair.documents import languages
from blindfair.documents.questions import FirstQuestion, Question, Translation
from blindfair.documents.terms import Attribute, Terms

ONLY_EXACT = (
    "Local Law 144 asks for every group's rate, and only an exact cohort gives them all. With "
    "these terms, noise will hide small groups: by default, those of under about 35 people. Terms "
    "cannot be changed later."
)
_HISPANIC = "Hispanic or Latino"
_RACES = (
    "White",
    "Black or African American",
    "Native Hawaiian or Pacific Islander",
    "Asian",
    "Native American or Alaska Native",
    "Two or More Races",
)
_SEX = Attribute(name="sex", categories=("Male", "Female"))
_RACE = Attribute(name="race/ethnicity", categories=(_HISPANIC, *_RACES))


def local_law_144(name: str, **overrides: Any) -> Terms:
    """Terms for New York City's bias audit of hiring tools (6 RCNY § 5-301).

    They ask for the EEO-1 categories, so an audit's default plan gives the rule's three tables.
    The rule also asks for every group's rate, which only `privacy=Privacy(exact=True)` gives. So
    this warns unless you choose the `privacy` yourself.

    The notice and the questions come in English, and in Spanish, Chinese and Arabic. A model made
    those translations, and nobody has reviewed them. What you reword loses its translations.

    Args:
        name: The cohort's name.
        overrides: Any other arguments of `Terms`.

    Returns:
        The terms, to pass to `Regulator.propose`.
    """
    if "privacy" not in overrides:
        cure = "Give privacy=Privacy(exact=True), or privacy=Privacy() to keep the noise."
        warnings.warn(f"{ONLY_EXACT} {cure}", stacklevel=2)
    language = languages.check_tag(overrides.get("language", languages.ENGLISH))
    own = languages.closest(language, languages.SHIPPED) or languages.ENGLISH
    reworded = {"notice"} & overrides.keys()
    if overrides.keys() & {"attributes", "questions"}:
        reworded.add("questions")
    wordings = {
        tag: {part: words for part, words in _city_wording(tag).items() if part not in reworded}
        for tag in languages.SHIPPED
    }
    given = [Translation.from_json(to_json(one)) for one in overrides.pop("translations", ())]
    taken = (own, *(one.language for one in given))
    shipped = [
        Translation(language=tag, **wording)
        for tag, wording in wordings.items()
        if wording and not languages.closest(tag, taken)
    ]
    fields = {"attributes": (_SEX, _RACE), "purposes": ("audit",), **wordings[own]}
    return Terms(name=name, translations=(*shipped, *given), **(fields | overrides))


def _city_wording(language: str) -> dict[str, Any]:
    """As on the federal form, ethnicity comes first, and only those who say no give a race."""
    words = languages.shipped("local-law-144", language)
    sex = Question(
        text=words["sex"],
        help=words["sex.help"],
        labels={category: words[category] for category in _SEX.categories},
    )
    race = Question(
        first=FirstQuestion(
            category=_HISPANIC, text=words["ethnicity"], help=words["ethnicity.help"]
        ),
        text=words["race"],
        labels={category: words[category] for category in _RACES},
        category_help={category: words[f"{category}.help"] for category in _RACES},
    )
    return {"notice": words["notice"], "questions": {_SEX.name: sex, _RACE.name: race}}


TEMPLATES: dict[str, Callable[..., Terms]] = {"local-law-144": local_law_144}


def template_of(terms: Terms) -> str | None:
    """The name of the template that asks exactly the questions of these terms."""
    for name, template in TEMPLATES.items():
        if template(terms.name, privacy=terms.privacy).attributes == terms.attributes:
            return name
    return None
