"""The noisy counts as the protocol released them, labelled, so that reports can be pooled."""

import itertools

import numpy as np

from blindfair.audit.report import NoisyTable
from blindfair_services.audit.protocol.layout import CountLayout, Table, Tally, cells_in


def noisy_tables(layout: CountLayout, tally: Tally) -> tuple[NoisyTable, ...]:
    """None for an exact audit, where they would show finer cells than the plan asked for."""
    if not layout.variance:
        return ()
    names = [stratum.name for stratum in layout.strata] if len(layout.strata) > 1 else []
    ends = np.cumsum([cells_in(table) for table in layout.cell_tables])[:-1]
    return tuple(
        NoisyTable(
            job_category=name,
            attributes=[attribute.name for axis in table for attribute in axis.attributes],
            cells=_cells(table),
            counts=dict(zip(layout.shape.case_names, counts.tolist(), strict=True)),
            variance=layout.variance,
        )
        for name, released in zip([*names, None], tally.counts, strict=True)
        for table, counts in zip(layout.cell_tables, np.split(released, ends, axis=1), strict=True)
    )


def _cells(table: Table) -> list[tuple[str | None, ...]]:
    axes = [[(None,) * len(axis.attributes), *axis.groups] for axis in table]
    return [tuple(itertools.chain(*places)) for places in itertools.product(*axes)]
