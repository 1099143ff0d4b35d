"""How was I counted? On real daemons, with a modeler that lies and a regulator that pries."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import MagicMock

import polars as pl
import pytest

import blindfair as bf
from blindfair.record import now
from blindfair.v1 import audit_pb2, audit_pb2_grpc
from blindfair_services.audit import binding_service
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.question_ration import month_of
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from tests.system.world import AlteredWorld, World, eventually, people

REFUSED, ACCEPTED, UNDECIDED = 0, 1, -1  # rows. Every other woman is refused, so also 4, 8, ...


class LyingWorld(AlteredWorld):
    def start(self, party):
        script = (str(Path(__file__).with_name("lying_modeler.py")),)
        World.start(self, party, *([script] if party == "modeler" else []))


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with LyingWorld(tmp_path_factory.mktemp("spot-checks")) as started:
        yield started


@dataclass
class Lender:
    """It has one monitored system, which is named like its cohort."""

    daemons: LyingWorld
    name: str
    ids: list
    invitations: list
    receipts: list

    @classmethod
    def of(cls, daemons, count=20, questions=100, percent=0):
        name, table = f"system-{now():%H%M%S%f}", people(count)
        monitoring = bf.Monitoring(systems=[name], questions=questions, questions_percent=percent)
        terms = bf.Terms(
            name=name,
            attributes=[bf.Attribute(name="sex", categories=("Female", "Male"))],
            notice="For a test.",
            purposes=["audit"],
            monitoring=monitoring,
        )
        daemons.regulator.propose(terms)
        daemons.modeler.accept(name)
        invitations = daemons.regulator.invite(name, table["id"])
        bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
        lender = cls(daemons, name, table["id"].to_list(), invitations, [])
        lender.receipts = lender.decide({row: row % 4 != 0 for row in range(count - 1)})
        return lender

    def decide(self, accepted):
        table = pl.DataFrame({"id": [self.ids[row] for row in accepted], "ok": accepted.values()})
        modeler = self.daemons.modeler
        return modeler.sign_decisions(self.name, table, id="id", decision="ok", system=self.name)

    def monitor(self, lie=None):
        with self.daemons.alter("modeler", lie=lie):
            self.daemons.regulator.monitor(self.name)
        return self

    def ask(self, row):
        (finding,) = bf.User(self.invitations[row]).how_counted().findings
        return finding.result, finding.counted

    def examine(self, row, register=None):
        check = self.daemons.regulator.how_counted(self.name, self.ids[row], register=register)
        return check.findings[0].result, check.findings[0].counted

    def challenge(self, row):
        outcome = bf.User(self.invitations[row]).challenge(self.receipts[row]).outcome
        return [finding.result for finding in outcome.audits]

    @property
    def miscounts(self):
        return [one.result for one in self.daemons.regulator.history(system=self.name).miscounts]

    @property
    def standing(self):
        found = self.daemons.regulator.standing(system=self.name)
        return found.finding, found.reasons[0].cause


def test_people_and_examiners_see_how_an_honest_modeler_counted(daemons):
    lender = Lender.of(daemons)
    lender.decide({2: False})  # who had been accepted
    assert lender.ask(REFUSED) == ("waiting", None)
    lender.monitor()
    assert lender.ask(REFUSED) == lender.examine(REFUSED, "refused") == ("counted", "refused")
    assert lender.ask(ACCEPTED) == ("counted", "accepted")
    assert lender.ask(UNDECIDED) == ("counted", "no decision")
    assert lender.challenge(REFUSED) == lender.challenge(ACCEPTED) == ["counted"]
    assert (lender.ask(2), lender.challenge(2)) == (("counted", "refused"), ["left-out"])
    bf.User(lender.invitations[3]).withdraw()
    assert lender.ask(3) == ("not-monitored", None)
    stranger = daemons.regulator.how_counted(lender.name, "nobody")
    assert stranger.findings[0].result == "not-monitored"
    assert lender.miscounts == []
    with pytest.raises(bf.InputError, match="accepted, refused or no decision"):
        lender.examine(REFUSED, "denied")
    forged = bf.User(replace(lender.invitations[ACCEPTED], token=bytes(16)))
    with pytest.raises(bf.RefusedError, match="token"):
        forged.how_counted()


def test_a_lie_holds_only_until_an_examiner_or_a_receipt_shows_it(daemons):
    lender = Lender.of(daemons, 1200).monitor("accept everyone")
    assert lender.ask(REFUSED) == ("counted", "accepted")  # which this person knows to be false
    assert lender.standing == ("holds", "met")
    assert lender.examine(REFUSED, "refused") == ("counted-otherwise", "accepted")
    assert lender.standing == ("unclear", "miscounted")
    assert lender.examine(REFUSED, "accepted") == ("counted", "accepted")  # as after a mistake
    assert lender.standing == ("holds", "met")

    assert lender.challenge(REFUSED) == ["counted-otherwise"]
    lender.examine(REFUSED, "accepted")
    bf.User(lender.invitations[REFUSED]).withdraw()
    assert lender.standing == ("unclear", "miscounted")


def test_a_refusal_that_its_person_had_erased_is_no_miscount(daemons):
    lender = Lender.of(daemons)
    user = bf.User(lender.invitations[REFUSED])
    user.withdraw()
    user.submit({})
    eventually(lambda: not user.status().pending)
    lender.decide({REFUSED: True})
    assert (lender.monitor().challenge(REFUSED), lender.miscounts) == (["left-out"], [])


def test_a_person_who_was_dropped_is_told_so(daemons):
    lender = Lender.of(daemons).monitor("drop the refused")
    assert lender.ask(REFUSED) == lender.examine(REFUSED, "refused") == ("left-out", None)


@pytest.mark.parametrize("lie", ["refuse", "guess a label", "show nothing"])
def test_not_showing_a_count_is_no_answer_until_it_is_shown(daemons, lie):
    lender = Lender.of(daemons).monitor("accept everyone")
    with daemons.alter("modeler", lie=lie):
        assert lender.ask(REFUSED) == ("no-answer", None)
        assert lender.miscounts == ["no-answer"]
    assert lender.ask(REFUSED) == ("counted", "accepted")
    assert lender.miscounts == []


def test_showing_nothing_for_a_receipt_is_no_answer(daemons):
    lender = Lender.of(daemons).monitor("accept everyone")
    with daemons.alter("modeler", lie="show nothing"):
        assert (lender.challenge(REFUSED), lender.miscounts) == (["no-answer"], ["no-answer"])


def test_each_pool_is_rationed_and_receipts_are_not(daemons):
    lender = Lender.of(daemons, questions=2).monitor()
    for ask, rows in [(lender.ask, (0, 1, 2)), (lender.examine, (3, 4, 5))]:
        assert [ask(row)[0] for row in rows[:2]] == ["counted"] * 2
        with pytest.raises(bf.RefusedError, match="used up"):
            ask(rows[2])
    assert lender.ask(0)[0] == lender.examine(0)[0] == lender.challenge(5)[0] == "counted"
    bf.User(lender.invitations[1]).withdraw()
    with pytest.raises(bf.RefusedError, match="used up"):
        lender.ask(2)
    assert lender.miscounts == []


def test_people_who_are_only_listed_do_not_raise_the_ration(daemons):
    """A regulator can list whom it likes. Here half of the list have withdrawn."""
    lender = Lender.of(daemons, 4, questions=0, percent=50)
    for row in (2, 3):
        bf.User(lender.invitations[row]).withdraw()
    assert lender.monitor().ask(0)[0] == "counted"
    with pytest.raises(bf.RefusedError, match="used up"):
        lender.ask(1)
    daemons.stop("modeler")
    database = Database(Home(daemons.home("modeler")))
    try:
        (audit,) = Bindings(database).of_cohort(lender.invitations[0].cohort_address.cohort)
    finally:
        database.close()
        daemons.revive()
    assert audit.people == 2


def test_a_backdated_period_opens_no_earlier_pools(monkeypatch):
    audit = MagicMock(until=datetime(1970, 1, 1, tzinfo=UTC), issued=now(), people=0)
    monkeypatch.setattr(binding_service, "deposit", MagicMock(open_audit=lambda *_: audit))
    monkeypatch.setattr(binding_service, "take_question", lambda *_: None)
    service = binding_service.BindingService(*(MagicMock() for _ in range(5)))
    for month, refusal in [(199901, "only a monitored period"), (month_of(now()), "used up")]:
        with pytest.raises(bf.RefusedError, match=refusal):
            service.OpenSlot(audit_pb2.OpenSlotRequest(month=month), None)


def test_the_modeler_keeps_the_ration_against_a_regulator_that_pries(daemons):
    lender = Lender.of(daemons, questions=1)
    (period,) = daemons.regulator.monitor(lender.name)
    live = daemons.regulator.audit(lender.name, bf.AuditPlan(system=lender.name))
    daemons.stop("regulator")
    database, cohort = Database(Home(daemons.home("regulator"))), bytes.fromhex(period.cohort.id)

    def pry(row, report=period.id, month=None):
        audit, handle = Bindings(database).get(cohort, report), lender.invitations[row].handle
        kept = Bindings(database).kept_for(audit, handle)
        request = audit_pb2.OpenSlotRequest(
            cohort=cohort,
            handle=handle,
            deposited_audit=audit.deposited,
            deposited_binding=binding.split_regulator(kept, audit.slots, audit.index_bits)[1],
            month=month or month_of(audit.until),
        )
        to_modeler = daemons.connection("regulator", "modeler")
        with to_modeler.call(audit_pb2_grpc.BindingServiceStub) as modeler:
            return modeler.OpenSlot(request).hashes

    try:
        with pytest.raises(bf.RefusedError, match="only a monitored period"):
            pry(0, report=live.report.id)
        assert pry(0)
        with pytest.raises(bf.RefusedError, match="used up"):
            pry(1)
        for month in (month_of(now()) - 100, month_of(now()) + 100):
            with pytest.raises(bf.RefusedError, match="only a monitored period"):
                pry(1, month=month)
    finally:
        database.close()
        daemons.revive()


def test_a_certified_models_receipt_is_checked_against_its_period(daemons):
    cohort = daemons.cohort()
    daemons.modeler.certify(cohort.name, cohort.fair)
    (invitation,) = daemons.regulator.invite(cohort.name, ["later"])
    bf.User(invitation).submit({"sex": "Female"})
    receipt = daemons.modeler.decide("later", cohort.features(0), decision=cohort.name).receipt
    with daemons.alter("modeler", lie="accept everyone"):
        daemons.regulator.monitor(cohort.name)
    (finding,) = bf.User(invitation).challenge(receipt).outcome.audits
    assert (receipt.favourable, finding.result) == (False, "counted-otherwise")
    assert daemons.regulator.standing(decision=cohort.name).reasons[0].cause == "miscounted"
    (earlier,) = bf.User(cohort.invitations[0]).how_counted().findings
    assert earlier.result == "not-monitored"


def test_a_modeler_that_is_away_gets_time_and_is_asked_again(daemons):
    """Last, since it moves the clock."""
    lender = Lender.of(daemons, questions=1).monitor()
    daemons.stop("modeler")
    assert (lender.ask(REFUSED), lender.miscounts) == (("pending", None), [])
    daemons.advance(days=32)
    eventually(lambda: lender.miscounts == ["no-answer"])
    daemons.revive()
    daemons.advance(hours=2)
    eventually(lambda: lender.miscounts == [])
    assert lender.ask(ACCEPTED) == ("counted", "accepted")  # in a new month's ration
