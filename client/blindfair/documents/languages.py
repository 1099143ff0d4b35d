"""Language tags, and the sentences that blindfair ships in each language."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Annotated

from pydantic import AfterValidator

from blindfair import cells
from blindfair.errors import InputError

ENGLISH = "en"
SHIPPED = (ENGLISH, "es", "zh", "ar")  # a model translated them, and nobody has reviewed that

# The part of BCP 47 that every browser takes: a language, then perhaps a script and a region.
_TAG = re.compile(r"([a-z]{2,3})(-[a-z]{4})?(-[a-z]{2}|-[0-9]{3})?", re.ASCII | re.IGNORECASE)
_NAMES = {
    "english": "en",
    **dict.fromkeys(["spanish", "español"], "es"),
    **dict.fromkeys(["chinese", "中文"], "zh"),
    **dict.fromkeys(["arabic", "العربية"], "ar"),
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def check_tag(tag: str) -> str:
    """The tag in its usual capitals."""
    parts = _TAG.fullmatch(tag)
    if not parts:
        raise InputError(
            f"{cells.listed([tag])} is not a language's tag. "
            "Write a tag such as es, es-MX or zh-Hant."
        )
    language, script, region = parts.groups("")
    return language.lower() + script.title() + region.upper()


def read_tag(cell: str) -> str:
    """A language as a table holds it: a tag, perhaps as es_MX, or a shipped language's name."""
    return _NAMES.get(cells.key(cell)) or check_tag(cell.strip(cells.SPACES).replace("_", "-"))


Language = Annotated[str, AfterValidator(check_tag)]


def closest(wanted: str, offered: Mapping[str, object] | tuple[str, ...]) -> str | None:
    """The same tag, or else the first of the same language: es serves es-MX, and the reverse."""
    language = wanted.partition("-")[0]
    alike = (tag for tag in offered if tag.partition("-")[0] == language)
    return wanted if wanted in offered else next(alike, None)


@cache
def shipped(kind: str, language: str) -> Mapping[str, str]:
    """The sentences of one kind, such as "notice", in one of the `SHIPPED` languages."""
    file = resources.files("blindfair.documents") / "sentences" / f"{language}.json"
    sentences: dict[str, str] = json.loads(file.read_bytes())[kind]
    return sentences


def placeholders(sentence: str) -> set[str]:
    return set(_PLACEHOLDER.findall(sentence))


def fill(sentence: str, values: Mapping[str, object]) -> str:
    """A placeholder that has no value stays, for a later step to fill."""
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), sentence)


def check_phrases(given: Mapping[str, str], own: Mapping[str, str], source: object) -> None:
    """A phrase that is misspelt, or that drops a name or a date, would misinform in silence."""
    if unknown := sorted(given.keys() - own.keys()):
        raise InputError(
            f"{source} has phrases that blindfair lacks: {cells.listed(unknown)}. "
            "Compare it with `blindfair page wording`."
        )
    for name, phrase in given.items():
        needed = placeholders(own[name])
        if not phrase.strip() or placeholders(phrase) != needed:
            braces = " and ".join(f"{{{one}}}" for one in sorted(needed)) or "nothing"
            raise InputError(f"{source}: the phrase {name!r} needs text, with {braces} in braces.")
