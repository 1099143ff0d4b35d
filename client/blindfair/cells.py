"""What one cell means, in plain Python. No rule here looks at another row.

`number` and `key` decide how a certified model reads a person, so their meaning is frozen as
version 1, which every encoding records. A friendlier rule needs a new version beside this one.
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Literal

from blindfair.errors import InputError

Version = Literal[1]

MAX_CELL = 10_000  # characters
# Spelled out, because Python and polars disagree about what white space is.
SPACES = " \t\r\n\v\f\x85\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
TRUTH = {"true": "1", "false": "0"}

_NUMERAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")
_DRESSED = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?[0-9][0-9.,'’\s]*([$€£¥%]|\s[^\W\d]{1,6})?[-)]?")
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]*[^\W\d]{1,12}")
_CODE = re.compile(r"[0-9. ]+")  # such as 31.01.2027 or 123 456 789
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00:00(\.0+)?$")
# Escape codes, and the marks that reverse the text and figures that follow them.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def number(text: str) -> float | None:
    """The finite number that `text` spells. Unlike `float`, it takes no 2_1 and no NaN."""
    text = text.strip(SPACES)
    if not _NUMERAL.fullmatch(text):
        return None
    value = float(text)
    return value if math.isfinite(value) else None


def truth(text: str) -> float | None:
    """1 for True and 0 for False, in any letter case."""
    digit = TRUTH.get(text.strip(SPACES).lower())
    return None if digit is None else float(digit)


def spelling(text: str) -> str:
    """`text` without outer spaces or needless decimals: 1.0 is 1, but 007 stays 007."""
    text = text.strip(SPACES)
    return text.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(text) else text


def key(text: str) -> str:
    """Texts with the same key are the same category or column name. A blank's key is empty."""
    text = " ".join(spelling(text).split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    if ":" in text:  # frames and workbooks give a date a time
        text = _MIDNIGHT.sub("", text)
    text = text.casefold()
    return TRUTH.get(text, text)


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n").replace("\t", " "))


def listed(names: list[str], most: int = 12) -> str:
    """Names for an error message, with control characters escaped."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def feature_name(name: str) -> str:
    """A column's name on one line: spreadsheets wrap long headers."""
    name = " ".join(name.split())
    if not 0 < len(name) <= 200:
        raise InputError(f"Column {listed([name])} needs a name of 1 to 200 characters.")
    return name


def text_of(value: object) -> str:
    """A Python value as a cell. None is blank, and the float 1.0 is "1"."""
    if value is None or isinstance(value, str):
        return value or ""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' own blanks
        return ""
    text = str(value)
    if "e" in text and isinstance(value, Real) and number(text) is not None:
        # Spelled as in a table's column of floats, since it may name a category.
        text = repr(float(text)).replace("e-0", "e-")
        text = format(Decimal(text), "f") if text.endswith("e-5") else text
    return spelling(text)


def is_nan(value: object) -> bool:
    return isinstance(value, Real) and value != value  # numpy's short floats are no `float`


def is_pandas(values: object) -> bool:
    return hasattr(values, "iloc")


def feature_texts(row: Mapping[str, object]) -> dict[str, str]:
    """One person's features as cells. In a row of pandas, and only there, a NaN is a blank.

    Any other is left out, so a model that reads it refuses. As text, it would pass for a category.
    """
    blanks = dict.fromkeys(row.keys(), "") if is_pandas(row) else {}
    return blanks | {name: text_of(value) for name, value in row.items() if not is_nan(value)}


def is_not_finite(text: str) -> bool:
    return text.lstrip("+-").lower() in ("nan", "inf", "infinity")


def is_dressed_number(text: str) -> bool:
    """Whether `text` is a number with a unit or separators: $1,200, 12 %, 70 kg, (300), 1.234,5."""
    return bool(_DRESSED.fullmatch(text)) and not _CODE.fullmatch(text)


def why_not_a_number(text: str) -> str:
    """The end of a sentence about a cell. It names the kind of fault and not the value."""
    if is_not_finite(text) or _NUMERAL.fullmatch(text):
        return "is NaN or infinite. Give a finite number, or leave the cell empty if it is unknown."
    if is_dressed_number(text) or _WITH_UNIT.fullmatch(text):
        return (
            "holds a number with a unit, sign or separator that cannot be read safely. "
            "Write plain numbers, such as -1234.5, and put any unit in the column's name."
        )
    return (
        "holds text where a number belongs. Correct it, or leave the cell empty if it is unknown."
    )
