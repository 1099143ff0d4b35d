"""The registry and the console, with 20 made-up lenders over three years, and one real one."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

import polars as pl
import pytest

import blindfair as bf
from benchmarks import made_up_years
from blindfair.monitoring.history import MonitoringHistory, MonitoringReport
from blindfair.monitoring.judgement import standing_of
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.console import gate, server
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log
from blindfair_services.site.registry import findings
from blindfair_services.site.registry.entries import AuditEntry, Listing
from tests.system.stored import opened
from tests.system.world import Cohort, World, eventually, people

OUR_WORDS = re.compile("modeler|cohort|schema", re.IGNORECASE)
MARKUP = '<img src=x onerror=alert(1)> & "/../?#'
GREEN = "rgb(23, 102, 63)"


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    lenders = made_up_years.twenty()
    lenders[-1].name, lenders[-1].kind = lenders[-2].name, MARKUP
    with World(tmp_path_factory.mktemp("years")) as world, made_up_years.supervised(world, lenders):
        world.lenders, world.registry = lenders, f"{world.web_url}registry"
        fetch(world.registry)  # on a slow machine, a browser would not wait for the first
        yield world


@pytest.fixture(scope="module")
def real(years):
    """A model that was certified on one table, and is unfair to the people whom it then meets."""
    table = people(200)
    name = "real-loans"
    terms = bf.Terms(
        name=name,
        attributes=[bf.Attribute(name="sex", categories=("Female", "Male"))],
        notice="For a test.",
        decisions=["loans"],
        privacy=bf.Privacy(exact=True),
    )
    years.regulator.propose(terms, modeler="modeler")
    years.modeler.accept(name)
    bf.submit_all(years.regulator.invite(name, table["id"]), table.select("sex").to_dicts())
    years.regulator.load(name, table, id="id", ignore=["repaid"])
    certificate = years.modeler.certify(name, Cohort(name, table, []).fair).certificate
    years.held = years.modeler.certify(name, Cohort(name, table, []).fair, hold=True).certificate
    later = table.with_columns(skill=pl.col("skill") - 4 * (pl.col("sex") == "Female"))
    years.modeler.decide_all(later.drop("sex").with_columns(pl.col("skill").clip(0)), id="id")
    return certificate, years.regulator.audit(
        name, bf.AuditPlan(certificate=certificate.id, exact=True)
    )


def fetch(url):
    with urlopen(url) as response:
        return response.read()


def kind_url(world, lender, suffix=""):
    query = urlencode({"modeler": lender.key, "decision": lender.kind})
    return f"{world.registry}/kind{suffix}?{query}"


def is_green(phone):
    return phone.page.evaluate(
        "green => [...document.querySelectorAll('*')].some(one => "
        "['color', 'fill', 'stroke'].some(part => getComputedStyle(one)[part] == green))",
        GREEN,
    )


def follow(phone, name):
    phone.page.get_by_role("link", name=name).first.click()
    phone.page.wait_for_load_state()


def test_the_public_finds_a_lender_its_standing_and_its_reports(years, phone):
    phone.open(f"{years.registry}/", "Example Bank")
    assert phone.page.locator("section.organisation").count() >= 20
    assert phone.text.count("one of several with this name") == 2 and MARKUP in phone.text
    assert not OUR_WORDS.search(phone.text.replace("Demo modeler", ""))
    phone.page.get_by_role("searchbox").fill("FALLING loans")
    phone.press("Search")
    phone.sees("1 organisation matches")
    phone.check_usable("registry-search")

    follow(phone, "car loans")
    opening = phone.page.locator("main").inner_text()[:250]
    assert re.search(r"(?s)^Falling Finance.*In force.*Rule broken.*break the fairness", opening)
    assert phone.page.locator(".trend .dot").count() == made_up_years.MONTHS
    assert phone.page.locator(".trend .bad .span").count() == 2
    assert not OUR_WORDS.search(phone.text) and not is_green(phone)
    phone.check_usable("registry-broken")

    row = phone.page.locator("tbody tr", has=phone.page.get_by_role("link")).first
    figure = re.search(r"(\d+)%", row.inner_text())[1]
    row.get_by_role("link").click()
    phone.sees(f"“Female” was accepted about {figure}% as often as “Male”")
    female, male = map(float, re.findall(r"(?s)(?:Female|Male)\s+[\d,\s]+?([\d.]+)%", phone.text))
    assert 100 * female / male == pytest.approx(int(figure) + 0.5, abs=0.7)
    assert 44 < int(figure) < 56 and not OUR_WORDS.search(phone.text)
    phone.check_usable("registry-check")
    file = phone.page.get_by_text("signed report").evaluate("link => link.href")
    MonitoringReport.from_json(fetch(file)).verify(years.regulator.root)

    phone.open(years.registry, "Example Bank")
    follow(phone, MARKUP)
    phone.sees("Monthly checks")


def test_only_a_rule_that_holds_is_green(years, phone):
    even, _, marginal, late, *_ = years.lenders
    for lender, finding in [(even, "Rule holds"), (marginal, "Unclear"), (late, "Check overdue")]:
        for url in kind_url(years, lender), f"{years.registry}/{lender.certificates[-1].id}":
            phone.open(url, lender.name)
            assert phone.page.locator(".tags").first.inner_text().split("\n") == [
                "In force",
                finding,
            ]
            assert is_green(phone) == (lender is even)
    phone.open(f"{years.registry}/{even.certificates[0].id}", "Not in force")
    assert not is_green(phone)


def test_certificates_link_to_each_other_and_superseded_is_not_revoked(years, phone):
    first, second, third = years.lenders[9].certificates
    phone.open(f"{years.registry}/{first.id[:8].upper()}/", "it was superseded on")
    assert phone.page.locator(".bad").count() == 0 and "revoked" not in phone.text.lower()
    follow(phone, "The next certificate")
    assert second.id in phone.text
    follow(phone, "The next certificate")
    phone.sees("This certificate is in force until")
    assert third.id in phone.text and not OUR_WORDS.search(phone.text)
    sentences = re.split(r"[.\n]", phone.page.locator(".finding").inner_text())
    assert max(len(sentence.split()) for sentence in sentences) <= 35
    phone.check_usable("registry-certificate")
    follow(phone, "The certificate before")
    assert second.id in phone.text

    listed = f"{years.registry}.json?q={first.id}"
    assert b'"state": "revoked"' not in fetch(listed)
    years.regulator.revoke(first.id, MARKUP)
    assert b'"state": "revoked"' in fetch(listed)
    phone.open(f"{years.registry}/{first.digest}", "it was revoked on")
    assert MARKUP in phone.page.locator(".finding.bad").inner_text()
    phone.open(f"{years.registry}/{third.id}", "This certificate is in force until")
    assert not is_green(phone)  # while the revocation stands
    years.regulator.lift(first.id)
    phone.open(f"{years.registry}/{first.id[:7]}", "Give at least its first 8 characters")


def test_a_held_certificate_is_not_shown_as_in_force_or_as_a_successor(years, real, phone):
    phone.open(f"{years.registry}/{years.held.id}", "is not in use yet")
    assert phone.page.locator(".tags").inner_text() == "Not in use yet"
    phone.open(f"{years.registry}/{real[0].id}", "Demo modeler")
    assert "The next certificate" not in phone.text


def test_the_json_says_what_the_signed_documents_do(years):
    listing = json.loads(fetch(f"{years.registry}.json"))
    entries = {entry["key"]: entry for entry in listing["modelers"]}
    found_offline = []
    for lender in years.lenders[:4]:
        (kind,) = entries[lender.key]["kinds"]
        assert kind["in_force"] == lender.certificates[-1].id
        history = fetch(kind_url(years, lender).replace("/kind", "/history.json"))
        certificate = bf.Certificate.from_json(fetch(f"{years.registry}/{kind['in_force']}.json"))
        worked_out = standing_of(
            MonitoringHistory.from_json(history), years.regulator.root, certificate
        ).model_dump(mode="json")
        for shown in (
            kind["standing"] | {"ratios": worked_out["ratios"]},
            json.loads(fetch(kind_url(years, lender, ".json")))["standing"],
            json.loads(fetch(f"{years.registry}/{certificate.id}/standing.json")),
        ):
            assert shown | {"as_of": None} == worked_out | {"as_of": None}
        found_offline.append(worked_out["finding"])
    assert found_offline == ["holds", "broken", "unclear", "unchecked"]
    for query, names in [
        ("credit overdraft", ["Crédit Ending"]),
        (years.lenders[0].certificates[0].id[:8], ["Example Bank"]),
        ("%25", []),
    ]:
        found = json.loads(fetch(f"{years.registry}.json?{urlencode({'q': query})}"))
        assert [entry["name"] for entry in found["modelers"]] == names


@contextmanager
def serving(regulator):
    """Started on another thread, as Playwright has an event loop running on this one."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        yield thread.submit(stack.enter_context, server.serving(regulator)).result()


