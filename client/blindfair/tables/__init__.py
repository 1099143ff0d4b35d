"""The one reader of tables, and typed views of their columns."""

from blindfair.table_source import TableSource
from blindfair.tables.columns import (
    all_numbers,
    column,
    counted,
    holds_truths,
    is_categorical,
    labels,
    numbers,
    numerals,
    parse_numbers,
    refuse,
    refuse_faulty,
    require_rows,
    subject_ids,
    texts,
)
from blindfair.tables.reader import as_frame, read_table

__all__ = [
    "TableSource",
    "all_numbers",
    "as_frame",
    "column",
    "counted",
    "holds_truths",
    "is_categorical",
    "labels",
    "numbers",
    "numerals",
    "parse_numbers",
    "read_table",
    "refuse",
    "refuse_faulty",
    "require_rows",
    "subject_ids",
    "texts",
]
