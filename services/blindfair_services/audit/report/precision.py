"""How much noise each table of an audit will carry. This needs no count, and so costs nothing."""

import math

from blindfair.audit.preview import TableNoise
from blindfair_services.audit.protocol.layout import CountLayout
from blindfair_services.audit.report.comparison import largest_hidden
from blindfair_services.audit.report.reconciliation import Reconciliation


def table_noise(layout: CountLayout) -> list[TableNoise]:
    """An entry for each table of the report on `layout`, in the report's order."""
    reconciliation, shape = Reconciliation(layout), layout.shape
    selected = sum(case.selected for case in shape.cases)
    # How many counts make up a number selected, and how many such numbers a group's size.
    added_up = max(selected, len(shape.cases) - selected, 1)
    in_size = shape.amounts.levels if shape.amounts else 2
    entries = []
    for stratum, name in layout.reported_strata:
        for grouping in layout.resolved.groupings:
            variance = added_up * reconciliation.covariance(stratum, grouping).diagonal().max()
            hidden_below = math.floor(largest_hidden(in_size * variance)) + 1
            entries.append(
                TableNoise(
                    job_category=name,
                    grouping=grouping.name,
                    noise=math.sqrt(variance),
                    hidden_below=hidden_below,
                )
            )
    return entries
