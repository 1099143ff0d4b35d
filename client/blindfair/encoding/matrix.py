"""An encoding applied to a whole table, a column at a time."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import tables
from blindfair.encoding import CategoryColumn, Encoding, NumberColumn

_BLOCK = 1 << 16  # rows: bounds working memory, and keeps the transposition in the cache


def levels(encoding: Encoding, source: tables.TableSource, strict: bool) -> NDArray[np.uint16]:
    table = tables.as_frame(source)
    result = np.empty((table.height, len(encoding.terms)), np.uint16)
    block_rows = min(_BLOCK, (1 << 23) // len(encoding.terms))
    for start in range(0, max(table.height, 1), block_rows):
        block = table.slice(start, block_rows)
        terms: list[NDArray[np.generic]] = [np.ones(block.height, np.uint16)]
        for column in encoding.columns:
            if column.kind == "category":
                terms.extend(places(column, block) == np.arange(column.width)[:, None])
                continue
            values, faulty = tables.parse_numbers(block, column.name)
            if strict and faulty.any():
                _refuse_faulty(table, column)
            terms.append(number_levels(column, values))
            if column.blank_term:
                terms.append(np.isnan(values))
        result[start : start + block_rows] = np.array(terms, np.uint16).T
    return result


def number_levels(column: NumberColumn, values: NDArray[np.float64]) -> NDArray[np.uint16]:
    """The same floating-point steps as `NumberColumn.encode`, so the same levels."""
    scaled = (np.clip(values, column.low, column.high) - column.low) * column.density + 0.5
    scaled[np.isnan(values)] = column.blank
    return scaled.astype(np.uint16)


def places(column: CategoryColumn, table: pl.DataFrame) -> NDArray[np.int16]:
    series = tables.column(table, column.name)
    if series.dtype != pl.String:
        series = tables.texts(table, column.name)
    series = series.fill_null("")
    distinct = series.unique()
    lookup = np.array([column.place(text) for text in distinct.to_list()], np.int16)
    return lookup.take(series.cast(pl.Enum(distinct)).to_physical().to_numpy())


def rows_as_text(source: tables.TableSource, encoding: Encoding) -> list[dict[str, str]]:
    table = tables.as_frame(source)
    for column in encoding.columns:
        if column.kind == "number":
            _refuse_faulty(table, column)
    texts = {column.name: tables.texts(table, column.name) for column in encoding.columns}
    if not texts:
        return [{} for _ in range(table.height)]
    return pl.DataFrame({name: series.fill_null("") for name, series in texts.items()}).to_dicts()


def _refuse_faulty(table: pl.DataFrame, column: NumberColumn) -> None:
    tables.refuse_faulty(table, column.name, tables.parse_numbers(table, column.name)[1])
