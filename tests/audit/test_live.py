"""Audits of signed decisions, and people holding the modeler to them."""

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.audit.source import MAX_JOB_CATEGORIES
from blindfair.crypto.shares import MAX_BATCH
from blindfair.pages import to_html
from blindfair.record import now
from blindfair.v1 import audit_pb2, audit_pb2_grpc
from blindfair_services.runtime.home import Home
from tests.system.world import SEX, eventually, people, soon

SYSTEM = "Screening 2"
COLUMNS = {"id": "id", "decision": "offer", "job_category": "job", "system": SYSTEM}
NOISY = bf.AuditPlan(system=SYSTEM, budget=0.2)
EXACT = bf.AuditPlan(system=SYSTEM, exact=True)
PERSONAL = [
    ("modeler", "decisions"),
    ("modeler", "audit_bindings"),
    ("regulator", "audit_bindings"),
]


class Hiring:
    """The last ten applicants never answer."""

    def __init__(self, world, count=170, **terms):
        rows = np.arange(count)
        self.world = world
        self.table = people(count).with_columns(
            offer=rows // 2 % 2, job=pl.Series(np.where(rows // 4 % 2, "Sales", "Managers"))
        )
        terms |= {"privacy": bf.Privacy(exact=True)}
        self.name, self.invitations = world.open(self.table["id"], **terms)
        self.receipts = self.sign(self.table)  # before anyone has answered
        answers = self.table[:-10].select("sex").iter_rows(named=True)
        bf.submit_all(self.invitations[:-10], answers)

    def sign(self, table):
        return self.world.modeler.sign_decisions(self.name, table, **COLUMNS)

    def audit(self, plan=NOISY):
        job = self.world.regulator.audit(self.name, plan)
        self.world.modeler.job(job.id).wait()
        return job.report

    def challenge(self, row, receipt=None):
        return bf.User(self.invitations[row]).challenge(receipt or self.receipts[row]).outcome

    def stored(self, party, table):
        cohort = bytes.fromhex(self.receipts[0].cohort_id)
        return self.world.query(party, f"SELECT count(*) FROM {table} WHERE cohort = ?", cohort)[0][
            0
        ]


def test_an_outside_systems_decisions_are_counted_and_bound(daemons):
    hiring = Hiring(daemons)
    assert hiring.challenge(2).result == "not-audited"
    again = hiring.sign(hiring.table[:5])  # the same decisions count once
    (changed,) = hiring.sign(hiring.table[:1].with_columns(offer=1))
    report = hiring.audit(EXACT)
    (late,) = hiring.sign(hiring.table[1:2])

    assert [(row.people, row.selected) for row in report.table("sex", "Sales")] == [(40, 20)] * 2
    assert (report.people, report.unmatched, report.live.over_cap) == (160, 10, 1)
    for row, receipt in (2, None), (5, None), (2, again[2]):
        outcome = hiring.challenge(row, receipt)
        (finding,) = outcome.audits
        assert (outcome.result, finding.audit) == ("counted", report.id)
        told = hiring.table.select(pl.col("offer") == 1, "job").row(row)
        assert (finding.counted_favourable, finding.counted_job_category) == told
    (second,) = hiring.challenge(0, changed).audits
    assert "already had 1 other decision" in second.sentence and second.limit == 1
    assert hiring.challenge(1, late).audits == ()
    assert hiring.challenge(-1).audits[0].result == "not-in-cohort"

    both = hiring.audit(bf.AuditPlan(system=SYSTEM.upper(), max_applications=2))
    assert (both.people, both.live.over_cap) == (161, 0)
    # Someone who was never handed their second receipt learns of it.
    assert [hiring.challenge(row).audits[-1].other_decisions for row in (0, 2)] == [1, 0]
    assert "Other decisions that it counted under this id: 1." in hiring.challenge(0).summary
    assert [one.result for one in hiring.challenge(0, changed).audits] == ["left-out", "counted"]
    assert (
        hiring.audit(bf.AuditPlan(system=SYSTEM, since=changed.date, until=late.date)).people == 1
    )
    with pytest.raises(bf.RefusedError, match="in that period"):
        hiring.audit(bf.AuditPlan(system="Another"))


def test_a_modeler_that_miscounts_a_person_is_caught(daemons):
    hiring = Hiring(daemons, 30)
    subject = hiring.invitations[0].handle.hex()
    for attack, details in [
        *(("miscounting", {"how": how}) for how in ("flip", "misfile", "empty", "omit")),
        ("forged_hashes", {}),
    ]:
        with daemons.alter("modeler", attack=attack, details={"subject": subject, **details}):
            hiring.audit()  # nothing in the audit itself can show it
    outcome = hiring.challenge(0)
    assert outcome.result == "not-counted" and not any(one.limit for one in outcome.audits)
    assert [
        (one.result, one.counted_favourable, one.counted_job_category) for one in outcome.audits
    ] == [
        ("counted-otherwise", True, "Managers"),
        ("counted-otherwise", False, "Sales"),
        ("left-out", None, None),
        ("left-out", None, None),
        ("no-answer", None, None),
    ]
    (case,) = (one for one in daemons.regulator.cases() if one.disputed == hiring.receipts[0])
    assert case.result == "counted-otherwise"
    assert [one.result for one in hiring.challenge(1).audits][:4] == ["counted"] * 4


