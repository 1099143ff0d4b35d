"""One estimate of each count from all the noisy tables that speak of it, by least squares.

Source: Hay, Rastogi, Miklau and Suciu (2010). This only reads what was released, so it is free.

The released counts are sums of the finest ones, over job categories and over cells, each with
noise of the same variance. So the fit and its covariance split into a factor for each of the two.
Different cases have independent errors. Two groups of one table do not.
"""

from typing import NamedTuple

import numpy as np

from blindfair.documents.terms import Grouping
from blindfair_services.audit.protocol.layout import CountLayout, Counts, Tally
from blindfair_services.audit.report.inference import Floats

_ROUNDING_VARIANCE = 1 / 12
# Many estimates are whole numbers and a half, which two machines must round the same way.
_HALF = 0.5 + 1e-6


class Reconciled(NamedTuple):
    counts: Counts  # (cases, 1 + groups), the undisclosed first
    covariance: Floats  # (groups, groups), of the noise on the counts of any one case


class Reconciliation:
    """A `stratum` is a place in `layout.strata`, or None for all of them together."""

    def __init__(self, layout: CountLayout) -> None:
        self._layout = layout
        self._over_strata = np.linalg.pinv(layout.stratum_sums)
        self._over_cells = np.linalg.pinv(layout.cell_sums)

    def table(self, tally: Tally, stratum: int | None, grouping: Grouping) -> Reconciled:
        by_stratum, by_cell = self._weights(stratum, grouping)
        estimates = np.tensordot(by_stratum, tally.counts, 1) @ by_cell.T
        counts = np.floor(estimates + _HALF).astype(np.int64)
        return Reconciled(counts, self.covariance(stratum, grouping))

    def covariance(self, stratum: int | None, grouping: Grouping) -> Floats:
        layout = self._layout
        if not layout.variance or layout.released_tables == len(layout.tables):
            return layout.variance * np.eye(grouping.size)
        by_stratum, by_cell = self._weights(stratum, grouping)
        fitted = layout.variance * (by_stratum @ by_stratum) * (by_cell[1:] @ by_cell[1:].T)
        # Rounded, so that groups whose errors are independent get a covariance of exactly 0.
        covariance: Floats = fitted.round(9) + _ROUNDING_VARIANCE * np.eye(grouping.size)
        return covariance

    def _weights(self, stratum: int | None, grouping: Grouping) -> tuple[Floats, Floats]:
        strata = self._over_strata
        by_stratum = strata.sum(axis=0) if stratum is None else strata[stratum]
        return by_stratum, self._layout.membership(grouping) @ self._over_cells
