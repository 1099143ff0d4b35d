"""Links by email, through a real SMTP server."""

import email
import email.policy
import re
import socket
import ssl
import threading
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

import blindfair as bf
from blindfair.crypto import identity
from blindfair.operators import addresses, pacing
from blindfair_services.local import free_ports
from blindfair_services.runtime import pki
from tests.manual.test_inviting import IDS, invite, write_people

__all__ = ["invite"]


class Postbox:
    def __init__(self):
        self.messages, self.raw, self.hang_up_at = [], [], None
        self.replies = lambda stage, address: None  # in place of "250 OK"

    async def handle_MAIL(self, server, session, envelope, address, options):
        if reply := self.replies("MAIL", address):
            return reply
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if reply := self.replies("RCPT", address):
            return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if reply := self.replies("DATA", *envelope.rcpt_tos):
            return reply
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((*envelope.rcpt_tos, message))
        self.raw.append(envelope.content)
        if len(self.messages) == self.hang_up_at:
            server.transport.abort()
        return "250 OK"

    def refuse(self, address, reply):
        self.replies = lambda *given: reply if given == ("RCPT", address) else None

    @property
    def recipients(self):
        return [to for to, _ in self.messages]

    @property
    def links(self):
        return {to: link for to, one in self.messages for link in links_in(one)}


def links_in(message):
    return re.findall(r"http\S+", message.get_content())


@contextmanager
def smtp_server(**options):
    postbox, (port,) = Postbox(), free_ports(1)
    controller = Controller(postbox, hostname="127.0.0.1", port=port, ready_timeout=60, **options)
    controller.start()
    postbox.address = f"127.0.0.1:{port}"
    try:
        yield postbox
    finally:
        controller.stop()


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    """The seconds of each pause, which takes no time."""
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    monkeypatch.setattr(pacing, "time", clock)
    return pauses


@pytest.fixture
def postbox(invite):
    with smtp_server() as postbox:
        words = f"--table people.csv --email mail --smtp {postbox.address} --from a@b.example"
        postbox.send = lambda more="": invite(f"{words} {more}")
        yield postbox


def write_many(count):
    everyone = [f"p{number}@x.example" for number in range(count)]
    pl.DataFrame({"id": range(count), "mail": everyone}).write_csv("people.csv")
    return everyone


def test_mail_goes_on_after_a_break_and_never_twice(world, invite, postbox):
    given = ["a@x.example", "typo@x.example", "Zoë <c@bücher.example>", "", "e@x.example"]
    write_people(given)
    postbox.refuse("typo@x.example", "550 No such user")
    postbox.hang_up_at = 2
    postbox.send().refused(4, "broke off after 1")
    said = postbox.send("--json")
    expected = {"invited": 5, "sent": 1, "sent_before": 1, "no_address": 1, "put_off": []}
    expected |= {"refused": [IDS[1]], "unsure": [IDS[2]], "replies": ['"550 No such user"']}
    assert (said.code, said.json) == (
        3,
        expected | {"answered": 0, "replaced": 0, "no_first_letter": 0, "untranslated": []},
    )
    assert postbox.recipients == ["a@x.example", "c@xn--bcher-kva.example", "e@x.example"]

    write_people(["A@X.example", "b@x.example", *given[2:]])
    assert postbox.send("--resend-unsure --json").json["sent"] == 2
    assert (postbox.send().code, len(postbox.messages)) == (0, 5)

    invitations = world.regulator.invite(invite.cohort, IDS)
    for to, message in postbox.messages:
        assert links_in(message) == [invitations["abcde".index(to[0])].link]
        assert message["From"] == "a@b.example" and message["Date"]


def test_a_letter_names_the_lender_and_a_deadline(world, invite, postbox):
    write_many(1)
    expires = world.regulator.cohort(invite.cohort).terms.expires.date()
    postbox.send(f"--deadline {expires + timedelta(1)}").refused(2, "deadline")
    postbox.send("--deadline 2020-01-01").refused(2, "deadline")
    day = date.today() + timedelta(14)
    assert postbox.send(f"--deadline {day}").code == postbox.send("--reminder 1").code == 0
    (_, first), (_, second) = postbox.messages
    for message, deadline in ((first, day), (second, expires - timedelta(1))):
        text = " ".join(message.get_content().split())
        assert f"by {deadline.day} {deadline:%B %Y}" in text
        for party in (world.modeler, world.regulator):
            name = identity.name_of(party.root)
            assert name in text and name in message["Subject"]


def test_a_corrected_address_ends_the_link_that_went_astray(blindfair, postbox):
    write_people(["wrong@x.example", "b@x.example", "", "", ""])
    postbox.send()
    write_people(["right@x.example", "b@x.example", "", "", ""])
    assert "1 had gone to another address" in postbox.send("--out all.csv").out
    links = postbox.links
    assert pl.read_csv("all.csv")["link"][0] == links["right@x.example"]
    codes = {to[0]: blindfair("status", link).code for to, link in links.items()}
    assert codes["w"] != 0 and codes["r"] == codes["b"] == 0
    assert postbox.send("--json").json["sent"] == 0