def test_only_a_receipt_that_the_modeler_signed_gets_an_answer(daemons):
    hiring = Hiring(daemons, 30)
    report, genuine = hiring.audit(), hiring.receipts[0]
    invented = genuine.model_copy(update={"subject": hiring.receipts[1].subject})

    def show(receipt):
        request = audit_pb2.ShowCountedRequest(
            audit=report.id, outside_receipt_json=receipt.to_json()
        )
        with daemons.connection("regulator", "modeler").call(
            audit_pb2_grpc.BindingServiceStub
        ) as to:
            return to.ShowCounted(request)

    assert show(genuine).hashes
    for ask in show, daemons.regulator.challenge:
        with pytest.raises(bf.VerificationError, match="altered"):
            ask(invented)


def test_a_receipt_for_no_cohort_is_not_taken_for_one_that_awaits_its_audit(daemons):
    genuine = Hiring(daemons, 30).receipts[0]
    signer = Home(daemons.home("modeler")).key("signer").as_signer()
    astray = genuine.model_copy(update={"cohort_id": "0" * 32}).sign(signer)
    postdated = genuine.model_copy(update={"date": genuine.date.replace(2996)}).sign(signer)
    receipts = (genuine, astray, postdated)
    results = [daemons.regulator.challenge(one).outcome.result for one in receipts]
    assert results == ["not-audited", "not-counted", "not-counted"]


def test_the_log_follows_withdrawal(daemons):
    hiring, kept = Hiring(daemons, 30), PERSONAL
    hiring.audit()
    assert [hiring.stored(*place) for place in kept] == [30, 20, 20]
    bf.User(hiring.invitations[0]).withdraw()
    eventually(lambda: [hiring.stored(*place) for place in kept] == [29, 19, 19])
    hiring.sign(hiring.table[:1])
    assert hiring.stored("modeler", "decisions") == 29
    assert hiring.audit().live.withdrawn == 2
    assert hiring.table["id"][3].encode() not in daemons.stored_bytes("modeler")


def test_the_log_follows_expiry(own_world):
    daemons = own_world
    hiring = Hiring(daemons, 30, expires=soon())
    assert hiring.audit().people == 20
    (late,) = hiring.sign(hiring.table[:1])
    signer = Home(daemons.home("modeler")).key("signer").as_signer()
    unlogged = hiring.receipts[0].model_copy(update={"job_category": "Other"}).sign(signer)
    assert hiring.challenge(0, unlogged).result == "not-counted"
    assert hiring.stored("regulator", "cases") == 1
    kept = [*PERSONAL, ("modeler", "decision_batches")]
    kept += [("regulator", "bound_audits"), ("regulator", "cases")]
    daemons.advance(minutes=10)
    eventually(lambda: not any(hiring.stored(*place) for place in kept))
    outcome = daemons.regulator.challenge(hiring.receipts[0]).outcome
    assert (outcome.result, [one.result for one in outcome.audits]) == ("cannot-check", ["erased"])
    assert daemons.regulator.challenge(late).outcome.result == "not-audited"


def test_a_certified_models_decisions_are_audited_with_no_upload(daemons):
    cohort = daemons.cohort()
    certificate = daemons.modeler.certify(cohort.name, cohort.fair).certificate
    # A later cohort, in which skill has come to go with sex.
    table = people(200, seed=1).with_columns(
        skill=pl.when(pl.col("sex") == "Male").then(pl.col("skill") + 3).otherwise("skill")
    )
    table[0, "income"] = 10**6
    terms = {"decisions": [cohort.name], "privacy": bf.Privacy(exact=True)}
    later, invitations = daemons.open(table["id"], [SEX], **terms)
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))

    def audit(name, rows):
        start = now()
        made = daemons.modeler.decide_all(rows, id="id", decision=cohort.name, prove=False)
        plan = bf.AuditPlan(certificate=certificate.id, exact=True, since=start)
        return made, daemons.regulator.audit(name, plan).report

    _, report = audit(cohort.name, cohort.table)
    assert report.live.rule_finding == "holds"
    made, report = audit(later, table)
    assert [(row.people, row.selected) for row in report.rows] == [(100, 50), (100, 80)]
    assert (report.live.rule_finding, report.live.certificate_digest) == (
        "broken",
        certificate.digest,
    )
    outside = [bool(certificate.table_schema.remarks(one.receipt.features)) for one in made]
    assert (outside[0], report.live.outside_schema) == (True, sum(outside))
    assert "rule does not hold" in to_html(report)

    outcome = bf.User(invitations[1]).challenge(made[1].receipt).outcome
    assert (outcome.result, [one.result for one in outcome.audits]) == ("matches", ["counted"])
    assert "counted this decision" in outcome.summary


def test_the_limit_on_job_categories_holds_across_calls(daemons):
    hiring = Hiring(daemons)  # it has two
    more = [f"Job {number}" for number in range(MAX_JOB_CATEGORIES - 2)]
    hiring.sign(hiring.table[: len(more)].with_columns(job=pl.Series(more)))
    logged = hiring.stored("modeler", "decisions")
    for _ in range(2):  # a refused name is not remembered as a known one
        with pytest.raises(bf.InputError, match="job categories"):
            hiring.sign(hiring.table[:2].with_columns(job=pl.Series(["Sales", "One too many"])))
    hiring.sign(hiring.table[:1].with_columns(job=pl.lit("SALES")))
    assert hiring.stored("modeler", "decisions") == logged + 1


def test_decisions_are_signed_a_batch_at_a_time(daemons):
    hiring = Hiring(daemons)
    table = people(MAX_BATCH + 1).with_columns(offer=1, job=pl.lit("Sales"))
    logged = hiring.stored("modeler", "decisions")
    receipts = daemons.modeler.iter_signed_decisions(hiring.name, table, **COLUMNS)
    first = next(receipts)
    assert hiring.stored("modeler", "decisions") == logged + MAX_BATCH
    assert [one.subject for one in (first, *receipts)] == table["id"].to_list()
