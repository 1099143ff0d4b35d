"""The public half of a model: how it reads named columns.

Only the functions that take a whole table load numpy and polars.
"""

from collections.abc import Mapping, Sequence

from blindfair.encoding.columns import (
    MAX_CATEGORY,
    MAX_TERMS,
    BinColumn,
    CategoryColumn,
    Column,
    GroupColumn,
    NumberColumn,
    Term,
)
from blindfair.encoding.declared import Declared
from blindfair.encoding.linear import MAX_SCORE_BITS, Encoding
from blindfair.table_source import TableSource

__all__ = [
    "MAX_CATEGORY",
    "MAX_SCORE_BITS",
    "MAX_TERMS",
    "BinColumn",
    "CategoryColumn",
    "Column",
    "Declared",
    "Encoding",
    "GroupColumn",
    "NumberColumn",
    "Term",
    "check_features",
    "fit_bins",
    "fit_encoding",
    "rows_as_text",
]

MissingCodes = Mapping[str, Sequence[float | str]]


def fit_encoding(
    table: TableSource,
    columns: Sequence[str] | None = None,
    *,
    weight_bits: int = 12,
    number_bits: int = 8,
    categorical: Sequence[str] = (),
    missing: MissingCodes | None = None,
) -> Encoding:
    """An encoding for the named columns, or all.

    Those in `categorical` are never numbers, and a column's `missing` codes are read as blank.
    Any other repeated and far-off extreme, such as 9999, gets a weight of its own.
    Constants, dates and identifiers are left out.
    """
    from blindfair.encoding import fit

    Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=())  # checks the bits
    fitted = fit.fit_columns(table, columns, Declared.of(categorical, missing), number_bits)
    return Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=fitted)


def fit_bins(
    table: TableSource,
    columns: Sequence[str] | None = None,
    *,
    max_bins: int = 16,
    categorical: Sequence[str] = (),
    missing: MissingCodes | None = None,
) -> tuple[Column, ...]:
    """As `fit_encoding`, but each number is cut into up to `max_bins` about equally full intervals.

    For a scorecard, put the result in an `Encoding`.
    """
    from blindfair.encoding import binning

    return binning.fit_columns(table, columns, Declared.of(categorical, missing), max_bins)


def check_features(
    table: TableSource,
    columns: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] = (),
    missing: MissingCodes | None = None,
) -> None:
    """Raise if a column of numbers holds a NaN, an infinity or stray text."""
    from blindfair.encoding import fit

    fit.check_columns(table, columns, Declared.of(categorical, missing))


def rows_as_text(table: TableSource, encoding: Encoding) -> list[dict[str, str]]:
    """Each row's features, as `Encoding.encode_row` and receipts take them."""
    from blindfair.encoding import matrix

    return matrix.rows_as_text(table, encoding.columns)
