"""The ways in which a model can read one column, a cell at a time and without numpy.

Columns reach the regulator from the modeler, so every field is bounded.
"""

import bisect
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from blindfair import cells, numerals
from blindfair.encoding.profile import Profile
from blindfair.errors import InputError
from blindfair.record import Name, Record

MAX_TERMS = 2_000
MAX_CUTS = 65_000  # more than MAX_TERMS, because trees read columns too
MAX_CODES = 64
MAX_CATEGORY = 500  # characters


def code_of(value: float | str) -> float | str:
    """The form in which cells and codes are compared: a number's value, or else a text's key."""
    if not isinstance(value, str):
        return value + 0.0  # turns -0.0 into 0.0, which would otherwise be signed as other bytes
    number = cells.number(value)
    return cells.key(value) if number is None else number + 0.0


def spells_a_number(code: float | str) -> bool:
    """Whether the code is a text that a table reads as a number, such as True, $5 or 1,200."""
    return isinstance(code, str) and numerals.is_numeral(code)


Category = Annotated[str, StringConstraints(max_length=MAX_CATEGORY)]
# A value such as 9999 or "n/a" that stands in a column of numbers and is not an amount.
Code = Annotated[float | Category, AfterValidator(code_of)]
Codes = Annotated[tuple[Code, ...], Field(max_length=MAX_CODES)]


@dataclass(frozen=True)
class Term:
    """What one weight multiplies: a level below 2**bits, shifted left by `shift`."""

    name: str
    bits: int
    shift: int


class Named(Record):
    name: Name
    profile: Profile | None = Field(default=None, repr=False, description="of the training table")


class Numeric(Named):
    """What the columns of numbers share: which cells they can read."""

    missing: Codes = Field(default=(), description="codes that are read as blank")

    @property
    def codes(self) -> tuple[float | str, ...]:
        return self.missing

    def read(self, text: str) -> float | str | None:
        """The cell's number or code, or None for a blank. Other text is an error."""
        value = self._value(text)
        if not text.strip(cells.SPACES) or value in self.missing:
            return None
        if isinstance(value, str) and value not in self.codes:
            fault = cells.why_not_a_number(text.strip(cells.SPACES))
            raise InputError(f"Feature {self.name!r} {fault}")
        return value

    def remark(self, text: str) -> str:
        value = self._value(text)
        if value in self.codes and spells_a_number(value):
            return "read as a code, but as a number when the model was certified, so never tested"
        if value in self.missing or (isinstance(value, str) and value not in self.codes):
            return "read as blank"
        return "" if isinstance(value, str) else self._remark_on(value)

    def _remark_on(self, number: float) -> str:
        return ""

    def _value(self, text: str) -> float | str:
        value = code_of(text)
        # A code comes first only for the receipts of earlier releases: see readings.py.
        if isinstance(value, str) and value not in self.codes:
            return value if (truth := cells.truth(text)) is None else truth
        return value


