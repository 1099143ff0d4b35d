"""An outage or a restore, at either party, never leaves an honest modeler blamed."""

import shutil
from datetime import timedelta

import blindfair as bf
from blindfair.record import now
from blindfair_services.challenges.cases import Cases
from blindfair_services.runtime import backup
from blindfair_services.runtime.home import Home
from tests.system.test_cases import cases_of, certify, honest, swapped, writing
from tests.system.test_trees import run
from tests.system.world import eventually, people


def sign(world, cohort):
    columns = {"id": "id", "decision": "repaid", "system": "vendor"}
    return world.modeler.sign_decisions(cohort.name, cohort.table, **columns)[0]


def use_up_time(world, receipt):
    """As if the first try had been a week ago."""
    (listed,) = cases_of(world, receipt)
    unanswered = listed.outcome.unanswered.model_copy(update={"due": now() - timedelta(days=4)})
    with writing(world) as (store, db):
        cases = Cases(store.database, store.cohorts, store.shares)
        case = cases.get(listed.id)
        case.outcome_json = listed.outcome.model_copy(update={"unanswered": unanswered}).to_json()
        cases.update(db, case, retry_at=now())


def test_the_regulator_keeps_trying_and_blames_only_after_the_stated_time(world, tmp_path):
    cohort, certificate = certify(world)
    signed, outside = honest(world, cohort, prove=False), sign(world, cohort)
    caught, hidden = (swapped(world, honest(world, cohort, row)) for row in (1, 2))
    world.regulator.audit(cohort.name, bf.AuditPlan(system="vendor"))
    person = bf.User(cohort.invitations[0])
    claim = bf.Claim(cohort.features(0), False, cohort.name)
    assert person.challenge(caught).outcome.result == "does-not-match"
    world.kill("modeler")

    first = person.challenge(signed).outcome
    assert (first.result, first.unanswered.cause) == ("pending", "unreachable")
    assert abs(first.unanswered.due - first.issued - timedelta(hours=72)) < timedelta(minutes=1)
    assert f"reached. It has until {first.unanswered.due:%Y-%m-%d %H:%M}" in first.summary
    assert person.challenge(signed).outcome.unanswered == first.unanswered
    for evidence in outside, claim, hidden:
        assert person.challenge(evidence).outcome.result == "pending"
    for receipt in signed, outside:
        receipt.save(file := tmp_path / "receipt.json")
        assert run("challenge", "--receipt", file, "--home", world.home("regulator"))[0] == 6
    assert person.challenge(caught).outcome.result == "does-not-match"  # silence undoes nothing

    use_up_time(world, signed)
    eventually(lambda: cases_of(world, signed)[0].result == "no-answer")

    # It comes back without its model's opening, and is then given that too.
    where = ("openings WHERE signature = ?", certificate.model_signature)
    (opening,) = world.query("modeler", f"SELECT signature, opening FROM {where[0]}", where[1])
    world.query("modeler", f"DELETE FROM {where[0]}", where[1])
    world.revive()
    late = person.challenge(signed).outcome
    assert (late.result, late.unanswered.cause) == ("no-answer", "unable")
    world.query("modeler", "INSERT INTO openings (signature, opening) VALUES (?, ?)", *opening)

    def left():
        ours = [case for case in world.regulator.cases() if case.cohort == cohort.name]
        return [(case.disputed.subject, case.result) for case in ours]

    # With nobody asking again.
    eventually(lambda: left() == [(one.subject, "does-not-match") for one in (caught, hidden)])
    assert person.challenge(signed).outcome.result == "matches"
    for operator in world.regulator, world.modeler:
        (state,) = (one for one in operator.challenges() if one.certificate == certificate.id)
        assert state.answered == 1  # however often the claim was tried


def test_a_restored_regulator_says_what_it_cannot_know(world, tmp_path):
    cohort = world.cohort(people(100))
    backup.back_up(Home(world.home("regulator")), tmp_path / "backup")
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    receipt, outside = honest(world, cohort), sign(world, cohort)
    report = world.regulator.audit(cohort.name, bf.AuditPlan(system="vendor")).report
    unaudited, in_lost_cohort = sign(world, cohort), sign(world, world.cohort(people(20)))
    assert world.regulator.challenge(outside).outcome.result == "counted"

    world.kill("modeler")
    world.kill("regulator")
    shutil.rmtree(world.home("regulator"))
    backup.restore(tmp_path / "backup", world.home("regulator"))
    world.restart("regulator")
    for one in receipt, in_lost_cohort:  # it knows neither the certificate nor the cohort yet
        assert world.regulator.challenge(one).outcome.result == "pending"
    world.revive()
    eventually(lambda: not cases_of(world, receipt) and not cases_of(world, in_lost_cohort))

    outcome = world.regulator.challenge(receipt).outcome
    assert (outcome.result, outcome.certificate) == ("matches", certificate.id)
    outcome = world.regulator.challenge(outside).outcome
    assert outcome.result == "cannot-check"
    assert [(one.audit, one.result) for one in outcome.audits] == [(report.id, "not-on-record")]
    assert world.regulator.challenge(unaudited).outcome.result == "not-audited"
    assert world.regulator.challenge(in_lost_cohort).outcome.result == "cannot-check"
