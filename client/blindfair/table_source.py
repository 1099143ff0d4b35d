"""The type of whatever can be read as a table. Importing it loads no table library."""

import os
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias


class Frame(Protocol):
    """A polars or pandas data frame."""

    @property
    def columns(self) -> object: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


class Values(Protocol):
    """One column: a list, a numpy array, or a polars or pandas series."""

    def __len__(self) -> int: ...


TableSource: TypeAlias = (
    str | os.PathLike[str] | Frame | Mapping[str, Values] | Sequence[Mapping[str, object]]
)
