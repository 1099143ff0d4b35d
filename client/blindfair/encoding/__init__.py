"""The public half of a model: how named columns become small integers.

    score = Σ weight · (level << shift), and a decision is favourable if score ≥ 0.

An encoding reaches the regulator from the modeler, so every field is bounded. `encode_row` needs
neither numpy nor polars, which keeps decisions and their verification quick to start.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from blindfair import cells
from blindfair.errors import InputError
from blindfair.record import Name, Record, VerbatimRecord

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from blindfair.tables import TableSource

MAX_TERMS = 2_000
MAX_SCORE_BITS = 40
MAX_CATEGORY = 500  # characters

Category = Annotated[str, StringConstraints(max_length=MAX_CATEGORY)]


@dataclass(frozen=True)
class Term:
    """What one weight multiplies: a level below 2**bits, shifted left by `shift`."""

    name: str
    bits: int
    shift: int


class NumberColumn(Record):
    """A number, clipped to [low, high] and rounded to one of the levels 0 to `steps`."""

    kind: Literal["number"] = "number"
    name: Name
    low: float
    high: float
    steps: int = Field(ge=1, lt=2**16)
    blank: int = Field(default=0, ge=0, description="the level of a blank cell")
    blank_term: bool = Field(default=False, description="whether blanks also have an indicator")

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not (self.low < self.high and 0 < self.density < math.inf):
            raise ValueError("low must be below high, by a finite amount")
        if self.blank > self.steps:
            raise ValueError("the level of a blank must be at most steps")
        return self

    @property
    def width(self) -> int:
        return 1 + self.blank_term

    @property
    def density(self) -> float:
        """Levels per unit."""
        return self.steps / (self.high - self.low)

    def terms(self, number_bits: int) -> list[Term]:
        bits = self.steps.bit_length()
        flag = [Term(f"{self.name} is blank", 1, number_bits)] if self.blank_term else []
        return [Term(self.name, bits, number_bits - bits), *flag]

    def encode(self, text: str) -> list[int]:
        value = cells.number(text)
        if value is not None:
            level = int((min(max(value, self.low), self.high) - self.low) * self.density + 0.5)
        elif text := text.strip(cells.SPACES):
            raise InputError(f"Feature {self.name!r} {cells.why_not_a_number(text)}")
        else:
            level = self.blank
        return [level, int(value is None)] if self.blank_term else [level]

    def remark(self, text: str) -> str:
        value = cells.number(text)
        if value is None:
            return "read as blank"
        clipped = min(max(value, self.low), self.high)
        return "" if clipped == value else f"read as {clipped:g}, the end of the model's range"


class CategoryColumn(Record):
    """One indicator for each of `categories`, and none for `reference`. A blank is "".

    Every other value sets the indicator "other" if there is one, or else counts as the reference.
    """

    kind: Literal["category"] = "category"
    name: Name
    reference: Category
    categories: tuple[Category, ...] = Field(max_length=MAX_TERMS)
    other: bool = False

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if len(self._places) <= len(self.categories):
            raise ValueError("categories must differ in more than letter case or outer spaces")
        if not self.width:
            raise ValueError("a column needs at least one indicator")
        return self

    @property
    def width(self) -> int:
        return len(self.categories) + self.other

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {cells.key(category): place for place, category in enumerate(self.categories)}
        return places | {cells.key(self.reference): -1}

    def place(self, text: str) -> int:
        """Which of this column's indicators `text` sets, or -1 for none."""
        return self._places.get(cells.key(text), len(self.categories) if self.other else -1)

    def terms(self, number_bits: int) -> list[Term]:
        names = [
            f"{self.name}={text}" if text else f"{self.name} is blank" for text in self.categories
        ]
        names += [f"{self.name} is other"] * self.other
        return [Term(name, 1, number_bits) for name in names]

    def encode(self, text: str) -> list[int]:
        levels = [0] * self.width
        if (place := self.place(text)) >= 0:
            levels[place] = 1
        return levels

    def remark(self, text: str) -> str:
        # A look-alike spelling would give a modeler a second decision for the same person.
        remarks = [] if text.isascii() and text.isprintable() else [f"spelled {text!a}"]
        if cells.key(text) not in self._places:
            stand_in = "other" if self.other else ascii(self.reference)
            remarks.append(f"not a category that the model lists, so read as {stand_in}")
        return "; ".join(remarks)


