"""Three real daemons, cohorts on them, and what a job costs them."""

import itertools
import os
import re
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

import blindfair as bf
from benchmarks import workloads
from benchmarks.datasets import People
from benchmarks.link import Link
from benchmarks.report import Row
from benchmarks.workloads import WrongResultError
from blindfair.crypto.identity import PARTIES
from blindfair.operators.job import Job
from blindfair_services.local import LocalDaemons
from blindfair_services.runtime import settings

COMMAND = Path(sysconfig.get_path("scripts"), "blindfair")
MEMORY_COLUMNS = [f"{party} MB" for party in PARTIES]
_DELIVERY_SECONDS = 600


@dataclass
class Cohort:
    terms: bf.Terms
    people: People
    invitations: list[bf.Invitation]

    @property
    def name(self) -> str:
        return self.terms.name

    @cached_property
    def table(self) -> pl.DataFrame:
        """Ids and features."""
        return self.people.table.with_row_index("id").with_columns(pl.col("id").cast(pl.String))

    @cached_property
    def answers(self) -> pl.DataFrame:
        columns = zip(self.terms.attributes, self.people.answers.T, strict=True)
        return pl.DataFrame({a.name: pl.Series(a.categories).gather(z - 1) for a, z in columns})

    @property
    def labelled(self) -> pl.DataFrame:
        return self.table.with_columns(label=self.people.labels)


@dataclass(frozen=True)
class Cost:
    jobs: list[Any]
    seconds: float  # from request to result
    cpu: float  # of the three daemons
    peaks: list[int]  # each daemon's resident bytes

    @property
    def megabytes(self) -> float:
        return median(job.bytes for job in self.jobs) / 1e6

    def row(self) -> Row:
        memory = zip(MEMORY_COLUMNS, (round(peak / 1e6) for peak in self.peaks), strict=True)
        return {"s": self.seconds, "CPU s": self.cpu, "MB sent": self.megabytes, **dict(memory)}

    @classmethod
    def of(cls, costs: list["Cost"]) -> "Cost":
        """Median times and the highest peaks."""
        return cls(
            [job for cost in costs for job in cost.jobs],
            median(cost.seconds for cost in costs),
            median(cost.cpu for cost in costs),
            [max(peaks) for peaks in zip(*(cost.peaks for cost in costs), strict=True)],
        )


class Deployment(LocalDaemons):
    _numbers = itertools.count(1)

    def wait(self) -> None:
        super().wait()
        self.modeler = bf.Modeler(self.home("modeler"))
        self.regulator = bf.Regulator(self.home("regulator"))
        self.modeler.check_health()
        self.regulator.check_health()

    def restart(self, link: Link | None = None) -> None:
        """With a link, the modeler is at one end of it and the other two are at the other."""
        for party in PARTIES:
            self.stop(party)
        for party in PARTIES:
            path = self.home(party) / "settings.toml"
            values = settings.read_values(path)
            for peer, address in self.addresses.items():
                far = link and (party == "modeler") != (peer == "modeler")
                route = link.to(address, outward=party == "modeler") if far else address
                values[f"{peer}_address"] = route
            settings.write_values(path, values)
            self.start(party)
        self.wait()

    def invite(self, terms: bf.Terms, people: People, **changes: Any) -> Cohort:
        """A new cohort, whose name is also its one kind of decision."""
        name = f"cohort-{next(self._numbers)}"
        own = {"name": name, "decisions": [name], "max_attempts": 1000}
        terms = bf.Terms(**dict(terms) | own | changes)
        self.regulator.propose(terms)
        self.modeler.accept(name)
        return Cohort(terms, people, self.regulator.invite(name, map(str, range(len(people)))))

    def gather(self, terms: bf.Terms, people: People, **changes: Any) -> Cohort:
        cohort = self.invite(terms, people, **changes)
        self.submit(cohort)
        return cohort

    def submit(self, cohort: Cohort) -> None:
        bf.submit_all(cohort.invitations, cohort.answers.iter_rows(named=True))
        self.await_delivery(cohort)

    def await_delivery(self, cohort: Cohort) -> None:
        """Until the modeler has stored its share of everyone's answers."""
        deadline = time.monotonic() + _DELIVERY_SECONDS
        while self.modeler.cohort(cohort.name).submissions < len(cohort.people):
            if time.monotonic() > deadline:
                raise WrongResultError("Acknowledged submissions did not reach the modeler.")
            time.sleep(0.02)

    def load_features(self, cohort: Cohort) -> None:
        self.regulator.load(cohort.name, cohort.table, id="id")

    def load_training(self, cohort: Cohort) -> None:
        table = cohort.labelled
        self.modeler.load_training(cohort.name, table, id="id", label="label", positive=True)

    def load_decisions(self, cohort: Cohort) -> None:
        table = cohort.labelled.select("id", "label")
        self.modeler.load_decisions(cohort.name, table, id="id", decision="label")

    def measure(self, start: Callable[[], Job], repeats: int = 1) -> Cost:
        return Cost.of([self._measure(start) for _ in range(repeats)])

    def certify(self, cohort: Cohort, model: bf.Model, repeats: int = 1) -> Cost:
        """Each verdict is checked against the clear text."""
        people = cohort.people
        truth = workloads.clear_verdicts(cohort.terms, people.answers, model.decide(people.table))
        cost = self.measure(lambda: self.modeler.certify(cohort.name, model), repeats)
        for job in cost.jobs:
            if job.verdict not in truth or job.people != len(people):
                raise WrongResultError(
                    f"The verdict was {job.verdict} on {job.people} people, and in the clear it "
                    f"is {' or '.join(truth)} on {len(people)}."
                )
        return cost

    def audit(self, cohort: Cohort, repeats: int = 1) -> Cost:
        """Each report is checked too. A small budget allows repeats and costs no other time."""
        plan = bf.AuditPlan(budget=min(0.2, 0.4 / repeats))
        cost = self.measure(lambda: self.regulator.audit(cohort.name, plan), repeats)
        for job in cost.jobs:
            workloads.check_audit(job.report, cohort.terms, cohort.people)
        return cost

    def cpu_seconds(self) -> float:
        """Of the three daemons, since they started."""
        return sum(cpu_seconds_of(Path("/proc", str(one.pid))) for one in self.processes.values())

    def _measure(self, start: Callable[[], Job]) -> Cost:
        folders = [Path("/proc", str(self.processes[party].pid)) for party in PARTIES]
        for folder in folders:
            (folder / "clear_refs").write_text("5")  # the peak falls to the present size
        before = sum(map(cpu_seconds_of, folders))
        job = start()
        cpu = sum(map(cpu_seconds_of, folders)) - before
        return Cost([job], job.seconds, cpu, list(map(peak_bytes_of, folders)))


@contextmanager
def deployed() -> Iterator[Deployment]:
    with (
        tempfile.TemporaryDirectory(prefix="blindfair-benchmark-") as folder,
        Deployment(Path(folder)) as daemons,
    ):
        daemons.wait()
        yield daemons


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def execute(*command: object) -> str:
    """A program's output. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[-1000:]
        raise RuntimeError(f"{command[0]} {command[1]} exited with {done.returncode}: {said}")
    return done.stdout


def cpu_seconds_of(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_bytes_of(process: Path) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0])
