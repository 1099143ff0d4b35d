"""Decimal commas, and points or commas between thousands, rewritten when a file is read.

What 1,234 means depends on the rest of the file, so it is settled here, once.
"""

import re

import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.numerals import EITHER_MARK, GROUPING, with_mark

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|ssn)$|[a-z]I[dD]$")
_SAMPLE = 1_000


def made_plain(
    table: pl.DataFrame, given: str | None, id: str | None, *, usual: str | None, typed: bool
) -> pl.DataFrame:
    """`given` is the user's word on the decimal mark, and `usual` what files like this one have.

    `typed`: the file has cells that are numbers and not text, and those were written with points.
    """
    numeric = [series for series in table if _holds_numbers(series, id)]
    has_commas = {one.name for one in numeric if one.str.contains(",", literal=True).any()}
    if not has_commas and (given or usual) != ",":
        return table
    evidence = {series.name: {given} if given else _marks(series) for series in numeric}
    in_file = set().union(*evidence.values(), {"."} if usual == "." else set())

    rewritten = []
    for series in numeric:
        own = evidence[series.name]
        marks = own or in_file
        if not own and len(marks) != 1 and (either := series.str.contains(EITHER_MARK)).any():
            raise InputError(
                f"Row {either.arg_true()[0] + 1} of column {series.name!r} is ambiguous: nothing "
                "shows whether a number such as 1,234 or 1.234 has decimals or thousands. "
                "Give the decimal mark with --decimal."
            )
        # A column that mixes both marks keeps its commas, and is refused if used as a number.
        if marks == {","} and not (typed and series.str.contains(r"^-?[0-9]+\.[0-9]+$").any()):
            rewritten.append(_rewritten(series, ","))
        elif marks != {","} and len(own) < 2 and series.name in has_commas:
            rewritten.append(_rewritten(series, "."))
        if given == "," and "." in _marks(series):
            raise InputError(f"Column {series.name!r} has decimal points. Leave out --decimal.")
    return table.with_columns(rewritten)


def _holds_numbers(series: pl.Series, id: str | None) -> bool:
    if _ID_NAME.search(series.name) or (id is not None and cells.key(id) == cells.key(series.name)):
        return False
    sample = series.drop_nulls().head(_SAMPLE)
    # Codes for an unknown value, such as n/a, may be most of a column.
    with_digits = sample.filter(sample.str.contains("[0-9]"))
    numerals = with_digits.str.contains(f"{with_mark('.')}|{with_mark(',')}")
    return 2 * numerals.sum() > len(with_digits)


def _marks(series: pl.Series) -> set[str]:
    """The decimal marks that some cell of the column can only be read with."""
    marked = series.filter(series.str.contains("[.,]"))
    point, comma = (marked.str.contains(with_mark(mark)) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _rewritten(series: pl.Series, mark: str) -> pl.Series:
    plain = series.str.replace_many({GROUPING[mark]: "", mark: "."})
    return plain.zip_with(series.str.contains(with_mark(mark)).fill_null(False), series)
