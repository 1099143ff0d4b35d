"""How well a model can read a table of people who are to be decided, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import distance, matrix
from blindfair.encoding.columns import BinColumn, CategoryColumn, Column, GroupColumn, NumberColumn
from blindfair.encoding.profile import MIN_ROWS, Profile
from blindfair.encoding.schema import Schema, lies_outside
from blindfair.errors import InputError

Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class SchemaExceptions:
    """By column, how many rows hold a value that the model or the schema does not know."""

    rows: int
    unread: dict[str, int]  # unlisted categories, clipped numbers and unexpected blanks
    outside: dict[str, int]  # values outside the schema
    any_outside: Rows

    def lines(self) -> list[str]:
        """The counts as sentences for the operator."""
        counted = {
            "Values that the model does not list, or clips": self.unread,
            "Values outside the certificate's schema": self.outside,
        }
        return [
            f"{title}: {', '.join(f'{name} {count:,}' for name, count in counts.items())} "
            f"(of {self.rows:,} rows)."
            for title, counts in counted.items()
            if counts
        ]


def survey(
    columns: Sequence[Column], schema: Schema | None, source: tables.TableSource
) -> SchemaExceptions:
    """Raises for a faulty number, and for a column that the model mostly cannot read."""
    table = tables.as_frame(source)
    matrix.refuse_faulty(columns, table)
    unread_counts, outside_counts = {}, {}
    any_outside = np.zeros(table.height, np.bool_)
    for column in columns:
        certified = schema.find(column.name) if schema else None
        unread = _unread(column, table)
        outside = _outside(certified, table, column.name) if certified else np.zeros_like(unread)
        _refuse_if_strange(column, certified or column.profile, table, unread)
        any_outside |= outside
        if unread.any():
            unread_counts[column.name] = int(unread.sum())
        if outside.any():
            outside_counts[column.name] = int(outside.sum())
    return SchemaExceptions(table.height, unread_counts, outside_counts, any_outside)


def _unread(column: Column, table: pl.DataFrame) -> Rows:
    if isinstance(column, CategoryColumn | GroupColumn):
        listed = set(map(cells.key, column.listed))
        return matrix.look_up(table, column.name, lambda text: cells.key(text) not in listed) > 0
    values, code_places, _ = matrix.read_numbers(column, table, strict=False)
    blank: Rows = np.isnan(values) & (code_places < 0)
    if isinstance(column, BinColumn):
        return blank & (column.blank is not None)
    clipped: Rows = (values < column.low) | (values > column.high)
    clipped &= ~np.isin(values, column.extremes)
    return clipped if column.blank_term else clipped | blank


def _outside(profile: Profile, table: pl.DataFrame, name: str) -> Rows:
    """`lies_outside` of each row. Numbers may all differ, so they are not looked up one by one."""
    values = tables.parse_numbers(table, name)[0]
    is_amount = ~np.isnan(values) & (profile.kind == "number")
    outside: Rows = ~np.isin(values, list(profile.by_number))
    if profile.quantiles:
        outside &= (values < profile.quantiles[0]) | (values > profile.quantiles[-1])
    others = tables.column(table, name).filter(~is_amount).to_frame()
    outside[~is_amount] = matrix.look_up(others, name, lambda text: lies_outside(profile, text))
    return outside


def _refuse_if_strange(
    column: Column, profile: Profile | None, table: pl.DataFrame, unread: Rows
) -> None:
    """Many unread values are in order only where the model was fitted or tested on such values."""
    is_number = isinstance(column, NumberColumn | BinColumn)
    if profile is None:
        strange = unread
        pools = isinstance(column, GroupColumn) or (column.kind == "category" and column.other)
        usual = 0.5 if pools else 0.0
    else:
        outside = _outside(profile, table, column.name)
        # In other units, numbers may all lie within the model's range and still mean nothing.
        strange = outside if is_number else outside & unread
        beyond_range = min(2 * MIN_ROWS / profile.rows, 1)
        usual = beyond_range if is_number and profile.quantiles else profile.rare
    proportion = strange.mean() if table.height else 0
    sizes = [table.height, profile.rows] if profile else [table.height]
    if proportion > 0.5 and distance.exceeds(proportion, usual, distance.DRIFT, *sizes):
        expected = f" It expects {profile.summary()}." if profile else ""
        raise InputError(
            f"The model cannot read column {column.name!r}: {strange.sum():,} of {table.height:,} "
            f"rows hold values unlike any that it knows.{expected} Check the units and spelling."
        )
