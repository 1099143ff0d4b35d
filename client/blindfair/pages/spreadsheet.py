"""Lines as CSV in which no text can run as a formula."""

import csv
import io
import re

from blindfair.pages.layout import Line, printable

# Where a formula could start. Spreadsheets in some locales also split at semicolons.
_FORMULA = re.compile(r'(^|[;\n])(?=[\s"\u200b\ufeff]*[=+\-@＝＋－＠])')


def render(records: list[Line]) -> str:
    file = io.StringIO()
    file.write("\ufeff")  # without it, Excel does not read the file as UTF-8
    writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({name: _inert(value) for name, value in record.items()})
    return file.getvalue()


def _inert(value: str | float | None) -> str | float | None:
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
