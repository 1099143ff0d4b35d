"""The receipt's page, as a person who was refused meets it."""

import json
from typing import get_args

import pytest

import blindfair as bf
from blindfair import pages
from blindfair.documents.audit_finding import AuditResult
from blindfair.documents.outside import OutsideResult
from blindfair.receipt.disputed import DisputedReceipt
from blindfair.receipt.link import MAX_RECEIPT_BYTES, make_link
from blindfair.receipt.outcome import Result
from blindfair_services.runtime import pki
from blindfair_services.runtime.home import Home
from blindfair_services.site.page_files import bundled
from tests.client.test_receipt_links import link_of
from tests.system.test_blame import signed_with
from tests.system.test_cases import certify, honest, resigned, swapped

CHECK, MATCHES = "Check this decision", "The decision matches the certified model"


@pytest.fixture(scope="module")
def certified(shared_world):
    shared_world.revive()
    return certify(shared_world)


def tone(phone, headline):
    heading = phone.page.get_by_role("heading", name=headline)
    return phone.page.locator("section.card", has=heading).get_attribute("class").split()[1]


def check(world, phone, receipt, headline):
    """The colour of the result."""
    fields = json.loads(receipt) if isinstance(receipt, str) else receipt.written()
    phone.open(make_link(world.web_url, fields), CHECK)
    phone.press(CHECK)
    return tone(phone, headline)


