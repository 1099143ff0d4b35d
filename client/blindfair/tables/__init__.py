"""The one reader of tables, and typed views of their columns.

Errors count rows from 1, below the header and without empty rows. They quote no cell.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells
from blindfair.errors import InputError
from blindfair.table_source import TableSource as TableSource
from blindfair.tables import formats, layout
from blindfair.tables.limits import check_shape


def read_table(source: TableSource, *, sheet: str | None = None, **_options: Any) -> pl.DataFrame:
    """A frame whose columns hold text, integers or floats, with null for a blank."""
    if isinstance(source, str | os.PathLike):
        table = formats.read(source, sheet)
    elif isinstance(source, pl.DataFrame):
        table = source
    else:
        table = _from_columns(_columns_of(source))
    check_shape(table.height, table.width)
    layout.check_names(table.columns)
    if not all(map(_is_plain, table.dtypes)):
        table = pl.DataFrame([_plain(series) for series in table])
    for series in table:
        if series.dtype == pl.String and (series.str.len_bytes() > cells.MAX_CELL).any():
            too_long = (series.str.len_chars() > cells.MAX_CELL).fill_null(False)
            refuse(too_long, series.name, f"is over {cells.MAX_CELL:,} characters. Shorten it.")
    return table


def as_frame(source: TableSource) -> pl.DataFrame:
    """`read_table`, but a polars frame is taken as it is: the views below take any column."""
    return source if isinstance(source, pl.DataFrame) else read_table(source)


def column(table: pl.DataFrame, name: str) -> pl.Series:
    """The column of that name, whatever its letter case and outer spaces."""
    exact: pl.Series | None = table.get_column(name, default=None)
    if exact is not None:
        return exact
    for candidate in table.columns:
        if cells.key(candidate) == cells.key(name):
            return table[candidate]
    raise InputError(
        f"The table has no column {name!r}. Its columns are {cells.listed(table.columns, 40)}."
    )


def texts(table: pl.DataFrame, name: str) -> pl.Series:
    """Each cell as text without outer spaces; null if blank. The float 1.0 reads "1"."""
    series = _plain(column(table, name))
    if series.dtype == pl.String:
        return layout.trimmed(series)
    if series.dtype == pl.Float64:
        return series.cast(pl.String).str.strip_suffix(".0")
    return series.cast(pl.String)


def subject_ids(table: pl.DataFrame, name: str | None, *, unique: bool = True) -> list[str]:
    """The ids as typed. Without a column, they are the row numbers."""
    if name is None:
        return [str(row) for row in range(1, table.height + 1)]
    ids = texts(table, name)
    refuse(ids.is_null(), name, "is blank. Give every row an id.")
    if (series := column(table, name)).dtype.is_float():
        inexact = ~series.is_finite() | (series.abs() > 2**53)
        refuse(inexact, name, "is a float that cannot hold an id exactly. Store ids as text.")
    if len(ids) and ids[0].endswith(".0") and ids.str.contains(r"^[0-9]+\.0$").all():
        raise InputError(
            f"Every id in column {name!r} ends in .0, as if saved as a float, and would match no "
            "other table's. Save the ids as text or whole numbers."
        )
    if unique and ids.n_unique() < len(ids):
        again = int((~ids.is_first_distinct()).arg_true()[0])
        first = int((ids == ids[again]).arg_true()[0])
        raise InputError(
            f"Rows {first + 1} and {again + 1} have a duplicate id in column {name!r}. "
            "Keep one row for each person."
        )
    return ids.to_list()


def labels(table: pl.DataFrame, name: str, positive: object) -> NDArray[np.bool_]:
    """Whether each row holds `positive`, in a column of two values."""
    series = texts(table, name)
    require_rows(table)
    refuse(series.is_null(), name, "is blank. Fill it in or remove the row.")
    spellings: dict[str, list[str]] = {}
    for text, _ in counted(series):
        spellings.setdefault(cells.key(text), []).append(text)
    if not_numbers := spellings.get("nan"):
        refuse(series.is_in(not_numbers), name, "is NaN. Fill it in or remove the row.")
    if len(spellings) > 2:
        usual = [text for group in list(spellings.values())[:2] for text in group]
        refuse(
            ~series.is_in(usual),
            name,
            f"holds a third value ({len(spellings)} in all). The column must have only two.",
        )
    wanted = cells.key(str(positive))
    if wanted not in spellings:
        found = cells.listed([group[0] for group in spellings.values()])
        raise InputError(
            f"No row of column {name!r} holds {str(positive)!r}. "
            f"Name the favourable value, one of {found}."
        )
    return series.is_in(spellings[wanted]).to_numpy()


def numbers(table: pl.DataFrame, name: str) -> NDArray[np.float64]:
    """A column in which every cell must be a finite number."""
    values, faulty = parse_numbers(table, name)
    refuse_faulty(table, name, faulty)
    refuse(np.isnan(values), name, "is blank. Fill it in or remove the row.")
    return values


def parse_numbers(table: pl.DataFrame, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """`cells.number` of each cell, or NaN; and which cells are neither a number nor blank."""
    series = _plain(column(table, name))
    parsed = series.cast(pl.Float64, strict=False)
    if parsed.null_count() > series.null_count():
        series = texts(table, name)
        parsed = series.cast(pl.Float64, strict=False)
    values = parsed.to_numpy()
    unusable = ~np.isfinite(values)
    if not unusable.any():
        return values, unusable
    return np.where(unusable, np.nan, values), unusable & series.is_not_null().to_numpy()


def counted(series: pl.Series) -> list[tuple[str, int]]:
    """Each text and how often it occurs, commonest first."""
    counts = series.drop_nulls().rename("text").value_counts().rows()
    return sorted(counts, key=lambda pair: (-pair[1], pair[0]))


def require_rows(table: pl.DataFrame) -> None:
    if not table.height:
        raise InputError("The table has no rows. Check that it is the right one.")


def refuse(rows: pl.Series | NDArray[np.bool_], name: str, fault: str) -> None:
    """Raise for the first of `rows` that is true, if any."""
    if rows.any():
        places = np.flatnonzero(np.asarray(rows))
        more = f" (first of {len(places):,} such rows)" if len(places) > 1 else ""
        raise InputError(f"Row {places[0] + 1}{more} of column {name!r} {fault}")


def refuse_faulty(
    table: pl.DataFrame, name: str, faulty: NDArray[np.bool_], hint: str = ""
) -> None:
    if faulty.any():
        text = texts(table, name)[int(faulty.argmax())]
        refuse(faulty, name, cells.why_not_a_number(text) + hint)


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Float64) or dtype.is_integer()


def _plain(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if _is_plain(dtype):
        return series
    if dtype.is_numeric():  # by way of text, so that a 32-bit 0.1 stays 0.1
        return series.cast(pl.String).cast(pl.Float64)
    if dtype == pl.Boolean:
        return series.cast(pl.String).str.to_titlecase()
    try:
        if dtype == pl.Duration:
            return series.dt.to_string()
        if dtype != pl.Object and not dtype.is_nested():
            return series.cast(pl.String)
    except pl.exceptions.PolarsError:
        pass
    raise InputError(f"Column {series.name!r} holds neither text nor numbers. Leave it out.")


def _columns_of(source: Any) -> list[tuple[str, Any]]:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        check_shape(*source.shape)
        return [(str(name), _from_pandas(values)) for name, values in source.items()]
    if isinstance(source, Mapping):
        return [(str(name), values) for name, values in source.items()]
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        check_shape(len(source), len(names))
        for place, row in enumerate(source, 1):
            if len(row) < len(names):
                absent = cells.listed([str(name) for name in names if name not in row])
                raise InputError(f"Row {place} lacks {absent}. Give None for a blank.")
        return [(str(name), [row[name] for row in source]) for name in names]
    raise InputError(
        f"A {type(source).__name__} is not a table with named columns. Give a file's path, a "
        "polars or pandas frame, a mapping of columns or a list of rows as mappings."
    )


def _from_pandas(series: Any) -> Any:
    """pandas spells a blank as NaN, so here, and only here, a NaN is a blank."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return pl.Series(series.to_numpy(), nan_to_null=True)
    values = series.astype(object).to_numpy(copy=True)
    values[series.isna().to_numpy()] = None
    return values


def _from_columns(columns: list[tuple[str, Any]]) -> pl.DataFrame:
    layout.check_names([name for name, _ in columns])
    built = [_series(name, values).alias(name) for name, values in columns]
    if len({len(series) for series in built}) > 1:
        raise InputError("The columns differ in length. Give each one value for every row.")
    return pl.DataFrame(built)


def _series(name: str, values: Any) -> pl.Series:
    if hasattr(values, "iloc") and values.ndim == 1:
        values = _from_pandas(values)
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if values.dtype.kind in "biuf":
            return pl.Series(values)
        values = values.tolist()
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
    try:
        return pl.Series(values, dtype=pl.String)
    except (UnicodeError, TypeError):
        raise InputError(f"Column {name!r} holds broken Unicode. Read its source anew.") from None
