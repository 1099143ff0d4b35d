"""The page in each language, and the questions as the federal form asks them."""

import json
from pathlib import Path

import polars as pl
import pytest

import blindfair as bf
from blindfair.documents import languages
from tests.system.browser.phone import AUDIT, Phone
from tests.system.world import people

PAGE = Path(__file__).parents[3] / "client/web/page"
HISPANIC, RACE = "Are you Hispanic or Latino?", "What is your race?"
BLACK = "Black or African American"


def open_city(world, name, ids):
    world.regulator.propose(bf.local_law_144(name, privacy=bf.Privacy(exact=True)))
    world.modeler.accept(name)
    return world.regulator.invite(name, ids)


def tap(phone, question, label):
    phone.page.get_by_role("group", name=question).get_by_text(label, exact=True).click()


def test_every_language_and_both_steps_count_in_the_same_categories(world, phone):
    table = people(64)
    invitations = open_city(world, "in-four-languages", table["id"])
    bf.submit_all(invitations[4:], [{"sex": "Male", "race/ethnicity": "White"}] * 60)
    browser = phone.page.context.browser

    # Hispanic and Black: first taps the race, then changes the first answer and the language.
    phone.open(invitations[0].link)
    assert RACE not in phone.text and "no person has reviewed" not in phone.text
    tap(phone, "What is your sex?", "Female")
    tap(phone, HISPANIC, "No")
    phone.page.get_by_label(AUDIT).check()
    phone.press("Send my answers")
    phone.sees("Choose one.")
    tap(phone, RACE, BLACK)
    phone.check_usable("city-en")
    tap(phone, HISPANIC, "Yes")
    phone.press("Español")
    phone.press("Enviar mis respuestas")
    phone.sees("Sus respuestas han llegado")

    races = {"es-MX": BLACK, "zh-CN": "Asian", "ar-EG": "Two or More Races"}
    for invitation, (locale, race) in zip(invitations[1:], races.items(), strict=False):
        tag = locale[:2]
        words = languages.shipped("local-law-144", tag)
        phrases = json.loads((PAGE / f"languages/{tag}.json").read_bytes())
        with browser.new_context(viewport=phone.page.viewport_size, locale=locale) as context:
            abroad = Phone(context.new_page())
            abroad.open(invitation.link, words["notice"])
            assert abroad.page.evaluate("document.dir") == ("rtl" if tag == "ar" else "ltr")
            assert phrases["language.unreviewed"] in abroad.text
            assert languages.shipped("notice", tag)["exact"] in abroad.text
            assert abroad.page.locator("main :is(section, form) [lang=en]").count() == 0
            tap(abroad, words["sex"], words["Female"])
            tap(abroad, words["ethnicity"], phrases["form.no"])
            tap(abroad, words["race"], words[race])
            abroad.page.get_by_label(phrases["purpose.audit"]).check()
            abroad.check_usable(f"city-{tag}")
            abroad.press(phrases["form.send"])
            abroad.sees(phrases["submitted.heading"])
            assert abroad.faults == []

    decisions = table.with_columns(chosen=pl.int_range(pl.len()) % 2)
    world.modeler.load_decisions("in-four-languages", decisions, id="id", decision="chosen")
    plan = bf.AuditPlan(exact=True, groupings=[["sex"], ["race/ethnicity"]])
    rows = world.regulator.audit("in-four-languages", plan).report.rows
    counted = {row.group: row.people for row in rows}
    expected = {"Female": 4, "White": 60, "Hispanic or Latino": 1} | dict.fromkeys(
        races.values(), 1
    )
    assert {group: counted[group] for group in expected} == expected


@pytest.mark.parametrize("arrives", [False, True])
def test_a_correction_that_failed_to_send_is_not_shown_as_arrived(world, phone, arrives):
    _, (invitation,) = world.open(["A-1"])
    bf.User(invitation).submit({"sex": "Male"})
    phone.open(invitation.link, "Your answers have arrived")
    phone.press("Change my answers")
    phone.press("Go back without sending")
    phone.sees("Nothing was changed")

    phone.press("Change my answers")
    phone.choose({"sex": "Female"})
    phone.page.route("**/Submit", lambda route: (arrives and route.fetch(), route.abort()), times=1)
    phone.press("Send my answers")
    phone.sees("cannot tell whether this arrived")
    phone.press("Go back without sending")
    phone.sees("Your change may not have arrived")
    assert phone.page.locator(".good").count() == 0

    phone.press("Change my answers")
    phone.answer({"sex": "Female"})
