"""Delimited text to numbered rows. Libraries decode it, find its separator and split it."""

import csv
import io
import re
from collections.abc import Iterator

from blindfair import cells
from blindfair.errors import InputError
from blindfair.tables.grid import Row

SEPARATORS = (",", ";", "\t", "|")
_SAMPLE = 1 << 15  # characters
# No Western text has these. They are another code page, or UTF-8 with a damaged byte.
_NOT_WESTERN = re.compile("[À-ÿ]{4}|[ÂÃ][\xa0-\xbf]|â€|[ƒ‚„£¥][À-ÿ]|[a-z][³¹¾][a-z]")


def decode(content: bytes, encoding: str | None) -> str:
    """UTF-8, Windows-1252 or what a byte-order mark says, unless `encoding` names another."""
    if encoding is not None:
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError):
            raise InputError(f"This is not text in the encoding {encoding!r}.") from None
    elif not content:
        return ""
    else:
        from bs4.dammit import UnicodeDammit

        read = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
        text, used = read.unicode_markup or "", read.original_encoding or "utf-8"
        western = used == "cp1252" and not _NOT_WESTERN.search(text)
        if read.contains_replacement_characters or not (used.startswith("utf") or western):
            raise InputError(
                "The file is neither UTF-8 nor Western European text. Save it as CSV UTF-8, or "
                "name its code page with --encoding."
            )
    if "\0" in text:
        raise InputError(
            "The file holds NUL bytes. If it is UTF-16 text, give --encoding utf-16-le."
        )
    return text


def separator_of(text: str) -> str:
    import clevercsv

    # Detection tries every quote and escape mark that it sees, and only `"` is one here.
    sample = re.sub(r"""[^\w\s",;|.-]""", "x", text[:_SAMPLE])
    whole_lines = sample.rpartition("\n")[0] if len(text) > _SAMPLE else sample
    try:
        dialect = clevercsv.Detector().detect(whole_lines or sample, delimiters=list(SEPARATORS))
    except clevercsv.Error:
        dialect = None
    if dialect is None:
        raise InputError("It is not clear what separates the cells. Say so with --separator.")
    # A stray ; or | in a table of one column does not make it the separator.
    lines = [line for line in sample.splitlines() if line]
    found = dialect.delimiter or ","
    return found if 4 * sum(found in line for line in lines) > len(lines) else ","


def rows(text: str, separator: str) -> Iterator[Row]:
    # As bytes again, because StringIO would take four for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8", newline="")
    del text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"Line {line} has a quotation mark that does not enclose a whole cell, or a cell of "
            f"over {cells.MAX_CELL:,} characters. Correct that line."
        ) from None
