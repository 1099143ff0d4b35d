"""The example site, from application to decision, in Chromium."""

import subprocess
import sys

import pytest

import blindfair as bf
from tests.api.client import serving
from tests.api.conftest import certified_loans
from tests.manual.guides import ROOT


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """Daemons of its own, since the site names no kind of decision."""
    with serving(tmp_path_factory.mktemp("lender")) as world:
        world.loans = certified_loans(world)
        (token := world.folder / "token").write_text(world.api.token)
        program = [sys.executable, "-S", "-I", ROOT / "examples/loan_site.py"]  # with no packages
        port = world.site_address.partition(":")[2]
        arguments = [f"http://{world.api.address}", token, "--port", port]
        with subprocess.Popen([*program, *arguments], stdout=subprocess.PIPE) as site:
            try:
                assert site.stdout.readline()
                yield world
            finally:
                site.terminate()


def apply(phone, lender, years):
    phone.open(f"http://{lender.site_address}/", "Apply for a loan")
    phone.page.get_by_label("Years of work").fill(years)
    phone.page.get_by_label("Your home <b>").select_option("rent")
    phone.check_usable("site-form")
    phone.press("Apply")
    phone.sees("We have your application")


def follow(phone, name):
    phone.page.get_by_role("link", name=name).first.click()


def saved_receipt(phone):
    with phone.page.expect_download() as download:
        follow(phone, "Save your signed receipt")
    return bf.Receipt.from_json(download.value.path().read_bytes())


def test_an_applicant_answers_comes_back_and_learns_why(phone, lender):
    apply(phone, lender, "1")
    phone.check_usable("site-invitation")
    follow(phone, "Answer the questions")
    phone.answer({"sex": "Female"})
    assert phone.page.url.startswith(lender.web_url)
    follow(phone, "Go back to")
    phone.sees("We cannot offer you a loan")
    assert phone.page.get_by_role("listitem").all_inner_texts() == [
        "Too little work",
        "Your <i>housing",
    ]
    phone.check_usable("site-refused")

    receipt = saved_receipt(phone)
    phone.page.reload()
    assert saved_receipt(phone) == receipt
    assert receipt.features == {"skill": "1", "home": "rent"}
    (invitation,) = lender.regulator.invite(lender.loans.name, [receipt.subject])
    assert bf.User(invitation).status().state == "submitted"
    assert bf.User(invitation).challenge(receipt).outcome.result == "matches"


def test_a_faulty_answer_is_corrected_and_no_regulator_is_needed(phone, lender):
    lender.kill("regulator")
    try:
        apply(phone, lender, "9")
        phone.page.request.post(
            f"http://{lender.site_address}/", form={"skill": "nine", "home": "own"}
        )
        follow(phone, "Skip them")
        phone.page.get_by_label("Check this answer").fill("9")
        phone.press("Apply")
        phone.sees("Your loan is approved")
    finally:
        lender.revive()