@contextmanager
def console(world, phone, credential=None):
    home = credential or world.home("regulator")
    with (
        bf.Regulator(home, world.addresses["regulator"]) as regulator,
        serving(regulator) as link,
    ):
        phone.open(link, "need attention")
        yield link


def last_logged(world):
    event = [one for one in world.regulator.log() if "operator" in one.actor][-1]
    return event.action, event.modeler


def test_an_officer_sees_what_needs_attention_and_acts_on_it(years, real, phone):
    (certificate, audit), paused = real, years.lenders[5]
    years.regulator.challenge(bf.Claim({"income": 9, "skill": 9}, False), "A-1", modeler="modeler")
    report = f"{years.registry}/audit?modeler=modeler&id={audit.report.id}"
    with console(years, phone):
        start = phone.page.url
        topics = {
            section.get_attribute("id"): section.locator("li > b").all_inner_texts()
            for section in phone.page.locator("section").all()
        }
        assert len(topics.pop("unreachable")) == 20
        assert list(topics.items()) == [
            ("broken", ["Falling Finance: car loans"]),
            ("mismatch", ["Demo modeler"]),
            ("audit", ["Demo modeler: real-loans"]),
            ("overdue", ["Late Lending: credit cards"]),
            ("suspended", ["Paused Payday: lender-6-applicants"]),
            ("ending", ["Crédit Ending: overdrafts"]),
        ]
        phone.check_usable("console")

        follow(phone, "Resume the cohort")
        follow(phone, "Cancel")
        follow(phone, "Resume the cohort")
        assert years.regulator.cohort(f"{paused.key}-applicants").state == "suspended"
        phone.press("Resume the cohort")
        phone.sees("need attention")
        assert "Suspended" not in phone.text
        assert last_logged(years) == ("resume cohort", paused.key)

        follow(phone, "Read the report")
        follow(phone, "Publish")
        phone.sees("Its counts are exact")
        for url in report, report.replace("audit?", "audit.json?"):
            with pytest.raises(HTTPError, match="404"):
                fetch(url)
        assert audit.report.id.encode() not in fetch(f"{years.registry}.json")
        phone.press("Publish the report")
        phone.sees("Published on")
        assert last_logged(years) == ("publish report", "modeler")

        phone.open(start, "need attention")
        follow(phone, "Read the cases")
        follow(phone, "does not match the certified model")
        phone.sees("A-1")
        phone.check_usable("console-case")
        follow(phone, "The certificate that")
        follow(phone, "Revoke")
        phone.page.get_by_label("Your reason").fill(" ")
        phone.press("Revoke the certificate")
        phone.sees("Give the reason")
        phone.check_usable("console-confirm")
        phone.page.get_by_label("Your reason").fill("Décisions did not match.")
        phone.press("Revoke the certificate")
        phone.sees("Décisions did not match.")
        assert last_logged(years) == ("revoke", "modeler")
        follow(phone, "Lift the revocation")
        phone.press("Lift the revocation")
        phone.sees("it was revoked on")
        assert last_logged(years) == ("lift revocation", "modeler")
        follow(phone, "Log")
        phone.sees("Lift revocation: Demo modeler")

    phone.open(f"{years.registry}/{certificate.id}", "found a gap")
    follow(phone, "The regulator's audit")
    phone.sees("80% rule does not hold")
    assert not OUR_WORDS.search(phone.text.replace("Demo modeler", ""))
    phone.check_usable("registry-audit")
    assert bf.AuditReport.from_json(fetch(report.replace("audit?", "audit.json?"))) == audit.report

    assert years.regulator.publish(audit.id) == audit.report
    assert [event.action for event in years.regulator.log()].count("publish report") == 1
    for job, modeler in ("nothing", "modeler"), (audit.id, "lender-1"):
        with pytest.raises(bf.InputError, match="no finished audit"):
            years.regulator.publish(job, modeler=modeler)


