"""Columns applied to a whole table at once. The results equal those for single cells."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import readings
from blindfair.encoding.columns import (
    BinColumn,
    CategoryColumn,
    Column,
    GroupColumn,
    NumberColumn,
    Numeric,
    code_of,
)

_BLOCK_ROWS = 1 << 16  # bounds working memory, and keeps the transposition in the cache
_BLOCK_CELLS = 1 << 23

# For each cell: its amount or NaN, its place among the codes or -1, and whether it is faulty.
Parsed = tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.bool_]]


def levels(
    columns: Sequence[Column], source: tables.TableSource, strict: bool
) -> NDArray[np.uint16]:
    """Each row's level for the intercept and for each of the columns' terms."""
    table = tables.as_frame(source)
    if strict:
        refuse_faulty(columns, table)
    width = 1 + sum(column.width for column in columns)
    result = np.empty((table.height, width), np.uint16)
    block_rows = min(_BLOCK_ROWS, _BLOCK_CELLS // width)
    for start in range(0, max(table.height, 1), block_rows):
        block = table.slice(start, block_rows)
        terms: list[NDArray[np.generic]] = [np.ones(block.height, np.uint16)]
        for column in columns:
            terms.extend(_terms(column, block))
        result[start : start + block_rows] = np.array(terms, np.uint16).T
    return result


def _terms(column: Column, block: pl.DataFrame) -> list[NDArray[np.generic]]:
    if column.kind == "number":
        values = read_numbers(column, block, strict=False)[0]
        blank = [np.isnan(values)] if column.blank_term else []
        beyond = [values >= one if one > column.high else values <= one for one in column.extremes]
        return [number_levels(column, values), *blank, *beyond]
    if column.kind == "category":
        return list(places(column, block) == np.arange(column.width)[:, None])
    with_indicator = np.delete(np.arange(column.bins, dtype=np.int32), column.reference)
    return list(bins(column, block, strict=False) == with_indicator[:, None])


def number_levels(column: NumberColumn, values: NDArray[np.float64]) -> NDArray[np.uint16]:
    """The same floating-point steps as `NumberColumn.encode`, so the same levels."""
    scaled = (np.clip(values, column.low, column.high) - column.low) * column.density + 0.5
    scaled[np.isnan(values)] = column.blank
    return scaled.astype(np.uint16)


def places(column: CategoryColumn, table: pl.DataFrame) -> NDArray[np.int32]:
    """`column.place` of each row."""
    return look_up(table, column.name, column.place)


def bins(
    column: BinColumn | GroupColumn, table: pl.DataFrame, *, strict: bool = True
) -> NDArray[np.int32]:
    """`column.bin` of each row. Unless `strict`, a faulty number counts as blank."""
    if column.kind == "groups":
        return look_up(table, column.name, column.bin)
    values, code_places, _ = read_numbers(column, table, strict=strict)
    found = np.searchsorted(column.cuts, values, "right" if column.closed == "left" else "left")
    found[np.isnan(values)] = column.blank_bin
    for place, code in enumerate(column.codes):
        if code in column.special_bins:
            found[code_places == place] = column.special_bins[code]
    return found.astype(np.int32)


def look_up(table: pl.DataFrame, name: str, meaning: Callable[[str], int]) -> NDArray[np.int32]:
    """`meaning` of each cell's text, called once for each different text."""
    series = tables.column(table, name)
    if series.dtype != pl.String:
        series = tables.texts(table, name)
    series = series.fill_null("")
    distinct = series.unique()
    meanings = np.array([meaning(text) for text in distinct.to_list()], np.int32)
    return meanings.take(series.cast(pl.Enum(distinct)).to_physical().to_numpy())


def read_numbers(column: Numeric, table: pl.DataFrame, *, strict: bool) -> Parsed:
    """Read a column as a model does, where no cell's value depends on the other rows.

    With `strict`, a faulty cell is an error, and so is a column that mixes units.
    """
    parsed = parse_with_codes(table, column.name, column.codes)
    if parsed[2].any():
        plain = numerals(table, column.name, any_units=not strict)
        parsed = parse_with_codes(plain.to_frame(), column.name, column.codes)
    if strict:
        tables.refuse_faulty(table, column.name, parsed[2])
    return parsed


def parse_with_codes(table: pl.DataFrame, name: str, codes: Sequence[float | str]) -> Parsed:
    """Read a column as a whole, in which mixed units and True among numbers are faults."""
    readings.check_codes(name, codes)
    values, faulty = tables.parse_numbers(table, name)
    if faulty.any() and tables.holds_truths(tables.texts(table, name)):
        values, faulty = tables.parse_numbers(numerals(table, name).to_frame(), name)
    code_places = np.full(len(values), -1, np.int32)
    if not codes:
        return values, code_places, faulty
    place_of = {code: place for place, code in enumerate(codes)}
    for code, place in place_of.items():
        if isinstance(code, float):
            code_places[values == code] = place
    if faulty.any():
        texts = tables.column(table, name).filter(faulty).to_frame()
        code_places[faulty] = look_up(texts, name, lambda text: place_of.get(code_of(text), -1))
    is_code = code_places >= 0
    return np.where(is_code, np.nan, values), code_places, faulty & ~is_code


def numerals(table: pl.DataFrame, name: str, *, any_units: bool = False) -> pl.Series:
    """The texts that a column of numbers reads. True and False are 1 and 0."""
    texts = tables.numerals(table, name, any_units=any_units)
    if tables.all_numbers(texts):
        return texts
    digits = texts.str.to_lowercase().replace_strict(cells.TRUTH, default=None)
    return digits.zip_with(digits.is_not_null(), texts)


def refuse_faulty(columns: Sequence[Column], table: pl.DataFrame) -> None:
    """Raise for the first cell that a column of numbers cannot read."""
    for column in columns:
        if isinstance(column, Numeric):
            read_numbers(column, table, strict=True)


def rows_as_text(source: tables.TableSource, columns: Sequence[Column]) -> list[dict[str, str]]:
    table = tables.as_frame(source)
    refuse_faulty(columns, table)
    texts = {column.name: _as_read(column, table) for column in columns}
    if not texts:
        return [{} for _ in range(table.height)]
    return pl.DataFrame({name: series.fill_null("") for name, series in texts.items()}).to_dicts()


def _as_read(column: Column, table: pl.DataFrame) -> pl.Series:
    """A receipt must hold the number that was read, in a form that a single row may have."""
    read = numerals if isinstance(column, Numeric) else tables.texts
    return read(table, column.name)
