"""Links from the command line: in a table, as QR codes, and through a real SMTP server."""

import email
import email.policy
import json
import re
import ssl
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
import zxingcpp
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from PIL import Image

import blindfair as bf
from blindfair_services.local import free_ports
from blindfair_services.runtime import pki
from blindfair_services.site.page_files import page_files

IDS = ["007", "=1+1", "../é/ü", "A", "a"]


class Postbox:
    def __init__(self):
        self.messages, self.unknown, self.hang_up_at = [], set(), None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((*envelope.rcpt_tos, message))
        if len(self.messages) == self.hang_up_at:
            server.transport.abort()
        return "250 OK"

    @property
    def recipients(self):
        return [to for to, _ in self.messages]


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


@pytest.fixture
def invite(world, blindfair):
    name, _ = world.open([])

    def run(words, *more):
        return blindfair(f"invite {name} {words} --home", world.home("regulator"), *more)

    run.cohort = name
    return run


def write_people(addresses):
    pl.DataFrame({"id": IDS, "mail": addresses}).write_csv("people.csv")


def test_links_and_qr_codes_work_wherever_invitations_do(world, blindfair, invite):
    pl.DataFrame({"id": IDS, "sex": ["Female"] * 5}).write_csv("people.csv")
    assert invite("--table people.csv --out all.csv --qr codes").err == ""
    table = pl.read_csv("all.csv", infer_schema=False)
    assert table.columns == ["id", "invitation", "link", "qr"] and table["id"][1] == "'=1+1"
    assert len({name.lower() for name in table["qr"]}) == len(list(Path("codes").iterdir())) == 5
    for link, name in table.select("link", "qr").rows():
        assert len(link) < 160
        assert zxingcpp.read_barcode(Image.open(Path("codes", name)).convert("L")).text == link
    for file in ("all.csv", Path("codes", name)):
        assert Path(file).stat().st_mode & 0o077 == 0

    link = invite("--subject 007 --link").out.strip()
    assert link == table["link"][0] == invite("--subject 007 --json").json["link"]
    assert invite("--subject 007").out.strip() == table["invitation"][0]
    assert invite("--subject 007 --link --out link.txt --qr one.svg").code == 0
    assert "For a test." in blindfair("notice", link).out
    assert blindfair("submit --answer sex=Male", link).code == 0
    assert blindfair("status link.txt").out.startswith("Submitted")
    assert blindfair("withdraw", link).out.startswith("Withdrawn")
    table.select("link").write_csv("links.csv")
    assert blindfair("submit links.csv --table people.csv --json").json == {"submitted": 5}

    for broken in (link[:-1], link.removeprefix("http://"), link.replace("http", "ftp")):
        said = blindfair("status", broken)
        assert said.code == 2 and link[-30:-1] not in said.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--table people.csv --out x.csv --link", "goes with --subject"),
        ("--table people.csv --qr x.png", "a folder with --table"),
        ("--table people.csv --out people.csv", "overwrite the input"),
        ("--subject A --separator ;", "only to a table"),
        ("--table people.csv --out x.csv --email mail", "all of --email"),
        ("--subject A --email a@b.example --from c@d.example --smtp smtp://u:p@127.0.0.1", "URL"),
        ("--subject A --email a@b.example --from nobody --smtp 127.0.0.1:1", "the sender"),
    ],
)
def test_options_that_do_not_fit_are_refused(invite, words, cause):
    write_people([""] * 5)
    invite(words).refused(2, cause)
    assert [path.name for path in Path().iterdir()] == ["people.csv"]


