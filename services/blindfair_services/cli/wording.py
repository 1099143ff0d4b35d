"""A cohort's words at the command line: read from files, and shown in one language."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from blindfair import files
from blindfair.errors import InputError

if TYPE_CHECKING:
    from blindfair import Terms

InLanguage = Annotated[str | None, Option("--language", help="Show the words in this one, as es.")]


def read_json(path: Path) -> Any:
    from blindfair.record import parse_json

    content = files.read(path)
    try:
        return parse_json(content)
    except ValueError as error:
        raise InputError(f"{path} is not well-formed JSON: {error}. Correct it.") from None


def question_lines(terms: "Terms", language: str) -> Iterator[str]:
    """Each attribute with the categories that an answer names, and then how it is asked."""
    questions = terms.questions_in(language)
    for attribute in terms.attributes:
        yield f"- {attribute.name}: {', '.join(attribute.categories)}"
        question = questions[attribute.name]
        first, texts = question.first, []
        if first:
            texts.append(_joined(first.text, first.help, f"(Yes: {first.category})"))
        texts.append(_joined(question.text, question.help))
        for category in attribute.categories:
            label = question.labels.get(category, category)
            words = _joined(
                label != category and f"“{label}”", question.category_help.get(category)
            )
            texts.append(words and f"{category}: {words}")
        for text in texts:
            yield from wrap(text, 78, initial_indent="    ", subsequent_indent="      ")


def _joined(*parts: str | bool | None) -> str:
    return " ".join(part for part in parts if isinstance(part, str))
