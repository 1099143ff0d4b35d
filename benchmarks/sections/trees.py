"""Tree ensembles and scorecards: certification beside SPU, a challenge, and deciding."""

from collections.abc import Sequence
from statistics import median

import numpy as np
import polars as pl

import blindfair as bf
from benchmarks import peer, workloads
from benchmarks.deployment import Cohort, Cost, Deployment, deployed, timed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, Shape, WrongResultError
from blindfair import logistic
from blindfair.encoding import Encoding, fit_bins
from blindfair.families.trees.plain import Cut, Node, build_ensemble

FEATURES, DEPTH = 14, 4
_CUTS = (np.arange(64, 192) - 128.5) / 40  # those of spu_peer.py, on unrounded numbers
LENIENT = 0.03  # the share that a model rejects, so that it passes and gets a certificate
_SCORECARD_FEATURES, _SCORECARD_BINS = 20, 15


def run(options: Options, report: Report) -> None:
    few, many = options.size(2048, quick=256), options.size(16_384)
    trees, most_trees = options.size(100, quick=10), options.size(500, quick=10)
    with deployed() as daemons:
        small, large = random_cohort(daemons, few, FEATURES), random_cohort(daemons, many, FEATURES)
        model = ensemble(large.people.table, [_complete(DEPTH)] * trees)
        biggest = ensemble(large.people.table, [_ragged(64, seed) for seed in range(most_trees)])
        wide = random_cohort(daemons, many, _SCORECARD_FEATURES)
        first = daemons.certify(small, model)
        cases = [
            (f"{trees} trees of depth {DEPTH}", small, model, options.repeats),
            (f"{trees} trees of depth {DEPTH}", large, model, options.repeats),
            (f"{most_trees} trees of 64 leaves", large, biggest, 1),
            ("scorecard of 300 bins", wide, scorecard(wide), options.repeats),
        ]
        costs = [daemons.certify(*case) for _, *case in cases]
        challenges = [challenge(daemons, cohort, options.repeats) for cohort in (small, large)]
        rate = decide(daemons, small, large.table, options.repeats)
    rows: list[Row] = [{"model": f"{cases[0][0]}, first job", "n": few, **first.row()}]
    rows += [
        {"model": name, "n": len(cohort.people), **cost.row()}
        for (name, cohort, _, _), cost in zip(cases, costs, strict=True)
    ]
    report.table(
        "Certification of trees and scorecards",
        rows,
        "From request to signed result through the SDK, with commitments, fresh keys, TLS and "
        f"every check. The trees are random, on {FEATURES} normal features, with 16-bit leaves. "
        "The largest model is run once. Each verdict equals the clear text's.",
    )
    report.table(
        "Challenges of trees",
        [
            {"model": cases[at][0], "s": seconds, "MB sent": sent / 1e6}
            for at, (seconds, sent) in zip((0, 2), challenges, strict=True)
        ],
        "From a person's request to the signed outcome. Each run is on new features.",
    )
    report.table(
        "Deciding with trees",
        [{"model": cases[0][0], "n": many, "people a second": rate}],
        "`decide_all` through the SDK: reading the table, deciding, reasons, remarks and a signed "
        "receipt for each person.",
    )
    _against_spu(options, report, Shape("Trees", few, FEATURES, 1), trees, first)
    report.target("Certify 100 trees on 16,384 rows", costs[1].seconds, "under", 10, "s")
    report.target("Certify 500 trees on 16,384 rows", costs[2].seconds, "under", 180, "s")
    report.target("The same, a daemon's memory", max(costs[2].peaks) / 1e9, "under", 1, "GB")
    report.target("Certify a 300-bin scorecard", costs[3].seconds, "under", 1, "s")
    report.target("Challenge 100 trees", challenges[0][0], "under", 1, "s")
    report.target("Decide with 100 trees", rate, "at least", 10_000, "people a second")


Outline = tuple["Outline", "Outline"] | None  # a tree's shape; None is a leaf


def ensemble(table: pl.DataFrame, outlines: Sequence[Outline]) -> bf.Model:
    """Random tests and leaves on these shapes."""
    generator = np.random.default_rng(1)

    def grown(outline: Outline) -> Node:
        if outline is None:
            return float(generator.uniform(-1, 1))
        column, cut = str(generator.choice(table.columns)), float(generator.choice(_CUTS))
        return Cut(column, cut, grown(outline[0]), grown(outline[1]), blank_left=True)

    trees = [grown(outline) for outline in outlines]
    raw = bf.Model.of(build_ensemble(trees, table)).decision_function(table)
    return bf.Model.of(build_ensemble(trees, table, cutoff=float(np.quantile(raw, LENIENT))))


def scorecard(cohort: Cohort) -> bf.Model:
    table = cohort.people.table
    encoding = Encoding(columns=fit_bins(table, max_bins=_SCORECARD_BINS))
    design = encoding.design(encoding.levels(table[:4096]))
    theta = logistic.fit(design, cohort.people.labels[:4096])
    theta[0] -= np.quantile(design @ theta, LENIENT)
    return bf.Model.from_logits(encoding, theta)


def _complete(depth: int) -> Outline:
    return (_complete(depth - 1), _complete(depth - 1)) if depth else None


def _ragged(leaves: int, seed: int) -> Outline:
    """As if a random leaf were split each time."""
    generator = np.random.default_rng(seed)

    def split(count: int) -> Outline:
        if count == 1:
            return None
        left = int(generator.integers(1, count))
        return split(left), split(count - left)

    return split(leaves)


def random_cohort(daemons: Deployment, rows: int, features: int) -> Cohort:
    data = workloads.random_set("random", rows, features, [workloads.attribute("z", 2)])
    cohort = daemons.gather(data.terms, data.people)
    daemons.load_features(cohort)
    return cohort


def challenge(daemons: Deployment, cohort: Cohort, repeats: int) -> tuple[float, int]:
    """The median seconds, and the bytes."""
    person, times, rulings = bf.User(cohort.invitations[0]), [], []
    for one in daemons.modeler.decide_all(cohort.table[:repeats], id="id", decision=cohort.name):
        times.append(timed(lambda one=one: rulings.append(person.challenge(one.receipt))))
    if any(ruling.outcome.result != "matches" for ruling in rulings):
        raise WrongResultError("A challenge of a true decision did not match.")
    return median(times), rulings[0].bytes


def decide(daemons: Deployment, cohort: Cohort, table: pl.DataFrame, repeats: int) -> float:
    def decide_all() -> None:
        daemons.modeler.decide_all(table, id="id", decision=cohort.name)

    return table.height / timed(decide_all, repeats)


def _against_spu(options: Options, report: Report, shape: Shape, trees: int, ours: Cost) -> None:
    speed = share = None
    if options.spu:
        usual, ferret = (
            peer.run("trees", shape, trees=trees, depth=DEPTH, ferret=setting)["cold"]
            for setting in (0, 1)
        )
        rows: list[Row] = [{"OT": "SoftSpoken", **usual.row()}, {"OT": "Ferret", **ferret.row()}]
        note = peer.NOTE.replace("the paper's shape in a 64-bit", "the same shape in a 32-bit")
        report.table(f"{trees} trees on {shape.n:,} rows by SPU", rows, f"{note} Each is run once.")
        speed = min(usual.seconds, ferret.seconds) / ours.seconds
        share = 1e6 * ours.megabytes / ferret.bytes
    report.target("Certify 100 trees on 2,048 rows", speed, "at least", 40, "× as fast as SPU")
    report.target("Certify 100 trees on 2,048 rows", share, "under", 1, "× SPU's Ferret bytes")
