"""Telling dates and identifiers from features.

A model cannot be tested on either: tomorrow's applicants have values that no table holds today.
"""

import re
from typing import Literal

import polars as pl

from blindfair import tables

_SAMPLE = 2_000  # cells
_MIN_IDS = 50  # fewer cells may all differ by chance
_MOSTLY = 0.95
_DAY, _MONTH, _YEAR = "(0[1-9]|[12][0-9]|3[01])", "(0[1-9]|1[0-2])", "(19|20)[0-9]{2}"
_MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SEPARATED = "|".join(
    [
        rf"{_YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}",
        rf"{_YEAR}[-/]{_MONTH}|{_MONTH}/{_YEAR}",
        rf"[0-9]{{1,2}}[-/.] ?[0-9]{{1,2}}[-/.] ?({_YEAR}|[0-9]{{2}})",
        rf"([0-9]{{1,2}}[-. ]*)?{_MONTH_NAME}[-. ]*([0-9]{{1,2}},? )?({_YEAR}|[0-9]{{2}})",
    ]
)
_DATE = rf"(?i)^({_SEPARATED})([ t][0-9]{{1,2}}:.*)?$"
# A spreadsheet drops the 0 from 01022020.
_DIGIT_DATE = f"^({_YEAR}{_MONTH}{_DAY}|([1-9]|{_DAY}){_DAY}{_YEAR})$"
_ID_NAME = re.compile(
    r"(\b|_)(?i:id|no|nr|ref|number|ssn)\W*$|[a-z]I[dD]$|^(?i:index|row|key|account)$"
)


def unusable(table: pl.DataFrame, name: str) -> Literal["date", "identifier"] | None:
    column = tables.column(table, name).drop_nulls()
    sample = column.gather_every(1 + len(column) // _SAMPLE).to_frame()
    texts = tables.texts(sample, name).drop_nulls()
    if not len(texts):
        return None
    if tables.all_numbers(texts) and _proportion(texts, "^[0-9]+$") <= _MOSTLY:
        return None  # amounts: dates and identifiers that pass for numbers are digits alone
    if _proportion(texts, _DATE) > 0.5 or (
        texts.n_unique() > 2 and _proportion(texts, _DIGIT_DATE) > _MOSTLY
    ):
        return "date"
    if len(texts) < _MIN_IDS or texts.n_unique() < 0.95 * len(texts):
        return None
    if tables.numerals(sample, name).cast(pl.Float64, strict=False).count() < len(texts) / 2:
        return "identifier"
    # Amounts may all differ too, so whole numbers need a further sign.
    long_and_even = _proportion(texts, "^[0-9]{9,}$") == 1 and texts.str.len_bytes().n_unique() == 1
    named_so = _proportion(texts, "^[0-9]+$") == 1 and _ID_NAME.search(name)
    return "identifier" if long_and_even or named_so else None


def _proportion(texts: pl.Series, pattern: str) -> float:
    return int(texts.str.contains(pattern).sum()) / len(texts)
