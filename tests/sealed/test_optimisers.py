"""The two-party protocol against SLSQP, which sees everything in the clear."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import slsqp
from benchmarks.sealed_pair import logits
from blindfair import logistic
from blindfair.documents.terms import Privacy
from blindfair.encoding import fit_encoding
from blindfair.errors import InputError
from blindfair.tables import read_table
from blindfair_services.training import sealed
from blindfair_services.training.sealed import METHODS, SealedPlan, landscape
from blindfair_services.training.sealed.optimisers import OptimiserState
from blindfair_services.training.sealed.plan import Schedule
from blindfair_services.training.signed_sums import SumLayout
from tests.sealed.cohorts import Cohort, synthetic, terms_of

pytestmark = pytest.mark.usefixtures("repeatable")

HALVES = (0, 0.6, 0.4)


def assert_as_good_as_slsqp(cohort, model, bound, matrix=None):
    design, labels, theta = cohort.design, cohort.labels, logits(model)
    matrix = cohort.covariances if matrix is None else matrix
    best = slsqp.fit(design, labels, matrix, bound)
    assert np.abs(matrix @ logistic.fit(design, labels)).max() > 3 * bound  # or nothing is tested
    assert np.abs(matrix @ theta).max() <= bound
    assert logistic.loss(design, labels, theta) < logistic.loss(design, labels, best) + 2e-3
    accuracy = np.mean(model.decide_levels(cohort.levels) == labels)
    assert accuracy > np.mean((design @ best >= 0) == labels) - 0.005


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bound", [1e-4, 0.02])
def test_each_method_meets_several_constraints_as_well_as_slsqp(method, bound):
    cohort = synthetic((0, 0.6, 0.3, 0.095, 0.005), HALVES, features=8, weight_bits=14)
    model = cohort.train(SealedPlan(method, bound, steps=10, batch=2500))
    assert_as_good_as_slsqp(cohort, model, bound)


def test_a_tall_table_in_single_precision_does_as_well(monkeypatch):
    monkeypatch.setattr(landscape, "_TALL", 0)
    cohort = synthetic(HALVES)
    assert_as_good_as_slsqp(cohort, cohort.train(SealedPlan("lagrangian", 0.002, steps=16)), 0.002)


def test_those_who_do_not_answer_are_not_a_group():
    cohort = synthetic((0.4, 0.45, 0.15))
    assert_as_good_as_slsqp(cohort, cohort.train(SealedPlan("lagrangian", 0.002, steps=16)), 0.002)


def test_an_intersection_is_constrained_group_by_group():
    cohort = synthetic(HALVES, HALVES)
    matrix = slsqp.covariances(cohort.design, cohort.answers @ [[2], [1]])
    model = cohort.train(SealedPlan("lagrangian", 0.005, steps=16), groupings=[("a0", "a1")])
    assert_as_good_as_slsqp(cohort, model, 0.005, matrix)


@pytest.mark.parametrize(("steps", "stride"), [(60, 1), (259, 8)])
def test_small_batches_over_several_epochs_converge(steps, stride):
    cohort, plan = (
        synthetic(HALVES, people=1000),
        SealedPlan("lagrangian", 0.01, steps=steps, batch=64),
    )
    assert Schedule.of(plan, 1000, 7).stride == stride
    model = cohort.train(plan)
    assert_as_good_as_slsqp(cohort, model, 0.01)


def test_momentum_brings_a_small_cohort_nearer_the_optimum(pytestconfig, monkeypatch):
    cohort, _ = adult(pytestconfig, 1024)
    plan = SealedPlan("lagrangian", 0.001)
    schedule = Schedule.of(plan, 1024, len(cohort.encoding.terms))
    best = slsqp.fit(cohort.design, cohort.labels, cohort.covariances, plan.constraint)
    thetas = [best, logits(cohort.train(plan))]
    monkeypatch.setattr(Schedule, "of", lambda *_: replace(schedule, momentum=0))
    thetas.append(logits(cohort.train(plan)))
    least, coasted, plain = (logistic.loss(cohort.design, cohort.labels, t) for t in thetas)
    assert coasted - least < 0.75 * (plain - least)


def test_a_loose_constraint_gives_the_unconstrained_model():
    cohort = synthetic(HALVES, people=300)
    theta = logits(cohort.train(SealedPlan("barrier", 100, steps=1)))
    assert theta == pytest.approx(logistic.fit(cohort.design, cohort.labels), abs=0.01)


@pytest.mark.parametrize(("weight_bits", "bound"), [(5, 1e-4), (12, 0)])
def test_the_constraint_holds_after_one_step_and_coarse_rounding(weight_bits, bound):
    cohort = synthetic((0, 0.6, 0.3, 0.1), people=300, weight_bits=weight_bits)
    theta = logits(cohort.train(SealedPlan("lagrangian", bound, steps=1, batch=1)))
    assert np.abs(cohort.covariances @ theta).max() <= max(bound, 5e-5)


@pytest.mark.parametrize("rho", [None, 0.01])
@pytest.mark.parametrize("answer", [0, 1])
def test_a_cohort_with_nothing_to_learn_still_gives_a_model(answer, rho):
    cohort = synthetic(HALVES, people=5)
    cohort.answers[:], cohort.labels[:] = answer, True
    model = cohort.train(SealedPlan("projected", 0.01, steps=2), rho)
    assert model.decide_levels(cohort.levels).all()


def path_of(method, bound, monkeypatch):
    """|Aθ|/c after each step, from both parties' shares."""
    seen, pull = defaultdict(list), OptimiserState.pull

    def watched(problem, *arguments, **options):
        point = pull(problem, *arguments, **options)
        bounds = problem._constraints
        seen[point.party].append((point, bounds.normals.shared, bounds.offset))
        return point

    monkeypatch.setattr(OptimiserState, "pull", watched)
    synthetic(HALVES).train(SealedPlan(method, bound, steps=8, batch=256))
    path = []
    for ours, theirs in zip(*seen.values(), strict=True):
        point, normals, offset = (
            (a.share + b.share).view(np.int64) / 2**a.fraction
            for a, b in zip(ours, theirs, strict=True)
        )
        path.append(abs(offset + point @ normals.T).item() / bound)
    return path


