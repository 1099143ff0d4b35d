"""The jobs through the SDK, between real daemons."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.encoding import fit_encoding
from blindfair.operators.common import Operator
from tests.system.world import SEX, people, threshold_model


def test_the_verdicts_are_those_of_the_clear_text(world):
    cohort = world.cohort()
    nobody = bf.Model(encoding=cohort.fair.encoding, weights=[-1, 0, 0])
    failed, undecided, passed = (
        world.modeler.certify(cohort.name, model) for model in (cohort.unfair, nobody, cohort.fair)
    )
    assert (failed.verdict, failed.certificate) == ("fail", None)
    assert (undecided.verdict, undecided.certificate) == ("inconclusive", None)
    assert (passed.verdict, passed.certificate.people, passed.certificate.missing) == (
        "pass",
        400,
        0,
    )
    passed.certificate.verify(world.regulator.root)
    assert world.regulator.job(passed.id).verdict == "pass"


@pytest.mark.parametrize(("rule", "verdict"), [(80, "pass"), (80.01, "fail")])
def test_exactly_four_fifths_passes(world, rule, verdict):
    table = people(40).with_columns(
        income=pl.Series([int(row // 2 < (15 if row % 2 else 12)) for row in range(40)])
    )
    cohort = world.cohort(table, policy=bf.Policy(rule=rule, min_group=20))
    model = bf.Model(encoding=fit_encoding(table, ["income"]), weights=[-1, 4])
    assert model.decide(table).sum() == 27
    assert world.modeler.certify(cohort.name, model).verdict == verdict


@pytest.mark.parametrize(("slack", "verdict"), [(1.01, "pass"), (0.99, "fail")])
def test_the_covariance_clause_alone_is_the_papers_check(world, slack, verdict):
    table = people()
    model = bf.fit_unconstrained(table, "repaid", 1, ["income", "skill"])
    male = (table["sex"] == "Male").to_numpy()
    covariance = abs(np.mean((male - male.mean()) * model.decision_function(table)))
    cohort = world.cohort(table, policy=bf.Policy(rule=0, covariance=covariance * slack))
    assert world.modeler.certify(cohort.name, model).verdict == verdict


def test_an_intersection_can_fail_where_each_attribute_passes(world):
    age = bf.Attribute(name="age", categories=("young", "old", "other"))
    row = pl.int_range(400)
    table = people().with_columns(
        age=pl.when(row // 2 % 2 == 0).then(pl.lit("young")).otherwise(pl.lit("old")),
        income=(row + row // 2) % 2,
    )
    model = bf.Model(encoding=fit_encoding(table, ["income"]), weights=[-1, 4])
    verdicts = []
    for groupings in ([], [["sex", "age"]]):
        name, invitations = world.open(
            table["id"],
            (SEX, age),
            policy=bf.Policy(groupings=groupings),
            privacy=bf.Privacy(exact=True),
        )
        bf.submit_all(invitations, table.select("sex", "age").iter_rows(named=True))
        assert world.regulator.load(name, table, id="id").withheld == ("sex", "age")
        verdicts.append(world.modeler.certify(name, model).verdict)
    assert verdicts == ["pass", "fail"]


@pytest.mark.parametrize("method", ["targeted", "lagrangian", "projected", "barrier"])
def test_only_the_modeler_gets_the_trained_model(world, method):
    cohort = world.cohort(people(3000))
    options = {"keep": "income"} if method == "targeted" else {"constraint": 0.001}
    trained = world.modeler.train(cohort.name, method=method, **options)
    assert (trained.frontier is not None) == (method == "targeted")
    assert [column.name for column in trained.model.encoding.columns] == ["income", "skill"]
    assert trained.model.score(cohort.table, cohort.table["repaid"]) > 0.65
    assert world.modeler.certify(cohort.name, trained.model).verdict == "pass"
    with pytest.raises(bf.RefusedError, match="Only the modeler"):
        _ = world.regulator.job(trained.id).model
    # In the file, the end of a page could split the word.
    ((stored,),) = world.query("modeler", "SELECT result FROM jobs WHERE id = ?", trained.id)
    assert b'"weights"' in stored
    assert b'"weights"' not in world.stored_bytes("regulator") + world.stored_bytes("coordinator")


def test_an_exact_audit_is_true_and_happens_once(world):
    cohort = world.cohort(privacy=bf.Privacy(exact=True))
    assert "EXACT" in bf.User(cohort.invitations[0]).notice
    stranger = cohort.table[:1].with_columns(id=pl.lit("stranger"))
    table = pl.concat([cohort.table, stranger])
    assert (
        world.modeler.load_decisions(cohort.name, table, id="id", decision="repaid").unmatched == 1
    )
    audit = world.regulator.audit(cohort.name, bf.AuditPlan(exact=True))
    truth = cohort.table.group_by("sex").agg(pl.len(), pl.col("repaid").sum()).sort("sex").rows()
    assert [(row.group, row.people, row.selected) for row in audit.report.rows] == truth
    assert audit.report.unmatched == 1
    audit.report.check_signature(world.regulator.root, "regulator")
    assert world.modeler.job(audit.id).report == audit.report
    with pytest.raises(bf.RefusedError, match="one exact audit"):
        world.regulator.audit(cohort.name, bf.AuditPlan(exact=True))


def test_scores_are_audited_above_their_median(world):
    cohort = world.cohort(privacy=bf.Privacy(exact=True))
    world.modeler.load_decisions(cohort.name, cohort.table, id="id", score="income", name="scores")
    report = world.regulator.audit(cohort.name, bf.AuditPlan(exact=True), table="scores").report
    above = cohort.table.filter(pl.col("income") > pl.col("income").median())
    assert [row.selected for row in report.rows] == above["sex"].value_counts().sort("sex")[
        "count"
    ].to_list()


def test_the_regulator_says_when_certification_is_open(world):
    table = people()
    name, invitations = world.open(table["id"], privacy=bf.Privacy(exact=True))
    model = threshold_model(table, "skill", 5)
    bf.submit_all(invitations[:100], table[:100].select("sex").iter_rows(named=True))
    assert world.regulator.load(name, table, id="id").unmatched == 300
    with pytest.raises(bf.RefusedError, match="still collecting"):
        world.modeler.certify(name, model)
    world.regulator.load(name, table, id="id", complete=True)
    certificate = world.modeler.certify(name, model).certificate
    assert (certificate.people, certificate.absent) == (100, 300)
    assert "Another 300 people" in certificate.summary
    world.regulator.unload(name, "certification")
    with pytest.raises(bf.RefusedError, match="no such table"):
        world.modeler.certify(name, model)
    assert world.regulator.cohort(name).attempts_left == 4


def test_a_refused_job_costs_nothing(world):
    cohort = world.cohort(privacy=bf.Privacy(exact=True))
    noisy = world.cohort(privacy=bf.Privacy())
    few = cohort.table.with_columns(repaid=pl.int_range(400) < 3)
    world.modeler.load_decisions(cohort.name, few, id="id", decision="repaid")
    other = bf.Model(encoding=fit_encoding(few.rename({"income": "pay"}), ["pay"]), weights=[1, 1])
    reads_sex = bf.Model(encoding=fit_encoding(few, ["sex"]), weights=[1, 1])
    modeler, regulator, exact = world.modeler, world.regulator, bf.AuditPlan(exact=True)
    for job, reason in [
        (lambda: regulator.audit(cohort.name, exact), "too few people"),
        (lambda: regulator.audit(noisy.name, exact), "promised noise"),
        (lambda: regulator.audit(noisy.name, table="training"), "no such table"),
        (lambda: modeler.certify(cohort.name, other), "lacks a column"),
        (lambda: modeler.certify(cohort.name, reads_sex), "reads the attribute"),
        (lambda: modeler.certify(cohort.name, cohort.fair, decision="second"), "kind of decision"),
        (lambda: modeler.train(cohort.name, table="absent"), "no table"),
        (lambda: modeler.train(cohort.name, budget=0.001), "too few to train"),
        (lambda: modeler.train(cohort.name, budget=float("nan")), "fraction of each person"),
        (lambda: modeler.train(noisy.name, method="barrier", constraint=1, exact=True), "noise"),
    ]:
        with pytest.raises((bf.RefusedError, bf.InputError), match=reason):
            job()
    for operator in (modeler, regulator):
        assert operator.cohort(cohort.name).ledger == operator.cohort(noisy.name).ledger == ()


def test_concurrent_jobs_queue_and_never_overspend(world):
    cohort = world.cohort()

    def run(number):
        try:
            if number % 2:
                return world.modeler.train(cohort.name, method="lagrangian", constraint=1, steps=1)
            return world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.2))
        except bf.RefusedError as error:
            assert "privacy budget" in str(error)
            return None

    with ThreadPoolExecutor(8) as pool:
        done = [job for job in pool.map(run, range(8)) if job]
    # Two jobs that reserve the last fifth at once, one at each party, may both lose it.
    assert len(done) in (4, 5)
    for party in ("modeler", "regulator"):
        world.restart(party)
    assert run(0) is run(1) is None
    for operator in (world.modeler, world.regulator):
        status = operator.cohort(cohort.name)
        assert status.budget_left == 0
        assert {job.id for job in done} <= {entry.job for entry in status.ledger}


def test_repeating_a_request_spends_once(world):
    cohort = world.cohort()
    first, again = (world.modeler.certify(cohort.name, cohort.fair, job=cohort.name) for _ in "12")
    assert first.certificate == again.certificate == again.retry().wait().certificate
    assert world.regulator.cohort(cohort.name).attempts_left == 4
    with pytest.raises(bf.InputError, match="another job"):
        world.modeler.certify(cohort.name, cohort.unfair, job=cohort.name)


def test_logs_say_who_ran_what_and_name_nobody(world):
    cohort = world.cohort()
    job = world.modeler.certify(cohort.name, cohort.fair)
    decision = world.modeler.decide(
        "person-0-7", {"income": 918273645, "skill": 1}, decision=cohort.name
    )
    bf.User(cohort.invitations[7]).challenge(decision.receipt)
    with pytest.raises(bf.InputError):
        world.modeler.decide(
            "person-0-7", {"income": "918273645x", "skill": 1}, decision=cohort.name
        )
    ours = [event for event in world.modeler.log() if event.details.get("job") == job.id]
    assert [(event.actor, event.action) for event in ours] == [
        ("modeler-operator operator", "start certify"),
        ("daemon", "finish certify"),
    ]
    assert ours[1].details["released"] == "the verdict pass, and a certificate"
    assert "challenge" in {event.action for event in world.regulator.log()}
    assert job.id in [run.id for run in Operator(world.home("coordinator")).jobs()]
    for party in world.processes:
        written = world.log(party).read_bytes() + world.stored_bytes(party)
        for secret in (b"person-0-", b"918273645", cohort.invitations[7].token):
            assert secret not in written