def test_reminders_go_once_each_to_those_who_have_done_nothing(blindfair, invite, postbox):
    everyone = write_many(4)
    postbox.send()
    for to in everyone[:2]:
        assert blindfair("submit --answer sex=Male", postbox.links[to]).code == 0
    blindfair("withdraw", postbox.links[everyone[1]])
    write_many(5)
    said = postbox.send("--reminder 1 --json").json
    assert (said["sent"], said["answered"], said["no_first_letter"]) == (2, 2, 1)
    reminded = [to for to, message in postbox.messages if "Reminder" in message["Subject"]]
    assert reminded == everyone[2:]
    assert postbox.send("--reminder 1 --json").json["sent"] == 0
    assert postbox.send("--reminder 2 --json").json["sent"] == 2

    lost = f"--subject 0 --email p0@x.example --smtp {postbox.address} --from a@b.example"
    before = postbox.links[everyone[0]]
    assert "--again" in invite(lost).out and len(postbox.messages) == 8
    assert invite(f"{lost} --again").code == 0
    assert links_in(postbox.messages[8][1]) == [before]


@pytest.mark.parametrize("stage", ["MAIL", "RCPT", "DATA"])
@pytest.mark.parametrize("code", [421, 451])
def test_a_server_that_takes_four_a_minute_gets_them_all(postbox, slept, stage, code):
    everyone, taken = write_many(13), []

    def limit(now, _):
        if now == stage:
            if sum(at > sum(slept) - 60 for at in taken) >= 4:
                return f"{code} 4.7.0 Slow down"
            taken.append(sum(slept))
        return None

    postbox.replies = limit
    said = postbox.send()
    assert said.code == 0 and "Slow down" in said.err
    assert sorted(postbox.recipients) == sorted(everyone) and sum(slept) < 600


def test_one_full_mailbox_holds_up_nobody(postbox):
    everyone = write_many(4)
    postbox.refuse(everyone[0], "452 4.2.2 Mailbox full")
    said = postbox.send()
    assert said.code == 3 and "Mailbox full" in said.out and "refused" not in said.out
    assert postbox.recipients == everyone[1:]


@pytest.mark.parametrize(
    ("reply", "code"),
    [("550 5.4.5 Daily quota", 3), ("550 5.1.8 Daily quota", 3), ("452 Daily quota", 4)],
)
def test_a_quota_stops_the_run_with_the_servers_words(postbox, slept, reply, code):
    everyone = write_many(30)
    postbox.replies = lambda stage, _: reply if stage == "DATA" and postbox.messages[4:] else None
    said = postbox.send()
    assert said.code == code and "Daily quota" in said.err.splitlines()[-1] and sum(slept) < 1000
    postbox.replies = lambda *_: None
    assert postbox.send().code == 0 and postbox.recipients == everyone


def test_many_wrong_addresses_in_a_row_are_no_quota(postbox, slept):
    everyone = write_many(21)
    postbox.replies = lambda _, to: "550 5.1.1 Unknown" if to in everyone[:20] else None
    assert len(postbox.send("--per-minute 30 --json").json["refused"]) == 20
    assert postbox.recipients == everyone[20:] and slept == [2] * 20


def test_a_greeting_of_421_is_waited_for_and_quoted(invite):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def greet():
            while True:
                with listener.accept()[0] as connection:
                    if done.is_set():
                        return
                    connection.sendall(b"421 Too many \x1b connections\r\n")

        done, greeter = threading.Event(), threading.Thread(target=greet)
        greeter.start()
        server = f"127.0.0.1:{listener.getsockname()[1]}"
        said = invite(f"--subject A --email a@x.example --smtp {server} --from a@b.example")
        done.set()
        socket.create_connection(listener.getsockname()).close()
        greeter.join()
    assert said.code == 3 and '"421 Too many   connections"' in said.out


@pytest.mark.parametrize(
    "bad",
    [
        *("a@x.example\nBcc: b@x.example", "a@x.example, b@x.example", "a b@x.example", "none"),
        *("a@", "@x.example", "a@x..example", "a@x.example>", "<a@x.example", "(" * 399, '"'),
        *("a@x.example; b@x.example", "a@x.example b@x.example", "a@b@x.example", "group:;"),
    ],
)
def test_what_is_not_one_address_is_refused(bad):
    with pytest.raises(bf.InputError, match="Row 2"):
        addresses.recipients(["a@x.example", bad])