Column = NumberColumn | CategoryColumn


class Encoding(VerbatimRecord):
    weight_bits: int = Field(default=12, ge=2, le=16)
    number_bits: int = Field(default=8, ge=1, le=16)
    columns: tuple[Annotated[Column, Field(discriminator="kind")], ...] = Field(
        max_length=MAX_TERMS
    )

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        names = {cells.key(column.name) for column in self.columns} - {""}
        if len(names) < len(self.columns):
            raise ValueError("columns need different names")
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
            # A row sets at most one of a column's categories.
            largest_sum += max(tops) if column.kind == "category" else sum(tops)
        return (largest_sum - 1).bit_length() + self.weight_bits

    def levels(self, table: TableSource, *, strict: bool = True) -> NDArray[np.uint16]:
        """Each row's level for each term. Unless `strict`, a faulty number counts as blank."""
        from blindfair.encoding import matrix

        return matrix.levels(self, table, strict)

    def features(self, levels: NDArray[np.uint16]) -> NDArray[np.int64]:
        features = levels.astype("int64")
        features <<= [term.shift for term in self.terms]
        return features

    def design(self, levels: NDArray[np.uint16]) -> NDArray[np.float64]:
        """The features as fractions in [0, 1], for training."""
        design = levels.astype("float64")
        design *= [2.0 ** (term.shift - self.number_bits) for term in self.terms]
        return design

    def select(self, row: Mapping[str, object]) -> dict[str, str]:
        """The cells of `row` that the model reads, as text and under the encoding's names."""
        selected = {}
        for column in self.columns:
            name = column.name
            if name not in row:
                matches = [given for given in row if cells.key(str(given)) == cells.key(name)]
                if len(matches) != 1:
                    fault = "is given twice" if matches else "is missing"
                    raise InputError(f"Feature {name!r} {fault}. Give it once, empty if unknown.")
                name = matches[0]
            if cells.is_nan(row[name]):
                raise InputError(f'Feature {name!r} is NaN. Give None or "" for a blank.')
            selected[column.name] = cells.text_of(row[name])
        return selected

    def remarks(self, row: Mapping[str, object]) -> dict[str, str]:
        """For each feature that the model may not read as a person would: how it does."""
        read = zip(self.columns, self.select(row).values(), strict=True)
        return {column.name: said for column, text in read if (said := column.remark(text))}

    def encode_row(self, row: Mapping[str, str]) -> list[int]:
        """One person's features: the same as a row of `features(levels(table))`."""
        levels = [1]
        for column, text in zip(self.columns, self.select(row).values(), strict=True):
            levels += column.encode(text)
        return [level << term.shift for level, term in zip(levels, self.terms, strict=True)]


def fit_encoding(
    table: TableSource,
    columns: Sequence[str] | None = None,
    *,
    weight_bits: int = 12,
    number_bits: int = 8,
    categorical: Sequence[str] = (),
) -> Encoding:
    """An encoding for the named columns, or all. Those in `categorical` are never numbers.

    A column that tells rows apart in no useful way, being constant or id-like text, is left out.
    """
    from blindfair.encoding import fit

    Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=())  # checks the bits
    fitted = fit.fit_columns(table, columns, number_bits, categorical)
    return Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=fitted)


def check_features(table: TableSource, columns: Sequence[str] | None = None) -> None:
    """Raise if a column of numbers holds a NaN, an infinity or stray text."""
    from blindfair.encoding import fit

    fit.check_columns(table, columns)


def rows_as_text(table: TableSource, encoding: Encoding) -> list[dict[str, str]]:
    """Each row's features, as `Encoding.encode_row` and receipts take them."""
    from blindfair.encoding import matrix

    return matrix.rows_as_text(table, encoding)
