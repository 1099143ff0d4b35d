"""The one reader of tables."""

import os

import polars as pl

from blindfair import cells
from blindfair.table_source import TableSource
from blindfair.tables import columns, files, frames, grid, limits


def read_table(
    source: TableSource,
    *,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    id: str | None = None,
) -> pl.DataFrame:
    """Read a table as every command does. The options settle what a file leaves open.

    Args:
        source: A path, a polars or pandas frame, a mapping of columns or a list of rows.
        sheet: The sheet of a workbook.
        header_row: The file's row of column names, counted from 1.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        encoding: The code page of a text file, such as "cp1252".
        id: The column of ids. Its name marks the header row, and it is never read as numbers.

    Returns:
        A polars frame of text, categories, integers and floats, with null for a blank.
    """
    options = files.Options(sheet, header_row, separator, decimal, encoding)
    if isinstance(source, str | os.PathLike):
        table = files.read(source, options, id)
    else:
        options.allow("a table in memory")
        table = frames.read(source)
    limits.check_shape(table.height, table.width)
    grid.check_names(table.columns)
    check_text(table)
    kept = [one if columns.is_categorical(one) else columns.plain(one) for one in table]
    return pl.DataFrame(kept) if kept else table


def as_frame(source: TableSource) -> pl.DataFrame:
    """`read_table`, but a polars frame is taken as it is: the views of columns take any."""
    return source if isinstance(source, pl.DataFrame) else read_table(source)


def check_text(table: pl.DataFrame) -> None:
    """Refuse too much text.

    Lengths are checked before anything is copied, since a file may store one huge text and use it
    in every row.
    """
    size = 0
    for series in table:
        if series.dtype == pl.String or columns.is_categorical(series):
            texts = series.str if series.dtype == pl.String else series.cat
            lengths = texts.len_bytes().fill_null(0)
            columns.refuse(lengths > 4 * cells.MAX_CELL, series.name, limits.TOO_LONG)
            size += int(lengths.cast(pl.Int64).sum())
            limits.check_size(size)
            if (lengths > cells.MAX_CELL).any():
                too_long = texts.len_chars().fill_null(0) > cells.MAX_CELL
                columns.refuse(too_long, series.name, limits.TOO_LONG)
