"""Tables that are already in memory: frames, mappings of columns and lists of rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.tables import grid, limits
from blindfair.tables.columns import refuse


def read(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if cells.is_pandas(source) and hasattr(source, "columns"):
        limits.check_shape(*source.shape)
        return _with_text_kept(_from_columns([(str(name), one) for name, one in source.items()]))
    if isinstance(source, Mapping):
        return _from_columns(_aligned([(str(name), values) for name, values in source.items()]))
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        limits.check_shape(len(source), len(names))
        for place, row in enumerate(source, 1):
            if len(row) < len(names):
                absent = cells.listed([str(name) for name in names if name not in row])
                raise InputError(f"Row {place} lacks {absent}. Give None for a blank.")
        return _from_columns([(str(name), [row[name] for row in source]) for name in names])
    raise InputError(
        f"A {type(source).__name__} is not a table with named columns. Give a file's path, a "
        "polars or pandas frame, a mapping of columns or a list of rows as mappings."
    )


def _aligned(columns: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """pandas series are joined by their index, as pandas would, and never by position."""
    indexes = [values.index for _, values in columns if cells.is_pandas(values)]
    if all(index.equals(indexes[0]) for index in indexes):
        return columns
    first = indexes[0]
    same_people = all(
        index.is_unique and len(index) == len(first) and index.isin(first).all()
        for index in indexes
    )
    if not same_people or len(indexes) < len(columns):
        raise InputError(
            "The pandas series have different indexes, so it is not clear which values belong to "
            "one person. Join them in one frame first."
        )
    return [(name, values.reindex(first)) for name, values in columns]


def _with_text_kept(table: pl.DataFrame) -> pl.DataFrame:
    """Where pandas holds amounts as numbers, digits that it holds as text are codes."""
    if not any(series.dtype.is_numeric() and series.n_unique() > 2 for series in table):
        return table
    return table.with_columns(
        series.cast(pl.Categorical)
        for series in table
        if series.dtype == pl.String and series.str.contains("^[0-9]+$").all()
    )


def _from_columns(columns: list[tuple[str, Any]]) -> pl.DataFrame:
    grid.check_names([name for name, _ in columns])
    built = [_series(name, values).alias(name) for name, values in columns]
    if len({len(series) for series in built}) > 1:
        raise InputError("The columns differ in length. Give each one value for every row.")
    return pl.DataFrame(built)


def _from_pandas(name: str, series: Any) -> pl.Series:
    """pandas spells a blank as NaN, so here, and only here, a NaN is a blank."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return pl.Series(series.to_numpy(), nan_to_null=True)
    if series.dtype.name == "Float32":  # as objects, numbers of 32 bits would gain digits
        return pl.Series(series.to_numpy(np.float32, na_value=np.nan), nan_to_null=True)
    if series.dtype.name == "category":
        levels = series.cat.categories
        # Iterating would widen numbers of 32 bits, which then gain digits.
        listed = levels.to_numpy() if levels.dtype.kind == "f" else levels
        texts = np.array([*map(cells.text_of, listed), None], object)  # a blank's code is -1
        return _series(name, texts[series.cat.codes.to_numpy()]).cast(pl.Categorical)
    values = series.astype(object).to_numpy(copy=True)
    values[series.isna().to_numpy()] = None
    return _series(name, values)


def _series(name: str, values: Any) -> pl.Series:
    if cells.is_pandas(values) and values.ndim == 1:
        return _from_pandas(name, values)
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if values.dtype.kind in "biuf":
            return pl.Series(values)
        values = list(values) if values.dtype.kind == "M" else values.tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Sequence):
        raise InputError(f"Column {name!r} is not a list of values. Put one row in a list: [row].")
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {float} or (kinds == {int} and all(abs(value or 0) < 2**63 for value in values)):
        return pl.Series(values, dtype=pl.Float64 if kinds == {float} else pl.Int64)
    if any(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in kinds):
        raise InputError(f"Column {name!r} holds neither text nor numbers. Leave it out.")
    if kinds != {str}:
        refuse(np.array([*map(cells.is_nan, values)]), name, "is NaN. Give None for a blank.")
        values = [None if value is None else cells.text_of(value) for value in values]
    refuse(np.array([len(text or "") > cells.MAX_CELL for text in values]), name, limits.TOO_LONG)
    try:
        return pl.Series(values, dtype=pl.String)
    except (UnicodeError, TypeError):
        raise InputError(f"Column {name!r} holds broken Unicode. Read its source anew.") from None
