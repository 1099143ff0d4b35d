"""Delimited text to a grid of cells, from the header down.

polars reads a regular file. Python's csv module, which is slower, reads the rest: it copes with
loose quoting, and can say on which line a fault is.
"""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.tables import layout
from blindfair.tables.limits import MAX_ROWS, check_shape

_SEPARATORS = "\t;|,"  # in a tie the comma loses, as it may be a decimal comma
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_MAX_LINE = 1 << 22  # characters
_BATCH = 1 << 20  # cells

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def parse(content: bytes) -> tuple[pl.DataFrame, str]:
    """The grid and the separator."""
    lines = content.count(b"\n") or content.count(b"\r")
    check_shape(lines // 2, 0)  # before any parsing, and allowing for empty lines
    separator = max(_SEPARATORS, key=lambda candidate: _agreeing_rows(content, candidate))
    sample = list(itertools.islice(_rows(content, separator), layout.SAMPLE))
    line, header = sample[layout.header_place([row for _, row in sample])]
    check_shape(min(lines - line, MAX_ROWS), len(header))
    grid = _read_regular(content, separator, line, len(header))
    if grid is None:
        grid = _read_irregular(content, separator, line, header)
    return grid, separator


def _lines(content: bytes) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    try:
        while line := text.readline(_MAX_LINE):
            if "\0" in line:
                raise UnicodeError
            if len(line) == _MAX_LINE:
                raise InputError("A line is over 4 million characters. Check that this is a table.")
            yield line
    except UnicodeError:
        raise InputError(
            "The file is not UTF-8 text, or holds NUL bytes. Save it as CSV UTF-8 or .xlsx."
        ) from None


def _rows(content: bytes, separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    # An unclosed quote would swallow the rest of the file. It shows by swallowing this line too.
    lines = itertools.chain(_lines(content), ["\0"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row == ["\0"]:
                return
            if row and row[-1].endswith("\0"):
                break
            if "".join(row).strip(cells.SPACES):
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(
        f"Line {line} has a quotation mark that is never closed, or a cell of over "
        f"{cells.MAX_CELL:,} characters. Correct that line."
    )


def _agreeing_rows(content: bytes, separator: str) -> int:
    """How many of the first rows this separator splits into the usual number of cells."""
    widths: Counter[int] = Counter()
    with contextlib.suppress(InputError):  # under the right separator, it is raised again later
        for _, row in itertools.islice(_rows(content, separator), layout.SAMPLE):
            widths[len(row)] += 1
    unsplit = widths.pop(1, 0)
    agreeing = max(widths.values(), default=0)
    # A stray ; or | in a table of one column does not make it the separator.
    return agreeing if 4 * agreeing > unsplit else int(separator == ",")


def _read_regular(content: bytes, separator: str, line: int, width: int) -> pl.DataFrame | None:
    if b"\0" in content or _LONE_RETURN.search(content) or _loose_quotes(content, separator):
        return None
    try:
        grid = pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            skip_lines=line - 1,
            infer_schema=False,
            n_rows=MAX_ROWS + 2,
        )
    except pl.exceptions.PolarsError:
        return None
    check_shape(grid.height - 1, width)
    if grid.width != width:
        return None
    if grid[:, -1].has_nulls():  # polars pads a short row in silence, so count the separators
        inside = pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())
        expected = grid.height * (width - 1) + grid.select(inside).item()
        if line > 1 or content.count(separator.encode()) != expected:
            return None
    return grid


def _loose_quotes(content: bytes, separator: str) -> bool:
    """Whether any quotation mark does not enclose a whole cell. polars can lose rows over one."""
    if b'"' not in content:
        return False
    quoted_cell = rf'(?<![^{separator}\n])(?:"[^"]*+")++(?![^{separator}\r\n])'
    regular = f'(?:[^"]*+{quoted_cell})*+[^"]*+'.encode()
    return not re.fullmatch(regular, content.removeprefix(codecs.BOM_UTF8))


def _read_irregular(content: bytes, separator: str, start: int, header: list[str]) -> pl.DataFrame:
    width = layout.extent(header)
    schema = {str(place): pl.String for place in range(width)}

    def checked(line: int, row: list[str]) -> list[str]:
        if len(row) < width or (len(row) > width and layout.extent(row) > width):
            raise InputError(
                f"Line {line} has {len(row)} cells, but the header on line {start} has {width}. "
                f"Complete or remove that line, and put quotes round cells that hold {separator!r}."
            )
        return row[:width]

    rows = (checked(line, row) for line, row in _rows(content, separator) if line >= start)
    parts: list[pl.DataFrame] = []
    while batch := list(itertools.islice(rows, _BATCH // width)):
        parts.append(pl.DataFrame(batch, schema=schema, orient="row"))
        check_shape(sum(map(len, parts)) - 1, width)
    return pl.concat(parts)
