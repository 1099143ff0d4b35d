"""What the top of a report says, against the figures in its own CSV file."""

import html
import re
from pathlib import Path

import numpy as np
import pytest

from blindfair.audit import AuditReport
from blindfair.audit.source import Source
from blindfair.pages import audit, to_html
from blindfair_services.audit.protocol.layout import Shape
from tests.audit import examples
from tests.audit.examples import CITY_TERMS, city_report, layout_of, report_of, reported
from tests.audit.test_pages import lines, printed

RACES = np.array([0.17, 0.5, 0.17, 0.005, 0.12, 0.01, 0.025])


def seeded_report(seed, exact, people=None, jobs=None, **plan):
    """A city's audit of 60 to 20,000 applicants, by a tool that is even or is not."""
    rng = np.random.default_rng(seed)
    jobs = ("Clerks", "Managers", "Sales")[: rng.choice([0, 3])] if jobs is None else jobs
    tables = max(len(jobs), 1)
    mean = (people or 10 ** rng.uniform(1.8, 4.3)) / tables / 2 * RACES
    sizes = rng.poisson(mean, (tables, 2, 7))
    selected = rng.binomial(sizes, 0.4 * rng.uniform(rng.choice([0.4, 0.8, 1]), 1, (2, 7)))
    counts = np.zeros((tables, 2, 3, 8), np.int64)
    counts[:, 0, 1:, 1:], counts[:, 1, 1:, 1:] = selected, sizes - selected
    counts[:, :, 0, 0] = rng.integers(0, 20, (tables, 2))
    source = Source(column="result", favourable="Offer", job_categories=jobs)
    shape = Shape(source=source, unmatched=rng.integers(0, 50, tables).tolist())
    plan = {"exact": exact, "exclude_small": seed % 3 == 0} | plan
    layout = layout_of(CITY_TERMS, shape, **plan)
    tally = examples.simulated_tally(layout, counts.reshape(tables, 2, 24), rng)
    return reported(CITY_TERMS, layout, tally)


def number(line, column):
    return float(line[column]) if re.match(r"-?\d", line[column]) else None


def under(line, column, limit):
    return number(line, column) is not None and number(line, column) < limit


def groups(rows):
    return len({(line["grouping"], line["group"]) for line in rows})


def place(line):
    return line["group"] + (f" in {line['job_category']}" if line["job_category"] else "")


def stated(pattern, text):
    found = re.search(pattern, text)
    return found and int(found[1].replace(",", ""))


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("seed", range(30))
def test_each_sentence_at_the_top_agrees_with_the_tables(seed, exact):
    report = seeded_report(seed, exact)
    page = audit.page(report)
    points = " ".join(page.points)
    rows = [line for line in lines(report) if line["group"] != "unknown"]
    clear = [line for line in rows if under(line, "ratio_interval_high", 0.8)]
    below = [line for line in rows if under(line, "impact_ratio", 0.8 - 1e-12) or line in clear]
    real = [x for x in below if under(x, "adjusted_p", 0.05) or under(x, "ratio_interval_high", 1)]

    assert (page.tone == "bad") == bool(clear)
    counted = stated(r"^(\d+) groups? (?:was|were|may have been) selected at under", page.headline)
    assert (counted or 0) == groups(below)
    some = 0 < groups(clear) < groups(below)
    assert stated(r"(\d+) of them clearly", page.headline) == (groups(clear) if some else None)
    assert ("may have been" in page.headline) == (not exact and groups(clear) < groups(below))
    some = 0 < groups(real) < groups(below)
    assert stated(r"For (\d+) of the", page.summary) == (groups(real) if some else None)
    assert ("could explain" in page.summary) == (bool(below) and not real)
    within = groups(below) - groups([line for line in below if not line["job_category"]])
    assert (stated(r"(\d+) groups? \w+ found under 80% only within", page.summary) or 0) == within
    for line in below:
        assert ("could explain" in line["finding"]) == (line not in real)

    if real:
        least = min(number(line, "adjusted_p") for line in real)
        firmest = [line for line in real if number(line, "adjusted_p") == least]
        assert any(f"80% is for {place(line)}:" in page.points[0] for line in firmest)
        assert page.lead.rows[0][0].text in {line["group"] for line in firmest}

    hidden = [line for line in rows if line["impact_ratio"] == "hidden"]
    excluded = [line for line in rows if line["impact_ratio"] == "excluded"]
    assert (stated(r"hides the ratio in (\d+)", points) or 0) == len(hidden)
    assert (stated(r"given no ratio: (\d+)", points) or 0) == len(excluded)
    assert not (
        (hidden or excluded) and ("lowest impact ratio is" in points or page.tone == "good")
    )
    compared = [x for x in rows if under(x, "impact_ratio", 99) and "highest" not in x["marks"]]
    if compared:
        lowest = min(compared, key=lambda line: number(line, "impact_ratio"))
        size = int(lowest["people"])
        size = f"{'only ' * (size < 30)}{'about ' * (not exact)}{size:,}"
        assert f"for {place(lowest)}: {number(lowest, 'rate'):.1%} of {size} pe" in points
    assert (page.headline == "No two groups could be compared") == (not compared and not below)

    for table in report.tables[:2]:
        assert page.facts[f"Unknown {table.grouping}"].endswith(f"{table.unknown:,}")
    assert not exact or "noise" not in to_html(report).split("base64,")[0].split("</style>")[1]


