"""What an operator says about a table's columns, where the cells cannot show it."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import Field

from blindfair import cells
from blindfair.encoding.columns import MAX_TERMS, Codes
from blindfair.errors import InputError
from blindfair.record import Record


class Declared(Record):
    categorical: tuple[str, ...] = Field(default=(), max_length=MAX_TERMS)
    missing: dict[str, Codes] = Field(default={}, max_length=MAX_TERMS)

    @classmethod
    def of(
        cls, categorical: Sequence[str], missing: Mapping[str, Sequence[float | str]] | None
    ) -> Self:
        if missing is not None and not isinstance(missing, Mapping):
            raise InputError('Give missing codes by column, such as {"score": [9999]}.')
        listed = {
            name: (codes,) if isinstance(codes, str | int | float) else tuple(codes)
            for name, codes in (missing or {}).items()
        }
        names = (categorical,) if isinstance(categorical, str) else tuple(categorical)
        return cls(categorical=names, missing=listed)

    def with_categorical(self, names: Sequence[str]) -> Self:
        added = [name for name in names if not self.is_category(name)]
        return self.model_copy(update={"categorical": (*self.categorical, *added)})

    @property
    def names(self) -> list[str]:
        return [*self.categorical, *self.missing]

    def is_category(self, name: str) -> bool:
        return cells.key(name) in map(cells.key, self.categorical)

    def has_only_amounts(self, name: str) -> bool:
        """Whether the column was declared to have no codes, by an empty list of them."""
        return cells.key(name) in map(cells.key, self.missing) and not self.codes(name)

    def codes(self, name: str) -> tuple[float | str, ...]:
        same = (
            codes for given, codes in self.missing.items() if cells.key(given) == cells.key(name)
        )
        return tuple(dict.fromkeys(code for codes in same for code in codes if code != ""))