def test_an_officer_resumes_challenges(years, real, phone):
    certificate, _ = real
    with opened(years, "regulator") as store:
        suspensions = ChallengeSuspensions(store.database, Log(store.database, "modeler"))
        suspensions.suspend(certificate, "A proof failed its check.")
    with console(years, phone):
        follow(phone, "Resume them")
        phone.sees("A proof failed its check.")
        phone.press("Resume the challenges")
        phone.sees("need attention")
        assert "Resume them" not in phone.text
    assert last_logged(years) == ("resume challenges", "modeler")


def test_a_credential_that_can_only_read_cannot_act(years, phone, tmp_path):
    Home(years.home("regulator")).add_operator("reader", tmp_path / "reader.pem", "read")
    certificate = years.lenders[7].certificates[-1]
    with console(years, phone, tmp_path / "reader.pem"):
        start = phone.page.url
        follow(phone, "Organisations")
        follow(phone, "CV screener")
        phone.sees("This system has no certificate")
        phone.page.locator("tbody a").first.click()
        phone.sees("Monthly check of CV screener")
        phone.open(f"{start}registry/{certificate.id}", "read only")
        assert "Revoke" not in phone.text
        phone.open(f"{start}revoke?certificate={certificate.id}", "can only read")
        bf.Credentials(years.home("regulator")).remove("reader")
        phone.open(start, "replaced or removed")


