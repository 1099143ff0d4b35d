"""Excel workbooks to numbered rows of text.

A sheet is streamed, and never laid out as the rectangle that its furthest cell would span.
"""

import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from string import digits
from typing import IO, Any
from xml.etree import ElementTree

import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.tables import grid, limits
from blindfair.tables.grid import Row

ZIP, OLD_EXCEL = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_MERGE = b"mergeCell"
_SHEET_ROWS = 1 << 20  # Excel's own limit
_GLANCE = 200  # rows that show whether a sheet holds a table
_REMEMBERED = 1 << 12  # cells' texts, since most columns repeat a few
_ROW, _VALUE, _FORMULA, _INLINE, _RUN, _TEXT = (
    "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}" + tag
    for tag in ("row", "v", "f", "is", "r", "t")
)

Merge = tuple[int, int, int]  # its first and last row, from 1, and its first column, from 0
Sheets = Mapping[str, Callable[[], Iterator[Row]]]


def read(content: bytes, sheet: str | None, header_row: int | None, id: str | None) -> pl.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            sheets, hidden = _open_new(content) if content.startswith(ZIP) else _open_old(content)
            if sheet is not None and sheet not in sheets:
                raise InputError(f"There is no sheet {sheet!r}, only {cells.listed(list(sheets))}.")
            rows = sheets[_only_table(sheets, hidden) if sheet is None else sheet]()
            return grid.table_in(_bounded(rows), header_row, id, padded=True)
    except (InputError, MemoryError):
        raise
    except Exception:  # on a damaged file, both libraries raise errors of every class
        raise InputError(
            "This is not a workbook that can be read: it may be damaged or cut short. Unpack it if "
            "it is a zip archive, remove its password if it has one, or save it again as .xlsx."
        ) from None


def _bounded(rows: Iterator[Row]) -> Iterator[Row]:
    """Refuse too much text before copying it: one stored text may fill every cell."""
    size = 0
    for number, row in rows:
        lengths = list(map(len, row))
        if max(lengths, default=0) > cells.MAX_CELL:
            raise InputError(f"A cell in row {number} {limits.TOO_LONG}")
        size += sum(lengths)
        limits.check_size(size)
        yield number, row


def _only_table(sheets: Sheets, hidden: set[str]) -> str:
    visible = [name for name in sheets if name not in hidden]
    if len(visible) == 1:
        return visible[0]
    widths = {}
    for name in visible:
        filled = itertools.islice((row for _, row in sheets[name]() if row), _GLANCE)
        if len(lengths := [len(row) for row in filled]) > 1:
            widths[name] = max(lengths)
    # Beside a sheet of several columns, a sheet of one is a cover or a note.
    names = [name for name, width in widths.items() if width > 1] or list(widths)
    if not names:
        raise InputError("The workbook has no table. Check that it is the right one.")
    if len(names) > 1:
        raise InputError(
            f"The workbook has several tables, on sheets {cells.listed(names)}. "
            "Choose one with --sheet."
        )
    return names[0]


