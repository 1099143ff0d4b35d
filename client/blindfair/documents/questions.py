"""How a cohort's attributes are put to people. No wording changes what is counted."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from blindfair import cells
from blindfair.documents.languages import Language
from blindfair.record import Name, Record

MAX_TRANSLATIONS = 20
MAX_NOTICE = 20_000  # characters

Text = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$"
    ),
]


class FirstQuestion(Record):
    """A yes-or-no question about one category. Only those who say no are offered the others.

    Args:
        category: The category in which a yes is counted, such as "Hispanic or Latino".
        text: The question, such as "Are you Hispanic or Latino?".
        help: Shown under it.
    """

    category: Name
    text: Text
    help: Text | None = None


class Question(Record):
    """The words in which one attribute is asked.

    Args:
        text: The question. By default it is the attribute's name.
        help: Shown under it.
        labels: What to show in place of each category's name.
        category_help: Shown under each category.
        first: A question to ask before this one.
    """

    text: Text | None = None
    help: Text | None = None
    labels: dict[Name, Name] = Field(default_factory=dict)
    category_help: dict[Name, Text] = Field(default_factory=dict)
    first: FirstQuestion | None = None

    @property
    def asked_first(self) -> str | None:
        return self.first.category if self.first else None


class Translation(Record):
    """The regulator's words in another language. What it leaves out is shown untranslated.

    Args:
        language: A tag such as "es" or "pt-BR".
        notice: The terms' `notice`.
        lawful_basis: The terms' `lawful_basis`.
        questions: By attribute. Each needs its text, and a label for every category.
        sentences: All that blindfair adds to a notice, as `blindfair page wording --notice` prints
            it. English, Spanish, Chinese and Arabic need none.
    """

    language: Language
    notice: str | None = Field(default=None, min_length=1, max_length=MAX_NOTICE)
    lawful_basis: Text | None = None
    questions: dict[Name, Question] = Field(default_factory=dict)
    sentences: dict[Name, Text] = Field(default_factory=dict)


def check_wording(
    counted: Mapping[str, Sequence[str]],
    own: Mapping[str, Question],
    translations: Sequence[Translation],
) -> None:
    """Every language must offer the `counted` categories, each once and in the same steps."""
    _check_questions(counted, own, "questions")
    for translation in translations:
        where = f"the translation into {translation.language}"
        _check_questions(counted, translation.questions, where)
        for name, question in translation.questions.items():
            first = own.get(name, Question()).asked_first
            if question.asked_first != first:
                expected = f"ask about {first!r} first" if first else "have no first question"
                raise ValueError(f"{where} must {expected} for {name!r}, as the terms do")
            lacking = [one for one in counted[name] if one not in {first, *question.labels}]
            if lacking or not question.text:
                what = f"labels for {cells.listed(lacking)}" if lacking else "a text"
                raise ValueError(f"{where} needs {what} in the question {name!r}")


def _check_questions(
    counted: Mapping[str, Sequence[str]], questions: Mapping[str, Question], where: str
) -> None:
    for name, question in questions.items():
        _check_known([name], list(counted), where)
        categories = counted[name]
        named = [*question.labels, *question.category_help]
        _check_known([*named, question.asked_first or categories[0]], categories, where)
        shown = {cells.key(question.labels.get(one, one)): one for one in categories}
        swapped = any(shown.get(cells.key(one), one) != one for one in categories)
        if len(shown) < len(categories) or "" in shown or swapped:
            raise ValueError(
                f"{where}: each category of {name!r} needs a label of its own, which is not "
                "another category's name"
            )


def _check_known(given: Sequence[str], known: Sequence[str], where: str) -> None:
    if unknown := sorted(set(given) - set(known)):
        raise ValueError(
            f"{where}: the terms have no {cells.listed(unknown)}. "
            f"Choose from {cells.listed(list(known))}"
        )
