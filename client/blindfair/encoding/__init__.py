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
    """Choose how a linear model reads each column.

    Constants, dates and identifiers are left out. An extreme value that is repeated and far from
    the rest, such as 9999, gets a weight of its own.

    Args:
        table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
        columns: The features. By default they are all the columns.
        weight_bits: The precision of a weight, in bits.
        number_bits: The precision of a number, in bits.
        categorical: Columns to read as categories, even if they hold numbers.
        missing: By column, the codes that stand for an unknown value.

    Returns:
        The encoding.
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
    """Choose how a scorecard reads each column, cutting numbers into about equally full bins.

    Args:
        table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
        columns: The features. By default they are all the columns.
        max_bins: The most intervals for one number.
        categorical: Columns to read as categories, even if they hold numbers.
        missing: By column, the codes that stand for an unknown value.

    Returns:
        The columns, to pass to `Encoding`.
    """
    from blindfair.encoding import binning

    return binning.fit_columns(table, columns, Declared.of(categorical, missing), max_bins)


def check_features(table: TableSource) -> None:
    """Raise if a column of numbers holds a NaN, an infinity or stray text."""
    from blindfair.encoding import fit

    fit.check_columns(table, None, Declared())


def rows_as_text(table: TableSource, encoding: Encoding) -> list[dict[str, str]]:
    """Read a table's features as text, as `Encoding.encode_row` and receipts take them.

    Args:
        table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
        encoding: The encoding whose columns are read.

    Returns:
        For each row, the values by column.
    """
    from blindfair.encoding import matrix

    return matrix.rows_as_text(table, encoding.columns)
