"""What each daemon checks of the other's messages before and after an audit's count."""

from contextlib import suppress
from datetime import timedelta

import pytest

import blindfair as bf
from blindfair.record import now
from blindfair.rpc.jobs import ENDED
from tests.system.world import eventually, people


@pytest.fixture
def cohort(daemons):
    return daemons.cohort(people(200))


def honest_error(daemons, cohort, cheater, attack, plan=None, **details):
    honest = daemons.regulator if cheater == "modeler" else daemons.modeler
    with daemons.alter(cheater, attack=attack, details=details):
        job = daemons.regulator.audit(cohort.name, plan or bf.AuditPlan(), wait=False)
        with suppress(bf.BlindfairError):
            job.wait()
        (status,) = eventually(
            lambda: [one for one in honest.jobs() if one.id == job.id and one.state in ENDED]
        )
    return status.error or ""


def test_the_shape_stays_as_it_was_agreed(daemons, cohort):
    error = honest_error(daemons, cohort, "modeler", "another_shape_once_paid")
    assert "The message check failed" in error
    assert daemons.regulator.cohort(cohort.name).budget_left < 1


@pytest.mark.parametrize("how", ["unsigned", "by a stranger"])
def test_the_modeler_takes_only_a_report_that_the_regulator_signed(daemons, cohort, how):
    error = honest_error(daemons, cohort, "regulator", "disowned_report", how=how)
    assert "The report check failed" in error


def test_the_regulator_cannot_narrow_an_exact_audit_to_one_person(daemons, cohort):
    error = honest_error(daemons, cohort, "regulator", "claiming_one", bf.AuditPlan(exact=True))
    assert "Too few people" in error


@pytest.mark.parametrize(
    ("seconds", "reason"), [(0, "The message check failed"), (3600, "clock is ahead")]
)
def test_the_period_ends_neither_after_the_plans_nor_in_the_future(
    daemons, cohort, seconds, reason
):
    plan = bf.AuditPlan(system="Any", until=now() - timedelta(days=1))
    attack = {"attack": "ending_the_period", "seconds_from_now": seconds}
    assert reason in honest_error(daemons, cohort, "regulator", plan=plan, **attack)
    assert not daemons.modeler.cohort(cohort.name).ledger


def test_answers_audit_only_the_decisions_that_their_terms_name(daemons, cohort):
    certificate = daemons.modeler.certify(cohort.name, cohort.fair).certificate
    other, _ = daemons.open(["a"])
    with pytest.raises(bf.InputError, match="do not name"):
        daemons.regulator.audit(other, bf.AuditPlan(certificate=certificate.id))
