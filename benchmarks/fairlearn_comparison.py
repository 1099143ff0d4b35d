"""Targeted training beside fairlearn's reduction round LightGBM, which sees the attributes.

    python -m benchmarks.fairlearn_comparison --data DIR
    python -m benchmarks.fairlearn_comparison --data DIR --sets adult --keep relationship --alone

blindfair runs the real protocol, in two threads, with a fifth of the default privacy budget.
fairlearn runs ExponentiatedGradient on the columns that blindfair did not withhold, once for each
of several bounds. Both are scored on people they did not train on. fairlearn's curve is then read
at the p% that blindfair achieved on the same splits.
"""

import argparse
import time
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import datasets, oracle
from benchmarks.datasets import Dataset, People
from benchmarks.pair import run_pair, share_answers
from blindfair.documents.frontier import FamilyName
from blindfair.encoding import fit_encoding
from blindfair_services.training import targeted

BOUNDS = (0.8, 0.92, 1.0)  # on a group's rate over everyone's
ALLOWED_LOSS = 0.5  # points of accuracy
_CURVES: dict[tuple[object, ...], np.ndarray] = {}  # the families share them


class Trial(NamedTuple):
    ratio: float
    accuracy: float
    passed: float  # the chance of passing one noisy verdict on the fresh people
    met: bool
    seconds: float  # of both parties' processor time
    sent: int


def split(data: Dataset, seed: int) -> tuple[People, People]:
    """The paper's number of people to train on, and as many fresh ones if the set has them."""
    known, rest = data.split(seed)
    return known, rest.take(np.arange(min(len(known), len(rest))))


def score(data: Dataset, fresh: People, chances: np.ndarray) -> tuple[float, float]:
    """The p% and the accuracy. fairlearn decides at random, so these are expected values."""
    accuracy = 100 * np.where(fresh.labels, chances, 1 - chances).mean()
    return oracle.ratio(data.terms, fresh.answers, chances), accuracy


def run_blindfair(data: Dataset, seed: int, **goal: Any) -> tuple[Trial, list[str]]:
    """Also gives the columns that were withheld."""
    known, fresh = split(data, seed)
    ours, theirs = share_answers(data.terms, known.answers, np.random.default_rng())
    start = time.process_time()
    layout, task, questions = oracle.prepare(data.terms, known, **goal)
    ((model, frontier), sent), _ = run_pair(
        lambda run: (targeted.modeler(run, ours, layout, task, questions), run.channel.bytes),
        lambda run: targeted.regulator(run, theirs, layout),
    )
    seconds, decisions = time.process_time() - start, model.decide(fresh.table).astype(float)
    passed = oracle.pass_chance(data.terms, fresh, decisions)
    trial = Trial(*score(data, fresh, decisions), passed, frontier.met, seconds, sent)
    return trial, frontier.withheld


def run_fairlearn(
    data: Dataset, seed: int, attributes: list[int], without: Sequence[str] = ()
) -> np.ndarray:
    """For each bound: p%, accuracy and seconds."""
    known, fresh = split(data, seed)
    encoding = fit_encoding(known.table.drop(without), number_bits=12)
    design, fresh_design = (encoding.design(encoding.levels(p.table)) for p in (known, fresh))
    answers = known.answers.copy()
    for own, theirs in zip(answers.T, fresh.answers.T, strict=True):
        # Groups too small to be compared would only hold fairlearn back.
        sizes = np.bincount(theirs, minlength=own.max() + 1)
        own[sizes[own] < data.terms.policy.min_group] = sizes.argmax()
    learner = LGBMClassifier(num_leaves=15, n_jobs=1, force_col_wise=True, verbosity=-1)
    curve = []
    for bound in BOUNDS:
        start = time.perf_counter()
        parity = DemographicParity(ratio_bound=bound, ratio_bound_slack=0)
        reduction = ExponentiatedGradient(learner, parity)
        reduction.fit(design, known.labels.astype(int), sensitive_features=answers[:, attributes])
        seconds = time.perf_counter() - start
        chances = sum(
            weight * reduction.predictors_[place].predict(fresh_design)
            for place, weight in reduction.weights_.items()
        )
        curve.append((*score(data, fresh, chances), seconds))
    return np.array(curve)


def fairlearn_at(
    data: Dataset, splits: int, ratio: float, without: Sequence[str]
) -> tuple[float, float, float]:
    """fairlearn's nearest p% to `ratio`, its accuracy there, and its median seconds a fit.

    It cannot bound two attributes separately, so it gets the best of each and of their
    intersection.
    """
    every = list(range(len(data.terms.attributes)))
    readings = []
    for attributes in [every, *([place] for place in every if len(every) > 1)]:
        if (key := (data.name, splits, *attributes, *without)) not in _CURVES:
            curves = [run_fairlearn(data, seed, attributes, without) for seed in range(splits)]
            _CURVES[key] = np.mean(curves, axis=0)
        curve = _CURVES[key]
        ratios, accuracies, seconds = curve[np.argsort(curve[:, 0])].T
        reached = min(ratio, ratios[-1])
        readings.append((reached, np.interp(reached, ratios, accuracies), np.median(seconds)))
    return max(readings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    datasets.add_arguments(parser)
    families = get_args(FamilyName)
    parser.add_argument("--families", nargs="+", choices=families, default=families[:2])
    parser.add_argument("--keep", nargs="+", default=[], metavar="COLUMN")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--compared", type=int, default=3, help="splits that fairlearn runs on")
    parser.add_argument("--alone", action="store_true", help="leave fairlearn out")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")

    columns = ["set", "family", "withheld", "passed", "met", "p%", "accuracy", "CPU s", "MB"]
    if not arguments.alone:
        columns += ["compared at p%", "ours", "fairlearn", "difference"]
    table = Table(*columns, box=None)
    for name in arguments.sets:
        data = datasets.load(name, arguments.data)
        for family in arguments.families:
            goal = {"family": family, "keep": tuple(arguments.keep)}
            results = [run_blindfair(data, seed, **goal) for seed in range(arguments.splits)]
            runs = np.array([trial for trial, _ in results])
            withheld = tuple(sorted({name for _, names in results for name in names}))
            mean = Trial(*runs.mean(axis=0))
            row = [name, family, ", ".join(withheld), f"{mean.passed * len(runs):.1f}/{len(runs)}"]
            row += [f"{mean.met * len(runs):.0f}", f"{mean.ratio:.1f}", f"{mean.accuracy:.2f}"]
            row += [f"{mean.seconds:.2f}", f"{mean.sent / 1e6:.1f}"]
            if not arguments.alone:
                splits = min(arguments.compared, len(runs))
                ours = Trial(*runs[:splits].mean(axis=0))
                reached, theirs, _ = fairlearn_at(data, splits, ours.ratio, withheld)
                miss = " MISS" if ours.accuracy < theirs - ALLOWED_LOSS else ""
                row += [f"{ours.ratio:.1f} / {reached:.1f}", f"{ours.accuracy:.2f}"]
                row += [f"{theirs:.2f}", f"{ours.accuracy - theirs:+.2f}{miss}"]
            table.add_row(*row)
    Console(width=160).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
