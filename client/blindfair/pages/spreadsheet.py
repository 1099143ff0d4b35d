"""Lines as CSV in which no text can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from blindfair.cells import printable
from blindfair.pages.layout import Line

# Where a formula could start. Spreadsheets in some locales also split at semicolons.
_FORMULA = re.compile(r'(^|[;\n])(?=[\s"\u200b\ufeff]*[=+\-@＝＋－＠])')


def render(records: Sequence[Line]) -> str:
    if not records:
        return ""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow(
            {name: inert(cell) if isinstance(cell, str) else cell for name, cell in record.items()}
        )
    text = file.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # or Excel does not read it as UTF-8


def inert(text: str) -> str:
    return _FORMULA.sub(r"\1'", printable(text))


def write(file: BinaryIO, header: list[str], rows: Iterable[list[str]], all_ascii: bool) -> None:
    """A long table, row by row. Pass users' text through `inert` first."""
    text = io.TextIOWrapper(file, "ascii" if all_ascii else "utf-8-sig", newline="")
    try:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
    finally:
        text.detach()
