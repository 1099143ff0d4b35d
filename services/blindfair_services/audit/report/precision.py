"""How much noise each table of an audit will carry. This needs no count, and so costs nothing."""

import math
from dataclasses import dataclass

from blindfair_services.audit.protocol.layout import CountLayout
from blindfair_services.audit.report.comparison import largest_hidden
from blindfair_services.audit.report.reconciliation import Reconciliation


@dataclass(frozen=True)
class TableNoise:
    job_category: str | None  # None: overall
    grouping: str
    noise: float  # the standard deviation of the noise on one group's number selected
    hidden_below: int  # a group whose noisy size is under this gets no figures


def table_noise(layout: CountLayout) -> list[TableNoise]:
    """An entry for each table of the report on `layout`, in the report's order."""
    reconciliation, cases = Reconciliation(layout), layout.shape.cases
    selected = sum(case.selected for case in cases)
    added_up = max(selected, len(cases) - selected)
    entries = []
    for stratum, name in layout.reported_strata:
        for grouping in layout.resolved.groupings:
            variance = added_up * reconciliation.covariance(stratum, grouping).diagonal().max()
            hidden_below = math.floor(largest_hidden(2 * variance)) + 1
            entries.append(TableNoise(name, grouping.name, math.sqrt(variance), hidden_below))
    return entries
