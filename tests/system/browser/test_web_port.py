"""Links in Python, and the web port under a proxy that meddles."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

import blindfair as bf
from blindfair.crypto.envelope import Envelope
from blindfair.documents.page_host import PageHost
from blindfair.people.cohort_client import client_of, ticket
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection, message_json
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.public_pb2_grpc import PublicServiceStub
from blindfair_services.site.calls import _Turns
from tests.system.browser.forgeries import FORGED_REPLIES, Forger
from tests.system.world import eventually, people


def fetch(world, path, body=None, headers=()):
    with closing(HTTPConnection(urlsplit(world.web_url).netloc)) as connection:
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.headers, response.read()


class Caller:
    """Makes one person's sealed calls by hand, so that they can be held back and repeated."""

    def __init__(self, world, link):
        self._world, self.link = world, Link.parse(link)
        self.client = client_of(self.link.cohort_address)
        self._key = X25519PublicKey.from_public_bytes(self.client.connection.briefing.call_key)

    def prepare(self, method, message, seen=0):
        envelope = Envelope(message if isinstance(message, bytes) else message_json(message), seen)
        sealed = envelope.seal(method, self._key)

        def send():
            _, _, reply = fetch(self._world, f"/api/{method}", sealed)
            return json.loads(envelope.unseal_reply(reply))

        send.sealed = sealed
        return send

    def submission(self, mask=7):
        return self.client.split([self.link], [1], mask)

    def withdrawal(self):
        return pb.WithdrawRequest(cohort=self.client.cohort_id, ticket=ticket(self.link))


@pytest.fixture
def person(world):
    return Caller(world, world.open(["A-1"])[1][0].link)


def test_a_link_does_all_that_an_invitation_does(world):
    cohort = world.cohort(people(100))
    world.modeler.certify(cohort.name, cohort.fair)
    (invitation,) = world.regulator.invite(cohort.name, ["ü" * 200])
    assert len(invitation.link) < 160
    by_link, in_full = bf.User(f" {invitation.link}\r\n"), bf.User(str(invitation))
    assert by_link.notice == in_full.notice
    by_link.submit({"sex": "female"}, purposes=["audit"])
    assert in_full.status().purposes == ("audit",)
    in_full.submit({"sex": "male"})
    by_link.submit({}, purposes=["training"])
    assert in_full.status().purposes == ("training",)
    claim = bf.Claim(cohort.features(0), favourable=False, decision=cohort.name)
    assert by_link.challenge(claim).outcome.result == "matches"
    by_link.withdraw()
    assert in_full.status().state == "withdrawn"
    with pytest.raises(bf.VerificationError, match="pinned"):
        bf.User(invitation.link, modeler="00")

    links = [one.link for one in cohort.invitations]
    assert bf.submit_all(links, [{}] * 100, purposes=["audit"]) == 100
    assert bf.User(cohort.invitations[99]).status().purposes == ("audit",)


def test_a_links_token_makes_no_claim_for_another_person(person):
    claim = pb.Claim(subject="A-2", features={"skill": "1"})
    request = pb.ChallengeRequest(
        dispute=pb.Dispute(claim=claim),
        cohort=person.client.cohort_id,
        token=person.link.token,
        handle=person.link.handle,
    )
    with (
        person.client.connection.call(PublicServiceStub) as public,
        pytest.raises(bf.RefusedError, match="token"),
    ):
        public.Challenge(request)


def test_a_repeated_or_held_back_call_undoes_nothing(person):
    user = bf.User(person.link)
    first, held_back = (person.prepare("Submit", person.submission()) for _ in range(2))
    assert first()["response"] == {}
    withdraw = person.prepare("Withdraw", person.withdrawal(), seen=first()["changed"])
    assert withdraw()["response"] == {}
    assert first()["changed"] and held_back()["changed"]
    assert user.status().state == "withdrawn"
    user.submit({"sex": "Male"})
    assert withdraw()["changed"]
    assert user.status().state == "submitted"


def test_of_two_changes_that_race_one_is_made(person):
    calls = [person.prepare("Submit", person.submission()) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda send: send(), calls))
    assert sum(reply["changed"] is None for reply in replies) == 1


