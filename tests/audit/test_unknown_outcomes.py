"""Error rates, when a table has the outcomes of only some people."""

import numpy as np
import pytest

from blindfair.pages import to_html
from blindfair_services.audit.protocol.layout import Case
from tests.audit.examples import WITH_OUTCOMES, report_of

CASES = (*WITH_OUTCOMES, Case(True), Case(False))
# True-positive rates of 79% and 51%, in the order of WITH_OUTCOMES.
FULL = np.array([[3950, 1050, 1050, 3950], [2550, 2450, 2450, 2550]])


def with_blanks(known):
    blank = FULL - known
    selected, refused = blank[:, [0, 2]].sum(axis=1), blank[:, [1, 3]].sum(axis=1)
    return np.column_stack([known, selected, refused])


@pytest.mark.parametrize("variance", [0, 100])
def test_outcomes_for_a_few_of_the_refused_give_only_a_range(variance):
    report = report_of(with_blanks(FULL // [1, 50, 1, 50]), variance, cases=CASES)
    for row in report.rows:
        assert (row.true_positive_rate, row.true_positive_ratio) == (None, None)
        assert (row.false_positive_rate, row.false_positive_ratio) == (None, None)
    assert report.rows[1].true_positive_ratio_interval.low < 51 / 79
    assert f"{100 * report.rows[1].true_positive_interval.low:.1f}" in to_html(report)


def test_a_few_blanks_leave_the_figures_and_the_flag():
    row = report_of(with_blanks(FULL - 20), cases=CASES).rows[1]
    assert row.true_positive_ratio == pytest.approx(51 / 79, abs=0.005)
    assert "true_positive_below_threshold" in row.marks


def test_intervals_hold_the_truth_whichever_outcomes_are_blank():
    rng = np.random.default_rng(0)
    for _ in range(30):
        known = (FULL * rng.choice([0, 0.1, 0.9, 1], FULL.shape)).astype(int)
        rows = report_of(with_blanks(known), cases=CASES).rows
        for row, true, false in zip(rows, (0.79, 0.51), (0.21, 0.49), strict=True):
            for span, truth in (
                (row.true_positive_interval, true),
                (row.true_positive_ratio_interval, true / 0.79),
                (row.false_positive_interval, false),
                (row.false_positive_ratio_interval, false / 0.49),
            ):
                assert span is None or span.low <= truth <= (span.high or np.inf)
