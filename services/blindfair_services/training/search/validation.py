"""Rows that no model was fitted to, on which candidates and models in use are compared.

They need no answers and enter no sum, so they cost no privacy. The choice does not look at them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair.errors import InputError
from blindfair.model import Model
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.features import Feature, codes_of
from blindfair_services.training.search.performance import performance, standard_error

_DRIFT = 0.1  # of fresh rows may look like training rows, beyond what chance explains


@dataclass(frozen=True, repr=False)
class Incumbent:
    """A model in use, which is measured beside the candidates."""

    name: str
    decisions: NDArray[np.bool_]
    scores: Floats | None


@dataclass(frozen=True, repr=False)
class Validation:
    name: str
    table: pl.DataFrame
    labels: NDArray[np.bool_]
    incumbents: tuple[Incumbent, ...] = ()  # the training's, in the same order, on these rows

    def check(self, features: Sequence[Feature], labels: NDArray[np.bool_]) -> None:
        """Raise unless every candidate can read these rows, and they are not the training rows."""
        if self.labels.all() or not self.labels.any():
            raise InputError(
                f"Every row of the validation table {self.name!r} has the same label. Load a "
                "table that has both outcomes. Nothing was spent."
            )
        try:
            codes = [codes_of(feature.column, self.table) for feature in features]
        except InputError as error:
            raise InputError(
                f"The validation table {self.name!r} must have the training table's features. "
                f"{error} Nothing was spent."
            ) from None
        known = _row_hashes([feature.codes for feature in features], labels)
        copied = np.isin(_row_hashes(codes, self.labels), known)
        # A fresh row equals a training row about as often as one training row equals another.
        by_chance = 1 - np.sum(np.unique(known, return_counts=True)[1] == 1) / len(known)
        if copied.mean() > by_chance + _DRIFT + 3 * standard_error(copied):
            raise InputError(
                f"{copied.mean():.0%} of the rows of the validation table {self.name!r} repeat "
                "rows of the training table. Load other people's rows. Nothing was spent."
            )

    def performance_of(self, model: Model) -> dict[str, float | None]:
        # Not strict: `check` has seen every cell, and nothing may fail once budget is spent.
        scores = model.scores(model.family.architecture.read(self.table, strict=False))
        return performance(scores >= 0, scores.astype(np.float64), self.labels)


def _row_hashes(
    codes: Sequence[NDArray[np.uint8]], labels: NDArray[np.bool_]
) -> NDArray[np.uint64]:
    return pl.DataFrame([labels, *codes], orient="col").hash_rows().to_numpy()