class NumberColumn(Numeric):
    """A number, clipped to [low, high] and rounded to one of the levels 0 to `steps`.

    Each of `extremes` lies outside that range and has an indicator, which it and every number
    beyond it set. So 999 has a weight of its own, whether it is an amount or a code.
    """

    kind: Literal["number"] = "number"
    low: float
    high: float
    steps: int = Field(ge=1, lt=2**16)
    blank: int = Field(default=0, ge=0, description="the level of a blank cell")
    blank_term: bool = Field(default=False, description="whether blanks also have an indicator")
    extremes: tuple[float, ...] = Field(
        default=(), max_length=MAX_CODES, exclude_if=lambda extremes: not extremes
    )

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not (self.low < self.high and 0 < self.density < math.inf):
            raise ValueError("low must be below high, by a finite amount")
        if self.blank > self.steps:
            raise ValueError("the level of a blank must be at most steps")
        if any(self.low <= extreme <= self.high for extreme in self.extremes):
            raise ValueError("extremes must lie outside the range")
        return self

    @property
    def width(self) -> int:
        return 1 + self.blank_term + len(self.extremes)

    @property
    def density(self) -> float:
        """Levels per unit."""
        return self.steps / (self.high - self.low)

    def terms(self, number_bits: int) -> list[Term]:
        bits = self.steps.bit_length()
        flags = ["blank"] * self.blank_term + [
            f"{cells.text_of(extreme)} or {'more' if extreme > self.high else 'less'}"
            for extreme in self.extremes
        ]
        indicators = [Term(f"{self.name} is {flag}", 1, number_bits) for flag in flags]
        return [Term(self.name, bits, number_bits - bits), *indicators]

    def encode(self, text: str) -> list[int]:
        value = self.read(text)
        if isinstance(value, float):
            level = int((min(max(value, self.low), self.high) - self.low) * self.density + 0.5)
        else:
            level = self.blank
        levels = [level, int(value is None)] if self.blank_term else [level]
        for extreme in self.extremes:
            levels.append(int(isinstance(value, float) and self._reaches(value, extreme)))
        return levels

    def _reaches(self, number: float, extreme: float) -> bool:
        return number >= extreme if extreme > self.high else number <= extreme

    def _remark_on(self, number: float) -> str:
        clipped = min(max(number, self.low), self.high)
        reached = [extreme for extreme in self.extremes if self._reaches(number, extreme)]
        read = min([clipped, *reached], key=lambda value: abs(value - number))
        return "" if read == number else f"read as {read:g}, the end of the model's range"


class CategoryColumn(Named):
    """One indicator for each of `categories`, and none for `reference`. A blank is "".

    Every other value sets the indicator "other" if there is one, or else counts as the reference.
    """

    kind: Literal["category"] = "category"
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

    @property
    def listed(self) -> tuple[str, ...]:
        return (self.reference, *self.categories)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {cells.key(category): place for place, category in enumerate(self.categories)}
        return places | {cells.key(self.reference): -1}

    @cached_property
    def _places_as_spelled(self) -> dict[str, int]:
        return {text: self._places[cells.key(text)] for text in self.listed}

    def place(self, text: str) -> int:
        """Which of this column's indicators `text` sets, or -1 for none."""
        if (place := self._places_as_spelled.get(text)) is not None:
            return place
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
        listed = cells.key(text) in self._places
        return _category_remark(text, listed, "other" if self.other else ascii(self.reference))