def _open_new(content: bytes) -> tuple[Sheets, set[str]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_packing(len(content), sum(part.file_size for part in archive.infolist()))

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
    hidden = {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"}
    return {
        sheet.title: partial(_unmerged, partial(_rows, sheet), partial(_merges, sheet))
        for sheet in book.worksheets
    }, hidden


def _rows(sheet: Any) -> Iterator[Row]:
    """From the sheet's XML, where a formula stands beside its value. openpyxl gives only one."""
    from openpyxl.utils import column_index_from_string, get_column_letter

    text_of = lru_cache(_REMEMBERED)(partial(_stored_text, sheet))
    for number, element in _row_elements(sheet):
        row: list[str] = []
        column = 0
        for cell in element:
            place, kind = cell.get("r"), cell.get("t", "n")
            column = column_index_from_string(place.rstrip(digits)) if place else column + 1
            if kind == "inlineStr" and (inline := cell.find(_INLINE)) is not None:
                pieces = (inline, *inline.findall(_RUN))
                text = "".join([piece.findtext(_TEXT, "") for piece in pieces])
            elif stored := cell.findtext(_VALUE):
                text = text_of(kind, cell.get("s"), stored)
            elif cell.find(_FORMULA) is None:
                continue  # formatting can make a row reach the sheet's last column
            elif kind == "str":
                text = ""
            else:
                raise InputError(
                    f"Cell {get_column_letter(column)}{number} holds a formula with no stored "
                    "value. Open the workbook in a spreadsheet program and save it again."
                )
            if column != len(row) + 1:
                if column <= len(row):
                    raise ValueError("cells out of order")
                limits.check_shape(0, column)
                row += [""] * (column - 1 - len(row))
            row.append(text)
        limits.check_shape(0, len(row))
        yield number, row


def _row_elements(sheet: Any) -> Iterator[tuple[int, ElementTree.Element]]:
    number = 0
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag == _ROW:
                stated = float(element.get("r", number + 1))
                if stated <= number or not stated.is_integer():
                    raise ValueError("rows out of order")
                number = int(stated)
                if number > _SHEET_ROWS:
                    raise InputError(f"A sheet may have at most {_SHEET_ROWS:,} rows.")
                yield number, element
                element.clear()


def _stored_text(sheet: Any, kind: str, style: str | None, stored: str) -> str:
    if kind == "s":
        return str(sheet._shared_strings[int(stored)])
    if kind == "b":
        return _text(bool(int(stored)))
    if kind not in ("n", "d"):  # a formula's text, or an error such as #N/A
        return stored
    book, style_number = sheet.parent, int(style or 0)
    if kind == "n" and style_number not in book._date_formats:
        return _text(_number(stored))
    from openpyxl.utils.datetime import from_excel, from_ISO8601

    if kind == "d":
        return _text(from_ISO8601(stored))
    serial, is_duration = _number(stored), style_number in book._timedelta_formats
    try:
        return _text(from_excel(serial, book.epoch, timedelta=is_duration))
    except (OverflowError, ValueError):
        return "#VALUE!"


def _number(stored: str) -> float:
    return float(stored) if "." in stored or "e" in stored.lower() else int(stored)


def _merges(sheet: Any) -> Iterator[Merge]:
    """A streamed sheet does not offer them: they follow its last row."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        if not _may_have_merges(source):
            return
        source.seek(0)
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                column, first, _, last = range_boundaries(element.attrib["ref"])
                yield first or 1, last or _SHEET_ROWS, (column or 1) - 1
            element.clear()


def _may_have_merges(source: IO[bytes]) -> bool:
    """Most sheets have none, and searching costs a tenth of parsing."""
    seen = b""
    while chunk := source.read(1 << 20):
        seen = seen[-len(_MERGE) :] + chunk
        if _MERGE in seen or b"\0" in seen:  # UTF-16 would hide the word
            return True
    return False


def _unmerged(
    rows: Callable[[], Iterator[Row]], merges: Callable[[], Iterable[Merge]]
) -> Iterator[Row]:
    """A cell that is merged down over several people holds its value for each of them."""
    starts: dict[int, dict[int, int]] = {}
    for first, last, column in merges():
        if first < last:
            starts.setdefault(first, {})[column] = last
    carried: dict[int, tuple[int, str]] = {}
    for number, row in rows():
        carried = {column: held for column, held in carried.items() if held[0] >= number}
        for column, (_, text) in carried.items() if any(row) else ():
            row += [""] * (column + 1 - len(row))
            row[column] = text
        for column, last in starts.get(number, {}).items():
            if column < len(row):
                carried[column] = last, row[column]
        yield number, row


def _open_old(content: bytes) -> tuple[Sheets, set[str]]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, ragged_rows=True, formatting_info=True, logfile=io.StringIO()
    )

    def value_of(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    def rows(name: str) -> Iterator[Row]:
        for number, row in enumerate(book.sheet_by_name(name).get_rows(), 1):
            yield number, [_text(value_of(cell)) for cell in row]

    def merges(name: str) -> list[Merge]:
        return [(top + 1, end, left) for top, end, left, _ in book.sheet_by_name(name).merged_cells]

    hidden = {sheet.name for sheet in book.sheets() if sheet.visibility}
    return {
        name: partial(_unmerged, partial(rows, name), partial(merges, name))
        for name in book.sheet_names()
    }, hidden


def _text(value: object) -> str:
    if type(value) in (str, int):  # most cells
        return str(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return cells.text_of(value)
