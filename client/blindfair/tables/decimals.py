"""Numbers with decimal commas or digit groups, rewritten plainly when a file is read.

What 1,234 means depends on the rest of the file, so it is settled here, once. After that a
cell's meaning depends on no other row.
"""

from dataclasses import dataclass

import polars as pl

from blindfair.errors import InputError

_GAPS = "'’ \xa0\u2009\u202f"  # they group digits in every convention
_GROUPING = {".": ",", ",": "."}  # by decimal mark
_EITHER = r"^[+\-−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SAMPLE = 1_000


def _numeral(mark: str) -> str:
    group = f"[{_GROUPING[mark]}{_GAPS}]"
    whole = f"[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+"
    return rf"^[+\-−]?(({whole})([{mark}][0-9]+)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$"


@dataclass(frozen=True)
class _Column:
    series: pl.Series
    marks: set[str]  # the decimal marks that some cell of the column can only be read with


def made_plain(table: pl.DataFrame, separator: str) -> pl.DataFrame:
    numeric = [series for series in table if _mostly_numerals(series)]
    unusual = f"[,−{_GAPS}]"
    if separator != ";" and not any(series.str.contains(unusual).any() for series in numeric):
        return table
    columns = [_Column(series, _marks(series)) for series in numeric]
    in_file = {mark for column in columns for mark in column.marks}
    if separator == ",":  # where commas mark decimals, files are separated by something else
        in_file.add(".")

    rewritten = []
    for column in columns:
        series, marks = column.series, column.marks or in_file
        if len(marks) != 1 and (either := series.str.contains(_EITHER)).any() and not column.marks:
            raise InputError(
                f"Row {either.arg_true()[0] + 1} of column {series.name!r} is ambiguous: nothing "
                "shows whether a number such as 1,234 or 1.234 has decimals or thousands. "
                "Save the table as .xlsx, or with commas between cells and points for decimals."
            )
        # A column that mixes both marks keeps its commas, and is refused if used as a number.
        mark = "," if marks == {","} else "."
        if len(column.marks) < 2 and (mark == "," or series.str.contains(unusual).any()):
            rewritten.append(_rewritten(series, mark))
    return table.with_columns(rewritten)


def _mostly_numerals(series: pl.Series) -> bool:
    sample = series.drop_nulls().head(_SAMPLE)
    numerals = sample.str.contains(f"{_numeral('.')}|{_numeral(',')}")
    return 2 * numerals.sum() > len(sample) and not _are_ids(sample)


def _are_ids(sample: pl.Series) -> bool:
    """Such as 123 456 789 or 123.456.789: all different, all of one length, in three groups."""
    grouped = sample.str.contains(r"^[0-9]+([. ][0-9]+){2,}$").all()
    return grouped and sample.is_unique().all() and sample.str.len_chars().n_unique() == 1


def _marks(series: pl.Series) -> set[str]:
    marked = series.filter(series.str.contains("[.,]"))
    point, comma = (marked.str.contains(_numeral(mark)) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _rewritten(series: pl.Series, mark: str) -> pl.Series:
    replacements = dict.fromkeys(_GROUPING[mark] + _GAPS, "") | {mark: ".", "−": "-"}
    plain = series.str.replace_many(replacements)
    return plain.zip_with(series.str.contains(_numeral(mark)).fill_null(False), series)