class BinColumn(Numeric):
    """A number, in one of several bins. Each bin but `reference` has an indicator.

    The bins are, in order: the intervals that `cuts` make, one for each group of `special` codes,
    and one for blanks unless `blank` names another. A value is compared with a cut as a double.
    """

    kind: Literal["bins"] = "bins"
    cuts: tuple[float, ...] = Field(max_length=MAX_CUTS)
    closed: Literal["left", "right"] = Field(description="left: a ≤ x < b. right: a < x ≤ b")
    special: tuple[Codes, ...] = Field(default=(), max_length=MAX_CODES)
    blank: int | None = Field(default=None, ge=0, description="the bin that blanks share")
    reference: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if any(low >= high for low, high in itertools.pairwise(self.cuts)):
            raise ValueError("cuts must rise")
        if not all(self.special) or len({"", *self.codes}) <= len(self.codes):
            raise ValueError("codes must differ, and neither a code nor a group may be empty")
        _check_bins(self.bins, self.reference, self.blank_bin)
        return self

    @cached_property
    def codes(self) -> tuple[float | str, ...]:
        return (*self.missing, *itertools.chain(*self.special))

    @cached_property
    def special_bins(self) -> dict[float | str, int]:
        groups = enumerate(self.special, len(self.cuts) + 1)
        return {code: place for place, group in groups for code in group}

    @property
    def bins(self) -> int:
        return len(self.cuts) + 1 + len(self.special) + (self.blank is None)

    @property
    def blank_bin(self) -> int:
        return self.bins - 1 if self.blank is None else self.blank

    @property
    def width(self) -> int:
        return self.bins - 1

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Each bin in words, such as "age in [18, 25)"."""
        edges = ["-inf", *map(cells.text_of, self.cuts), "inf"]
        opening, closing = "[)" if self.closed == "left" else "(]"
        labels = [f"in {opening}{low}, {high}{closing}" for low, high in itertools.pairwise(edges)]
        labels += [f"is {_either(map(cells.text_of, group))}" for group in self.special]
        if self.blank is None:
            labels.append("is blank")
        return tuple(f"{self.name} {label}" for label in labels)

    def bin(self, text: str) -> int:
        value = self.read(text)
        if value is None:
            return self.blank_bin
        if isinstance(value, str) or value in self.special_bins:
            return self.special_bins[value]
        if self.closed == "left":
            return bisect.bisect_right(self.cuts, value)
        return bisect.bisect_left(self.cuts, value)

    def terms(self, number_bits: int) -> list[Term]:
        return _bin_terms(self.labels, self.reference, number_bits)

    def encode(self, text: str) -> list[int]:
        return _indicators(self.bins, self.reference, self.bin(text))


class GroupColumn(Named):
    """A category, in one of several bins. Each bin but `reference` has an indicator.

    The bins are `groups`, and a last one for every other value unless `other` names one of them.
    A blank is the category "".
    """

    kind: Literal["groups"] = "groups"
    groups: tuple[Annotated[tuple[Category, ...], Field(max_length=MAX_CUTS)], ...] = Field(
        max_length=MAX_CUTS
    )
    other: int | None = Field(default=None, ge=0, description="the bin that other values share")
    reference: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        listed = len(self.listed)
        if not all(self.groups) or listed > MAX_CUTS:
            raise ValueError(f"no group may be empty, and all may hold {MAX_CUTS:,} categories")
        if len(self._bins) < listed:
            raise ValueError("categories must differ in more than letter case or outer spaces")
        _check_bins(self.bins, self.reference, self.other_bin)
        return self

    @property
    def listed(self) -> tuple[str, ...]:
        return tuple(itertools.chain(*self.groups))

    @cached_property
    def _bins(self) -> dict[str, int]:
        return {cells.key(text): place for place, group in enumerate(self.groups) for text in group}

    @property
    def bins(self) -> int:
        return len(self.groups) + (self.other is None)

    @property
    def other_bin(self) -> int:
        return self.bins - 1 if self.other is None else self.other

    @property
    def width(self) -> int:
        return self.bins - 1

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Each bin in words, such as "home is Own or Mortgage"."""
        labels = [_either(text or "blank" for text in group) for group in self.groups]
        if self.other is None:
            labels.append("other")
        return tuple(f"{self.name} is {label}" for label in labels)

    def bin(self, text: str) -> int:
        return self._bins.get(cells.key(text), self.other_bin)

    def terms(self, number_bits: int) -> list[Term]:
        return _bin_terms(self.labels, self.reference, number_bits)

    def encode(self, text: str) -> list[int]:
        return _indicators(self.bins, self.reference, self.bin(text))

    def remark(self, text: str) -> str:
        fallback = "other" if self.other is None else ascii(self.groups[self.other][0])
        return _category_remark(text, cells.key(text) in self._bins, fallback)


Column = NumberColumn | CategoryColumn | BinColumn | GroupColumn
AnyColumn = Annotated[Column, Field(discriminator="kind")]  # as the field of a record


def _check_bins(bins: int, *named: int) -> None:
    if bins < 2:
        raise ValueError("a column needs at least two bins")
    if max(named) >= bins:
        raise ValueError(f"the column's bins are numbered from 0 to {bins - 1}")


def _bin_terms(labels: tuple[str, ...], reference: int, number_bits: int) -> list[Term]:
    return [Term(label, 1, number_bits) for place, label in enumerate(labels) if place != reference]


def _indicators(bins: int, reference: int, chosen: int) -> list[int]:
    levels = [0] * bins
    levels[chosen] = 1
    del levels[reference]
    return levels


def _either(texts: Iterable[str]) -> str:
    return " or ".join(texts)


def _category_remark(text: str, listed: bool, fallback: str) -> str:
    # A look-alike spelling would give a modeler a second decision for the same person.
    remarks = [] if text.isascii() and text.isprintable() else [f"spelled {text!a}"]
    if not listed:
        remarks.append(f"not a category that the model lists, so read as {fallback}")
    return "; ".join(remarks)