def test_one_bad_address_stops_all_mail(postbox):
    write_people(["a@x.example"] * 4 + ["none"])
    postbox.send().refused(2, "Row 5")
    assert postbox.messages == []


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ('"a b"@x.example', '"a b"@x.example'),
        ('"a@b"@x.example', '"a@b"@x.example'),
        ("o'a+b@x.example", "o'a+b@x.example"),
        ("a@[192.0.2.1]", "a@[192.0.2.1]"),
        ("<a@x.example>", "a@x.example"),
        ("a@x.example (at work)", "a@x.example"),
        ('"B, A" <a@x.example>', "a@x.example"),
        ("A. B <a@x.example>", "a@x.example"),
        ('"a@x.example" <a@x.example>', "a@x.example"),
        ("डाक@उदाहरण.example", "डाक@xn--p1b6ci4b4b3a.example"),
    ],
)
def test_valid_addresses_are_taken(given, address):
    assert addresses.recipients([given]) == [address]


def test_each_letter_is_in_its_persons_language(postbox):
    everyone = write_many(7)
    spoken = ["es_MX", "Chinese", "ar", "", "fr", "pl", "es-MEX"]
    table = pl.read_csv("people.csv")
    table.with_columns(speaks=pl.Series(spoken)).write_csv("people.csv")
    postbox.send("--language speaks").refused(2, "Row 7: 'es-MEX'")
    assert postbox.messages == []

    table[:6].with_columns(speaks=pl.Series(spoken[:6])).write_csv("people.csv")
    Path("fr.txt").write_text("Quelques questions\nRépondez ici : {link}", "utf-8")
    words = "--language speaks --translation fr=fr.txt"
    postbox.send(f"{words} --out fr.txt").refused(2, "fr.txt")
    assert "does not come in 'pl'" in postbox.send(words).out
    letters = [message for _, message in postbox.messages]
    assert [one["Content-Language"] for one in letters] == ["es", "zh", "ar", "en", "fr", None]
    expected = ["ha revisado", "未经人工审校", "ولم يراجع", "voluntary", "Répondez", "voluntary"]
    assert all(text in one.get_content() for text, one in zip(expected, letters, strict=True))
    assert {bf.User(postbox.links[to]).status().state for to in everyone[:6]} == {"invited"}
    postbox.send(f"{words} --reminder 1")
    assert postbox.messages[6][1]["Subject"].strip() == f"Recordatorio: {letters[0]['Subject']}"


def test_a_letter_of_ones_own_is_never_swapped_for_the_usual_translation():
    assert bf.Letter(sender="a@b.example", text="Ours: {link}").language_for("es") is None
    with pytest.raises(bf.InputError, match="the es text needs"):
        bf.Letter(sender="a@b.example", translations={"es": ("Hola", "Sin enlace")})


@pytest.mark.parametrize("words", ["Plain words. ", "Wörter für alle. ", "没有空格", "x"])
def test_lines_keep_to_the_standards_lengths(words):
    link = "https://authority.example/#" + "a-" * 60
    letter = bf.Letter(
        sender="a@b.example", subject=(words * 20)[:100].strip(), text=words * 1200 + "\n{link}"
    )
    raw = letter.message("c@d.example", False, link=link).as_bytes()
    assert raw.isascii()
    assert all(len(line) <= 78 or line == link.encode() for line in raw.split(b"\r\n"))
    assert links_in(email.message_from_bytes(raw, policy=email.policy.default)) == [link]


@pytest.mark.parametrize("without", ["PLAIN", "LOGIN"])
def test_a_letter_of_ones_own_goes_over_tls_with_a_login(invite, monkeypatch, without):
    Path("tls.pem").write_bytes(pki.make_daemon(pki.make_root("regulator", "Mail")).to_pem())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("tls.pem")
    Path("letter.txt").write_text("Subject: Grüße\r\n\r\nFür {id}:\r\n{link}\r\n", "utf-8-sig")

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == "richtig ß".encode(), handled=False)

    options = {"authenticator": check, "auth_exclude_mechanism": [without]}
    with smtp_server(tls_context=tls, require_starttls=True, **options) as postbox:
        words = f"--subject {{link}} --email a@x.example --smtp smtp://me@{postbox.address}"
        more = ("--message", "letter.txt", "--from", "Amt für Prüfung <amt@x.example>")
        for wrong in ("wrong", "falsch ß"):
            monkeypatch.setenv("BLINDFAIR_SMTP_PASSWORD", wrong)
            invite(words, *more).refused(3, "refused the user or password")
        monkeypatch.setenv("BLINDFAIR_SMTP_PASSWORD", "richtig ß")
        assert "http" not in invite(words, *more).out

        monkeypatch.setattr(bf.MailServer, "is_local", False)
        invite(words.replace("a@x", "b@x"), *more).refused(2, "only on the regulator's own machine")
        with pytest.raises(bf.RefusedError, match="not trusted"):
            bf.MailServer.parse(postbox.address).connect()
    ((_, message),) = postbox.messages
    assert (message["Subject"], message["From"]) == ("Grüße", more[-1])
    assert message.get_content().startswith("Für {link}:\r\nhttp://")

    with smtp_server() as postbox, pytest.raises(bf.RefusedError, match="offers no TLS"):
        bf.MailServer.parse(postbox.address).connect()
