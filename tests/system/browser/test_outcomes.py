"""The page is red only for what is wrong."""

from blindfair.receipt.disputed import read_disputed
from tests.system.test_blame import signed_with
from tests.system.test_cases import certify, honest, resigned


def test_an_unreachable_lender_is_not_red_and_an_invalid_receipt_is(world, phone):
    def check(receipt, headline):
        phone.page.get_by_label("Or paste").fill(receipt.to_json())
        phone.press("Check my receipt")
        card = phone.page.locator("section.card", has_text=headline)
        return card.get_attribute("class").removeprefix("card ")

    cohort, certificate = certify(world)
    receipt = honest(world, cohort, prove=False)
    phone.open(cohort.invitations[0].link)
    phone.page.get_by_text("Check a decision about you").click()
    world.kill("modeler")
    assert check(receipt, "Demo modeler could not be reached") == "plain"
    assert "Demo modeler has until" in phone.text
    phone.check_usable("unreachable")
    world.revive()
    phone.press("Try again")
    phone.page.locator("section.good", has_text="matches the certified model").wait_for()

    extra = resigned(world, receipt, features=receipt.features | {"postcode": "X"})
    assert check(extra, "signed a receipt that is not valid") == "bad"
    phone.check_usable("invalid")
    undated = read_disputed(signed_with(world, receipt, {"date": "last week"}))
    assert check(undated, "signed this about your receipt") == "bad"
    phone.check_usable("unreadable")
    world.regulator.revoke(certificate.id, "A test.")
    assert check(receipt, "its certificate was revoked later") == "plain"
    phone.check_usable("revoked")
