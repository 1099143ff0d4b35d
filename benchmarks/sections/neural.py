"""Neural networks: certification beside SPU, a challenge, and deciding."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import blindfair as bf
from benchmarks import peer
from benchmarks.deployment import Cohort, Cost, deployed
from benchmarks.report import Report, Row
from benchmarks.sections.trees import LENIENT, challenge, decide, random_cohort
from benchmarks.workloads import Options, Shape

INPUTS, UNITS = 50, (64, 32)
_FIT_ROWS = 2048
_SPU_RUNS = 25


def run(options: Options, report: Report) -> None:
    few, many = options.size(2048, quick=256), options.size(16_384)
    wide_inputs, wide_units = (INPUTS, UNITS) if options.quick else (200, (256, 128))
    with deployed() as daemons:
        small = random_cohort(daemons, few, INPUTS)
        model = fitted(small, UNITS)
        shape = Shape("Network", few, INPUTS, 1)
        spu = _spu(shape) if options.spu else None  # just before, so both meet the same machine
        first = daemons.certify(small, model)
        rows = [_row(small, model, first, ", first job")]
        rows.append(_row(small, model, daemons.certify(small, model, options.repeats)))
        large = random_cohort(daemons, many, INPUTS)
        rows.append(_row(large, model, daemons.certify(large, model)))
        wide = random_cohort(daemons, few, wide_inputs)
        widest = fitted(wide, wide_units)
        rows.append(_row(wide, widest, daemons.certify(wide, widest)))
        uses: list[Row] = []
        for cohort, own in (small, model), (wide, widest):
            seconds, sent = challenge(daemons, cohort, options.repeats)
            rate = decide(daemons, cohort, cohort.table, options.repeats)
            uses.append(
                {"model": _name(own), "s": seconds, "MB sent": sent / 1e6, "people a second": rate}
            )
    report.table(
        "Certification of neural networks",
        rows,
        "From request to signed result through the SDK, with commitments, fresh keys, TLS and "
        "every check. Each is an MLPClassifier on normal features, with the bits that its import "
        "chose for a weight, a number and an activation. Each verdict equals the clear text's.",
    )
    report.table(
        "Challenges and decisions of neural networks",
        uses,
        f"The seconds and bytes of one challenge, and the rate of `decide_all`. {LENIENT:.0%} of "
        "people are refused, and so get reasons.",
    )
    _against_spu(report, shape, spu, first)


def fitted(cohort: Cohort, units: tuple[int, ...]) -> bf.Model:
    table, labels = cohort.people.table[:_FIT_ROWS], cohort.people.labels[:_FIT_ROWS]
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        estimator = MLPClassifier(units, max_iter=20, random_state=0).fit(table, labels.astype(int))
    threshold = float(np.quantile(estimator.predict_proba(table)[:, 1], LENIENT))
    return bf.Model.from_sklearn(estimator, table, threshold=threshold)


def _name(model: bf.Model) -> str:
    assert model.network
    return " → ".join(map(str, (len(model.encoding.columns), *model.network.units)))


def _row(cohort: Cohort, model: bf.Model, cost: Cost, note: str = "") -> Row:
    assert model.network
    bits = model.encoding.weight_bits, model.encoding.number_bits, model.network.activation_bits
    name, widths = _name(model) + note, ", ".join(map(str, bits))
    return {"model": name, "bits": widths, "n": len(cohort.people), **cost.row()}


def _against_spu(report: Report, shape: Shape, spu: peer.PeerCost | None, ours: Cost) -> None:
    speed = traffic = None
    if spu:
        note = peer.NOTE.replace("the paper's shape in a 64-bit", "the same shape in a 32-bit")
        report.table(
            f"A network on {shape.n:,} rows by SPU", [spu.row()], f"{note} It is run once."
        )
        speed, traffic = spu.seconds / ours.seconds, 1e6 * ours.megabytes / spu.bytes
    report.target("Certify a network on 2,048 rows", speed, "at least", 2, "× as fast as SPU")
    report.target("Certify a network on 2,048 rows", traffic, "under", 3.5, "× SPU's bytes")


def _spu(shape: Shape) -> peer.PeerCost:
    """Half or more of its runs of this workload end in a segmentation fault."""
    for _ in range(_SPU_RUNS):
        try:
            return peer.run("network", shape, first=UNITS[0], second=UNITS[1])["cold"]
        except RuntimeError as error:
            if "exited with 139" not in str(error):
                raise
    raise RuntimeError(f"SPU crashed in all {_SPU_RUNS} runs. Run this section again.")
