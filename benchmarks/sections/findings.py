"""How often monitoring's standing is right, for simulated lenders whose true ratio is known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.report import Report, Row
from benchmarks.simulated_months import RACES, SEXES, Lender, Month
from benchmarks.workloads import Options
from blindfair.monitoring.judgement import judge
from blindfair.monitoring.standing import Finding


class Population(NamedTuple):
    attributes: Mapping[str, Mapping[str, float]]
    group: str  # whose rate differs from all the others'
    rate: float  # of acceptance, in the others
    people: int = 1000  # answers a month


class Question(NamedTuple):
    story: str
    finding: Finding
    looks: slice  # of the story's months


_BOTH, _BLACK = {"sex": SEXES, "race": RACES}, "Black or African American"
POPULATIONS = {
    "two groups, 50% accepted": Population({"sex": SEXES}, "Female", 0.5),
    "two groups, 70% accepted": Population({"sex": SEXES}, "Female", 0.7),
    "sex and seven races, 50% accepted": Population(_BOTH, _BLACK, 0.5),
    "sex and seven races, 70% accepted": Population(_BOTH, _BLACK, 0.7),
}
ALARM, DETECTION = "0.80: broken within a year", "0.90 falls to 0.60: broken within two months"
CONFIRMATION, EVEN = "0.90: holds within four months", "1.00: holds within a year"
STORIES = {"0.80": [0.8] * 12, "fall": [0.9] * 4 + [0.6] * 6, "even": [1.0] * 12}  # true ratios
QUESTIONS = {
    ALARM: Question("0.80", "broken", slice(12)),
    "0.80: holds within a year": Question("0.80", "holds", slice(12)),
    DETECTION: Question("fall", "broken", slice(4, 6)),
    "0.90 falls to 0.60: broken within six months": Question("fall", "broken", slice(4, 10)),
    CONFIRMATION: Question("fall", "holds", slice(4)),
    EVEN: Question("even", "holds", slice(12)),
}


def run(options: Options, report: Report) -> None:
    lenders = options.size(500, quick=2)
    rates = {name: percentages(population, lenders) for name, population in POPULATIONS.items()}
    rows: list[Row] = [
        {"true ratio, and finding": question, **{name: rates[name][question] for name in rates}}
        for question in QUESTIONS
    ]
    report.table(
        "Monitoring's findings, in percent of simulated lenders",
        rows,
        f"{lenders:,} lenders for each figure, with 1,000 answers a month, the 80% rule and the "
        "default noise. The ratio is that of women, or with races that of Black applicants, who "
        f"are {RACES[_BLACK]:.0%}. The standing is read after each month's report.",
    )
    for name, found in rates.items():
        report.target(f"{name}, {ALARM}", found[ALARM], "at most", 3, "%")
        if "race" in POPULATIONS[name].attributes:
            report.target(f"{name}, {EVEN}", found[EVEN], "at least", 96, "%")
        else:
            report.target(f"{name}, {DETECTION}", found[DETECTION], "at least", 92, "%")
            report.target(f"{name}, {CONFIRMATION}", found[CONFIRMATION], "at least", 83, "%")


def percentages(population: Population, lenders: int) -> dict[str, float]:
    """For each question, of the lenders who get its finding at one of its looks."""
    lender = Lender(np.random.default_rng(0))
    found = {
        story: np.array([list(_findings(lender, population, ratios)) for _ in range(lenders)])
        for story, ratios in STORIES.items()
    }
    return {
        name: 100 * float((found[story][:, looks] == finding).any(axis=1).mean())
        for name, (story, finding, looks) in QUESTIONS.items()
    }


def _findings(lender: Lender, population: Population, ratios: Sequence[float]) -> Iterator[Finding]:
    attributes, group, rate, people = population
    reports = []
    for number, ratio in enumerate(ratios):
        reports.append(lender.report(number, Month({group: ratio}, rate, people, attributes)))
        history = lender.history(reports)
        yield judge(history, at=history.issued, chart=False).finding
