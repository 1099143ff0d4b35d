"""Redraw the paper's figure: accuracy and p% against c, for five data sets and four methods.

    python -m benchmarks.paper_figure --data DIR [--out docs/reference/sealed-training.png]

The three sealed methods run the two-party protocol on exact cohorts, one thread a party. SLSQP sees
everything in the clear. With `--noisy RUNS` it instead repeats one default, private training.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import datasets, slsqp
from benchmarks.sealed_pair import logits, train
from blindfair.documents.terms import Policy, Privacy
from blindfair.encoding import fit_encoding
from blindfair_services.training import sealed

BOUNDS = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1)
STYLES = {
    "SLSQP": {"color": "0.7", "linewidth": 5},
    "lagrangian": {"color": "#0072b2", "marker": "o"},
    "projected": {"color": "#d55e00", "marker": "s", "linestyle": "--"},
    "barrier": {"color": "#009e73", "marker": "^", "linestyle": ":"},
}
TITLES = {"adult": "Adult", "bank": "Bank", "compas": "COMPAS", "german": "German", "sqf": "SQF"}


@dataclass(frozen=True)
class Outcome:
    accuracy: float  # percent, on held-out people
    ratio: float  # p%, on held-out people
    covariance: float  # the largest |Aθ|, on the training rows


class Experiment:
    def __init__(self, dataset: datasets.Dataset, seed: int, held_out: int | None = None) -> None:
        self.terms = dataset.terms
        self.cohort, others = dataset.split(seed)
        self.others = others.take(np.arange(len(others))[:held_out])
        self.encoding = fit_encoding(self.cohort.table)
        self.levels = self.encoding.levels(self.cohort.table)
        self.design = self.encoding.design(self.levels)
        self.fresh = self.encoding.design(self.encoding.levels(self.others.table))
        self.matrix = slsqp.covariances(self.design, self.cohort.answers)

    def run(self, method: str, bound: float, rho: float | None = None) -> Outcome:
        labels, answers = self.cohort.labels, self.cohort.answers
        if method == "SLSQP":
            theta = slsqp.fit(self.design, labels, self.matrix, bound)
            decisions = self.fresh @ theta >= 0
        else:
            plan = sealed.SealedPlan(method, bound)
            model = train(self.terms, answers, self.encoding, self.levels, labels, plan, rho)
            theta, decisions = logits(model), model.decide(self.others.table)
        return Outcome(
            100 * np.mean(decisions == self.others.labels),
            min(ratio(decisions, column) for column in self.others.answers.T),
            np.abs(self.matrix @ theta).max(),
        )


def ratio(decisions: np.ndarray, groups: np.ndarray) -> float:
    """p% among the groups that the default policy finds large enough to test."""
    sizes = np.bincount(groups)
    tested = sizes >= Policy().min_group
    rates = np.bincount(groups, decisions)[tested] / sizes[tested]
    return 100 * rates.min() / rates.max() if rates.any() else np.nan


def draw(results: dict[str, dict[str, list[Outcome]]], path: Path) -> None:
    figure = Figure(figsize=(max(3 * len(results), 6), 5.6), layout="constrained")
    grid = figure.subplots(2, len(results), sharex=True, squeeze=False)
    for (name, methods), (upper, lower) in zip(results.items(), grid.T, strict=True):
        for method, outcomes in methods.items():
            style = {"markersize": 3.5, "linewidth": 1.2, "label": method} | STYLES[method]
            upper.semilogx(BOUNDS, [outcome.accuracy for outcome in outcomes], **style)
            lower.semilogx(BOUNDS, [outcome.ratio for outcome in outcomes], **style)
        low, high = upper.get_ylim()
        pad = max(3 - (high - low), 0) / 2  # or a flat curve's noise would fill the panel
        upper.set(title=TITLES[name], ylim=(low - pad, high + pad))
        lower.set(xlabel="constraint c", ylim=(0, 103))
        for axes in upper, lower:
            axes.grid(color="0.92")
    grid[0, 0].set_ylabel("held-out accuracy (%)")
    grid[1, 0].set_ylabel("held-out p%")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=100)


def sweep(experiment: Experiment, name: str) -> dict[str, list[Outcome]]:
    methods = {method: [experiment.run(method, bound) for bound in BOUNDS] for method in STYLES}
    for method in sealed.METHODS:
        pairs = list(zip(methods[method], methods["SLSQP"], BOUNDS, strict=True))
        gaps = [ours.accuracy - theirs.accuracy for ours, theirs, _ in pairs]
        used = max(ours.covariance / bound for ours, _, bound in pairs)
        print(
            f"{name:7} {method:11} accuracy less SLSQP's: {min(gaps):+.2f} to {max(gaps):+.2f}"
            f"   largest |Aθ|/c: {used:.4f}",
            flush=True,
        )
    return methods


def repeat_with_noise(dataset: datasets.Dataset, runs: int, bound: float = 0.002) -> None:
    """Each run has its own split and its own noise."""
    rows = []
    for seed in range(runs):
        experiment = Experiment(dataset, seed, held_out=dataset.paper_rows)
        ours = experiment.run("lagrangian", bound, Privacy().rho / 5)
        theirs = experiment.run("SLSQP", bound)
        rows.append([ours.accuracy, ours.ratio, ours.covariance, theirs.accuracy, theirs.ratio])
    names = "accuracy", "p%", "largest |Aθ|", "SLSQP's accuracy", "SLSQP's p%"
    print(f"{dataset.name}, c = {bound}, {runs} runs: lowest, 5th percentile, median, highest")
    for name, values in zip(names, np.percentile(rows, [0, 5, 50, 100], axis=0).T, strict=True):
        print(f"  {name:17}", *(f"{value:9.4g}" for value in values))
    print(f"  p% of 70 or more in {sum(row[1] >= 70 for row in rows)} runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    datasets.add_arguments(parser)
    parser.add_argument("--out", type=Path, default=Path("docs/reference/sealed-training.png"))
    parser.add_argument("--noisy", type=int, metavar="RUNS")
    arguments = parser.parse_args()
    sets = [datasets.load(name, arguments.data) for name in arguments.sets]
    if arguments.noisy:
        for dataset in sets:
            repeat_with_noise(dataset, arguments.noisy)
    else:
        draw({one.name: sweep(Experiment(one, seed=0), one.name) for one in sets}, arguments.out)


if __name__ == "__main__":
    main()
