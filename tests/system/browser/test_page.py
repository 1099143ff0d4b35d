"""Chromium, against real daemons."""

import base64
import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import blindfair as bf
from blindfair.documents.page_host import PageHost
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection
from blindfair_services.cli import page as page_commands
from tests.system.browser.forgeries import FORGED_REPLIES, Forger
from tests.system.browser.phone import AUDIT, TRAINING
from tests.system.world import SEX, eventually, people, soon

RACE = bf.Attribute(name="race", categories=("Asian", "Black", "White", "Two or more"))
DECLINE = "Prefer not to say"
UNTRUSTED = "did not come from the organisation"


def one_link(world, **terms):
    name, (invitation,) = world.open(["A-1"], **terms)
    return name, invitation.link


def test_the_whole_life_of_an_answer(world, phone):
    name, link = one_link(world)
    user = bf.User(link)
    phone.open(link)
    assert phone.page.url == world.web_url
    assert "Demo regulator is asking" in phone.text and "Demo modeler" in phone.text
    assert "ε" not in phone.text and "verdict" not in phone.text
    assert phone.page.locator("input:checked").count() == 0
    loaded = sum(request.sizes()["responseBodySize"] for request in phone.requests)
    assert 20_000 < loaded < 60_000  # compressed, with the notice in four languages
    assert "cannot see your answers" in phone.text and "backups" not in phone.text

    phone.press("Send my answers")
    phone.sees("Choose one.")
    phone.page.get_by_text("How your answers are used").click()
    phone.page.get_by_text("Technical details").click()
    assert "The total is ε = 6" in phone.text
    assert all(line in phone.text for line in user.notice.splitlines()[:-2])
    assert user.notice.split()[-1] in phone.text  # the modeler's fingerprint
    phone.check_usable("form")
    phone.choose({"sex": "Female"}, purposes=())
    phone.press("Send my answers")
    assert "Tick at least one" in phone.text and phone.posts("Submit") == []

    phone.answer({"sex": "Female"}, [AUDIT, TRAINING])
    assert user.status().purposes == ("training", "audit")
    phone.open(link, "Your answers have arrived")
    assert "Help build" in phone.text and "Test whether" not in phone.text
    phone.check_usable("submitted")
    phone.press("Change my answers")
    phone.answer({"sex": DECLINE})
    assert user.status().purposes == ("audit",)
    eventually(lambda: world.modeler.cohort(name).submissions == 1)

    phone.press("Withdraw my answers")
    phone.press("No, keep them")
    phone.press("Withdraw my answers")
    phone.press("Yes, erase them")
    phone.sees("Both halves are erased")
    assert world.modeler.cohort(name).submissions == world.regulator.cohort(name).submissions == 0
    phone.open(link, "Your answers are withdrawn")
    phone.press("Answer again")
    phone.answer({"sex": "Male"})
    assert user.status().state == "submitted"

    assert all(request.url.startswith(world.web_url) for request in phone.requests)
    stored = phone.page.context.storage_state(indexed_db=True)
    assert stored == {"cookies": [], "origins": []}
    assert phone.page.evaluate("sessionStorage.length") == 0
    phone.page.reload()
    phone.sees("Please use your own link")


def test_an_exact_audit_counts_what_was_tapped_and_no_request_shows_it(world, phone):
    tapped = [
        ({"sex": "Female", "race": "Two or more"}, [AUDIT]),
        ({"sex": "Male", "race": "White"}, [AUDIT, TRAINING]),
        ({"sex": "Female", "race": DECLINE}, [AUDIT]),
        ({"sex": "Male", "race": "Asian"}, [TRAINING]),  # not for audits
    ]
    table = people(60 + len(tapped))
    terms = {"attributes": (SEX, RACE), "privacy": bf.Privacy(exact=True)}
    name, invitations = world.open(table["id"], **terms)
    bf.submit_all(invitations[4:], [{"sex": "Male", "race": "Black"}] * 60)
    phone.open(invitations[0].link)
    assert phone.text.count("Warning:") == 3
    phone.answer({"sex": "Male", "race": "Asian"})  # corrected below
    phone.press("Change my answers")
    for invitation, (answers, purposes) in zip(invitations, tapped, strict=False):
        if invitation is not invitations[0]:
            phone.page.goto(invitation.link)  # in the same tab, which loads no new page
            phone.sees("Send my answers")
        phone.answer(answers, purposes)

    decisions = table.with_columns(chosen=pl.int_range(pl.len()) % 2)
    world.modeler.load_decisions(name, decisions, id="id", decision="chosen")
    plan = bf.AuditPlan(exact=True, groupings=[["sex"], ["race"]])
    counted = {row.group: row.people for row in world.regulator.audit(name, plan).report.rows}
    expected = {"Female": 2, "Male": 61, "Asian": 0, "Black": 60, "White": 1, "Two or more": 1}
    assert {group: counted[group] for group in expected} == expected

    uploads = phone.posts("Submit")
    assert len(set(uploads)) == len(uploads) > 4 and len(set(map(len, uploads))) == 1
    sent = b"".join(
        f"{request.url} {request.all_headers()}".encode() + (request.post_data_buffer or b"")
        for request in phone.requests
    )
    # Not "Male": four letters would turn up by chance.
    secrets = [text.encode() for text in ("Female", *RACE.categories, "purposes")]
    for one in invitations[:4]:
        secrets += [one.token, one.handle, one.link[-40:].encode(), base64.b64encode(one.token)]
    assert [secret for secret in secrets if secret in sent] == []


