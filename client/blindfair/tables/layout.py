"""Finding the table in a grid of text: its header, below any title, and its rows."""

from collections.abc import Sequence
from statistics import median_high

import polars as pl

from blindfair import cells
from blindfair.errors import InputError

SAMPLE = 100  # rows in which the header is looked for

_UNTRIMMED = f"^[{cells.SPACES}]|[{cells.SPACES}]$|^$"
_TOTALS = ("total", "totals", "total:", "grand total", "sum")


def table_in(grid: pl.DataFrame) -> pl.DataFrame:
    grid = pl.DataFrame([trimmed(series) for series in grid])
    filled = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.all():
        grid = grid.filter(filled)
    place = header_place([[cell or "" for cell in row] for row in grid.head(SAMPLE).rows()])
    header, body = grid.row(place), grid.slice(place + 1)

    if all(cells.number(name) is not None for name in header if name) and header[0] != "0":
        raise InputError("The first row holds numbers. Add a header that names the columns.")
    named = {old: name for old, name in zip(grid.columns, header, strict=True) if name}
    for position, series in enumerate(body):
        # An unnamed first column is the row index that pandas and R write.
        if position and series.name not in named and series.null_count() < body.height:
            raise InputError(f"Column {position + 1} has no name. Name it, or remove it.")
    check_names(list(named.values()))
    table = body.select(pl.nth(grid.columns.index(old)).alias(name) for old, name in named.items())

    # Files that were joined end to end repeat their header.
    repeats = pl.all_horizontal(pl.nth(i).eq_missing(name) for i, name in enumerate(table.columns))
    if table.width > 1 and table.select(repeats.any()).item():
        table = table.filter(~repeats)
    if table.height and table.width > 1:
        first = table[-1, 0]
        if first and cells.key(first) in _TOTALS and table[:, 0].eq(first).sum() == 1:
            raise InputError("The last row is a total and not a person. Remove it.")
    return table


def header_place(rows: Sequence[Sequence[str]]) -> int:
    """The first row that reaches as far as the data does, and is about as full.

    A header that is only a little short is still the header: the fault is then reported, where
    skipping it would turn the first person into the column names.
    """
    if not rows:
        raise InputError("The table is empty. Check that it is the right file.")
    data = rows[len(rows) // 2 :]
    reach, fullness = median_high(map(extent, data)), median_high(map(_filled, data))
    for place, row in enumerate(rows):
        comment = row[0].startswith("# ") and len(row) != len(data[-1])
        wide = extent(row) >= reach or extent(row) > max(2, reach // 2)
        if wide and 2 * _filled(row) >= fullness and not comment:
            return place
    return 0


def extent(row: Sequence[str]) -> int:
    """How many cells there are up to the last that is not blank."""
    return max((i for i, cell in enumerate(row, 1) if cell.strip(cells.SPACES)), default=0)


def check_names(names: list[str]) -> None:
    seen = set()
    for name in names:
        if cells.key(name) in seen:
            raise InputError(f"Two columns are named {cells.listed([name])}. Rename one.")
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # patterns, to polars
            raise InputError(f"A column cannot be named {cells.listed([name])}. Rename it.")
        seen.add(cells.key(name))


def trimmed(text: pl.Series) -> pl.Series:
    """Text without outer spaces, and null where nothing is left."""
    if not text.str.contains(_UNTRIMMED).any():  # a copy of every column would double the memory
        return text
    return text.str.strip_chars(cells.SPACES).replace("", None)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip(cells.SPACES))
