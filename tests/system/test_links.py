"""Links that are replaced, and hand-off tickets in the hands of a modeler that wants to cheat."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from unittest.mock import MagicMock

import pytest

import blindfair as bf
from blindfair import pages
from blindfair.people.link import HandOffLink, Link
from blindfair.v1 import links_pb2, links_pb2_grpc, public_pb2
from blindfair_services.cohorts import intake, tokens
from blindfair_services.cohorts.shares import Share
from blindfair_services.runtime import backup
from blindfair_services.runtime.home import Home
from tests.system.test_backups import go_back
from tests.system.test_cases import cases_of, swapped
from tests.system.world import SEX, eventually, people

HAND_OFF = bf.HandOff(return_url="https://lender.example/back")
FEMALE, MALE = {"sex": "Female"}, {"sex": "Male"}
CLAIM = bf.Claim(features={"income": 1}, favourable=False)


def assert_powerless(user, match):
    for act in (lambda: user.submit(MALE), user.withdraw):
        with pytest.raises(bf.RefusedError, match=match):
            act()
    with pytest.raises(bf.RefusedError, match="not valid"):
        user.challenge(CLAIM)


def assert_ended(link):
    assert_powerless(bf.User(link), "newer link may have replaced")
    with pytest.raises(bf.RefusedError, match="not valid"):
        bf.User(link).status()


def test_a_new_link_ends_every_older_one(world):
    name, (first, other) = world.open(["a", "b"])
    bf.User(first).submit(MALE)
    (second,) = world.regulator.replace_links(name, ["a"])
    assert_ended(first)
    assert_ended(first.link)
    assert world.regulator.invite(name, ["a", "b"]) == [second, other]

    person = bf.User(second.link)
    assert (person.status().state, person.status().by_another_link) == ("submitted", True)
    person.submit(FEMALE)
    assert not person.status().by_another_link
    person.withdraw()
    assert_ended(first)
    world.regulator.replace_links(name, ["a"])
    assert_ended(second)
    assert bf.User(other).status().state == "invited"


def test_a_wrong_holders_answers_can_go_with_the_link(world):
    name, (first, _) = world.open(["a", "b"])
    bf.User(first).submit(MALE)
    eventually(lambda: world.modeler.cohort(name).submissions == 1)
    new = world.regulator.replace_links(name, ["a", "b"], withdraw=True)
    assert [bf.User(one).status().state for one in new] == ["withdrawn", "invited"]
    eventually(lambda: world.modeler.cohort(name).submissions == 0)


def test_a_new_link_brings_no_new_budget(world):
    cohort = world.cohort(people(200))
    world.regulator.audit(cohort.name, bf.AuditPlan(exact=True))
    new = world.regulator.replace_links(cohort.name, cohort.table["id"], withdraw=True)
    bf.submit_all(new, cohort.table.select("sex").iter_rows(named=True))
    world.modeler.load_decisions(cohort.name, cohort.table, id="id", decision="repaid")
    with pytest.raises(bf.RefusedError, match="exact audit"):
        world.regulator.audit(cohort.name, bf.AuditPlan(exact=True))


def test_a_ticket_makes_a_first_answer_and_nothing_else(world):
    name, _ = world.open([], hand_off=HAND_OFF)
    link = world.modeler.hand_off(name, " a ")
    person, modeler = bf.User(str(link)), bf.User(link)
    assert modeler.status().state == person.status().state == "invited"
    with pytest.raises(bf.RefusedError, match="and nothing else"):
        modeler.withdraw()
    with pytest.raises(bf.RefusedError, match="not valid"):
        bf.User(person.own_link).status()

    person.submit(FEMALE, purposes=["audit"])
    person.submit(FEMALE, purposes=["audit"])  # as after a lost reply
    eventually(lambda: not person.status().pending)
    for cheater in (modeler, bf.User(world.modeler.hand_off(name, "a"))):
        assert cheater.status().model_dump(exclude_defaults=True) == {"state": "ticket-used"}
        assert_powerless(cheater, "only a first answer")
        assert_ended(cheater.own_link)
    # Nothing that the modeler holds is the person's token.
    ((stored_hash, mac),) = world.query(
        "modeler",
        "SELECT token_hash, mac FROM link_records JOIN cohorts ON id = cohort WHERE name = ?",
        name,
    )
    for guess in (link.mac, stored_hash, mac):
        assert_ended(Link(link.cohort_address, link.handle, guess))
    for party in ("modeler", "regulator"):
        assert person.invitation.token not in world.stored_bytes(party)

    later = bf.User(person.own_link)
    assert later.status().purposes == ("audit",) and later.status().link_from_hand_off
    later.withdraw()
    assert_powerless(modeler, "only a first answer")
    later.submit(FEMALE)
    assert bf.User(world.regulator.invite(name, ["a"])[0]).status().state == "submitted"


def test_whatever_a_person_did_blocks_tickets(world):
    name, (answered, withdrew) = world.open(["answered", "withdrew"], hand_off=HAND_OFF)
    bf.User(answered).submit(FEMALE)
    bf.User(withdrew).withdraw()
    world.regulator.replace_links(name, ["replaced"])
    for subject in ("answered", "withdrew", "replaced"):
        modeler = bf.User(world.modeler.hand_off(name, subject))
        assert modeler.status().state == "ticket-used"
        assert_powerless(modeler, "only a first answer")


@pytest.mark.parametrize("cure", ["invitation", "withdrawal", "new link"])
def test_a_modeler_that_answers_first_has_no_hold_on_the_persons_own_answer(world, cure):
    name, (invitation,) = world.open(["a"], hand_off=HAND_OFF)
    modeler = bf.User(world.modeler.hand_off(name, "a"))
    modeler.submit(MALE)
    if cure == "new link":
        (invitation,) = world.regulator.replace_links(name, ["a"])
    person = bf.User(invitation)
    assert person.status().by_another_link
    person.withdraw() if cure == "withdrawal" else person.submit(FEMALE)
    assert_powerless(modeler, "only a first answer")
    assert_ended(modeler.own_link)
    assert not person.status().by_another_link


def test_of_many_who_use_a_ticket_at_once_one_answers(world):
    name, _ = world.open([], hand_off=HAND_OFF)
    users, start = (
        [bf.User(world.modeler.hand_off(name, "a")) for _ in range(8)],
        threading.Barrier(8),
    )

    def answers(user):
        start.wait()
        with suppress(bf.RefusedError):
            user.submit(FEMALE)
            return True
        return False

    with ThreadPoolExecutor(len(users)) as threads:
        won = list(threads.map(answers, users))
    assert sum(won) == 1
    assert [user.status().state == "submitted" for user in users] == won


def test_a_ticket_cannot_replace_an_answer_that_is_in_the_same_write():
    by_invitation = public_pb2.Ticket()
    by_ticket = public_pb2.Ticket(hand_off={"expires": 1})
    cohort, stores = MagicMock(), MagicMock()
    calls = [
        intake._Call(cohort, [ticket], [Share(b"a", 1, answer)], [b""])
        for ticket, answer in ((by_invitation, b"person's"), (by_ticket, b"modeler's"))
    ]
    intake.Intake(stores, stores, stores.shares, stores, stores)._store(cohort, calls)
    _, _, stored, stamps = stores.shares.put.call_args.args
    assert max(zip(stamps, stored, strict=True))[1] == Share(b"a", 1, b"person's")
    # Nor can a ticket come later by following an invitation in one call.
    with pytest.raises(bf.RefusedError, match="and nothing else"):
        tokens._require([("invitation", 0), ("ticket", 0)], to_answer=True)


def test_the_modeler_cannot_erase_a_case_by_withdrawing_in_a_persons_place(world):
    cohort = world.cohort(people(100), hand_off=HAND_OFF)
    world.modeler.certify(cohort.name, cohort.fair)

    def answer_for(subject):
        modeler = bf.User(world.modeler.hand_off(cohort.name, subject))
        modeler.submit(MALE)
        return modeler

    def wronged(subject):
        decided = world.modeler.decide(subject, cohort.features(0), decision=cohort.name)
        receipt = swapped(world, decided.receipt)
        assert world.regulator.challenge(receipt).outcome.result == "does-not-match"
        return receipt

    early = answer_for("answered for before")
    receipts = [wronged("answered for before"), wronged("answered for afterwards")]
    for modeler in (early, answer_for("answered for afterwards")):
        modeler.withdraw()
    assert [case.cohort for one in receipts for case in cases_of(world, one)] == [cohort.name] * 2

    # No ticket speaks for someone who used their invitation, so their withdrawal erases their case.
    receipt = wronged(cohort.table["id"][0])
    assert cases_of(world, receipt)
    bf.User(cohort.invitations[0]).withdraw()
    assert not cases_of(world, receipt)


def test_a_ticket_is_for_its_own_person_time_and_cohort(world):
    name, _ = world.open([], hand_off=HAND_OFF)
    other, _ = world.open([], hand_off=HAND_OFF)
    plain, (invitation,) = world.open(["a"])
    link = world.modeler.hand_off(name, "a")
    assert HandOffLink.parse(f"{link}).") == link
    for forged in (
        replace(link, handle=os.urandom(16)),
        replace(link, expiry=link.expiry + 1),
        replace(link, cohort_address=world.modeler.hand_off(other, "a").cohort_address),
        replace(link, cohort_address=invitation.page),
    ):
        assert_powerless(bf.User(forged), "not valid")

    with pytest.raises(bf.RefusedError, match="allow no hand-off"):
        world.modeler.hand_off(plain, "a")
    request = links_pb2.GetTicketKeyRequest(cohort=invitation.cohort_address.cohort)
    with (
        pytest.raises(bf.RefusedError, match="allows hand-offs"),
        world.connection("modeler", "regulator").call(links_pb2_grpc.TicketKeyServiceStub) as stub,
    ):
        stub.GetTicketKey(request)
    for cohort, subject, cause in (("", "a", "Name the cohort"), (name, " ", "subject id")):
        with pytest.raises(bf.InputError, match=cause):
            world.modeler.hand_off(cohort, subject)
    with pytest.raises(bf.InputError, match="hand-off link"):
        bf.submit_all([str(link)], [FEMALE])


def test_links_outlast_outages_and_restores_and_tickets_expire(own_world, tmp_path):
    world = own_world
    name, (sent_astray,) = world.open(["astray"], hand_off=HAND_OFF, retention_days=90)
    for party in ("regulator", "modeler"):
        backup.back_up(Home(world.home(party)), tmp_path / party)
    eventually(lambda: world.query("modeler", "SELECT url FROM web_address"))
    world.stop("regulator")
    world.restart("modeler")
    links = [world.modeler.hand_off("", subject) for subject in ("a", "late")]
    world.revive()
    person, late = map(bf.User, links)
    person.submit(FEMALE)
    (new,) = world.regulator.replace_links(name, ["astray"])

    def records(party):
        return len(world.query(party, "SELECT * FROM link_records"))

    eventually(lambda: records("modeler") == 2)
    go_back(world, "modeler", tmp_path / "modeler")
    eventually(lambda: records("modeler") == 2)
    # The modeler cannot take over a person by inventing a record.
    invented = "SELECT cohort, zeroblob(16), 9, x'', mac FROM link_records LIMIT 1"
    world.query("modeler", f"INSERT INTO link_records {invented}")
    go_back(world, "regulator", tmp_path / "regulator")
    eventually(lambda: records("regulator"))
    assert records("regulator") == 2
    assert_ended(sent_astray.link)
    assert world.regulator.invite(name, ["astray"]) == [new]
    assert_powerless(bf.User(links[0]), "only a first answer")
    bf.User(person.own_link).submit(FEMALE)

    world.advance(minutes=61)
    assert late.status().state == "ticket-expired"
    assert_powerless(late, "has expired")
    assert person.status().state == "submitted"
    world.advance(days=91)
    eventually(lambda: person.status().state == "invited")
    assert_powerless(bf.User(world.modeler.hand_off(name, "a")), "only a first answer")


def test_notices_certificates_and_reports_say_who_handed_out_the_links(world):
    cohort = world.cohort(hand_off=HAND_OFF)
    assert "chooses who is asked" in bf.User(cohort.invitations[0]).notice
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    report = world.regulator.audit(cohort.name).report
    for document in (certificate, report):
        assert document.links_from == "modeler"
        assert "could choose who was asked" in pages.to_html(document)
    assert "who is asked" not in bf.Terms(name="a", attributes=[SEX], notice="A.").full_notice


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "http://lender.example/",
        "https://lender.example@other.example/",
        "https://lender.example\\@other.example/",
        "https://lender.example/a b",
        "https://lender.example:99999/",
        "/back",
    ],
)
def test_a_return_address_is_a_plain_https_url(url):
    with pytest.raises(bf.InputError, match="return address"):
        bf.HandOff(return_url=url)
