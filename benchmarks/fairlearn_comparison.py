"""Targeted training beside fairlearn's reduction, which sees the attributes in the clear.

    python -m benchmarks.fairlearn_comparison --data DIR
    python -m benchmarks.fairlearn_comparison --data DIR --sets adult --splits 400 --alone

blindfair runs the real protocol, in two threads, with a fifth of the default privacy budget.
fairlearn runs ExponentiatedGradient over logistic regression on the same encoded features, once
for each of several bounds. Both are scored on people they did not train on, and averaged over
the splits. fairlearn's curve is then read at the p% that blindfair achieved.
"""

import argparse
import time
import warnings

import numpy as np
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from rich.console import Console
from rich.table import Table
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks import datasets, oracle
from benchmarks.datasets import Dataset, People
from blindfair import logistic
from blindfair.encoding import fit_encoding
from blindfair_services.protocols import targeted
from tests.pair import run_pair, share_answers

BOUNDS = (0.1, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0)  # on a group's rate over everyone's
ALLOWED_LOSS = 0.5  # points of accuracy


def split(data: Dataset, seed: int) -> tuple[People, People]:
    """The paper's number of people to train on, and as many fresh ones if the set has them."""
    known, rest = data.split(seed)
    return known, rest.take(np.arange(min(len(known), len(rest))))


def score(data: Dataset, fresh: People, chances: np.ndarray) -> tuple[float, float]:
    """The p% and the accuracy. fairlearn decides at random, so these are expected values."""
    accuracy = 100 * np.where(fresh.labels, chances, 1 - chances).mean()
    return oracle.ratio(data.terms, fresh.answers, chances), accuracy


def run_blindfair(data: Dataset, seed: int) -> tuple[float, ...]:
    """p%, accuracy, whether it passed, whether it said that it would, seconds and bytes."""
    known, fresh = split(data, seed)
    terms, encoding = data.terms, fit_encoding(known.table)
    groupings, rho = terms.groupings(), terms.privacy.rho / 5
    ours, theirs = share_answers(terms, known.answers, np.random.default_rng())
    inputs = (groupings, encoding, encoding.levels(known.table), known.labels, terms.policy, rho)
    start = time.perf_counter()
    ((model, frontier), sent), _ = run_pair(
        lambda run: (targeted.modeler(run, ours.bits, *inputs), run.channel.bytes),
        lambda run: targeted.regulator(run, theirs.bits, groupings, len(encoding.terms), rho),
    )
    seconds = time.perf_counter() - start
    ratio, accuracy = score(data, fresh, model.decide(fresh.table).astype(float))
    return ratio, accuracy, ratio >= terms.policy.rule, frontier.met, seconds, sent


def run_fairlearn(data: Dataset, seed: int, attributes: list[int]) -> np.ndarray:
    """For each bound: p%, accuracy and seconds."""
    known, fresh = split(data, seed)
    encoding = fit_encoding(known.table)
    design, fresh_design = (encoding.design(encoding.levels(p.table)) for p in (known, fresh))
    answers = known.answers.copy()
    for own, theirs in zip(answers.T, fresh.answers.T, strict=True):
        # Groups too small to be compared would only hold fairlearn back.
        sizes = np.bincount(theirs, minlength=own.max() + 1)
        own[sizes[own] < data.terms.policy.min_group] = sizes.argmax()
    learner = LogisticRegression(
        C=1 / (logistic.RIDGE * len(known)), fit_intercept=False, solver="newton-cholesky"
    )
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


def fairlearn_at(data: Dataset, splits: int, ratio: float) -> tuple[float, float, float]:
    """fairlearn's nearest p% to `ratio`, its accuracy there, and its median seconds a fit.

    It cannot bound two attributes separately, so it gets the best of each and of their
    intersection.
    """
    every = list(range(len(data.terms.attributes)))
    readings = []
    for attributes in [every, *([place] for place in every if len(every) > 1)]:
        curve = np.mean([run_fairlearn(data, seed, attributes) for seed in range(splits)], axis=0)
        ratios, accuracies, seconds = curve[np.argsort(curve[:, 0])].T
        reached = min(ratio, ratios[-1])
        readings.append((reached, np.interp(reached, ratios, accuracies), np.median(seconds)))
    return max(readings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    datasets.add_arguments(parser)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--alone", action="store_true", help="leave fairlearn out")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")

    columns = ["set", "passed", "met", "p%", "accuracy", "s", "MB"]
    if not arguments.alone:
        columns += ["fairlearn p%", "accuracy", "s", "difference"]
    table = Table(*columns, box=None)
    for name in arguments.sets:
        data = datasets.load(name, arguments.data)
        runs = np.array([run_blindfair(data, seed) for seed in range(arguments.splits)])
        ratio, accuracy, _, _, _, sent = runs.mean(axis=0)
        row = [name, *(f"{count:.0f}/{len(runs)}" for count in runs[:, 2:4].sum(axis=0))]
        row += [f"{ratio:.1f}", f"{accuracy:.2f}", f"{np.median(runs[:, 4]):.2f}"]
        row += [f"{sent / 1e6:.1f}"]
        if not arguments.alone:
            reached, theirs, seconds = fairlearn_at(data, arguments.splits, ratio)
            miss = " MISS" if accuracy < theirs - ALLOWED_LOSS else ""
            row += [f"{reached:.1f}", f"{theirs:.2f}", f"{seconds:.2f}"]
            row += [f"{accuracy - theirs:+.2f}{miss}"]
        table.add_row(*row)
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
