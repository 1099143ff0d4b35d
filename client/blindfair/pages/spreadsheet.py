"""Lines as CSV in which no text can run as a formula."""

import csv
import io
import re
from collections.abc import Sequence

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
        writer.writerow({name: _inert(value) for name, value in record.items()})
    text = file.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # or Excel does not read it as UTF-8


def _inert(value: str | float | None) -> str | float | None:
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
