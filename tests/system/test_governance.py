"""What the regulator decides, and the modeler cannot get around."""

import secrets

import polars as pl
import pytest

import blindfair as bf
from blindfair.documents.ruling import Lifted, Ruling
from blindfair.record import now
from blindfair.v1 import governance_pb2, governance_pb2_grpc
from blindfair_services.runtime.home import Home
from tests.system.world import eventually, people, soon, threshold_model

EXACT = bf.Privacy(exact=True)
AGE = bf.Attribute(name="age", categories=("young", "old"))


def answer(invitations, table, column="sex"):
    bf.submit_all(invitations, table.select(column).iter_rows(named=True))


def standing(operator, decision):
    return next(kind for kind in operator.kinds() if kind.decision == decision)


def age_cohort(world, sex):
    """For the same kind of decision. The model that is unfair by sex is even by age."""
    table = sex.table.sort("income").with_columns(age=pl.Series(["young", "old"] * 200))
    name, invitations = world.open(table["id"], (AGE,), decisions=[sex.name], privacy=EXACT)
    answer(invitations, table, "age")
    world.regulator.load(name, table.drop("sex"), id="id")
    return name


def test_a_model_that_fails_by_sex_cannot_go_to_a_cohort_by_age(world):
    sex = world.cohort(privacy=EXACT, max_attempts=2)
    fair, age = world.modeler.certify(sex.name, sex.fair).certificate, age_cohort(world, sex)
    assert world.modeler.certify(sex.name, sex.unfair).verdict == "fail"  # the last attempt
    with pytest.raises(bf.RefusedError, match="does not govern"):
        world.modeler.certify(age, sex.unfair)
    assert world.regulator.cohort(age).attempts_left == 5
    assert standing(world.modeler, sex.name).cohort == sex.name

    assert world.regulator.govern(age).cohort == standing(world.modeler, sex.name).cohort == age
    assert next(one for one in world.regulator.certificates() if one.id == fair.id).in_force()
    assert world.modeler.certify(age, sex.unfair).verdict == "pass"


def test_nor_by_asking_there_first(world):
    sex = world.cohort()
    with pytest.raises(bf.RefusedError, match="does not govern"):
        world.modeler.certify(age_cohort(world, sex), sex.unfair)


def test_nor_by_waiting_until_the_governing_cohort_expires(own_world):
    world, kind = own_world, f"k{secrets.token_hex(4)}"
    later, _ = world.open(["a"], decisions=[kind])
    first, _ = world.open(["a"], decisions=[kind], expires=soon())
    world.regulator.govern(first)
    world.advance(minutes=10)
    assert world.regulator.cohort(first).state == "expired"
    assert standing(world.regulator, kind).cohort is None
    assert world.regulator.govern(later).cohort == later


def test_a_revocation_suspends_its_kind_until_it_is_lifted(world):
    cohort = world.cohort(privacy=EXACT)
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    with pytest.raises(bf.InputError, match="suspends nothing"):
        world.regulator.lift(first.id)
    world.regulator.revoke(first.id, "A complaint was upheld.")
    with pytest.raises(bf.RefusedError, match="revocation has suspended"):
        world.modeler.certify(cohort.name, cohort.fair)
    assert world.regulator.cohort(cohort.name).attempts_left == 4
    assert standing(world.modeler, cohort.name).suspended_by == first.id

    signer = Home(world.home("modeler")).key("signer").as_signer()
    forged = Ruling(at=now(), order=Lifted(certificate=first.id)).sign(signer)
    calls = world.connection("modeler", "regulator").call(governance_pb2_grpc.GovernanceServiceStub)
    with pytest.raises(bf.VerificationError), calls as regulator:
        regulator.ExchangeRulings(
            governance_pb2.ExchangeRulingsRequest(rulings_json=[forged.to_json()])
        )

    assert world.regulator.lift(first.id).suspended_by is None
    second = world.modeler.certify(cohort.name, cohort.fair).certificate
    world.regulator.revoke(second.id, "Again.")
    assert standing(world.regulator, cohort.name).suspended_by == second.id