def test_a_large_group_with_strong_evidence_comes_before_small_ones_with_lower_ratios():
    report = report_of([[400, 1100], [98, 441], *[[0, 21]] * 2])
    large, small = report.rows[1:3]
    assert large.adjusted_p < 0.001 < small.adjusted_p < 0.05
    for text in printed(report, brief=True), to_html(report):
        assert "evidence of a rate under 80% is for 1: 18.2% of 539 people" in text
        assert "The lowest impact ratio is for 2: 0.0% of only 21 people" in text
        assert "could explain" not in text


def test_a_headline_about_outcomes_does_not_hide_the_impact_ratios():
    page = audit.page(report_of([[450, 50, 50, 450], [250, 250, 140, 360]]))
    assert page.headline.startswith("2 groups were selected at under 80% of the highest rate for")
    assert page.summary.startswith("Whatever the outcomes, 1 group was selected at under 80%")


def test_a_named_reference_does_not_change_which_evidence_is_strongest():
    cells = [[300, 700], [500, 500], [10, 40]]
    for plan in {}, {"references": {"group": "0"}}:
        assert "is for 0: 30.0% of 1,000" in audit.page(report_of(cells, **plan)).points[0]


@pytest.mark.parametrize(
    ("answers_from", "words"),
    [
        ("people", "neither part can be read alone"),
        ("records", "Whoever kept or loaded those records could read them"),
        (None, "does not record whether"),
    ],
)
def test_a_report_promises_secrecy_only_for_answers_that_people_sent(answers_from, words):
    report = city_report().model_copy(update={"answers_from": answers_from})
    for text in printed(report), to_html(report):
        assert words in text
        assert ("neither" in text.lower()) == (answers_from == "people")


def test_people_of_other_periods_are_not_held_against_the_modeler():
    signed_earlier = "People who answered, but for whom the employer gave no decision: 20,000."
    report = city_report().model_copy(
        update={"without_decision": 20_000, "notes": [signed_earlier]}
    )
    assert "are not in this audit: 20,000. They may have applied in another" in printed(report)
    assert "gave no decision" not in printed(report)


def test_every_line_of_the_csv_file_says_whose_audit_it_is():
    report = city_report(162, tool="Sorter", period="2026", distribution_date="2026-02-03")
    report = report.model_copy(update={"modeler": "Acme", "regulator": "Checkers"})
    for line in lines(report):
        said = [line[name] for name in ("tool", "organisation", "auditor", "period")]
        assert said == ["Sorter", "Acme", "Checkers", "2026"]
        assert line["audit_date"] == report.issued.date().isoformat()
    assert "hidden" in {line["rate"] for line in lines(report)}
    assert not any("undefined" in line.values() for line in lines(report))


@pytest.mark.parametrize("path", ["0.1.0", "0.2.0", "0.2.0/trees"])
def test_stored_reports_show_their_own_figures(path):
    report = AuditReport.load(Path(__file__).parents[1] / "fixtures" / path / "audit.json")
    lowest = min(report.rows, key=lambda row: row.impact_ratio)
    text = html.unescape(to_html(report))
    assert f"for {lowest.group}: {lowest.rate:.1%} of about {lowest.people} people" in text
    assert "does not record whether" in text
