"""The training record as an examiner reads it: each sentence is held against its table."""

import csv
import html
import io
import json
import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rich.console import Console

from benchmarks import oracle
from blindfair import Frontier, pages
from blindfair.pages import frontier as frontier_page
from blindfair_services.training.search import choice
from tests.targeted.cohorts import draw, terms_of

TWO = [0.3, 0.7]
CASES = {
    "already fair": (terms_of(2), 8000, TWO, {"shift": 0.22}),
    "unfair": (terms_of(2), 8000, TWO, {}),
    "rare outcome": (terms_of(2), 16_000, [0.2, 0.8], {"bias": -4}),
    "close call": (terms_of(2), 16_000, [0.1, 0.9], {"bias": -4.5}),
    "few people": (terms_of(2), 300, TWO, {}),
    "strict rule": (terms_of(2, rule=99), 4000, TWO, {"bias": -2}),
    "one group": (terms_of(2), 2000, [1, 0], {}),
    "hidden group": (terms_of(3, min_group=5), 8000, [0.498, 0.004, 0.498], {}),
    "two rules": (terms_of(2, equalised_odds=70), 6000, TWO, {}),
}
EVERY_CASE = pytest.mark.parametrize("case", CASES)


@cache
def record(case):
    terms, people, shares, shape = CASES[case]
    return oracle.train(terms, draw(0, people, shares, **shape), 0, family="linear")[1]


def forms(frontier):
    console = Console(file=io.StringIO(), width=400, color_system=None)
    console.print(pages.terminal(frontier, brief=True))
    return console.file.getvalue(), html.unescape(pages.to_html(frontier)), pages.to_csv(frontier)


def printed_table(page):
    """The figures as the page prints them, by the model's number."""
    found = {}
    for table in (section.table for section in page.sections if section.table.figures):
        for name, *cells in table.rows:
            figures = found.setdefault(int(name.text.removeprefix("Model ")), {})
            for heading, cell in zip(table.columns[1:], cells, strict=True):
                figures[heading.text] = float(cell.text.removesuffix("%").replace("<0.1", "0"))
    return found


def test_a_model_that_already_meets_the_rule_is_shown_with_a_fairer_alternative():
    frontier = record("already fair")
    free, page = frontier.candidates[0], frontier_page.page(frontier)
    assert free.has_margin
    named = frontier.candidates[int(re.search(r"model (\d+) \(impact", page.summary)[1]) - 1]
    assert named.ratio > free.ratio + 2
    assert named.accuracy > free.accuracy - 0.011


def test_a_safe_model_that_was_passed_over_is_named_with_the_reason():
    frontier = record("rare outcome")
    safe = [one for one in frontier.candidates if one.has_margin]
    assert not frontier.met
    assert {one.passed_over for one in safe} == {"no-better-than-constant"}
    for text in forms(frontier):
        assert "not clearly more accurate than giving everyone the same decision" in text
        assert not re.search("No model was found|cannot be met", text)


@EVERY_CASE
def test_the_headline_and_summary_agree_with_the_table(case):
    frontier, policy = record(case), CASES[case][0].policy
    page = frontier_page.page(frontier)
    table = printed_table(page)
    chosen = table[frontier.chosen + 1]
    assert f"model {frontier.chosen + 1} below. It decides rightly for {chosen['Accuracy']}%" in (
        page.summary
    )
    if case == "one group":
        assert page.headline.startswith("The groups are too small to tell")
        assert "fairer" not in page.summary
        return

    rules = {"Impact ratio": policy.rule}
    if policy.equalised_odds:
        rules |= dict.fromkeys(("True-positive ratio", "False-positive ratio"), 70)
    room = {at: min(row[name] - rules[name] for name in rules) for at, row in table.items()}
    if "is expected to meet" in page.headline:
        assert chosen["Chance"] >= 90
        assert room[frontier.chosen + 1] > 0
        assert ("may still fail" in page.headline) == (case == "hidden group")
    else:
        assert ("unlikely" in page.headline) == (chosen["Chance"] < 25)
        assert f"chance of passing certification is {chosen['Chance']}%" in page.summary.replace(
            "under 0.1", "0.0"
        )
        best = max(row["Chance"] for row in table.values())
        assert (f"has a chance of {best}%" in page.summary) == (best > chosen["Chance"])

    assert f"about {chosen['Impact ratio']}% of the rate" in page.summary
    fairer = [at for at in table if room[at] > room[frontier.chosen + 1]]
    count = re.search(r"Of the (\d+) alternatives listed, (\w+) (?:is|are) fairer", page.summary)
    assert count.groups() == (str(len(table) - 1), str(len(fairer) or "none"))
    named = re.findall(r"model (\d+) \(impact ratio ([\d.]+)%.*?accuracy ([\d.]+)%\)", page.summary)
    for at, ratio, accuracy in named:
        row = table[int(at)]
        assert (row["Impact ratio"], row["Accuracy"]) == (float(ratio), float(accuracy))
    assert len(named) == bool(fairer)
    cheap = [at for at in fairer if table[at]["Accuracy"] > chosen["Accuracy"] - 1.05]
    if "at most one point" in page.summary:
        assert room[int(named[0][0])] == max(room[at] for at in cheap)
    elif fairer:
        assert float(named[0][2]) == max(table[at]["Accuracy"] for at in fairer)


