"""How a report reads when the modeler lost part of its log."""

from datetime import UTC, datetime

import numpy as np
import pytest

from blindfair.audit.report import LogGap
from blindfair.pages.audit_findings import finding
from blindfair_services.audit.protocol.layout import LogShape, Shape, Tally
from tests.audit.examples import layout_of, reported, terms_of

START, LOST, RESTORED, END = (datetime(2027, 1, day, tzinfo=UTC) for day in (1, 2, 3, 4))


@pytest.mark.parametrize(("closed", "tone"), [(False, "unsure"), (True, "good")])
def test_even_rates_are_not_green_while_a_gap_is_open(closed, tone):
    gap = LogGap(since=LOST, until=RESTORED, closed=closed)
    log = LogShape(logged_since=START, over_cap=0, withdrawn=0, outside_schema=None, gaps=[gap])
    terms = terms_of(group=["a", "b"])
    layout = layout_of(terms, Shape(log=log), exact=True, system="screening")
    tally = Tally(np.array([[[0, 5000, 4990], [0, 5000, 5010]]]), np.array([20_000]))
    report = reported(terms, layout, tally, until=END)

    lost = "between 2027-01-02 00:00 and 2027-01-03 00:00 UTC"
    shown, headline, _, points = finding(report)
    summary = " ".join(points)
    assert (shown, "may have missed" in headline, lost in summary) == (tone, not closed, not closed)
    assert any(lost in note for note in report.notes)
