"""What every model family provides. A family object holds the modeler's secrets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.encoding.columns import Numeric
from blindfair.families.public import MAX_REASONS, PACKED_BITS, Architecture, ReasonMethod
from blindfair.families.reference_population import reference_rows
from blindfair.table_source import TableSource

_MANY_ROWS = 100  # from here on, reading a column at a time is faster
_BLOCK_CELLS = 1 << 17  # widened to 64 bits at a time

Inputs = NDArray[np.uint16]  # from `Architecture.read`
Link = Literal["logit", "identity"]


class Decided(NamedTuple):
    favourable: bool
    reasons: tuple[str, ...]  # features, the weightiest first; none for a favourable decision
    method: ReasonMethod | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Family(ABC):
    """A decision is favourable if the integer score is at least 0.

    The source model's raw output is about cutoff + score · scale. `link` says whether that is the
    logit of the favourable class's probability, or the probability itself.
    """

    architecture: Architecture
    weights: tuple[int, ...]
    scale: float = 1
    cutoff: float = 0
    link: Link = "logit"

    @property
    def encoding(self) -> Encoding:
        return self.architecture.encoding

    @classmethod
    @abstractmethod
    def from_committed(cls, architecture: Any, values: Sequence[int]) -> Self:
        """The inverse of `committed_values`."""

    @abstractmethod
    def scores(self, inputs: Inputs) -> NDArray[np.int64]: ...

    @abstractmethod
    def points_lost(self, inputs: Inputs, method: ReasonMethod) -> NDArray[np.float64]:
        """For each row and column, what it cost against the best or the average person."""

    @abstractmethod
    def committed_values(self) -> tuple[int, ...]:
        """The secrets, as one number for each commitment."""

    def decide(self, table: TableSource) -> NDArray[np.bool_]:
        return self.scores(self.architecture.read(table)) >= 0

    def decide_rows(
        self, rows: Sequence[Mapping[str, str]], groups: Sequence[list[int]] = ()
    ) -> list[Decided]:
        """`rows` come from `encoding.select`.

        `groups` divide the columns into reasons. Each is ranked by the sum of its columns' points,
        and named by the column that lost most. By default each column is a reason.
        """
        inputs = self._read_rows(rows)
        refused = np.flatnonzero(self.scores(inputs) < 0)
        decided = [Decided(True, (), None)] * len(rows)
        names = [column.name for column in self.encoding.columns]
        for method in self._reason_methods:
            lost = self.points_lost(inputs[refused], method)
            leaders = None
            if 0 < len(groups) < len(names):
                lost, leaders = _by_group(lost, groups)
            worst = np.argsort(-lost, axis=1, kind="stable")[:, :MAX_REASONS]
            if leaders is not None:
                worst = np.take_along_axis(leaders, worst, axis=1)
            counts = np.count_nonzero(lost >= 1, axis=1)
            for row, columns, count in zip(refused, worst.tolist(), counts, strict=True):
                decided[row] = Decided(False, tuple(names[at] for at in columns[:count]), method)
            refused = refused[counts == 0]  # refused, though in no way below the average
        return decided

    @cached_property
    def reference_population(self) -> Inputs:
        """People like those that the model was fitted to. Empty if its columns have no profiles."""
        return np.array(
            list(map(self.architecture.read_row, reference_rows(self.encoding))), np.uint16
        )

    @cached_property
    def _terms(self) -> list[slice]:
        """Of each column, among the levels that `Architecture.read` gives by default."""
        ends = accumulate((column.width for column in self.encoding.columns), initial=1)
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def _reason_methods(self) -> list[ReasonMethod]:
        if len(self.reference_population):
            return ["points-below-average", "points-below-best"]
        return ["points-below-best"]

    def _read_rows(self, rows: Sequence[Mapping[str, str]]) -> Inputs:
        if len(rows) < _MANY_ROWS or not self.encoding.columns:
            return np.array([self.architecture.read_row(row) for row in rows], np.uint16)
        import polars as pl

        table = pl.DataFrame({name: [row[name] for row in rows] for name in rows[0]})
        for column in self.encoding.columns:
            if isinstance(column, Numeric):  # a table would take $5, which no receipt may hold
                texts = table[column.name]
                for text in texts.filter(texts.cast(pl.Float64, strict=False).is_null()).unique():
                    column.read(text)
        return self.architecture.read(table)


def _by_group(
    lost: NDArray[np.float64], groups: Sequence[list[int]]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """For each row and group: the points that it lost, and its column that lost most."""
    totals = [lost[:, group].sum(axis=1) for group in groups]
    leaders = [np.take(group, lost[:, group].argmax(axis=1)) for group in groups]
    return np.column_stack(totals), np.column_stack(leaders)


def pack(bits: NDArray[np.integer[Any]]) -> tuple[int, ...]:
    """Secret bits as numbers to commit to, of PACKED_BITS each."""
    padded = np.pad(bits.astype(np.uint8), (0, -len(bits) % PACKED_BITS)).reshape(-1, PACKED_BITS)
    packed = np.packbits(padded, axis=1, bitorder="little")
    return tuple(int.from_bytes(row.tobytes(), "little") for row in packed)


def unpack(values: Sequence[int]) -> NDArray[np.uint8]:
    """The committed bits, of shape (commitments, PACKED_BITS)."""
    packed = np.frombuffer(b"".join(value.to_bytes(32, "little") for value in values), np.uint8)
    return np.unpackbits(packed.reshape(-1, 32), axis=1, count=PACKED_BITS, bitorder="little")


def blocks(rows: int, cells_per_row: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // cells_per_row)
    return (slice(start, start + step) for start in range(0, rows, step))
