"""What the modeler brings to a targeted training, gathered before any budget is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells
from blindfair.documents.frontier import FamilyName
from blindfair.documents.loaded_columns import LoadedColumns
from blindfair.encoding import MAX_TERMS, BinColumn, Encoding, fit_encoding
from blindfair.encoding.declared import Declared
from blindfair.errors import InputError
from blindfair.rules import Policy, RatioRule, Rows
from blindfair_services.training.search.features import Feature, Reader, RowNumbers, read_features
from blindfair_services.training.search.validation import Incumbent, Validation

_HELD_OUT = 8  # one label in so many is kept out of the fit
_FITTED_ROWS = 1 << 17  # fitting on more gains next to nothing; the sums still cover everyone
_FITTED_CELLS = 1 << 22  # rows times columns; a column becomes about ten terms


@dataclass(frozen=True)
class Goal:
    policy: Policy
    exact_verdicts: bool = False
    family: FamilyName = "scorecard"
    keep: tuple[str, ...] = ()
    monotone: Mapping[str, int] = field(default_factory=dict)  # 1 or -1 for a column
    approval_rate: float | None = None

    @property
    def ratio_rules(self) -> list[RatioRule]:
        return [rule for rule in self.policy.rules if isinstance(rule, RatioRule)]

    @property
    def measured_rows(self) -> list[Rows]:
        """The p% among everyone is always reported, whatever the rules."""
        wanted: list[Rows] = ["all", *(rule.rows for rule in self.ratio_rules)]
        return list(dict.fromkeys(wanted))


@dataclass(frozen=True, repr=False)
class Task:
    goal: Goal
    features: tuple[Feature, ...]
    labels: NDArray[np.bool_]
    sample: pl.DataFrame  # of the table as it was loaded
    linear: tuple[Encoding, NDArray[np.uint16]] | None  # with everyone's levels, for that family
    incumbents: tuple[Incumbent, ...]
    validation: Validation | None
    loaded: LoadedColumns | None  # an earlier release did not store it

    @classmethod
    def gather(
        cls,
        goal: Goal,
        labels: NDArray[np.bool_],
        sample: pl.DataFrame,
        names: Sequence[str],
        declared: Declared,
        read: Reader,
        incumbents: Sequence[Incumbent] = (),
        validation: Validation | None = None,
        loaded: LoadedColumns | None = None,
    ) -> Self:
        """Bins and categories for the columns in `names` are chosen on `sample`."""
        encoding = fit_encoding(
            sample, names, categorical=declared.categorical, missing=declared.missing
        )
        features = read_features(encoding, sample, read)
        for name in goal.keep:
            _named(features, name)
        for name in goal.monotone:
            if not isinstance(_named(features, name).column, BinColumn):
                raise InputError(f"Feature {name!r} holds categories. Only numbers are monotone.")
        linear = None
        if goal.family == "linear":
            linear = encoding, read(encoding.levels)
        elif sum(map(_fewest_terms, features)) >= MAX_TERMS:
            raise InputError(
                f"These features would need over {MAX_TERMS:,} bins. Load fewer columns, or choose "
                "the linear family. Nothing was spent."
            )
        if validation:
            validation.check(features, labels)
        return cls(goal, features, labels, sample, linear, tuple(incumbents), validation, loaded)

    @property
    def people(self) -> int:
        return len(self.labels)

    @property
    def fitted(self) -> RowNumbers:
        return self._split[0]

    @property
    def held_out(self) -> RowNumbers:
        return self._split[1]

    def rows(self, which: Rows) -> NDArray[np.bool_]:
        """Who counts for a rule on these rows."""
        if which == "all":
            return np.ones(self.people, np.bool_)
        return self.labels if which == "favourable" else ~self.labels

    def is_kept(self, name: str) -> bool:
        return cells.key(name) in map(cells.key, self.goal.keep)

    def direction(self, name: str) -> int:
        """1 if the score may only rise with this column, -1 if it may only fall, and else 0."""
        asked = {cells.key(column): sign for column, sign in self.goal.monotone.items()}
        return asked.get(cells.key(name), 0)

    @cached_property
    def _split(self) -> list[RowNumbers]:
        order = np.random.default_rng(0).permutation(self.people)  # no secret
        most = min(_FITTED_ROWS, max(_FITTED_CELLS // len(self.features), 1 << 13))
        count = min(self.people - 1 - self.people // _HELD_OUT, most)
        return [np.sort(part) for part in np.split(order, [count])]


def _fewest_terms(feature: Feature) -> int:
    """The fewest terms that a feature needs on a scorecard: for a number, a cut and a blank."""
    return 2 if isinstance(feature.column, BinColumn) else feature.column.width


def _named(features: Sequence[Feature], name: str) -> Feature:
    for feature in features:
        if cells.key(feature.name) == cells.key(name):
            return feature
    names = cells.listed([feature.name for feature in features])
    raise InputError(
        f"The training table has no feature {name[:200]!r}; `load` may have withheld it or left it "
        f"out. It has {names}."
    )
