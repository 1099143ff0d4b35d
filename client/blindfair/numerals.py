"""The spellings that a table reads as numbers, though a single decision does not: $5, 12%, 1,200.

The patterns are polars', which applies them to columns. The functions apply them to one text.
"""

import re
import unicodedata
from functools import cache

from blindfair import cells

GAPS = "'’ \xa0\u2009\u202f"  # they group digits in every convention
GROUPING = {".": ",", ",": "."}  # the mark between thousands, by decimal mark

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr|zł|Kč"
_WHOLE = f"[1-9][0-9]{{0,2}}(?:[{GAPS}][0-9]{{3}})+|[0-9]+"
_BEFORE = rf"^[(+\-−]?(?:{_CURRENCY})?\s?[\-−]?"
_AFTER = rf"\s?(?:{_CURRENCY}|%)?[\-)]?$"
_DIGIT = re.compile("[0-9]")

AMOUNT = (
    rf"^(?P<open>[(+\-−])?(?:(?P<before>{_CURRENCY})\s?)?(?P<sign>[(\-−])?"
    rf"(?P<digits>(?:{_WHOLE})(?:\.[0-9]*)?|\.[0-9]+)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf"(?:\s?(?P<after>{_CURRENCY}|%))?(?P<close>[\-)])?$"
)
EITHER_MARK = _BEFORE + "[1-9][0-9]{0,2}[.,][0-9]{3}" + _AFTER


def with_mark(mark: str) -> str:
    """The pattern of a number in a file whose decimal mark is `mark`."""
    group = f"[{GROUPING[mark]}{GAPS}]"
    whole = f"[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+"
    return f"{_BEFORE}(({whole})([{mark}][0-9]+)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?{_AFTER}"


def is_numeral(key: str) -> bool:
    """Whether some table could read a cell with this `cells.key` as a number."""
    return any(_matches(pattern, key) for pattern in (AMOUNT, *map(with_mark, GROUPING)))


def in_a_file(text: str) -> set[str]:
    """The other texts that reading a file may turn this cell into: 1,200 is 1200 or 1.200."""
    text = text.strip(cells.SPACES)
    if "," not in text and "." not in text:
        return set()
    marks = [mark for mark in GROUPING if _matches(with_mark(mark), text)]
    return {text.replace(GROUPING[mark], "").replace(mark, ".") for mark in marks} - {text}


def _matches(pattern: str, text: str) -> bool:
    if not _DIGIT.search(text):
        return False
    # `re` has no class of currency signs, and polars may know signs that Python does not.
    signs = ("$" if unicodedata.category(one) in ("Sc", "Cn") else one for one in text)
    return bool(_compiled(pattern).fullmatch("".join(signs)))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(r"\p{Sc}", r"\$"), re.IGNORECASE)
