"""Sealed and targeted training, beside SPU and SLSQP."""

from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

import numpy as np

from benchmarks import fairlearn_comparison, peer, slsqp
from benchmarks.datasets import Dataset
from benchmarks.deployment import Cohort, Deployment, deployed
from benchmarks.peer import PeerCost
from benchmarks.report import Report, Row
from benchmarks.workloads import PAPER, Options, WrongResultError
from blindfair import Privacy

CONSTRAINT = 0.01  # as in spu_peer.py
_AS_FAST = "× as fast as SPU's 10 epochs"
_SECONDS = {"linear": None, "scorecard": 3, "trees": 10}  # a linear model is set against SPU


@dataclass(frozen=True)
class Schedule:
    set: str
    steps: int
    batch: int

    def __str__(self) -> str:
        return f"{self.steps:,} × {self.batch:,}"


def run(options: Options, report: Report) -> None:
    def epochs(name: str, batch: int) -> Schedule:
        return Schedule(name, options.size(10, quick=1) * options.shape(name).n // batch, batch)

    short, reference = Schedule("adult", options.size(16, quick=2), 1024), epochs("adult", 1024)
    schedules = [short, reference, epochs("compas", 1024)]
    if options.batch_64:
        schedules += [epochs("adult", 64), epochs("compas", 64)]
    # The long ones run once, on both sides.
    repeats = dict.fromkeys(schedules, 1) | {short: options.repeats}

    theirs: dict[Schedule, PeerCost] = {}
    if options.spu:
        for one, count in repeats.items():
            sizes = {"steps": one.steps, "batch": one.batch, "repeats": count}
            theirs[one] = peer.run("train", options.shape(one.set), **sizes)["cold"]
        rows = [
            {"shape": PAPER[one.set].title, "steps × batch": str(one), **cost.row()}
            for one, cost in theirs.items()
        ]
        note = "Lagrangian steps from zero, with a three-piece sigmoid. Whole epochs are run once."
        report.table("Training by SPU", rows, f"{note} {peer.NOTE}")
    with deployed() as daemons:
        _sealed(daemons, options, report, repeats, theirs, theirs.get(reference))
    with deployed() as daemons:
        _first_sealed(daemons, options, report, theirs.get(reference))
    with deployed() as daemons:
        _targeted(daemons, options, report, theirs.get(reference))


def _sealed(
    daemons: Deployment,
    options: Options,
    report: Report,
    repeats: dict[Schedule, int],
    theirs: dict[Schedule, PeerCost],
    reference: PeerCost | None,
) -> None:
    rows = []
    for name in ("adult", "compas"):
        for place, data in enumerate(options.sets(name)):
            trial = _SealedTrial(daemons, data)
            if (name, place) == ("adult", 0):
                row = trial.run("default", options.repeats, reference)
                work = f"Sealed training of {data.name}"
                report.target(work, row["points from SLSQP"], "at most", 0.5, "points from SLSQP")
                rows.append(row)
            for one in (one for one in repeats if one.set == name):
                sizes = {"steps": one.steps, "batch": one.batch}
                row = trial.run(str(one), repeats[one], theirs.get(one), **sizes)
                work = f"Sealed training of {data.name}, {one}"
                report.target(work, row["SPU / ours"], "at least", 2, "× as fast as SPU")
                rows.append(row)
    report.table(
        "Sealed training",
        rows,
        f"The Lagrangian method at c = {CONSTRAINT} on an exact cohort, from request to model. "
        "Accuracy is on people who were not trained on, and the distance from SLSQP's is the "
        "largest of the runs. The default is set against SPU's 10 epochs at batch 1,024, and "
        "every other row against SPU at the same steps and batch. Whole epochs are run once.",
    )


class _SealedTrial:
    def __init__(self, daemons: Deployment, data: Dataset) -> None:
        self._daemons, self._data = daemons, data
        known, self._fresh = data.split(0)
        self._cohort: Cohort = daemons.gather(data.terms, known, privacy=Privacy(exact=True))
        daemons.load_training(self._cohort)
        encoding = self._train(steps=1).model.encoding  # also warms the daemons up
        design, fresh = (encoding.design(encoding.levels(p.table)) for p in (known, self._fresh))
        self._matrix = slsqp.covariances(design, known.answers)
        theta = slsqp.fit(design, known.labels, self._matrix, CONSTRAINT)
        self._baseline = 100 * float(np.mean((fresh @ theta >= 0) == self._fresh.labels))

    def run(self, schedule: str, repeats: int, theirs: PeerCost | None, **sizes: int) -> Row:
        cost = self._daemons.measure(lambda: self._train(**sizes), repeats)
        accuracies = []
        for model in (job.model for job in cost.jobs):
            theta = np.array(model.weights) * model.scale * 2**model.encoding.number_bits
            if (reached := np.abs(self._matrix @ theta).max()) > CONSTRAINT * 1.001:
                raise WrongResultError(f"A model has |Aθ| = {reached:.5f}, above {CONSTRAINT}.")
            accuracies.append(100 * model.score(self._fresh.table, self._fresh.labels))
        return {
            "data": self._data.name,
            "steps × batch": schedule,
            **cost.row(),
            "accuracy": mean(accuracies),
            "SLSQP's": self._baseline,
            "points from SLSQP": max(abs(one - self._baseline) for one in accuracies),
            "SPU / ours": theirs and theirs.seconds / cost.seconds,
        }

    def _train(self, **sizes: int) -> Any:
        method = {"method": "lagrangian", "constraint": CONSTRAINT, "exact": True}
        return self._daemons.modeler.train(self._cohort.name, **method, budget=0.001, **sizes)


def _first_sealed(
    daemons: Deployment, options: Options, report: Report, reference: PeerCost | None
) -> None:
    data = options.adult()
    cohort = daemons.gather(data.terms, data.split(0)[0])
    daemons.load_training(cohort)
    method = {"method": "lagrangian", "constraint": CONSTRAINT}
    cost = daemons.measure(partial(daemons.modeler.train, cohort.name, **method))
    speed, work = reference and reference.seconds / cost.seconds, f"Sealed training of {data.name}"
    report.target(f"{work}, first job", speed, "at least", 20, _AS_FAST)
    report.table(
        f"{work}, as the daemons' first job",
        [{**cost.row(), "SPU / ours": speed}],
        "Default steps and noise, against SPU's 10 epochs at batch 1,024. Those are different "
        "amounts of work: the table above compares equal steps.",
    )


def _targeted(
    daemons: Deployment, options: Options, report: Report, reference: PeerCost | None
) -> None:
    data, rows = options.adult(), []
    known, fresh = fairlearn_comparison.split(data, 0)
    cohort = daemons.gather(data.terms, known, privacy=Privacy(audit_reserve=0))
    daemons.load_training(cohort)
    for family, seconds in _SECONDS.items():  # each spends a fifth of the budget
        cost = daemons.measure(partial(daemons.modeler.train, cohort.name, family=family))
        decisions = cost.jobs[0].model.decide(fresh.table).astype(float)
        ratio, accuracy = fairlearn_comparison.score(data, fresh, decisions)
        speed, work = reference and reference.seconds / cost.seconds, f"{family} on {data.name}"
        if seconds is None:
            report.target(f"Targeted training, {work}", speed, "at least", 30, _AS_FAST)
        else:
            report.target(f"Targeted training, {work}", cost.seconds, "at most", seconds, "s")
        rows.append(
            {"family": family, "p%": ratio, "accuracy": accuracy, **cost.row(), "SPU / ours": speed}
        )
    report.table(
        f"Targeted training of {data.name}",
        rows,
        "A rule of 80 under the default privacy budget, frontier included, against SPU's 10 epochs "
        "at batch 1,024. Each family is trained once, and the first is the daemons' first job. "
        "p% and accuracy are on fresh people.",
    )
