"""Spellings that a person takes for one category, though `cells.key` tells them apart."""

import re
import unicodedata

from blindfair import cells

# Cyrillic and Greek letters that, as capitals or small letters, look like Latin ones.
_LATIN = str.maketrans("авекмнорстухіјѕαβεζηικμνορτυχ", "abekmhopctyxijsabezhikmnoptyx")
# Punctuation counts beside a digit (1.5, -1, 1-2), and so does a closing sign (A-, 4+).
_PUNCTUATION = re.compile(r"""[.,/](?!\d)|(?<!\d)[,/]|(?<=[^\W\d])[-.](?=\w)|[\s_:;!*'"’`()]""")


def outline(text: str) -> str:
    """The same for texts that differ only in spaces, punctuation, accents or alphabet."""
    text = cells.key(text)
    if not text.isascii():
        text = "".join(map(_plain, unicodedata.normalize("NFKD", text))).translate(_LATIN)
    return _PUNCTUATION.sub("", text.replace(" - ", "-")) or text


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Mn", "Cf"):  # accents, and characters that take no room
        return ""
    return "-" if category == "Pd" else character