@EVERY_CASE
def test_every_form_gives_the_reason_for_each_alternative(case):
    frontier = record(case)
    sections = frontier_page.page(frontier).sections
    (rows,) = (one.table.rows for one in sections if "passed over" in one.title)
    assert len(rows) == len(frontier.candidates) - 1 >= 3
    for text in forms(frontier):
        assert all(reason.text in text for _, reason in rows)
        assert "reason was not recorded" not in text


def test_a_narrow_terminal_cuts_no_figure():
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(pages.terminal(record("two rules")))
    for section in frontier_page.page(record("two rules")).sections[:2]:
        for row in section.table.rows:
            line = " ".join(c.text + (f" ({c.detail})" if c.detail else "") for c in row)
            assert line in " ".join(console.file.getvalue().split())


def test_each_reason_is_true_of_any_candidates():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(600):
        chance = rng.choice([0.04, 0.5, 0.95, 1]) * rng.random(8) ** rng.choice([0.03, 1])
        accuracy, headroom = rng.integers(70, 76, 8) / 100, rng.normal(0, 3, 8)
        likely = chance >= [0.9, *[0.96] * 7]
        margin, useful = likely & (rng.random(8) < 0.7), rng.random(8) < 0.8
        goal = SimpleNamespace(approval_rate=None)
        review = SimpleNamespace(
            task=SimpleNamespace(labels=np.array([True, False]), goal=goal),
            forecast=SimpleNamespace(chance=chance),
            decisions=np.eye(8, dtype=bool),
            candidates=8,
            can_judge=True,
            accuracy=accuracy,
            headroom=headroom,
            likely_enough=likely,
            has_margin=margin,
            beats_constant=useful.__getitem__,
        )
        chosen, reasons = choice.choose(review)
        truths = {
            "no-better-than-constant": ~useful,
            "low-chance": ~likely & margin[chosen],
            "thin-margin": likely & ~margin,
            "no-fairer": (headroom <= headroom[0]) & margin[0],
            "less-accurate": accuracy <= accuracy[chosen],
            "further-from-rule": headroom < headroom[chosen],
            "less-likely": chance <= chance[chosen],
            "little-gain": (chance > chance[chosen]) & (accuracy < accuracy[chosen]),
        }
        assert sorted([chosen, *reasons]) == list(range(8))
        assert all(truths[reason][place] for place, reason in reasons.items())
        assert {headroom.argmax(), chance.argmax()} <= set(choice.worth_listing(review, chosen))
        seen.update(reasons.values())
    assert seen == set(truths)


def test_an_earlier_record_shows_no_flattering_figure_and_invents_nothing():
    fields = json.loads((Path(__file__).parents[1] / "fixtures/0.2.0/frontier.json").read_text())
    flattered = {"name": "old", "accuracy": 0.987, "bad_rate": 0.0123, "auc": 0.9991}
    fields["in_use"] = [fields["candidates"][0] | flattered]
    frontier = Frontier.from_json(json.dumps(fields))
    terminal, page, table = forms(frontier)
    for text in terminal, page.split("<footer>")[0].split("</style>")[1]:
        assert not re.search(r"(?<![\d.])(98\.7%|1\.2%|0\.999)", text)
        assert "Accuracy and bad rates are not compared" in text
        assert "Not recorded" in text
    old = list(csv.DictReader(io.StringIO(table)))[-1]
    assert (old["model"], old["accuracy"], old["bad_rate"], old["auc"]) == ("old", "", "", "")
    assert "the modeler's root certificate" in page
