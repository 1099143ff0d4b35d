"""What the regulator and a certificate know of a model: its public part and its commitments."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from blindfair.encoding import Encoding
from blindfair.families.forest import CONSTANTS, Forest, Test, places_of
from blindfair.record import Binary, Record
from blindfair.table_source import TableSource

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_REASONS = 4  # as in a lender's notice of adverse action

ReasonMethod = Literal["points-below-average", "points-below-best"]
FamilyName = Literal["linear", "scorecard", "trees"]


class Layout(Record):
    """A model's public part: how it reads a person, and how large it is."""

    encoding: Encoding
    trees: Forest | None = None

    @model_validator(mode="after")
    def _trees_fit(self) -> Self:
        if self.encoding.for_trees != (self.trees is not None):
            raise ValueError("an encoding for trees goes with trees, and only with them")
        self.tests  # noqa: B018
        return self

    @cached_property
    def tests(self) -> list[Test]:
        return self.trees.tests(self.encoding) if self.trees else []

    @property
    def family(self) -> FamilyName:
        if self.trees:
            return "trees"
        binned = any(column.kind in ("bins", "groups") for column in self.encoding.columns)
        return "scorecard" if binned else "linear"

    @property
    def proves_offline(self) -> bool:
        """Whether a receipt can carry a proof. If not, only a challenge verifies it."""
        return self.trees is None

    @property
    def score_bits(self) -> int:
        return (self.trees or self.encoding).score_bits

    @property
    def secret_numbers(self) -> int:
        """How many numbers someone would have to learn in order to copy the model."""
        return len(self.trees.nodes) + CONSTANTS if self.trees else len(self.encoding.terms)

    @property
    def commitment_count(self) -> int:
        if self.trees:
            return self.trees.commitment_count(len(self.tests))
        return len(self.encoding.terms)

    def describe(self) -> str:
        if self.trees:
            trees, splits = len(self.trees.shapes), len(self.trees.nodes)
            return f"{trees:,} tree{'s' * (trees != 1)} with {splits:,} secret splits"
        noun = "a scorecard" if self.family == "scorecard" else "a linear model"
        return f"{noun} with {len(self.encoding.terms):,} secret weights"

    def read(self, table: TableSource, *, strict: bool = True) -> NDArray[np.uint16]:
        """What the score is computed from: each row's levels or, for trees, its places."""
        if self.trees is None:
            return self.encoding.levels(table, strict=strict)
        from blindfair.families import places

        return places.read(self.encoding, table, strict)

    def read_row(self, features: Mapping[str, str]) -> list[int]:
        """One row of `read`. `features` come from `encoding.select`."""
        if self.trees:
            return places_of(self.encoding, features)
        levels = [1]
        for column in self.encoding.columns:
            levels += column.encode(features[column.name])
        return levels


class Committed(Layout):
    commitments: tuple[Binary, ...]
    scale: float | None = Field(default=None, gt=0, description="only for a covariance clause")

    @model_validator(mode="after")
    def _all_committed(self) -> Self:
        if len(self.commitments) != self.commitment_count:
            raise ValueError(f"the model needs {self.commitment_count:,} commitments")
        return self