def choose(phone, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    phone.page.get_by_label("Choose the receipt").set_input_files(file)


def test_a_link_shows_the_decision_and_one_tap_checks_it(world, phone, certified):
    cohort, certificate = certified
    made = world.modeler.decide("Zoë <b>", {"income": 900, "skill": 0}, decision=cohort.name)
    phone.open(made.link.replace("#", "%23") + ").", "Demo modeler said no")
    assert phone.page.url == made.link
    assert all(text in phone.text for text in ["Zoë <b>", "skill: 0", "900", "Look at this"])
    assert phone.posts("Challenge") == []  # mail scanners open links
    assert not any(made.link[-40:] in one.url for one in phone.requests[1:])
    phone.check_usable("receipt")
    phone.press(CHECK)
    assert tone(phone, MATCHES) == "good" and "This result is about Zoë <b>." in phone.text
    phone.check_usable("receipt-matches")
    with phone.page.expect_download() as download:
        phone.page.get_by_text("Save the signed result").click()
    outcome = bf.Outcome.load(download.value.path())
    bf.verify_receipt(made.receipt, certificate, world.regulator.root, outcome)


def test_nothing_is_shown_of_what_a_supervised_modeler_did_not_sign(world, phone, certified):
    receipt = honest(world, certified[0])
    twin = pki.make_signer(pki.make_root("modeler", "Demo modeler")).as_signer()
    home = Home(world.home("modeler"))
    signer = home.key("signer").as_signer()
    uses = [pki.ExtendedKeyUsageOID.CODE_SIGNING]
    no_signer = pki._issue(home.key("root"), signer.key, "x", "modeler", 1, uses).as_signer()
    link = world.modeler.link(receipt)
    inflated = link_of(b" " * MAX_RECEIPT_BYTES + receipt.to_json().encode()).partition("#")[2]
    for forged, reason in [
        (world.modeler.link(receipt.model_copy(update={"subject": "Eve"})), "It was changed"),
        (world.modeler.link(receipt.sign(twin)), "not signed by any organisation"),
        (world.modeler.link(receipt.sign(no_signer)), "It was changed"),
        (link[:-9] + "1", "The link is cut off"),
        (f"{world.web_url}receipt#{inflated}", "too large"),
    ]:
        phone.open(forged, reason)
        assert not any(text in phone.text for text in ["Demo modeler", "Eve", "skill", CHECK])
    phone.check_usable("receipt-unusable")


def test_a_file_in_any_form_and_a_warning_for_another_persons(world, phone, certified):
    cohort, _ = certified
    own, other = honest(world, cohort, 0), honest(world, cohort, 1)
    phone.open(cohort.invitations[0].link, "Check a decision about you")
    link = phone.page.get_by_role("link", name="Check a decision about you").get_attribute("href")
    phone.open(link, "Choose the receipt")
    first = DisputedReceipt.from_written(own.written() | {"version": 1, "kind": "Côte 😀"})
    for name, content in [
        (
            "first.json",
            first.sign(Home(world.home("modeler")).key("signer").as_signer()).to_json().encode(),
        ),
        ("notepad.json", own.to_json().encode("utf-16")),
        ("link.txt", world.modeler.link(own).encode()),
        ("receipt.html", pages.to_html(own).encode()),
    ]:
        choose(phone, name, content)
        phone.sees("That is the reference on your invitation.")
    phone.press(CHECK)
    assert tone(phone, MATCHES) == "good"

    choose(phone, "other.json", other.to_json().encode())
    assert MATCHES not in phone.text
    assert tone(phone, "does not match your invitation") == "bad"
    phone.press(CHECK)
    assert tone(phone, MATCHES) == "plain"
    phone.check_usable("receipt-anothers")
    for content, reason in [(b'{"format": 1}', "not a receipt"), (bytes(9 << 20), "too large")]:
        choose(phone, "photo.jpg", content)
        phone.sees(reason)
        assert other.subject not in phone.text


def test_an_honest_second_application_is_not_red(world, phone, certified):
    cohort, _ = certified
    table = cohort.table.select("id", "repaid")
    sign = {"id": "id", "decision": "repaid", "system": "vendor"}
    first, *_ = world.modeler.sign_decisions(cohort.name, table, **sign)
    again = [{"id": first.subject, "repaid": int(not first.favourable)}]
    (second,) = world.modeler.sign_decisions(cohort.name, again, **sign)
    world.regulator.audit(cohort.name, bf.AuditPlan(system="vendor"))
    assert check(world, phone, first, "counted as you were told it") == "good"
    assert check(world, phone, second, "can be normal") == "plain"
    assert "if you had applied before" in phone.text
    phone.check_usable("receipt-second")


def test_the_page_is_red_only_for_what_is_wrong(world, phone):
    cohort, certificate = certify(world)
    receipt = honest(world, cohort)
    world.kill("modeler")
    assert check(world, phone, receipt, "Demo modeler has not answered yet") == "plain"
    assert "Demo modeler has until" in phone.text
    world.revive()
    phone.press("Check again")
    assert tone(phone, MATCHES) == "good"

    assert check(world, phone, swapped(world, receipt), "does not match") == "bad"
    assert "Demo regulator has kept this receipt" in phone.text
    phone.check_usable("receipt-mismatch")
    extra = resigned(world, receipt, features=receipt.features | {"postcode": "X"})
    undated = signed_with(world, receipt, {"date": "last week"})
    for invalid in extra, undated:
        assert check(world, phone, invalid, "signed a receipt that is not valid") == "bad"
    phone.page.route("**/Challenge", lambda route: route.fulfill(status=413, body="Too large"))
    assert check(world, phone, receipt, "has not been checked yet") == "plain"
    assert "413" not in phone.text and "Too large" not in phone.text
    phone.page.unroute("**/Challenge")
    world.regulator.revoke(certificate.id, "A test.")
    assert check(world, phone, receipt, "has since lost its certificate") == "plain"


def test_reasons_in_the_lenders_words_and_the_rest_in_the_readers_language(world, phone, certified):
    words = {"feature": "skill", "label": "Skill test", "code": "R7", "sentence": "Too few points."}
    labels = {"skill": "Skill test", "income": "Monthly pay"}
    receipt = resigned(world, honest(world, certified[0]), labels=labels, reason_words=[words])
    phone.open(world.modeler.link(receipt), "Too few points. (R7)")
    assert "Skill test: 0" in phone.text and "Monthly pay" in phone.text
    phone.press("العربية")
    phone.press("تحقّق من هذا القرار")
    assert tone(phone, "إيصالًا غير صالح") == "bad"  # the certificate has no such words
    assert phone.page.locator(".untranslated").count() == 0
    assert phone.page.title() == "القرار الخاص بك"
    phone.check_usable("receipt-arabic")


def test_every_result_and_finding_has_its_phrases():
    phrases = json.loads(bundled("wording.json"))
    results = {*get_args(Result), *get_args(OutsideResult)} - {"pending"}  # named by its cause
    needed = {f"result.{one}{part}" for one in results for part in ("", ".means", ".next")}
    assert needed | {f"report.{one}" for one in get_args(AuditResult)} <= phrases.keys()
