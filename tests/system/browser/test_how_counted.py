"""A person asks the page how monitoring counted them."""

import json
from pathlib import Path

import blindfair as bf
from tests.monitoring.test_spot_checks import ACCEPTED, REFUSED, Lender


def test_a_person_sees_how_they_were_counted(world, phone):
    lender = Lender.of(world, questions=1)
    refused, accepted = (str(lender.invitations[row].link) for row in (REFUSED, ACCEPTED))

    def ask(link, expected):
        phone.open(link, "Your answers have arrived")
        phone.page.get_by_text("How was I counted?").click()
        phone.sees("learns the decision about you")
        phone.press("Show how I was counted")
        phone.sees(expected)

    ask(refused, "You have not been counted yet")
    world.regulator.monitor(lender.name)
    ask(refused, "You were counted as refused")
    phone.check_usable("counted")
    with phone.page.expect_download() as download:
        phone.page.get_by_text("Save the signed result").click()
    saved = Path(download.value.path()).read_text()
    bf.SpotCheck.from_json(saved).verify(lender.invitations[0].cohort_address.regulator)
    assert json.loads(saved)["findings"][0]["counted"] == "refused"
    ask(accepted, "Only so many people can ask each month")
