"""What the regulator and a certificate know of a model: its architecture and its commitments."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from blindfair.encoding import Encoding
from blindfair.record import Binary, Record
from blindfair.table_source import TableSource

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_REASONS = 4  # as in a lender's notice of adverse action
PACKED_BITS = 252  # in one commitment: every such number is below the group's order

ReasonMethod = Literal["points-below-average", "points-below-best"]


class Architecture(Record):
    """A model's public part. A model file and a certificate hold its fields under these names."""

    proves_offline: ClassVar[bool] = False  # if not, only a challenge verifies a receipt
    has_decoys: ClassVar[bool] = False  # the encoding lists cuts that the model does not use

    encoding: Encoding

    @model_validator(mode="after")
    def _encoding_fits(self) -> Self:
        if self.encoding.for_trees != self.has_decoys:
            raise ValueError("an encoding for trees goes with trees, and only with them")
        return self

    @property
    @abstractmethod
    def score_bits(self) -> int:
        """The two's complement width of a score, for any row and any committed bits."""

    @property
    @abstractmethod
    def secret_numbers(self) -> int:
        """How many numbers someone would have to learn in order to copy the model."""

    @property
    @abstractmethod
    def commitment_count(self) -> int: ...

    @abstractmethod
    def score_traffic(self, rows: int) -> float:
        """About how many bytes the parties send to score so many rows."""

    @abstractmethod
    def describe(self) -> str: ...

    def parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}

    def read(self, table: TableSource, *, strict: bool = True) -> NDArray[np.uint16]:
        """What each row's score is computed from. Unless `strict`, a faulty number is blank."""
        return self.encoding.levels(table, strict=strict)

    def read_row(self, features: Mapping[str, str]) -> list[int]:
        """One row of `read`. `features` come from `encoding.select`."""
        levels = [1]
        for column in self.encoding.columns:
            levels += column.encode(features[column.name])
        return levels


class Committed(Record):
    architecture: Architecture
    commitments: tuple[Binary, ...]
    scale: float | None = Field(default=None, gt=0, description="only for a covariance clause")

    @model_validator(mode="after")
    def _all_committed(self) -> Self:
        if len(self.commitments) != self.architecture.commitment_count:
            raise ValueError(f"the model needs {self.architecture.commitment_count:,} commitments")
        return self

    @property
    def encoding(self) -> Encoding:
        return self.architecture.encoding

    @property
    def proves_offline(self) -> bool:
        return self.architecture.proves_offline

    @property
    def secret_numbers(self) -> int:
        return self.architecture.secret_numbers
