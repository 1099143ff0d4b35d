"""Decisions and answers in the forms in which an employer already has them."""

import polars as pl
import pytest

import blindfair as bf
from blindfair.documents.spellings import answers_by_key
from blindfair.templates import local_law_144
from tests.system.world import SEX

ATTRIBUTES = local_law_144("hiring").attributes
RACES = ATTRIBUTES[1].categories
USA = " (United States of America)"
EXPORTED = {
    f"Hispanic or Latino{USA}": "Hispanic or Latino",
    f"White (Not Hispanic or Latino){USA}": "White",
    f"American Indian or Alaska Native (Not Hispanic or Latino){USA}": RACES[5],
    "American Indian or Alaskan Native": RACES[5],
    f"Two or More Races{USA}": "Two or More Races",
    "Not declared": None,
    "Decline To Self Identify": None,
    f"I do not wish to answer{USA}": None,
}
EXACT = bf.Privacy(exact=True)


def test_classes_and_exported_answers_are_counted_as_they_read(daemons):
    table = pl.DataFrame(
        {
            "id": [f"applicant-{row}" for row in range(240)],
            "race/ethnicity": [*EXPORTED] * 30,
            "meant": [*EXPORTED.values()] * 30,
            "tier": ["High", "Medium", "Low", "high", "Low", "Low", "Medium"] * 34 + ["Low"] * 2,
        }
    )
    name, invitations = daemons.open(table["id"], ATTRIBUTES[1:], privacy=EXACT)
    bf.submit_all(invitations, table.select("race/ethnicity").iter_rows(named=True))
    columns = {"id": "id", "decision": "tier"}
    both = daemons.modeler.load_decisions(name, table, **columns, selected=["high", "Medium"])
    assert both.unfavourable == ("Low",)
    daemons.modeler.load_decisions(name, table, **columns, selected="High")
    report = daemons.regulator.audit(name, bf.AuditPlan(exact=True)).report

    for row in report.rows:
        tiers = table.filter(meant=row.group)["tier"].str.to_lowercase()
        assert (row.people, row.selected) == (len(tiers), (tiers == "high").sum())
    assert report.tables[0].unknown == 90
    assert report.source.unfavourable == ("Low", "Medium")
    assert report.answers_from == "records"

    for tiers, selected, message in [
        (["High", "Medium", "Low"], None, "one or more, but not all, of 'High', 'Low', 'Medium'"),
        (["High", "Medium", "Low"], "Top", "one or more"),
        (["High", "Medium", "Low"], ["High", "Top"], "one or more"),
        (["High", "Low"], ["High", "Low"], "not all"),
        (["High", "Low", "N/A"], "High", "Row 3 .* holds no decision"),
        (["High", "Medium", "Low", None], "High", "Row 4 .* is blank"),
        (list("abcdefghijklm"), "a", "13 different values"),
    ]:
        faulty = table.head(len(tiers)).with_columns(tier=pl.Series(tiers))
        with pytest.raises(bf.InputError, match=message):
            daemons.modeler.load_decisions(name, faulty, **columns, selected=selected)


def test_a_report_knows_whether_anyone_held_the_answers(daemons):
    table = pl.DataFrame({"id": ["a", "b", "c"], "hired": [1, 0, 1]})
    name, invitations = daemons.open(table["id"], [SEX])
    daemons.modeler.load_decisions(name, table, id="id", decision="hired")
    for invitation in invitations[:2]:
        bf.User(invitation).submit({"sex": "Female"})
    plan = bf.AuditPlan(budget=0.1)
    assert daemons.regulator.audit(name, plan).report.answers_from == "people"
    bf.submit_all(invitations[2:], [{"sex": "Male"}])
    assert daemons.regulator.audit(name, plan).report.answers_from == "records"


@pytest.mark.parametrize(
    "text",
    [
        "not hispanic or latino",
        "hispanic or latino (not hispanic or latino)",
        "white (united kingdom)",
        "white, asian",
        "other",
        "declined offer",
    ],
)
def test_no_answer_is_guessed(text):
    assert text not in answers_by_key(RACES)


def test_a_cohorts_own_names_come_first():
    answers = answers_by_key(["Unknown", "White", f"White{USA}"])
    assert [answers[text.lower()] for text in ("Unknown", "White", f"White{USA}")] == [1, 2, 3]
    two = ["Native American or Alaska Native", "American Indian or Alaska Native"]
    assert "american indian or alaskan native" not in answers_by_key(two)
