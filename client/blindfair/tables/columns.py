"""Typed views of a table's columns.

Errors count rows from 1, below the header and without empty rows. They quote no cell.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells
from blindfair.errors import InputError
from blindfair.tables import amounts, grid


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
    series = plain(column(table, name))
    if series.dtype == pl.String:
        return grid.trimmed(series)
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
    rounded = ids.str.contains(r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$")
    refuse(
        rounded, name, "is an id that a spreadsheet has rounded, as in 1.2E+15. Save it as text."
    )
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
    """Read a column of two values, with no blanks.

    Args:
        table: A frame from `read_table`.
        name: The column's name.
        positive: The label that is favourable to the person.

    Returns:
        For each row, whether it holds `positive`.
    """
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


def numerals(table: pl.DataFrame, name: str, *, any_units: bool = False) -> pl.Series:
    """`texts`, with amounts such as $5 or 12% as plain numbers if they agree in their unit."""
    series = texts(table, name)
    if all_numbers(series):
        return series
    distinct = series.unique().drop_nulls()
    unread = distinct.filter(distinct.cast(pl.Float64, strict=False).is_null())
    if not unread.str.contains("[0-9]").any():
        return series
    return series.replace(distinct, amounts.plain(distinct, any_units))


def all_numbers(series: pl.Series) -> bool:
    """Whether each cell is null or a plain number. It is cheap, and so saves closer looks."""
    if series.dtype != pl.String:
        return series.dtype.is_numeric()
    return series.cast(pl.Float64, strict=False).null_count() == series.null_count()


def holds_truths(series: pl.Series) -> bool:
    """Whether a column of text has only True, False and blanks."""
    return series.count() > 0 and series.str.contains("^(?i:true|false)$").all()


def parse_numbers(table: pl.DataFrame, name: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """`cells.number` of each of `numerals`, or NaN; and which are neither a number nor blank."""
    series = plain(column(table, name))
    parsed = series.cast(pl.Float64, strict=False)
    if parsed.null_count() > series.null_count():
        series = numerals(table, name)
        parsed = series.cast(pl.Float64, strict=False)
    values = parsed.to_numpy()
    unusable = ~np.isfinite(values)
    if not unusable.any():
        return values, unusable
    return np.where(unusable, np.nan, values), unusable & series.is_not_null().to_numpy()


def counted(series: pl.Series, most: int | None = None) -> list[tuple[str, int]]:
    """Each text and how often it occurs, commonest first."""
    counts = series.drop_nulls().rename("text").value_counts()
    if most is not None and most < counts.height:
        counts = counts.top_k(most, by=["count", "text"], reverse=[False, True])
    return sorted(counts.rows(), key=lambda row: (-row[1], row[0]))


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


def is_categorical(series: pl.Series) -> bool:
    """Whether its frame declared the column to hold categories, even if they are digits."""
    return isinstance(series.dtype, pl.Categorical | pl.Enum)


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Float64) or dtype.is_integer()


def plain(series: pl.Series) -> pl.Series:
    """The column converted to text, integers or doubles."""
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
