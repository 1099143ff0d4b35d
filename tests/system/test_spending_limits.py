"""The limits on what people spend, against a party that tries to get round them."""

import numpy as np
import pytest

import blindfair as bf
from blindfair.errors import CheckFailedError
from blindfair_services.cohorts import accounts as limits
from blindfair_services.cohorts.accounts import Cost
from blindfair_services.cohorts.ledger import Charge
from tests.system.test_accounting import (
    EVERYONE,
    audit,
    databases,
    scene,
    subjects,
)

__all__ = ["databases", "scene"]


@pytest.mark.parametrize("newcomers", [[], [50]], ids=["nobody", "one new person"])
def test_audits_end_whomever_the_regulator_says_that_it_holds(scene, newcomers, monkeypatch):
    """Each paid audit tells it something of the modeler's whole table."""
    monkeypatch.setattr(limits, "MAX_NOISY_RUNS", 2)
    lacked, clean = list(range(60, 80)), scene.regulator.backup()
    scene.answer(lacked, [scene.modeler])
    scene.answer(newcomers or [0])
    for _ in range(2):
        scene.run(audit(lacked, 0.001))
        scene.regulator.restore(clean)
    with pytest.raises(bf.RefusedError, match="have been in 2 audits"):
        scene.run(audit(newcomers + lacked, 0.001))


def test_two_jobs_that_were_billed_at_once_cannot_both_be_paid(scene):
    party, everyone = scene.modeler, np.ones(len(EVERYONE), bool)

    def pay(job, cost):
        charge = Charge.of(job, cost, subjects(EVERYONE), everyone)
        party.ledger.reserve(party.cohort, charge, job.encode().ljust(32), repeat=True)

    pay("ours", Cost("train", 0.6))
    with pytest.raises(bf.RefusedError, match="Another run"):
        pay("theirs", Cost("audit", 0.5))
    assert party.spent() == [6 * 10**8] * len(EVERYONE)


@pytest.mark.parametrize("forgetful", ["modeler", "regulator"])
def test_an_exposed_run_is_paid_again_whatever_the_other_party_says(scene, forgetful):
    job, liar = audit(budget=0.4), getattr(scene, forgetful)
    (honest,) = (party for party in scene.parties if party is not liar)
    scene.run(job, [honest.name])
    liar.ledger.is_unexposed = lambda *_: True
    scene.run(job, ())
    assert honest.spent([0]) == [8 * 10**8]


@pytest.mark.parametrize(("budget", "sent"), [(0.5, 10**6), (None, 0), (None, 2 * 10**9)])
def test_an_amount_that_the_plan_does_not_allow_is_caught(scene, budget, sent):
    """Or the regulator could have a job booked for less than its noise is worth."""
    play = scene.regulator.play

    def cheat(job, exposes, run):
        send = run.channel.send
        other = {"amount": np.array([sent], "<i8")}
        run.channel.send = lambda label, content: send(label, other.get(label, content))
        return play(job, exposes, run)

    scene.regulator.play = cheat
    with pytest.raises(CheckFailedError):
        scene.run(audit(budget=budget))
    assert not any(scene.modeler.spent())