def test_mail_goes_on_after_a_break_and_never_twice(world, invite):
    addresses = ["a@x.example", "typo@x.example", "Zoë <c@bücher.example>", "", "e@x.example"]
    write_people(addresses)
    with smtp_server() as postbox:

        def send(*more):
            words = f"--table people.csv --email mail --smtp {postbox.address} --json --from"
            return invite(f"{words} office@authority.example", *more)

        postbox.unknown, postbox.hang_up_at = {"typo@x.example"}, 2
        send().refused(4, "broke off after 1")
        said = send()
        counts = {"invited": 5, "sent": 1, "sent_before": 1, "no_address": 1}
        assert (said.code, said.json) == (3, counts | {"refused": [IDS[1]], "unsure": [IDS[2]]})
        assert postbox.recipients == ["a@x.example", "c@xn--bcher-kva.example", "e@x.example"]

        write_people(["A@X.example", "b@x.example", *addresses[2:]])
        assert send("--resend-unsure").json["sent"] == 2
        assert (send().code, len(postbox.messages)) == (0, 5)

    invitations = world.regulator.invite(invite.cohort, IDS)
    for to, message in postbox.messages:
        links = re.findall(r"http\S+", message.get_content())
        assert links == [invitations["abcde".index(to[0])].link]
        assert message["From"] == "office@authority.example" and message["Date"]


@pytest.mark.parametrize(
    "bad", ["a@x.example\nBcc: b@x.example", "a@x.example, b@x.example", "a b@x.example", "none"]
)
def test_one_bad_address_stops_all_mail(invite, bad):
    write_people(["a@x.example"] * 4 + [bad])
    with smtp_server() as postbox:
        said = invite(
            f"--table people.csv --email mail --smtp {postbox.address} --from a@b.example"
        )
    said.refused(2, "Row 5")
    assert postbox.messages == []


def test_a_letter_of_ones_own_goes_over_tls_with_a_login(invite, monkeypatch):
    Path("tls.pem").write_bytes(pki.make_daemon(pki.make_root("regulator", "Mail")).to_pem())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("tls.pem")
    Path("letter.txt").write_text("Subject: Grüße\r\n\r\nFür {id}:\r\n{link}\r\n", "utf-8-sig")

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"right", handled=False)

    with smtp_server(tls_context=tls, require_starttls=True, authenticator=check) as postbox:
        words = f"--subject {{link}} --email a@x.example --smtp smtp://me@{postbox.address}"
        more = ("--message", "letter.txt", "--from", "Amt für Prüfung <amt@x.example>")
        monkeypatch.setenv("BLINDFAIR_SMTP_PASSWORD", "wrong")
        invite(words, *more).refused(3, "refused the user or password")
        monkeypatch.setenv("BLINDFAIR_SMTP_PASSWORD", "right")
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


@pytest.mark.parametrize(
    ("phrases", "cause"),
    [
        ({"form.sned": "Envoyer"}, "form.sned"),
        ({"notice.quote": "L'autorité écrit :"}, "{regulator}"),
        ({"form.decline": " "}, "needs text"),
        ({"language": "en_GB"}, "a tag"),
        ({"language": "es-MEX"}, "a tag"),
        ([{"language": "fr"}, {"language": "FR"}], "a language of its own"),
        (["Envoyer"], "JSON object"),
    ],
)
def test_wording_that_would_misinform_is_refused(world, blindfair, phrases, cause):
    Path("own.json").write_text(blindfair("page wording").out)
    Path("bad.json").write_text(json.dumps(phrases))
    roots = " ".join(f"{world.home(party)}/{party}.pem" for party in ("modeler", "regulator"))
    export = f"page export www {roots} --regulator https://authority.example --wording"
    blindfair(export, "bad.json").refused(2, cause)
    assert not Path("www").exists()
    assert blindfair(export, "own.json").code == 0


def test_wording_for_an_earlier_release_still_loads_but_cannot_reword_the_notice(tmp_path):
    path = tmp_path / "fr.json"
    path.write_text(json.dumps({"form.send": "Envoyer", "notice.noise": "Tout va bien."}))
    assert json.loads(page_files(path)["site.json"])["wording"] == {"form.send": "Envoyer"}