def test_a_large_budget_is_shown_with_an_exact_cohorts_warnings(world, phone):
    _, link = one_link(world, privacy=bf.Privacy(epsilon=100), max_attempts=1000)
    phone.open(link)
    assert phone.text.count("Warning:") == 3 and "nearly every time" in phone.text
    phone.check_usable("large-budget")


def test_a_keyboard_is_enough(world, phone):
    _, link = one_link(world, purposes=["audit"])
    phone.page.emulate_media(color_scheme="dark")
    phone.open(link)
    assert "computer model" not in phone.text
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "Tab", "Space", "Tab", "Enter"):
        phone.page.keyboard.press(key)
    phone.sees("Your answers have arrived")
    assert phone.page.evaluate("document.activeElement.textContent") == "Your answers have arrived"
    for key in ("Tab", "Tab", "Enter"):
        phone.page.keyboard.press(key)
    phone.check_usable("withdrawing")
    for key in ("Tab", "Enter"):
        phone.page.keyboard.press(key)
    phone.sees("Your answers are withdrawn")


def test_links_that_cannot_work_say_why(world, phone):
    _, link = one_link(world)

    def altered(place):
        return link[:place] + ("B" if link[place] == "A" else "A") + link[place + 1 :]

    phone.open(link[:-5], "The link is cut off")
    phone.check_usable("cut-off")
    phone.open(altered(-70), "The link is not valid")  # the digest
    phone.open(altered(-10), "The link is not valid")  # the token
    phone.open(link.replace("#", "?utm_source=mail#"))


def test_an_invitation_that_ends_says_so(own_world, phone):
    _, link = one_link(own_world, expires=soon())
    phone.open(link, "A few voluntary questions")
    phone.choose({"sex": "Male"})
    own_world.advance(minutes=10)
    assert bf.User(link).status().state == "expired"
    phone.press("Send my answers")
    phone.sees("This invitation has ended")
    phone.open(link, "This invitation has ended")


def test_a_bad_connection_and_a_double_tap_lose_nothing_and_count_once(world, phone):
    name, link = one_link(world)
    page = phone.page
    page.route("**/GetStatus", lambda route: route.abort(), times=1)
    phone.open(link, "The connection was lost")
    phone.press("Try again")
    phone.choose({"sex": "Female"})

    page.route("**/Submit", lambda route: (route.fetch(), route.abort()), times=1)
    phone.press("Send my answers")
    phone.sees("cannot tell whether this arrived")
    assert page.get_by_label("Female").is_checked()
    phone.check_usable("lost")
    page.route("**/Submit", lambda route: route.fulfill(status=429), times=1)
    phone.press("Send my answers")
    phone.sees("The service is busy")
    page.route("**/Submit", lambda route: route.fulfill(status=409), times=1)  # as after a restart
    phone.press("Send my answers")
    phone.sees("Your answers have arrived")
    assert world.regulator.cohort(name).submissions == 1

    (other,) = world.regulator.invite(name, ["A-2"])
    phone.open(other.link)
    phone.requests.clear()
    phone.choose({"sex": "Male"})
    phone.button("Send my answers").evaluate("button => { button.click(); button.click() }")
    phone.sees("Your answers have arrived")
    assert len(phone.posts("Submit")) == 1
    phone.press("Withdraw my answers")
    phone.button("Yes, erase them").dispatch_event("click", {"detail": 2})
    phone.press("No, keep them")
    phone.sees("Your answers have arrived")
    eventually(lambda: world.modeler.cohort(name).submissions == 2)


