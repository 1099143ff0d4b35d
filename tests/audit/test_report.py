import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.sections.audit import simulated_tally
from blindfair.audit import AuditReport
from blindfair.audit.source import Source
from blindfair.pages import to_csv, to_html
from blindfair_services.audit.protocol.layout import Case, Shape, Tally
from blindfair_services.audit.report import analysis
from tests.audit.examples import (
    CITY_TERMS,
    city_report,
    layout_of,
    noise_plan,
    report_of,
    reported,
    terms_of,
    with_noise,
)


def holds(interval, value):
    high = np.inf if interval.high is None else interval.high
    return interval.low - 1e-9 <= value <= high + 1e-9


def misses(intervals, value):
    """A group that the noise hides has no interval, and so makes no claim."""
    return np.mean([interval is not None and not holds(interval, value) for interval in intervals])


def test_exact_figures_equal_scipy():
    rng = np.random.default_rng(1)
    tables = [rng.integers(1, top, (2, 2)) for top in (6, 50, 5000) for _ in range(15)]
    for cells in [*tables, [[5, 5], [0, 10]], [[3, 7], [7, 3]], [[9, 1], [10, 0]]]:
        row = report_of(cells, references={"group": "0"}).rows[1]
        assert row.fisher_p == pytest.approx(stats.fisher_exact(cells).pvalue, rel=1e-6)
        pearson = stats.chi2_contingency(cells, correction=False)
        assert (row.z**2, row.z_p) == pytest.approx((pearson.statistic, pearson.pvalue))
        assert row.z * (row.reference_ratio - 1) >= 0
        wilson = stats.binomtest(row.selected, row.people).proportion_ci(method="wilsoncc")
        assert (row.rate_interval.low, row.rate_interval.high) == pytest.approx(tuple(wilson))


def test_ratio_interval_of_large_groups_is_the_usual_one():
    report = report_of([[6000, 4000], [2000, 3000]], references={"group": "0"}, confidence=90)
    usual = stats.contingency.relative_risk(2000, 5000, 6000, 10000).confidence_interval(0.9)
    interval = report.rows[1].reference_interval
    assert (interval.low, interval.high) == pytest.approx(tuple(usual), abs=1e-3)


def test_exactly_four_fifths_is_not_below():
    rows = report_of([[15, 5], [12, 8], [5999, 4001]]).rows
    assert ["below_threshold" in row.marks for row in rows] == [False, False, True]
    assert "below_threshold" in report_of([[15, 5], [12, 8]], threshold=80.01).rows[1].marks


def test_a_ratio_with_nothing_to_divide_by_is_undefined():
    nobody = report_of([[0, 50], [0, 50]]).rows
    assert [(row.rate, row.impact_ratio, row.z) for row in nobody] == [(0, None, None)] * 2
    empty = report_of([[10, 40], [0, 0]]).rows[1]
    assert (empty.rate, empty.impact_ratio, empty.ratio_interval) == (None, None, None)
    assert report_of([[0, 50], [9, 1]], references={"group": "0"}).rows[1].reference_ratio is None
    assert report_of([[10, 40], [0, 50]]).rows[1].impact_ratio == 0


def test_a_group_lost_in_the_noise_is_not_the_reference():
    rows = report_of([[500, 500], [450, 550], [25, -3]], variance=162).rows
    assert [row.impact_ratio for row in rows] == [1, 0.9, None]
    assert "hidden_by_noise" in rows[2].marks
    assert (rows[2].people, rows[2].selected, rows[2].share) == (None, None, None)


def test_a_noisy_group_is_the_highest_only_with_a_clear_lead():
    lucky = report_of([[500, 500], [440, 560], [75, 35]], variance=162).rows
    assert [round(row.impact_ratio, 2) for row in lucky] == [1, 0.88, 1.36]
    assert not any("below_threshold" in row.marks for row in lucky)
    truly = report_of([[300, 700], [290, 710], [105, 5]], variance=162).rows
    assert ["highest" in row.marks for row in truly] == [False, False, True]


def test_ratios_are_to_the_highest_rate_whatever_the_reference():
    rows = report_of([[500, 500], [450, 550], [700, 300]], references={"group": "0"}).rows
    assert [round(row.impact_ratio, 2) for row in rows] == [0.71, 0.64, 1]
    assert [row.reference_ratio for row in rows] == [1, 0.9, 1.4]
    assert ["below_threshold" in row.marks for row in rows] == [True, True, False]


def test_error_rates_get_ratios_and_flags():
    first, second = report_of([[390, 110, 110, 390], [225, 275, 275, 225]]).rows
    assert (first.impact_ratio, second.impact_ratio) == (1, 1)
    assert second.true_positive_ratio == pytest.approx(45 / 78)
    assert "true_positive_below_threshold" in second.marks
    assert first.false_positive_ratio == pytest.approx(0.4)
    assert "false_positive_below_threshold" in first.marks