@contextmanager
def other_site(html):
    """A server on another port of this host. Yields its address and the headers that it got."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Set-Cookie", "blindfair-console=planted; Path=/")
            self.end_headers()
            self.wfile.write(html.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}/", seen
        site.shutdown()


def test_no_other_site_reads_the_console_or_acts_through_it(years, phone):
    certificate = years.lenders[8].certificates[-1]
    with console(years, phone) as link:
        start = phone.page.url
        revoke = f"{start}revoke?certificate={certificate.id}"
        phone.open(revoke, "Please confirm")
        token = phone.page.locator("[name=form_token]").input_value()
        (cookie,) = phone.page.context.cookies()
        # It is given the path and the form's token, which it would not have.
        html = (
            f'<iframe src="{start}log"></iframe><form method="post" action="{revoke}">'
            f'<input name="form_token" value="{token}"><input name="reason" value="Forged">'
            "<button>Go</button></form>"
        )
        with other_site(html) as (address, seen):
            other = phone.page.context.new_page()
            other.goto(address)
            assert "What operators did" not in other.frames[1].content()
            reading = "url => fetch(url, {credentials: 'include'}).then(() => true, () => false)"
            assert not other.evaluate(reading, f"{start}registry.json")
            other.get_by_role("button").click()
            other.get_by_text("No other site may use the console").wait_for()
            assert seen and not any(cookie["value"] in headers for headers in seen)
        phone.open(f"{start}log", "What operators did")  # despite the planted cookie
        phone.open(link, "The link has been used")

        def status(method="POST", url=revoke, form_token=token, **changed):
            place = urlsplit(url)
            headers = {
                "Cookie": f"{cookie['name']}={cookie['value']}",
                "Origin": f"http://{place.netloc}",
                "Content-Type": "application/x-www-form-urlencoded",
            } | {name.replace("_", "-"): value for name, value in changed.items()}
            body = urlencode({"form_token": form_token, "reason": "A test."})
            with closing(http.client.HTTPConnection(place.netloc)) as connection:
                given = {name: value for name, value in headers.items() if value}
                connection.request(method, f"{place.path}?{place.query}", body, given)
                response = connection.getresponse()
                assert "frame-ancestors 'none'" in response.getheader("Content-Security-Policy")
                return response.status

        assert status("GET", Host=f"rebound.example:{urlsplit(start).port}", Origin="") == 421
        assert status("GET", url=f"http://{urlsplit(start).netloc}/log") == 403
        assert status("GET", Cookie="") == status("GET", Sec_Fetch_Site="same-site") == 403
        assert status(Origin="") == status(Origin="null") == status(Origin=address[:-1]) == 403
        assert status(form_token="") == status(form_token="é") == 403
        assert status("GET") == 200
        assert json.loads(fetch(f"{years.registry}/{certificate.id}.json"))["ended"] is None
        assert (status(), status()) == (303, 409)
    years.regulator.lift(certificate.id)


def test_a_link_needs_its_whole_token_and_ends(years, monkeypatch):
    with serving(years.regulator) as link:
        for url, headers in (link[:-1], {}), (link, {"Sec-Purpose": "prefetch"}):
            with pytest.raises(HTTPError, match="403"):
                fetch(Request(url, headers=headers))
        assert b"Go on to the console" in fetch(link)
    monkeypatch.setattr(gate, "TOKEN_SECONDS", -1)
    with serving(years.regulator) as link, pytest.raises(HTTPError, match="403"):
        fetch(link)


def test_the_command_opens_a_browser_without_showing_other_users_the_token(years, phone, tmp_path):
    opened = tmp_path / "opened"
    browser = f"sh -c 'echo \"$0\" > {opened}' %s"
    command = [
        sys.executable,
        "-m",
        "blindfair_services",
        "console",
        "--home",
        years.home("regulator"),
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": browser}
    ) as running:
        try:
            link = next(line for line in running.stdout if "token=" in line).strip()
            argument = eventually(lambda: opened.exists() and opened.read_text().strip())
            assert link.startswith("http://127.0.0.1:") and "token" not in argument
            phone.open(argument, "need attention")
        finally:
            running.send_signal(signal.SIGTERM)
    assert not Path(urlsplit(argument).path).exists()


def test_a_published_audit_that_found_a_gap_takes_the_green_away(years):
    listing = Listing.from_json(fetch(f"{years.registry}.json?modeler={years.lenders[0].key}"))
    (modeler,) = listing.modelers
    (kind,) = modeler.kinds

    def tone(days_ago=1, published=listing.as_of, certificate=None, adverse=True):
        audit = AuditEntry(
            id="a",
            title="An audit",
            issued=listing.as_of - timedelta(days=days_ago),
            published=published,
            certificate=certificate,
            system=None,
            headline="A finding",
            adverse=adverse,
        )
        return findings.of_kind(modeler, kind.model_copy(update={"audits": (audit,)})).tone

    assert tone() == tone(400, certificate=kind.in_force) == "unsure"
    assert tone(400) == tone(published=None) == tone(adverse=False) == "good"
