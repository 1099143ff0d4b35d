"""How long the first thing takes: a command, an import, a job and the demo."""

import sys

from benchmarks import workloads
from benchmarks.deployment import COMMAND, deployed, execute, timed
from benchmarks.report import Report
from benchmarks.workloads import Options
from blindfair import AuditPlan

IMPORTS = ("import blindfair", "from blindfair import User", "from blindfair import Modeler")


def run(options: Options, report: Report) -> None:
    _programs(options, report)
    _first_jobs(options, report)


def _programs(options: Options, report: Report) -> None:
    commands = {"Python alone": (None, sys.executable, "-c", "pass")}
    commands["`blindfair --help`"] = (0.3, COMMAND, "--help")
    commands |= {f"`{line}`": (0.3, sys.executable, "-c", line) for line in IMPORTS}
    rows = []
    for name, (bound, *command) in commands.items():
        execute(*command)  # so that its bytecode is cached
        seconds = timed(lambda command=command: execute(*command), options.repeats)
        rows.append({"program": name, "s": seconds})
        if bound:
            report.target(name, seconds, "at most", bound, "s")
    seconds = timed(lambda: execute(COMMAND, "demo", *(["--rows=2048"] if options.quick else [])))
    rows.append({"program": "`blindfair demo`", "s": seconds})
    report.target("`blindfair demo`", seconds, "under", 20, "s")
    report.table("Start-up", rows, "Each is a new process, from start to exit. The demo runs once.")


def _first_jobs(options: Options, report: Report) -> None:
    data, rows = options.adult(), []
    repeats = min(options.repeats, 3)  # each targeted training spends privacy budget
    with deployed() as daemons:
        cohort, other = (daemons.gather(data.terms, data.split(0)[0]) for _ in range(2))
        daemons.load_features(cohort)
        daemons.load_training(cohort)
        daemons.load_training(other)
        daemons.load_decisions(other)
        _, model = workloads.models(cohort.people)
        sealed = {"method": "lagrangian", "constraint": 0.01, "budget": 0.1}
        jobs = {
            "certification": lambda: daemons.modeler.certify(cohort.name, model),
            "targeted training": lambda: daemons.modeler.train(
                cohort.name, family="linear", budget=0.5 / (1 + repeats)
            ),
            "sealed training": lambda: daemons.modeler.train(other.name, **sealed),
            "audit": lambda: daemons.regulator.audit(other.name, AuditPlan(budget=0.1)),
        }
        for name, start in jobs.items():
            restart = timed(daemons.restart)
            first, later = daemons.measure(start).seconds, daemons.measure(start, repeats).seconds
            times = {"restart s": restart, "first s": first, "later s": later}
            rows.append({"job": name, **times, "first / later": first / later})
            report.target(f"A first {name}", first / later, "at most", 2, "× a later one's time")
    report.table(
        f"First jobs on {data.name}",
        rows,
        "For each row the three daemons are stopped and started once, and the job is requested as "
        "soon as all are healthy. numba's cache, which the first run after installing fills, is "
        "already on disk.",
    )