def test_outcomes_of_the_selected_alone_give_no_error_rates():
    cases = (Case(True, True), Case(True, False), Case(False))
    report = report_of([[90, 10, 100], [60, 40, 100]], cases=cases)
    assert [(row.precision, row.true_positive_rate) for row in report.rows] == [
        (0.9, None),
        (0.6, None),
    ]
    assert "no error rates" in report.notes[-1]


def test_a_small_group_in_one_job_category_is_seen_through_the_noise():
    """Among Managers, 2 of 66 Black applicants were selected, and 41 of 149 White ones."""
    counts = np.zeros((3, 2, 3, 8), np.int64)
    counts[1:, :, 1:, 1:] = np.array([15, 75])[:, None, None]
    counts[0, :, 1:, 2] = [[21, 20], [54, 54]]
    counts[0, :, 1:, 3] = [[1, 1], [32, 32]]
    counts[0, :, 1:, 1] = [[6, 6], [25, 25]]
    counts[0, :, 1:, 5] = [[4, 4], [14, 14]]
    counts = counts.reshape(3, 2, 24)
    shape = Shape(source=Source(job_categories=("Managers", "b", "c")), unmatched=(0, 0, 0))
    layout, rng = layout_of(CITY_TERMS, shape, budget=1), np.random.default_rng(0)
    for _ in range(20):
        tally = simulated_tally(layout, counts, rng)
        black = reported(CITY_TERMS, layout, tally).table("race/ethnicity", "Managers")[2]
        assert black.impact_ratio < 0.8


def test_small_groups_are_marked_and_can_be_left_out():
    cells = [[500, 500], [400, 521], [39, 0], [20, 20]]  # the last is exactly 2%
    kept, left = (report_of(cells, exclude_small=leave).rows for leave in (False, True))
    assert ["small" in row.marks for row in kept] == [False, False, True, False]
    assert (kept[0].impact_ratio, left[0].impact_ratio) == (0.5, 1)
    assert (left[2].rate, left[2].impact_ratio, left[2].marks) == (1, None, ("small", "excluded"))


def test_undisclosed_range_is_that_of_every_way_to_place_them():
    cells = np.array([[12, 8], [5, 10], [9, 7]])
    ratios = []
    for places in itertools.product(range(4), repeat=5):  # place 3 is outside every group
        placed = np.vstack([cells, [0, 0]])
        np.add.at(placed, (places, [0, 0, 1, 1, 1]), 1)
        rates = placed[:3, 0] / placed[:3].sum(axis=1)
        ratios.append(rates / rates.max())
    report = report_of(cells, undisclosed=[2, 3])
    assert report.undisclosed == {"group": 5}
    for row, column in zip(report.rows, np.transpose(ratios), strict=True):
        assert row.undisclosed_range.low == pytest.approx(column.min())
        assert 0 <= row.undisclosed_range.high - column.max() + 1e-9 < 0.02  # it splits people


def test_people_outside_the_cohort_widen_the_range_and_are_unknown():
    report = report_of([[50, 50], [45, 55]], unmatched=20)
    assert report.rows[1].undisclosed_range.low == pytest.approx((45 / 120) / (70 / 120))
    assert [(table.assessed, table.unknown) for table in report.tables] == [(220, 20)]


RUNS = 250
SLACK = 3 * (0.05 * 0.95 / RUNS) ** 0.5


def simulate(sizes, rates, variance, **plan):
    """Each group's rows over many cohorts, with fresh people and fresh noise."""
    rng, sizes = np.random.default_rng(2), np.array(sizes)
    selected = rng.binomial(sizes, rates, (RUNS, len(sizes)))
    cohorts = with_noise(np.stack([selected, sizes - selected], axis=2), variance, rng)
    nobody = with_noise(np.zeros((RUNS, 2), int), variance, rng).tolist()
    reports = (
        report_of(cells, variance, undisclosed=undisclosed, **plan)
        for cells, undisclosed in zip(cohorts, nobody, strict=True)
    )
    return list(zip(*(report.rows for report in reports), strict=True))


@pytest.mark.parametrize(
    ("sizes", "rates", "variance", "references"),
    [
        ([5000, 3000], [0.3, 0.2], 54, {}),
        ([400, 300, 100], [0.6, 0.4, 0.7], 162, {"group": "0"}),
        ([200] * 8, [0.5] * 7 + [0.3], 162, {}),  # the highest noisy rate is luck
        ([2000, 2000, 15], [0.4, 0.3, 0.4], 162, {}),  # one group is hidden
        ([3000, 3000, 100], [0.02, 0.01, 0.02], 54, {}),
        ([10, 20, 5], [0.9, 0.5, 0.2], 0, {}),
    ],
)
def test_intervals_cover_as_often_as_they_claim(sizes, rates, variance, references):
    top = rates[0] if references else max(rates)
    groups = simulate(sizes, rates, variance, references=references)
    for rows, rate in zip(groups, rates, strict=True):
        assert misses([row.rate_interval for row in rows], rate) < 0.05 + SLACK
        spans = [row.reference_interval if references else row.ratio_interval for row in rows]
        assert misses(spans, rate / top) < 0.05 + SLACK


