"""Consent, correction, status, withdrawal and expiry."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import blindfair as bf
from blindfair.crypto import identity
from blindfair.record import now
from tests.system import stored
from tests.system.world import eventually, people, soon

PARTIES = ("modeler", "regulator")


def stored_key(world, party, invitation):
    with stored.opened(world, party) as store:
        return store.key_of(invitation.cohort_address.cohort, invitation.handle)


def counts(world, name):
    report = world.regulator.audit(name, bf.AuditPlan(exact=True)).report
    return [row.people for row in report.rows], report.undisclosed["sex"]


def test_a_person_can_decline_correct_and_withdraw(world):
    cohort = world.cohort(privacy=bf.Privacy(exact=True))
    declines, corrects, withdraws = (bf.User(cohort.invitations[row]) for row in (0, 2, 4))
    declines.submit({"sex": ""})
    corrects.submit({" SEX": "male "})
    withdraws.withdraw()
    assert counts(world, cohort.name) == ([197, 201], 1)
    assert withdraws.status().state == "withdrawn"
    withdraws.submit({"sex": "Female"})
    assert withdraws.status().state == "submitted"


def test_jobs_use_only_those_who_agreed(world):
    cohort = world.cohort()
    start = now()
    for invitation in cohort.invitations[:10]:
        bf.User(invitation).submit({"sex": "Female"}, purposes=["audit"])
    person = bf.User(str(cohort.invitations[0]))
    status = person.status()
    assert (status.purposes, status.notice_version) == (("audit",), person.terms.notice_version)
    assert start <= status.at <= now()
    certified = world.modeler.certify(cohort.name, cohort.fair)
    assert (certified.people, certified.unmatched, certified.certificate.missing) == (390, 10, 0)
    trained = world.modeler.train(cohort.name, method="lagrangian", constraint=1, steps=1)
    assert (trained.people, trained.unmatched) == (390, 10)
    assert world.regulator.audit(cohort.name).people == 400


def test_the_same_submission_three_times_at_once_counts_once(world):
    name, (invitation,) = world.open(["007"])
    person = bf.User(invitation)
    assert person.status().state == "invited"
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(person.submit, [{"sex": "Male"}] * 3))
    eventually(lambda: not person.status().pending)
    assert world.regulator.cohort(name).submissions == world.modeler.cohort(name).submissions == 1
    with stored.opened(world, "modeler") as ours, stored.opened(world, "regulator") as theirs:
        assert (ours.records(name).tags == theirs.records(name).tags).all()


def test_a_bad_batch_stores_nothing(world):
    name, invitations = world.open(range(2500))
    answers = [{"sex": "Male"}] * 2500
    forged = replace(invitations[-1], token=bytes(16))
    for people_, rows, error, reason in [
        ([*invitations[:-1], forged], answers, bf.RefusedError, "token"),
        (
            invitations,
            [*answers[:-1], {"sex": "Mail"}],
            bf.InputError,
            "Row 2500.*unknown category",
        ),
        (invitations, [*answers[:-1], {"gender": "Male"}], bf.InputError, "only these"),
        ([*invitations[:-1], invitations[0]], answers, bf.InputError, "duplicate id"),
        ([*invitations[:-1], "bf1.cut"], answers, bf.InputError, "not an invitation"),
    ]:
        with pytest.raises(error, match=reason) as caught:
            bf.submit_all(people_, rows)
        assert "Mail" not in str(caught.value)
    assert world.regulator.cohort(name).submissions == 0


def test_a_batch_sorted_by_answer_does_not_arrive_so(world):
    _, invitations = world.open(range(200))
    bf.submit_all(invitations, [{"sex": "Female"}] * 100 + [{"sex": "Male"}] * 100)
    query = "SELECT substr(person, 1, 1) FROM shares WHERE cohort = ? ORDER BY stamp"
    arrived = world.query("regulator", query, invitations[0].cohort_address.cohort)
    assert arrived == sorted(arrived)


def test_fingerprints_can_be_pinned(world):
    _, (invitation,) = world.open(["a"])
    pins = {party: identity.fingerprint(getattr(world, party).root) for party in PARTIES}
    assert all(pin in bf.User(invitation, **pins).notice for pin in pins.values())
    for party in PARTIES:
        with pytest.raises(bf.VerificationError, match=f"another {party}"):
            bf.User(invitation, **{party: "00" * 32})


def test_withdrawal_erases_from_the_files_even_if_the_modeler_was_down(world):
    cohort = world.cohort(people(600))
    leaving = cohort.invitations[::60]
    keys = {party: [stored_key(world, party, one) for one in leaving] for party in PARTIES}

    def left_in(party):
        content = stored.everything(world.home(party))
        return sum(key in content for key in keys[party])

    assert left_in("modeler") == left_in("regulator") == 10
    world.kill("modeler")
    for invitation in leaving:
        bf.User(invitation).withdraw()
    assert bf.User(leaving[0]).status().pending
    eventually(lambda: left_in("regulator") == 0)
    world.revive()
    eventually(lambda: left_in("modeler") == 0 and not bf.User(leaving[0]).status().pending)
    assert world.modeler.cohort(cohort.name).submissions == 590


def test_the_modeler_erases_a_person_who_has_since_submitted_again(world):
    cohort = world.cohort(people(40))
    key, person = (
        stored_key(world, "modeler", cohort.invitations[0]),
        bf.User(cohort.invitations[0]),
    )
    world.kill("modeler")
    person.withdraw()
    person.submit({"sex": "Male"})
    world.revive()
    eventually(lambda: not person.status().pending)
    assert key not in stored.everything(world.home("modeler"))
    assert world.modeler.cohort(cohort.name).submissions == 40


def test_the_regulator_deletes_its_copy_of_the_sealed_share(world):
    _, (invitation,) = world.open(["a"])
    world.kill("modeler")
    bf.User(invitation).submit({"sex": "Male"})
    waiting = "SELECT 1 FROM outbox WHERE cohort = ?"
    assert world.query("regulator", waiting, invitation.cohort_address.cohort)
    world.revive()
    eventually(lambda: not world.query("regulator", waiting, invitation.cohort_address.cohort))
    assert stored_key(world, "modeler", invitation)


def test_expiry_erases_both_shares_and_the_tables(own_world):
    world = own_world
    cohort = world.cohort(people(40), expires=soon())
    keys = {party: stored_key(world, party, cohort.invitations[0]) for party in PARTIES}
    world.kill("modeler")
    world.advance(minutes=10)
    world.revive()
    for party in PARTIES:
        eventually(lambda party=party: keys[party] not in stored.everything(world.home(party)))
        status = getattr(world, party).cohort(cohort.name)
        assert (status.state, status.submissions, status.tables) == ("expired", 0, {})
    person = bf.User(cohort.invitations[0])
    assert person.status().state == "expired"
    for refused in (lambda: person.submit({}), lambda: world.modeler.train(cohort.name)):
        with pytest.raises(bf.RefusedError, match="expired"):
            refused()
