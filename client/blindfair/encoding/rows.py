"""One person's row, as a sequence of columns reads it. Needs neither numpy nor polars."""

from collections.abc import Mapping, Sequence

from blindfair import cells
from blindfair.encoding.columns import Column
from blindfair.errors import InputError


def check_names(columns: Sequence[Column]) -> None:
    """Raise ValueError, as a record's validator must, if two columns have the same name."""
    if len({cells.key(column.name) for column in columns} - {""}) < len(columns):
        raise ValueError("columns need different names")


def select(columns: Sequence[Column], row: Mapping[str, object]) -> dict[str, str]:
    """The cells of `row` that the columns read, as text and under the columns' names."""
    selected = {}
    by_key: dict[str, list[str]] = {}
    for column in columns:
        name = column.name
        if name not in row:
            by_key = by_key or _names_by_key(row)
            matches = by_key.get(cells.key(name), [])
            if len(matches) != 1:
                fault = "is given twice" if matches else "is missing or NaN"
                raise InputError(f"Feature {name!r} {fault}. Give it once, empty if unknown.")
            name = matches[0]
        value = row[name]
        if type(value) is not str:
            if cells.is_nan(value):
                raise InputError(f'Feature {name!r} is NaN. Give None or "" for a blank.')
            value = cells.text_of(value)
        selected[column.name] = value
    return selected


def _names_by_key(row: Mapping[str, object]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in row.keys():  # noqa: SIM118 (a row of pandas iterates over its values)
        names.setdefault(cells.key(str(name)), []).append(name)
    return names


def remarks(columns: Sequence[Column], row: Mapping[str, object]) -> dict[str, str]:
    """For each feature that the model may not read as a person would: how it does."""
    read = zip(columns, select(columns, row).values(), strict=True)
    return {column.name: said for column, text in read if (said := column.remark(text))}
