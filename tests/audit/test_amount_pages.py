"""An audit of amounts as a page, a spreadsheet and a command. Each headline fits its table."""

import csv
import io
import sys

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.pages import to_csv, to_html
from blindfair.pages.amount_findings import finding
from blindfair_services import cli
from tests.audit.examples import report_of
from tests.audit.test_amounts import rates, report_on, rng  # noqa: F401
from tests.system.world import SEX

BY_RACE = {"groupings": [["race"], ["race", "sex"]]}


@pytest.mark.parametrize(
    ("favourable", "references", "words"),
    [
        ("low", {}, "higher for b than for a"),
        ("low", {"race": "b"}, "higher for b than for a"),  # the reference is the one worse off
        ("high", {}, "lower for a than for b"),
    ],
)
def test_the_headline_names_who_is_worse_off(rng, favourable, references, words):  # noqa: F811
    groups = rates(rng, (3000, 3000, 5), (12, 14.5, 12))
    report = report_on(groups, rng, favourable, references=references, **BY_RACE)
    (row,) = (row for row in report.table("race") if row.gap)
    found = finding(report)
    assert (found.tone, found.headline) == (
        "bad",
        f"The mean 'apr' is about {abs(row.gap):.2f} {words}",
    )
    assert abs(row.gap) == pytest.approx(2.5, abs=0.4)
    assert "Noise hides the mean in 3 of 9 rows." in found.points


@pytest.mark.parametrize(
    ("size", "gap", "beyond", "tone", "words"),
    [
        (50_000, 0, 0, "good", "No gap"),
        (50_000, 0, 500, "unsure", "500 of 150,000 amounts fell outside"),
        (50_000, 0.3, 0, "unsure", "small beside the spread"),
        (400, 0, 0, "unsure", "is not ruled out"),
        (10, 0, 0, "unsure", "No two groups"),
    ],
)
def test_the_headline_says_no_more_than_the_figures(rng, size, gap, beyond, tone, words):  # noqa: F811
    groups = [one.clip(max=36) for one in rates(rng, [size] * 3, (12, 12 + gap, 12))]
    for place in range(beyond):
        groups[place % 3][place] = 99
    found = finding(report_on(groups, rng, **BY_RACE))
    assert found.tone == tone
    assert words in " ".join([found.headline, found.summary, *found.points])


def test_the_page_and_the_spreadsheet_hold_the_figures(rng):  # noqa: F811
    report = report_on(rates(rng, (3000, 3000, 5), (12, 14.5, 12)), rng, **BY_RACE)
    row = report.rows[1]
    _, line, hidden, unknown, *_ = csv.DictReader(io.StringIO(to_csv(report)))
    figures = [float(line[name]) for name in ("mean", "gap_interval_low", "band_13.5")]
    assert figures == [row.mean, row.gap_interval.low, row.bands[3].proportion]
    assert (hidden["mean"], unknown["group"]) == ("hidden", "unknown")
    page = to_html(report)
    assert f"{row.mean:.2f}" in page
    assert f"+{row.gap:.2f}" in page
    assert "Threshold" not in page
    assert "gap_interval" not in to_csv(report_of([[5, 5], [3, 7]]))


def test_the_commands(daemons, tmp_path, monkeypatch, capsys):
    def run(party, *words):
        home = ["--home", str(daemons.home(party))]
        monkeypatch.setattr(sys, "argv", ["blindfair", *map(str, words), *home])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, " ".join("".join(capsys.readouterr()).split())

    ids, female = [f"worker-{row}" for row in range(400)], np.arange(400) % 2 == 0
    name, invitations = daemons.open(ids, [SEX], privacy=bf.Privacy(epsilon=20))
    bf.submit_all(invitations, [{"sex": "Female" if one else "Male"} for one in female])
    table = pl.DataFrame({"id": ids, "pay": np.where(female, 40_000, 60_000), "job": "Clerks"})
    table.write_csv(tmp_path / "pay.csv")
    columns = ["--amount", "pay", "--selected", "high", "--job-category", "job"]
    assert run("modeler", "load", name, tmp_path / "pay.csv", *columns)[0] == 0

    audit = ["audit", name, "--out", tmp_path / "audit.json", "--overall-only", "--levels", 5]
    assert "two plain numbers" in run("regulator", *audit, "--bounds", "20,000,100,000")[1]
    code, printed = run("regulator", *audit, "--bounds", "20000,100000")
    assert (code, "lower for Female than for Male" in printed) == (0, True)
    report = bf.AuditReport.load(tmp_path / "audit.json")
    assert [(row.job_category, len(row.bands)) for row in report.rows] == [(None, 5)] * 2
    assert "lower for Female" in (tmp_path / "audit.html").read_text()