def test_the_regulators_text_stays_text(world, phone):
    markup = "<img src=x onerror=alert(1)></script>{regulator} &amp; $& \u202e"
    categories = ("<b>bold</b>", DECLINE.upper() + "!", "x" * 200)
    attribute = bf.Attribute(name="__proto__", categories=categories)
    _, link = one_link(world, notice=f"{markup}\n{'w' * 300} 😀", attributes=[attribute])
    phone.open(link)
    assert markup in phone.text and phone.page.locator("main img, main b").count() == 0
    phone.check_usable("hostile")
    phone.answer({"__proto__": "<b>bold</b>"})


def test_the_registry_lists_the_model(world, phone):
    cohort = world.cohort(people(100))
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    phone.open(cohort.invitations[0].link)
    registry = phone.page.get_by_role("link", name="See the certified models").get_attribute("href")
    entry = phone.page.locator("li", has_text=cohort.name)
    phone.open(registry, cohort.name)
    assert "In force" in entry.inner_text()
    world.regulator.revoke(certificate.id, "<b>A mistake</b>")
    phone.open(registry, cohort.name)
    assert "Revoked" in entry.inner_text()
    phone.check_usable("registry")
    entry.get_by_role("link").first.click()
    phone.page.get_by_role("link", name=certificate.id[:8]).click()
    phone.sees("<b>A mistake</b>")


def test_forgeries_show_no_notice(world, phone):
    forger = Forger(world, one_link(world)[1])

    def serve(briefing):
        phone.page.route("**/cohorts/*", lambda route: route.fulfill(body=briefing.to_json()))

    for link, briefing in forger.briefings().values():
        serve(briefing)
        phone.open(link, UNTRUSTED)
        assert "For a test" not in phone.text
    assert phone.posts("GetStatus") == []

    serve(forger.briefing_with_our_key())
    for forgery in (None, *FORGED_REPLIES):

        def reply(route, _request, forgery=forgery):
            route.fulfill(body=forger.reply(forgery, route.request.post_data_buffer))

        phone.page.route("**/GetStatus", reply, times=1)
        phone.open(str(forger.link), UNTRUSTED if forgery else "Your answers are withdrawn")


@contextmanager
def static_host(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_third_party_hosts_a_translated_page(world, phone, tmp_path):
    wording = tmp_path / "he.json"
    phrases = {"language": "he", "direction": "rtl", "form.send": "שליחה"}
    wording.write_text(json.dumps(phrases, ensure_ascii=False), "utf-8-sig")
    roots = [world.home(party) / f"{party}.pem" for party in ("modeler", "regulator")]
    page_commands.export(tmp_path / "www/fair", roots, world.web_url, wording)
    with static_host(tmp_path / "www") as url:
        _, link = one_link(world, page_host=PageHost(name="Civic Trust", url=f"{url}fair"))
        assert link.startswith(f"{url}fair/#")
        phone.open(link)
        phone.page.get_by_text("How your answers are used").click()
        phone.sees("you also rely on Civic Trust")
        phone.press("עברית")
        phone.sees("שליחה")
        assert phone.page.evaluate("[document.dir, document.documentElement.lang]") == ["rtl", "he"]
        phone.choose({"sex": "Male"})
        phone.press("שליחה")
        phone.sees("Your answers have arrived")
        assert bf.User(link).status().state == "submitted"

        phone.open(link.replace(f"{url}fair/", world.web_url), "not the one that the invitation")
        unnamed = Link.parse(one_link(world)[1])
        phone.open(str(unnamed).replace(world.web_url, f"{url}fair/"), "not the one that the")

        twin_link, briefing = Forger(world, link).cohort_with_a_twin_modeler()
        page = Link.parse(twin_link).cohort_address
        briefing.verify(page.digest)
        phone.page.route(f"**/{page.digest.hex()}", lambda to: to.fulfill(body=briefing.to_json()))
        phone.open(twin_link, UNTRUSTED)
        in_python = WebConnection(page)
        assert in_python._site.pin
        in_python._fetch = lambda url: briefing.to_json()
        with pytest.raises(bf.VerificationError, match="other parties"):
            assert in_python.briefing

        (tmp_path / "www/frame.html").write_text(f'<iframe src="{link}"></iframe>')
        phone.page.goto(f"{url}frame.html")
        phone.page.frame_locator("iframe").get_by_text("not opened in a safe way").wait_for()