def test_a_person_has_one_turn_at_a_time():
    turns, entered = _Turns(), threading.Event()

    def take_turn():
        with turns.of([b"b", b"a"]):
            entered.set()

    with turns.of([b"a"]), turns.of([b"c"]):
        threading.Thread(target=take_turn).start()
        assert not entered.wait(0.05)
    eventually(entered.is_set)


def test_a_stranger_cannot_learn_whether_a_person_has_answered(world, person):
    bf.User(person.link).submit({})
    stranger = Caller(world, str(replace(person.link, token=bytes(16))))
    reply = stranger.prepare("Withdraw", stranger.withdrawal())()
    assert (reply["changed"], reply["fault"]["kind"]) == (None, "RefusedError")


def test_lengths_tell_nothing(world, person):
    uploads = [person.prepare("Submit", person.submission(mask)) for mask in range(8)]
    assert len({len(upload.sealed) for upload in uploads}) == 1
    asked = pb.GetStatusRequest(cohort=person.client.cohort_id, ticket=ticket(person.link))
    status = person.prepare("GetStatus", asked).sealed
    before = fetch(world, "/api/GetStatus", status)[2]
    uploads[7]()
    after = fetch(world, "/api/GetStatus", status)[2]
    assert len(before) == len(after) and before[:12] != after[:12]


def test_bad_requests_are_refused_and_leave_no_trace(world, person):
    logged = world.log("regulator").read_text()
    status = person.prepare("GetStatus", person.withdrawal()).sealed
    assert fetch(world, "/api/Withdraw", status)[0] == 409  # sealed for another method
    assert fetch(world, "/api/Submit", b"")[0] == 409
    assert fetch(world, "/api/Submit", b"x", {"Content-Length": str(5 << 20)})[0] == 413
    for path in ("/api/cohorts/00", "/registry/00", "/registry/00.json", "/%2e%2e/settings.toml"):
        assert fetch(world, path)[0] == 404
    assert fetch(world, "/api/check_tickets", b"x")[0] == 404
    for message in (b"\xff", b"[" * 50_000, b'{"cohort": 1}', b'{"what": 1}', b"null", b"{}"):
        assert person.prepare("Submit", message)()["fault"]["kind"] != "JobError"
    short = person.submission()
    short.submissions[0].regulator_share = b"x"
    assert person.prepare("Submit", short)()["fault"]["kind"] == "InputError"
    assert bf.User(person.link).status().state == "invited"
    assert "error" not in world.log("regulator").read_text().removeprefix(logged)


@pytest.mark.parametrize("path", ["/", "/registry", "/missing"])
def test_headers_keep_the_page_to_itself(world, path):
    headers = fetch(world, path)[1]
    forms = "'self'" if path == "/registry" else "'none'"  # its search
    for rule in ("default-src 'none'", "frame-ancestors 'none'", f"form-action {forms}"):
        assert rule in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_the_modeler_cannot_be_named_as_the_host(world):
    with pytest.raises(bf.InputError, match="may not host"):
        world.open([], page_host=PageHost(name="demo  MODELER", url="https://bank.example"))


def test_python_refuses_the_forgeries_too(world, person):
    forger = Forger(world, str(person.link))
    for link, briefing in forger.briefings().values():
        with pytest.raises(bf.VerificationError):
            briefing.verify(Link.parse(link).cohort_address.digest)

    connection = WebConnection(person.link.cohort_address)
    connection.briefing, connection._api = forger.briefing_with_our_key(), ""
    public = PublicServiceStub(connection)
    connection._fetch = lambda _, sealed: forger.reply(None, sealed)
    assert public.GetStatus(pb.GetStatusRequest()).state == "withdrawn"
    for forgery in FORGED_REPLIES:
        connection._fetch = lambda _, sealed, forgery=forgery: forger.reply(forgery, sealed)
        with pytest.raises(bf.VerificationError):
            public.GetStatus(pb.GetStatusRequest())


def test_a_client_whose_key_is_old_fetches_the_new_one(world, person):
    person.client.connection.briefing = Forger(world, str(person.link)).briefing_with_our_key()
    assert bf.User(person.link).status().state == "invited"