def test_noisy_intervals_are_no_wider_than_they_need_be():
    rows = simulate([1000, 600], [0.5, 0.3], 500, references={"group": "0"}, confidence=80)[1]
    assert np.mean([holds(row.reference_interval, 0.6) for row in rows]) == pytest.approx(
        0.8, abs=0.06
    )


@pytest.mark.parametrize(("sizes", "rate"), [([400, 150], 0.5), ([2000, 300], 0.1)])
def test_noisy_tests_keep_their_size(sizes, rate):
    rows = simulate(sizes, rate, 162, references={"group": "0"})[1]
    for p_values in [row.z_p for row in rows], [row.fisher_p for row in rows]:
        assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=SLACK)


def test_the_luck_of_the_highest_rate_is_not_called_significant():
    for rows in simulate([300] * 10, 0.5, 162):
        assert np.mean(["significant" in row.marks for row in rows]) < 0.05
    unequal = simulate([1000] * 3, [0.5, 0.5, 0.35], 162)[2]
    assert np.mean(["significant" in row.marks for row in unequal]) > 0.95


def test_groups_that_meet_the_rule_are_hardly_ever_flagged_firmly():
    """Two groups are at a true 0.88, beside small ones that noise can lift to the top."""
    groups = simulate([1500, 600, 500, 76, 76, 100, 1], [0.5, 0.44, 0.44, 0.5, 0.5, 0.5, 0], 162)
    firm = [
        ["below_threshold" in r.marks and "uncertain" not in r.marks for r in g] for g in groups
    ]
    assert np.mean(np.any(firm, axis=0)) < 0.01
    assert np.mean(["highest" in row.marks for rows in groups[3:] for row in rows]) < 0.005
    assert {row.people for row in groups[-1]} == {None}


def test_a_report_reads_back_as_the_bytes_that_were_signed():
    report = city_report(162)
    assert AuditReport.from_json(report.to_json()).signed_bytes() == report.signed_bytes()
    assert "as the employer supplied them" in report.notes[0]


COUNT = st.one_of(st.just(0), st.integers(-30, 30), st.integers(0, 3000))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(COUNT, min_size=4, max_size=4), min_size=3, max_size=5),
    st.sampled_from([0, 6, 162, 5000]),
    st.sampled_from([{}, {"group": "1"}]),
    st.booleans(),
)
def test_any_counts_give_a_coherent_report(counts, variance, references, exclude_small):
    undisclosed, *cells = counts if variance else np.abs(counts).tolist()
    report = report_of(
        cells, variance, undisclosed=undisclosed, references=references, exclude_small=exclude_small
    )
    for row in report.rows:
        assert row.people is None or 0 <= row.selected <= row.people
        assert row.rate is None or holds(row.rate_interval, row.rate)
        if row.impact_ratio is not None:
            assert holds(row.ratio_interval, row.impact_ratio)
            assert holds(row.undisclosed_range, row.impact_ratio)
            assert variance or row.impact_ratio <= 1
    assert "nan" not in to_csv(report) + to_html(report).split("base64")[0]


@pytest.mark.parametrize(
    ("cells", "variance", "finding"),
    [
        ([[50, 50], [40, 60], [1, 28]], 0, "holds"),  # the last group is under the rule's 30
        ([[50, 50], [39, 61]], 0, "broken"),
        ([[50, 50], [1, 28]], 0, "unclear"),
        ([[5000, 5000], [4500, 5500]], 54, "holds"),
        ([[500, 500], [390, 610]], 54, "unclear"),
        ([[5000, 5000], [4500, 5500], [0, 20]], 54, "unclear"),  # it may truly have 30
        ([[500, 500], [300, 700]], 54, "broken"),
        ([[5000, 5000], [4500, 5500], [5, 30]], 54, "unclear"),  # noise hides a group that counts
    ],
)
def test_a_certificates_rule_is_judged_no_more_firmly_than_the_counts_allow(
    cells, variance, finding
):
    terms = terms_of(group=[str(place) for place in range(len(cells))])
    layout = layout_of(terms, **noise_plan(terms, variance))
    counts = np.array([[0, 0], *cells])
    (table,) = analysis.tables(layout, Tally(counts.T[None], np.array([counts.sum()])))
    assert table.rule_finding(Fraction(4, 5), 30) == finding
