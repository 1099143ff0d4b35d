"""The people and models that the sections work on, and the answers to expect in the clear."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import datasets, oracle
from benchmarks.datasets import Dataset, People
from blindfair import Attribute, AuditReport, Model, Terms, logistic, rules
from blindfair.encoding import fit_encoding

_FIT_ROWS = 4096


class WrongResultError(Exception):
    """A fast wrong answer must not be reported as a figure."""


@dataclass(frozen=True)
class Shape:
    title: str
    n: int  # people
    d: int  # features
    p: int  # sensitive bits


PAPER = {
    "adult": Shape("Adult", 1 << 14, 51, 1),
    "bank": Shape("Bank", 1 << 15, 62, 1),
    "compas": Shape("COMPAS", 1 << 12, 7, 7),
    "german": Shape("German", 1 << 9, 24, 1),
    "sqf": Shape("SQF", 1 << 16, 23, 1),
}


@dataclass(frozen=True)
class Options:
    data: Path
    repeats: int
    quick: bool
    spu: bool
    batch_64: bool

    def size(self, full: int, quick: int = 1024) -> int:
        return min(full, quick) if self.quick else full

    def shape(self, name: str) -> Shape:
        return dataclasses.replace(PAPER[name], n=self.size(PAPER[name].n))

    def sets(self, name: str) -> list[Dataset]:
        """The real set, if the folder has it, then random numbers in the paper's shape."""
        shape = self.shape(name)
        attributes = [attribute(f"z{place}", 2) for place in range(shape.p)]
        found = [random_set(f"{shape.title}, random", shape.n, shape.d, attributes, spare=shape.n)]
        try:
            real = datasets.load(name, self.data)
        except (FileNotFoundError, KeyError):
            return found
        return [dataclasses.replace(real, name=shape.title, paper_rows=shape.n), *found]

    def adult(self) -> Dataset:
        return self.sets("adult")[0]


def attribute(name: str, categories: int) -> Attribute:
    return Attribute(name=name, categories=[f"group {place}" for place in range(categories)])


def random_set(
    name: str, rows: int, features: int, attributes: Sequence[Attribute], spare: int = 0
) -> Dataset:
    """Normal features, as in spu_peer.py. The first attribute goes most with the label."""
    generator, count = np.random.default_rng(0), rows + spare
    x = generator.standard_normal((features, count), np.float32)
    score = generator.standard_normal(features, np.float32) @ x / features**0.5
    answers = []
    for one, bias in zip(attributes, np.linspace(0.4, 0, len(attributes)), strict=True):
        ranks = (bias * score + generator.normal(size=count)).argsort().argsort()
        answers.append(1 + ranks * len(one.categories) // count)
    table = pl.DataFrame({f"x{place}": column for place, column in enumerate(x)})
    people = People(table, score + generator.normal(size=count) > 0, np.column_stack(answers))
    terms = Terms(name="random", attributes=attributes, notice="A benchmark on random data.")
    return Dataset(name, people, terms, rows)


def models(people: People) -> tuple[Model, Model]:
    """The best fit, and the same with its bar lowered until it accepts 97% of people.

    On unfair data the first fails and the second passes. Their cost is the same, but for the
    certificate, since no message depends on a weight.
    """
    encoding = fit_encoding(people.table)
    design = encoding.design(encoding.levels(people.table[:_FIT_ROWS]))
    theta = logistic.fit(design, people.labels[:_FIT_ROWS])
    lenient = theta.copy()
    lenient[0] -= np.quantile(design @ theta, 0.03)
    return Model.from_logits(encoding, theta), Model.from_logits(encoding, lenient)


def clear_verdict(terms: Terms, answers: np.ndarray, decisions: np.ndarray) -> str:
    policy, verdict = terms.policy, "pass"
    for grouping in terms.groupings(policy.groupings):
        groups = oracle.group_of(terms, grouping, answers)
        sizes, accepted = np.bincount(groups)[1:], np.bincount(groups, decisions)[1:]
        large = sizes >= policy.min_group
        rates = [Fraction(int(a), int(n)) for a, n in np.column_stack([accepted, sizes])[large]]
        if len(rates) < 2 or accepted[large].sum() < policy.min_accepted:
            verdict = "inconclusive"
        elif min(rates) < policy.ratio * max(rates):
            return "fail"
    return verdict


def clear_verdicts(terms: Terms, answers: np.ndarray, decisions: np.ndarray) -> set[str]:
    """Those that the noise gives more than once in a million attempts."""
    if terms.exact_verdicts:
        return {clear_verdict(terms, answers, decisions)}
    counts = []
    for grouping in terms.groupings(terms.policy.groupings):
        groups, size = oracle.group_of(terms, grouping, answers), 1 + grouping.size
        sizes, accepted = np.bincount(groups, None, size), np.bincount(groups, decisions, size)
        counts.append({"all": rules.Counts(sizes[1:].tolist(), accepted[1:].tolist())})
    chance = rules.pass_chance(rules.largest_margin(terms.policy, counts))
    return {name for name, odds in (("pass", chance), ("fail", 1 - chance)) if odds > 1e-6}


def check_audit(report: AuditReport, terms: Terms, people: People) -> None:
    """The audited decisions were the labels. Each count must be true but for its noise."""
    for grouping, table in zip(report.plan.resolve(terms).groupings, report.tables, strict=True):
        groups = oracle.group_of(terms, grouping, people.answers)
        truth = np.bincount(groups, people.labels, 1 + grouping.size)[1:]
        pairs = zip(truth, report.table(grouping.name), strict=True)
        errors = [true - row.selected for true, row in pairs if row.selected is not None]
        if np.abs(errors).max(initial=0) > 7 * table.noise:
            raise WrongResultError(f"The audit's counts for {grouping.name} are wrong.")
