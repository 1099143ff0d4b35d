"""Each table's own noise: what the circuit adds, and what least squares makes of it."""

import numpy as np
import pytest

from benchmarks.sections.audit import shows_and_flags, simulated_tally, small_employers_report
from blindfair.audit.source import Source
from blindfair_services.audit.protocol.layout import Shape
from blindfair_services.audit.report import analysis
from blindfair_services.audit.report.precision import table_noise
from tests.audit.examples import CITY_TERMS, WITH_OUTCOMES, layout_of, reported, terms_of
from tests.audit.test_protocol import count
from tests.audit.test_report import holds

TWO_BY_TWO = terms_of(a=["0", "1"], b=["0", "1"])


def jobs(number, **fields):
    source = Source(job_categories=[f"job {place}" for place in range(number)])
    return Shape(source=source, unmatched=[0] * max(number, 1), **fields)


@pytest.mark.parametrize(("number", "noise"), [(3, [5.1, 4.7, 4.7]), (50, [5.9, 5.4, 5.3])])
def test_the_noise_of_a_default_audit_hardly_grows_with_the_job_categories(number, noise):
    layout = layout_of(CITY_TERMS, jobs(number))
    assert round(layout.variance**0.5, 1) == 6.6
    assert [round(table.noise, 1) for table in table_noise(layout)] == noise * (1 + number)


@pytest.mark.parametrize(
    ("number", "groupings"),
    [(0, ()), (1, ()), (3, ()), (3, [["a"], ["b"]]), (2, [["a", "b"], ["b", "a"], ["b"]])],
)
def test_the_noise_pays_for_the_most_that_one_persons_answers_can_move(number, groupings):
    """From the circuit itself, with both of the person's applications in one class."""
    layout = layout_of(TWO_BY_TWO, jobs(number), groupings=groupings, max_applications=2)
    exact = layout_of(TWO_BY_TWO, jobs(number), groupings=groupings, max_applications=2, exact=True)
    answers = [(0, 0), (1, 1), (2, 2), (3, 1)]
    released = [count(TWO_BY_TWO, exact, [answer], [[1], [1]]).counts for answer in answers]
    most = max(((one - other) ** 2).sum() for one in released for other in released)
    assert most / (2 * layout.variance) == pytest.approx(layout.resolved.rho)


def test_the_circuit_gives_every_released_count_its_own_noise():
    layout = layout_of(CITY_TERMS, jobs(20, cases=WITH_OUTCOMES))
    noise = count(CITY_TERMS, layout, [(0, 0)] * 3, np.zeros(3)).counts
    finest, coarser, overall = noise[:-1, :, :24], noise[:-1, :, 24:], noise[-1]
    for part in finest, coarser, overall:
        assert np.mean(part**2) == pytest.approx(layout.variance, rel=6 * (2 / part.size) ** 0.5)


def test_a_report_keeps_every_noisy_count_under_its_true_name():
    rng = np.random.default_rng(0)
    answers = rng.integers(0, 3, (3000, 2)) * (rng.random((3000, 2)) < 0.7)
    answers[:1000], indexes = (1, 2), rng.choice([1, 2, 3, 4], 3000, p=[0.1, 0.2, 0.3, 0.4])
    layout = layout_of(TWO_BY_TWO, jobs(2), budget=1)
    tally = count(TWO_BY_TWO, layout, answers, indexes)
    tables = reported(TWO_BY_TWO, layout, tally).noisy_tables

    kept = [number for table in tables for counts in table.counts.values() for number in counts]
    assert sorted(kept) == sorted(tally.counts.reshape(-1))
    for table in tables:
        here = (indexes - 1) // 2 == int(table.job_category[-1]) if table.job_category else True
        columns = answers[:, ["ab".index(name) for name in table.attributes]]
        for case, counts in table.counts.items():
            chosen = columns[here & (indexes % 2 == (case == "selected"))]
            for cell, noisy in zip(table.cells, counts, strict=True):
                wanted = [0 if category is None else 1 + int(category) for category in cell]
                assert abs(noisy - (chosen == wanted).all(axis=1).sum()) < 7 * table.variance**0.5


def test_reconciled_counts_are_unbiased_and_vary_as_stated():
    layout, rng = layout_of(TWO_BY_TWO, jobs(2), budget=0.2), np.random.default_rng(0)
    truth = rng.integers(0, 500, (2, 2, 9))
    runs = [analysis.table_counts(layout, simulated_tally(layout, truth, rng)) for _ in range(1000)]
    by_answer = truth[0].reshape(2, 3, 3)
    first_job = [by_answer.sum(2)[:, 1:], by_answer.sum(1)[:, 1:], by_answer[:, 1:, 1:]]
    for place, expected in enumerate(first_job, 3):
        errors = np.vstack([run[place].counts[:, 1:] - expected.reshape(2, -1) for run in runs])
        stated = runs[0][place].covariance
        assert errors.T @ errors / len(errors) == pytest.approx(stated, abs=0.1 * stated.max())
    assert stated.min() < -0.2 * stated.max()


def test_comparisons_allow_for_the_correlation():
    """Noise outweighs sampling here, and pulls the two groups of a row in opposite directions."""
    references = {"a": "0", "b": "0"}
    layout = layout_of(TWO_BY_TWO, references=references, budget=0.001, confidence=60)
    rng, truth = np.random.default_rng(0), np.full((1, 2, 9), 1000)
    rows = []
    for _ in range(1200):
        truth[0, 0] = rng.binomial(2000, 0.5, 9)
        truth[0, 1] = 2000 - truth[0, 0]
        table = analysis.table_counts(layout, simulated_tally(layout, truth, rng))[2]
        rows.append(analysis.GroupTable(layout, table).rows()[1])
    assert np.mean([holds(row.reference_interval, 1) for row in rows]) == pytest.approx(
        0.6, abs=0.03
    )
    assert np.std([row.z for row in rows]) == pytest.approx(1, abs=0.05)


def test_the_foretold_noise_and_hidden_size_are_the_reports():
    layout, rng = layout_of(CITY_TERMS, jobs(3, cases=WITH_OUTCOMES)), np.random.default_rng(0)
    tally = simulated_tally(layout, rng.integers(0, 25, (3, 4, 24)), rng)
    report = reported(CITY_TERMS, layout, tally)
    tables = zip(
        table_noise(layout), report.tables, analysis.table_counts(layout, tally), strict=True
    )
    for foretold, table, reconciled in tables:
        assert (foretold.job_category, foretold.noise) == (table.job_category, table.noise)
        hidden = [row.people is None for row in report.table(table.grouping, table.job_category)]
        assert hidden == (reconciled.counts.sum(axis=0)[1:] < foretold.hidden_below).tolist()
    assert 0 < sum(row.people is None for row in report.rows) < len(report.rows)


def test_a_default_audit_of_800_applicants_flags_a_group_at_a_ratio_of_three_tenths():
    rng = np.random.default_rng(0)
    assert np.mean([shows_and_flags(small_employers_report(0.3, rng)) for _ in range(60)]) >= 0.95
