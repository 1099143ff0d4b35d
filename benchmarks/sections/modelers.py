"""A regulator with 20 modelers and 200 cohorts, beside one with a single modeler."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import numpy as np
import polars as pl

import blindfair as bf
from benchmarks.deployment import Deployment, cpu_seconds_of, deployed, peak_bytes_of
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError

_PEOPLE = 400
_COHORTS_EACH = 10
_SEX = bf.Attribute(name="sex", categories=("Female", "Male"))


def run(options: Options, report: Report) -> None:
    count = options.size(20, quick=2)
    one, many = (_measure(options, modelers, count) for modelers in (1, count))
    report.table(
        "One regulator, many modelers",
        [one, many],
        f"Every modeler is a real daemon. Both regulators hold {count} certificates. Calls are "
        "medians, one at a time, for the modeler that was added last. A challenge is of a receipt "
        "without its proof, so the modeler is asked. CPU and memory are the regulator's own, "
        "and its idle CPU is taken while nobody calls it.",
    )
    for call in ("submission", "challenge", "registry"):
        ratio = many[f"{call} ms"] / one[f"{call} ms"]
        report.target(f"A {call} with {count} modelers", ratio, "at most", 1.25, "× one's")
    idle = (many["idle CPU %"] - one["idle CPU %"]) / (count - 1)
    report.target("An idle modeler, at the regulator", idle, "under", 0.2, "% of a core")


def _measure(options: Options, modelers: int, certificates: int) -> Row:
    rows = np.arange(_PEOPLE)
    table = pl.DataFrame({"id": rows.astype(str), "skill": rows // 2 % 10})
    labelled = table.with_columns(able=pl.col("skill") >= 5)
    model = bf.fit_unconstrained(labelled, "able", True, ["skill"])
    answers = [{"sex": _SEX.categories[row % 2]} for row in rows]
    with deployed() as daemons:
        keys = ["modeler"]
        while len(keys) < modelers:
            keys.append(daemons.add_modeler())
            daemons.wait()
        for key in keys:
            modeler = bf.Modeler(daemons.home(key))
            for number in range(_COHORTS_EACH if modelers > 1 else 1):
                name = _open(daemons, modeler, key, number)
            invitations = daemons.regulator.invite(name, table["id"])
            bf.submit_all(invitations, answers)
            daemons.regulator.load(name, table, id="id")
            for _ in range(certificates // modelers):
                modeler.certify(name, model)

        registry = bf.Registry(daemons.public_address, daemons.regulator.root)
        receipt = modeler.decide("a", {"skill": 7}, prove=False).receipt
        if registry.challenge(receipt).outcome.result != "matches":
            raise WrongResultError("An honest receipt did not match.")
        person, calls = bf.User(invitations[0]), options.size(200, quick=2)
        timed = {
            "submission ms": _milliseconds(lambda: person.submit(answers[0]), calls),
            "challenge ms": _milliseconds(lambda: registry.challenge(receipt), calls),
            "registry ms": _milliseconds(
                lambda: urlopen(f"{daemons.web_url}registry").read(), calls
            ),
        }
        process = Path("/proc", str(daemons.processes["regulator"].pid))
        seconds = options.size(30, quick=0) + 0.1
        before = cpu_seconds_of(process)
        time.sleep(seconds)
        return {
            "modelers": modelers,
            "cohorts": len(daemons.regulator.cohorts()),
            **timed,
            "idle CPU %": 100 * (cpu_seconds_of(process) - before) / seconds,
            "peak MB": round(peak_bytes_of(process) / 1e6),
        }


def _open(daemons: Deployment, modeler: bf.Modeler, key: str, number: int) -> str:
    terms = bf.Terms(
        name=f"{key}-cohort-{number}",
        attributes=[_SEX],
        notice="For a benchmark.",
        decisions=[f"loan {number}"],
        privacy=bf.Privacy(exact=True),
        max_attempts=100,
    )
    daemons.regulator.propose(terms, modeler=key)
    modeler.accept(terms.name)
    return terms.name


def _milliseconds(call: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return 1000 * median(seconds)
