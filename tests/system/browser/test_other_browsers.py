"""One person's whole journey in each of the other two engines."""

import pytest

import blindfair as bf
from tests.system.browser import webdriver
from tests.system.browser.phone import AUDIT
from tests.system.world import eventually


@pytest.mark.parametrize("engine", [webdriver.firefox, webdriver.webkit])
def test_answering_and_checking_a_decision(world, engine, tmp_path):
    name, (invitation,) = world.open(["Zoë"])
    offer = [{"id": "Zoë", "offer": 0}]
    (receipt,) = world.modeler.sign_decisions(name, offer, id="id", decision="offer", system="CV")
    with engine(tmp_path) as browser:
        browser.open(invitation.link)
        browser.press("Male", "label")
        browser.press(AUDIT, "label")
        browser.press("Send my answers")
        browser.sees("Your answers have arrived")
        user = bf.User(invitation)
        eventually(lambda: not user.status().pending)
        assert user.status().state == "submitted"  # so the modeler's share opened

        browser.open(world.modeler.link(receipt))
        browser.sees("Zoë")
        browser.press("Check this decision")
        browser.sees("No report has counted this decision")
