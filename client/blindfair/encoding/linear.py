"""The public half of a linear model or scorecard: how named columns become small integers.

    score = Σ weight · (level << shift), and a decision is favourable if score ≥ 0.

`encode_row` needs neither numpy nor polars, which keeps the verification of a decision light.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from blindfair import cells
from blindfair.encoding import rows
from blindfair.encoding.columns import MAX_TERMS, AnyColumn, Term
from blindfair.record import VerbatimRecord
from blindfair.table_source import TableSource

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_SCORE_BITS = 40


class Encoding(VerbatimRecord):
    """The public part of a model, which says how it reads each column.

    Args:
        weight_bits: The precision of a weight, in bits.
        number_bits: The precision of a number, in bits.
        columns: How each column is read, as from `fit_bins`.
        cells_version: The version of the rules that say what a cell means.
        for_trees: Whether trees read it. They read bins, and have no terms.
    """

    weight_bits: int = Field(default=12, ge=2, le=16)
    number_bits: int = Field(default=8, ge=1, le=16)
    columns: tuple[AnyColumn, ...] = Field(max_length=MAX_TERMS)
    cells_version: cells.Version = 1
    for_trees: bool = False

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        rows.check_names(self.columns)
        if self.for_trees:  # their own public part has their bounds
            return self
        if 1 + sum(column.width for column in self.columns) > MAX_TERMS:
            raise ValueError(f"a model may have at most {MAX_TERMS:,} terms; use fewer columns")
        if any(term.shift < 0 for term in self.terms):
            raise ValueError("a number has more steps than number_bits can hold")
        if self.score_bits > MAX_SCORE_BITS:
            raise ValueError(f"scores may take at most {MAX_SCORE_BITS} bits; use fewer bits")
        return self

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """One for each weight: the intercept, then each column's in turn."""
        terms = (term for column in self.columns for term in column.terms(self.number_bits))
        return (Term("intercept", 1, self.number_bits), *terms)

    @cached_property
    def score_bits(self) -> int:
        """The two's complement width of a score, for any row and any weights."""
        largest_sum = 1 << self.number_bits
        for column in self.columns:
            tops = [((1 << term.bits) - 1) << term.shift for term in column.terms(self.number_bits)]
            # A row sets at most one of a column's categories or bins.
            largest_sum += sum(tops) if column.kind == "number" else max(tops)
        return (largest_sum - 1).bit_length() + self.weight_bits

    def levels(self, table: TableSource, *, strict: bool = True) -> NDArray[np.uint16]:
        """Read a table as small integers, one for each term.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            strict: Whether a faulty number is an error. Otherwise it counts as blank.

        Returns:
            The levels, with a row for each person and a column for each term.
        """
        from blindfair.encoding import matrix

        return matrix.levels(self.columns, table, strict)

    def features(self, levels: NDArray[np.uint16]) -> NDArray[np.int64]:
        """Shift levels into the integers that the weights multiply.

        Args:
            levels: What `levels` returned.

        Returns:
            An array of the same shape.
        """
        features = levels.astype("int64")
        features <<= [term.shift for term in self.terms]
        return features

    def design(self, levels: NDArray[np.uint16]) -> NDArray[np.float64]:
        """Turn levels into a design matrix for training.

        Args:
            levels: What `levels` returned.

        Returns:
            The features as fractions in [0, 1].
        """
        design = levels.astype("float64")
        design *= [2.0 ** (term.shift - self.number_bits) for term in self.terms]
        return design

    def select(self, row: Mapping[str, object]) -> dict[str, str]:
        """Internal: the cells of `row` that the columns read, as text."""
        return rows.select(self.columns, row)

    def remarks(self, row: Mapping[str, object]) -> dict[str, str]:
        """Internal: a remark on each value that the model does not read as it stands."""
        return rows.remarks(self.columns, row)

    def encode_row(self, row: Mapping[str, str]) -> list[int]:
        """Encode one person, without numpy.

        Args:
            row: The person's values as text, by column.

        Returns:
            The same integers as that row of `features(levels(table))`.
        """
        levels = [1]
        for column, text in zip(self.columns, self.select(row).values(), strict=True):
            levels += column.encode(text)
        return [level << term.shift for level, term in zip(levels, self.terms, strict=True)]
