"""Ready terms for cohorts that a law describes."""

import warnings
from collections.abc import Callable
from typing import Any

from blindfair.documents.terms import Attribute, Terms

ONLY_EXACT = (
    "Local Law 144 asks for every group's rate, and only an exact cohort gives them all. With "
    "these terms, noise will hide small groups: by default, those of under about 35 people. Terms "
    "cannot be changed later."
)


def local_law_144(name: str, **overrides: Any) -> Terms:
    """Terms for New York City's bias audit of hiring tools (6 RCNY § 5-301).

    They ask for the EEO-1 categories, so an audit's default plan gives the rule's three tables.
    The rule also asks for every group's rate, which only `privacy=Privacy(exact=True)` gives. So
    this warns unless you choose the `privacy` yourself.

    Args:
        name: The cohort's name.
        overrides: Any other arguments of `Terms`.

    Returns:
        The terms, to pass to `Regulator.propose`.
    """
    if "privacy" not in overrides:
        cure = "Give privacy=Privacy(exact=True), or privacy=Privacy() to keep the noise."
        warnings.warn(f"{ONLY_EXACT} {cure}", stacklevel=2)
    fields = {
        "attributes": (
            Attribute(name="sex", categories=("Male", "Female")),
            Attribute(
                name="race/ethnicity",
                categories=(
                    "Hispanic or Latino",
                    "White",
                    "Black or African American",
                    "Native Hawaiian or Pacific Islander",
                    "Asian",
                    "Native American or Alaska Native",
                    "Two or More Races",
                ),
            ),
        ),
        "notice": (
            "You are asked for your sex and your race or ethnicity so that an automated "
            "employment decision tool can be audited for bias, as New York City's Local Law 144 "
            "requires. If you are Hispanic or Latino, choose that, whatever your race. Your "
            "answers are split between the employer and the auditor, and neither can read them "
            "alone. Results for groups will be published. You may decline either question."
        ),
        "purposes": ("audit",),
    }
    return Terms(name=name, **(fields | overrides))


TEMPLATES: dict[str, Callable[..., Terms]] = {"local-law-144": local_law_144}


def template_of(terms: Terms) -> str | None:
    """The name of the template that asks exactly the questions of these terms."""
    for name, template in TEMPLATES.items():
        if template(terms.name, privacy=terms.privacy).attributes == terms.attributes:
            return name
    return None