def test_projected_steps_stay_on_the_boundary(monkeypatch):
    assert path_of("projected", 0.02, monkeypatch) == pytest.approx([1] * 10, abs=0.005)


def test_barrier_steps_near_the_boundary_from_inside(monkeypatch):
    path = path_of("barrier", 0.02, monkeypatch)
    assert max(path) < 1
    assert path[0] < 0.95 < path[4] < path[-1]


def adult(pytestconfig, people):
    """A cohort, and a table of as many fresh people."""
    table = read_table(pytestconfig.rootpath / "client/blindfair/data/adult.csv.gz")
    order = np.random.default_rng(0).permutation(len(table))
    known, fresh = table[order[:people]], table[order[people : 2 * people]]
    ignored = {"id", "sex", "race", "fnlwgt", "income"}
    encoding = fit_encoding(known, [name for name in table.columns if name not in ignored])
    answers = 1 + (known["sex"] == "Male").to_numpy()[:, None]
    labels = (known["income"] == ">50K").to_numpy()
    return Cohort(terms_of(2), answers, encoding, encoding.levels(known), labels), fresh


def test_default_private_training_on_adult_is_accurate_and_much_fairer(pytestconfig):
    cohort, fresh = adult(pytestconfig, 16384)
    decisions = cohort.train(SealedPlan("lagrangian", 0.002), Privacy().rho / 5).decide(fresh)
    men = (fresh["sex"] == "Male").to_numpy()
    assert np.mean(decisions == (fresh["income"] == ">50K").to_numpy()) >= 0.82
    assert decisions[~men].mean() / decisions[men].mean() >= 0.7  # 0.32 without the constraint


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (("newton", 0.1), "Choose lagrangian"),
        (("barrier", -1), "constraint"),
        (("barrier", math.nan), "constraint"),
        (("barrier", math.inf), "constraint"),
        (("barrier", 0.1, 0), "steps"),
        (("barrier", 0.1, 2.5), "steps"),
        (("barrier", 0.1, 10, 10**9), "batch"),
        (("barrier", 0.1, 100_000, 65_536), "Steps times batch"),
    ],
)
def test_a_bad_plan_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        SealedPlan(*fields)


def test_too_many_groups_are_refused():
    sealed.check_groupings(terms_of(64).groupings())
    with pytest.raises(InputError, match="fewer attributes"):
        sealed.check_groupings(terms_of(65).groupings())


def test_a_very_wide_job_is_refused_before_it_pays():
    layout = SumLayout(terms_of(2).groupings(), 100_000, (3000,), 0.03)
    sealed.check_work(SealedPlan("barrier", 0.1), layout, 2000)
    sealed.check_work(SealedPlan("barrier", 0.1, 2000, 65_536), layout, 50)
    with pytest.raises(InputError, match="run out of time"):
        sealed.check_work(SealedPlan("barrier", 0.1, 2000), layout, 2000)


@pytest.mark.parametrize(
    ("groups", "people", "terms", "steps", "cause"),
    [(2, 1_000_000, 1000, 10, "own fit"), (64, 4096, 10, 30_000, "64 groups")],
)
def test_so_is_one_with_a_long_fit_or_many_rounds(groups, people, terms, steps, cause):
    layout = SumLayout(terms_of(groups).groupings(), people, (100,), 0.03)
    sealed.check_work(SealedPlan("lagrangian", 0.1, steps, 64), layout, min(terms, 500))
    with pytest.raises(InputError, match=cause):
        sealed.check_work(SealedPlan("barrier", 0.1, steps, 64), layout, terms)
