"""A cohort that runs for years on real daemons, with new people each month."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.record import now
from blindfair_services.cohorts.shares import Shares
from tests.system.stored import everything, opened
from tests.system.world import eventually, people, threshold_model


def arrive(world, name, table):
    invitations = world.regulator.invite(name, table["id"])
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    return invitations


def test_36_audits_and_12_certifications_on_new_people_have_the_same_noise(world):
    name, _ = world.open(["nobody"], purposes=["audit", "certification"], max_attempts=1)
    months = [people(60, seed=month) for month in range(36)]
    arrive(world, name, pl.concat(months))
    model, reports = threshold_model(months[0], "skill", 5), []
    for number, month in enumerate(months):
        if number:  # three of last month's apply again
            month = pl.concat([month, months[number - 1].head(3)])
        world.modeler.load_decisions(name, month, id="id", decision="repaid")
        reports.append(world.regulator.audit(name).report)
        if number % 3 == 2:
            quarter = pl.concat(months[number - 2 : number + 1])
            world.regulator.load(name, quarter, id="id", ignore=["repaid"])
            assert world.modeler.certify(name, model).people == 180
    assert {(one.people, one.unmatched, one.plan.budget) for one in reports} == {(60, 0, 0.75)}
    assert len({one.noise for one in reports}) == 1
    assert [one.over_budget for one in reports] == [0] + [3] * 35
    for operator in world.modeler, world.regulator:
        status = operator.cohort(name)
        assert (len(status.ledger), status.budget_left, status.attempts_left) == (48, 0.25, 0)
    with pytest.raises(bf.RefusedError, match=r"180 of this job's 180 .* attempts"):
        world.modeler.certify(name, model)


def test_a_preview_is_free_and_foretells_the_report(world):
    cohort = world.cohort(privacy=bf.Privacy())
    table = cohort.table.with_columns(job=pl.col("skill").mod(2).cast(str))
    load = {"id": "id", "decision": "repaid", "job_category": "job"}
    world.modeler.load_decisions(cohort.name, table.head(10), **load)
    world.regulator.audit(cohort.name, bf.AuditPlan(budget=1))
    world.modeler.load_decisions(cohort.name, table.head(300), **load)

    preview = world.regulator.preview_audit(cohort.name)
    assert (preview.people, preview.over_budget, preview.not_listed) == (290, 10, 100)
    with pytest.raises(bf.InputError, match="preview"):
        _ = world.modeler.job(world.regulator.jobs()[0].id).report
    for operator in world.modeler, world.regulator:
        assert len(operator.cohort(cohort.name).ledger) == 1

    report = world.regulator.audit(cohort.name).report
    assert (report.people, report.over_budget, report.without_decision) == (290, 10, 100)
    assert report.plan.budget == preview.budget == 0.3
    assert [one.noise for one in preview.tables] == pytest.approx([t.noise for t in report.tables])


def test_a_challenge_blames_nobody_for_a_person_who_could_not_pay(world):
    cohort = world.cohort(privacy=bf.Privacy())
    world.modeler.load_decisions(cohort.name, cohort.table.head(1), id="id", decision="repaid")
    world.regulator.audit(cohort.name, bf.AuditPlan(budget=1))
    receipts = world.modeler.sign_decisions(
        cohort.name, cohort.table, id="id", decision="repaid", system=cohort.name
    )
    world.regulator.audit(cohort.name, bf.AuditPlan(system=cohort.name))
    for row, result in enumerate(["over-budget", "counted"]):
        (finding,) = bf.User(cohort.invitations[row]).challenge(receipts[row]).outcome.audits
        assert (finding.result, finding.faulty) == (result, False)


def test_an_audit_reads_only_its_own_periods_decisions_and_shares(own_world, monkeypatch):
    world = own_world
    cohort = world.cohort(privacy=bf.Privacy())
    sign = {"id": "id", "decision": "repaid", "system": cohort.name}
    world.modeler.sign_decisions(cohort.name, cohort.table.head(360), **sign)
    first = now()
    world.advance(days=3)
    since = now()
    world.modeler.sign_decisions(cohort.name, cohort.table.tail(40), **sign)
    # Rows that no audit could open, had it read them.
    with opened(world, "modeler") as store:
        id = store.cohorts.named(cohort.name).id
    earlier = "day < (SELECT max(day) FROM decisions WHERE cohort = ?1)"
    spoil = f"UPDATE decisions SET box = x'00' WHERE cohort = ?1 AND {earlier}"
    world.query("modeler", spoil, id)
    report = world.regulator.audit(
        cohort.name, bf.AuditPlan(system=cohort.name, since=since)
    ).report
    assert (report.people, report.live.withdrawn) == (40, 0)
    assert report.live.logged_since < first

    with opened(world, "regulator") as store:
        everyone = store.records(cohort.name)
        monkeypatch.delattr(Shares, "_scan")
        among = np.concatenate([everyone.subjects[[7, 3, 7]], np.zeros((1, 16), np.uint8)])
        found = store.shares.load(store.cohorts.get(id), "audit", among=among, keys=True)
    assert np.array_equal(found.rows, everyone.rows[[3, 7]])


def test_answers_are_erased_a_set_time_after_the_last_and_spending_is_not(own_world):
    world = own_world
    terms = {"retention_days": 30, "expires": now() + timedelta(days=900), "privacy": bf.Privacy()}
    cohort = world.cohort(people(100), **terms)
    notice = world.regulator.cohort(cohort.name).terms.full_notice
    assert "erased 30 days after you last gave them" in notice
    world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.9))
    lapsing, keys = cohort.invitations[0], {}
    for party in "modeler", "regulator":
        with opened(world, party) as store:
            keys[party] = store.key_of(lapsing.cohort_address.cohort, lapsing.handle)

    world.advance(days=20)
    bf.User(cohort.invitations[1]).submit({"sex": "Male"})
    world.advance(days=11)
    assert world.regulator.preview_audit(cohort.name).people == 1
    for party, key in keys.items():
        eventually(lambda party=party: getattr(world, party).cohort(cohort.name).submissions == 1)
        eventually(lambda party=party, key=key: key not in everything(world.home(party)))
    assert bf.User(lapsing).status().state == "invited"

    arrive(world, cohort.name, cohort.table)
    with pytest.raises(bf.RefusedError, match=r"100 of this job's 100.* 0\.1\."):
        world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.2))