def test_a_superseded_certificate_can_be_revoked(world):
    cohort = world.cohort(people(100), privacy=EXACT)
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    receipt = world.modeler.decide("A-1", cohort.features(0), decision=cohort.name).receipt
    second = world.modeler.certify(cohort.name, cohort.fair).certificate
    stale = next(one for one in world.regulator.certificates() if one.id == first.id)

    revoked = world.regulator.revoke(first.id, "Its table was invented.")
    assert (revoked.ended.reason, revoked.ended.at) == ("revoked", second.valid_from)
    assert world.regulator.challenge(receipt).outcome.revoked == revoked.ended.revoked_later
    eventually(lambda: revoked in world.modeler.certificates())
    world.modeler.decide("A-2", cohort.features(0), decision=cohort.name)  # the successor goes on
    with pytest.raises(bf.RefusedError, match="revocation has suspended"):
        world.modeler.certify(cohort.name, cohort.fair)

    world.stop("modeler")  # and it hands the regulator its copy from before the revocation
    world.query(
        "modeler", "UPDATE certificates SET document=? WHERE id=?", stale.to_json(), first.id
    )
    world.revive()
    world.restart("regulator")
    eventually(lambda: revoked in world.modeler.certificates())
    assert revoked in world.regulator.certificates()
    assert world.regulator.lift(first.id).suspended_by is None


def test_rulings_come_back_to_a_regulator_that_lost_them(world):
    sex = world.cohort(privacy=EXACT)
    revoked, age = world.modeler.certify(sex.name, sex.fair).certificate, age_cohort(world, sex)
    world.regulator.revoke(revoked.id, "For a test.")
    world.regulator.lift(revoked.id)
    ruled = world.regulator.govern(age)
    world.stop("regulator")
    world.query("regulator", "DELETE FROM rulings")
    world.revive()
    eventually(lambda: standing(world.regulator, sex.name) == ruled)
    assert (ruled.cohort, ruled.suspended_by) == (age, None)


@pytest.mark.parametrize("before_loading", [1, 200])
def test_the_regulator_decides_when_collection_has_ended(world, before_loading):
    table = people()
    name, invitations = world.open(table["id"], privacy=EXACT)
    model = threshold_model(table, "skill", 5)
    answer(invitations[:before_loading], table[:before_loading])
    world.regulator.load(name, table, id="id")
    answer(invitations[:399], table[:399])
    with pytest.raises(bf.RefusedError, match="still collecting"):
        world.modeler.certify(name, model)
    assert world.regulator.cohort(name).attempts_left == 5
    world.regulator.load(name, table, id="id")
    assert world.modeler.certify(name, model).people == 399


def test_training_leaves_two_fifths_to_audits(world):
    cohort = world.cohort()
    quick = {"method": "lagrangian", "constraint": 1, "steps": 1}
    with pytest.raises(bf.RefusedError, match="budget for audits"):
        world.modeler.train(cohort.name, budget=1, **quick)
    world.modeler.train(cohort.name, budget=0.6, **quick)
    with pytest.raises(bf.RefusedError, match="budget for audits"):
        world.modeler.train(cohort.name, budget=0.01, **quick)
    assert world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.4)).report.people == 400


@pytest.mark.parametrize("policy", [{"rule": 100}, {"covariance": 0.1}, {"min_disclosed": 100}])
def test_only_an_exact_cohort_takes_what_noise_cannot_test(world, policy):
    with pytest.raises(bf.InputError, match="--exact"):
        world.open(["a"], policy=bf.Policy(**policy))
    world.open(["a"], policy=bf.Policy(**policy), privacy=EXACT)


def test_cohorts_from_before_there_were_rulings(world):
    def forget():
        for party in ("modeler", "regulator"):
            world.query(party, "DELETE FROM rulings WHERE matter = ?", sex.name)

    sex = world.cohort()
    forget()
    age = age_cohort(world, sex)  # the only cohort so far keeps its place
    assert standing(world.regulator, sex.name).cohort == sex.name
    forget()
    for name in (sex.name, age):  # with two, the modeler does not get to choose
        with pytest.raises(bf.RefusedError, match="does not govern"):
            world.modeler.certify(name, sex.fair)
    world.regulator.govern(sex.name)
    world.modeler.certify(sex.name, sex.fair)
    forget()
    assert standing(world.regulator, sex.name).cohort == sex.name  # that of the last certificate
