"""The modeler's HTTP API under load, beside FastAPI serving the same trees. Needs wrk and uv."""

import json
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any

import numpy as np
import polars as pl

import blindfair as bf
from benchmarks import workloads
from benchmarks.datasets import People
from benchmarks.deployment import Cohort, Deployment, cpu_seconds_of, execute
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError
from blindfair.sklearn_import import convert
from blindfair_services.local import free_ports
from blindfair_services.runtime.home import Home

CONNECTIONS = 32
APPLICANTS = 1000  # different rows, sent in turn
_FOLDER = Path(__file__).parents[1]
_RATE, _P99, _CPU = "requests a second", "99th percentile ms", "CPU µs a request"


@dataclass
class Route:
    address: str
    path: str
    bodies: Path
    process: Path  # the server's, in /proc
    token: str = "none"

    def load(self, seconds: int, keys: bool = False, alone: bool = True) -> Row:
        """If the server does nothing else, its CPU time is counted too."""
        before = cpu_seconds_of(self.process)
        flags = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"]
        flags += ["-s", str(_FOLDER / "load.lua"), f"http://{self.address}{self.path}"]
        output = execute("wrk", *flags, "--", self.bodies, self.token, secrets.token_hex(12) * keys)
        figures = json.loads(output.splitlines()[-1])
        if figures["errors"] or not figures["requests"]:
            raise WrongResultError(f"{figures['errors']} requests to {self.path} failed.")
        row = {
            _RATE: figures["requests"] / figures["seconds"],
            "median ms": figures["median_ms"],
            _P99: figures["p99_ms"],
        }
        if alone:
            row[_CPU] = 1e6 * (cpu_seconds_of(self.process) - before) / figures["requests"]
            row["and afterwards"] = 1e6 * self._cpu_until_idle() / figures["requests"]
        return row

    def check(self, expected: list[bool]) -> None:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self.address)) as connection:
            for body, wanted in zip(self.bodies.read_text().splitlines(), expected, strict=False):
                connection.request("POST", self.path, body, headers)
                if json.load(connection.getresponse())["favourable"] != wanted:
                    raise WrongResultError(f"A decision from {self.path} is not the model's.")

    def _cpu_until_idle(self) -> float:
        """What the server put off, which the next run must not pay for."""
        start = last = cpu_seconds_of(self.process)
        while True:
            time.sleep(1.5)
            if (now := cpu_seconds_of(self.process)) - last < 0.05:
                return last - start
            last = now


def run(options: Options, report: Report) -> None:
    if not (shutil.which("wrk") and shutil.which("uv")):
        raise RuntimeError("This section needs wrk and uv. Install them, or leave it out.")
    seconds, cohorts = options.size(10, quick=1), options.size(50, quick=3)
    runs: dict[str, list[Row]] = {}

    def measure(name: str, route: Route, **how: bool) -> None:
        runs.setdefault(name, []).append(route.load(seconds, **how))

    with (
        tempfile.TemporaryDirectory(prefix="blindfair-benchmark-") as folder,
        Deployment(Path(folder), modeler={"api_listen": _free_address()}) as daemons,
    ):
        daemons.wait()
        ours, cohort, model = certified_route(daemons, options.size(16_384, quick=4096))
        with _peer(daemons.folder, cohort, model) as (frame, array):
            for _ in range(options.repeats):  # in turn, so that all meet the same machine
                measure("FastAPI, pandas row", frame)
                measure("FastAPI, array", array)
                measure("blindfair, no key", ours)
                measure("blindfair", ours, keys=True)
        with _certifying(daemons, cohort, model):
            measure("blindfair, during certifications", ours, keys=True, alone=False)
        for _ in range(cohorts - 1):
            daemons.invite(cohort.terms, cohort.people.take(np.arange(1)), decisions=[cohort.name])
        measure(f"blindfair, {cohorts} cohorts", ours, keys=True)
        ours.load(seconds, alone=False)
        time.sleep(1.5)  # after an idle second, the daemon copies those into each cohort's log
        measure("blindfair, the same while it catches up", ours, keys=True, alone=False)
    rows = {
        name: {"server": name, **{column: median(r[column] for r in each) for column in each[0]}}
        for name, each in runs.items()
    }
    report.table(
        "Decisions over HTTP",
        list(rows.values()),
        f"wrk with {CONNECTIONS} connections for {seconds} s, on the same cores, over plain HTTP. "
        f"100 LightGBM trees of depth 4 decide on {APPLICANTS:,} rows of Adult in turn. Each of "
        "our requests has a new subject and, unless it says otherwise, an Idempotency-Key. We "
        "sign, log durably, and give reasons and a link; FastAPI does none of that. The last "
        "column is work that was put off until the server was idle. The last three rows are one "
        "run each.",
    )
    frame_row, array_row, _, usual, busy, many, _ = rows.values()
    for peer, name, bound in (frame_row, "a pandas row", 4), (array_row, "an array", 0.5):
        ratio = usual[_RATE] / peer[_RATE]
        report.target("Decide over HTTP", ratio, "at least", bound, f"× FastAPI on {name}")
    report.target("Decide over HTTP, 99th percentile", usual[_P99], "under", 50, "ms")
    report.target("The same, during certifications", busy[_P99], "under", 50, "ms")
    ratio = many[_RATE] / usual[_RATE]
    report.target(f"Decide over HTTP with {cohorts} cohorts", ratio, "at least", 0.9, "× with one")


def certified_route(daemons: Deployment, people: int) -> tuple[Route, Cohort, bf.Model]:
    """The peer's model, certified on random attributes so that it passes as it is."""
    import pandas as pd
    from lightgbm import LGBMClassifier

    adult = pd.read_csv(files("blindfair") / "data/adult.csv.gz")
    table = adult.drop(columns=["id", "sex", "race", "income"], errors="ignore")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    labels = (adult["income"] == ">50K").to_numpy()
    trees = LGBMClassifier(max_depth=4, n_jobs=1, verbose=-1).fit(table, labels)
    model = convert(trees, table).model
    rows = pl.DataFrame(table[:people].to_dict("list"))
    answers = np.random.default_rng(0).integers(1, 3, (people, 1))
    terms = bf.Terms(name="api", attributes=[workloads.attribute("z", 2)], notice="A benchmark.")
    cohort = daemons.gather(terms, People(rows, labels[:people], answers))
    daemons.load_features(cohort)
    daemons.certify(cohort, model)
    bodies = [
        {"kind": cohort.name, "subject": "@ID@", "features": row}
        for row in rows[:APPLICANTS].iter_rows(named=True)
    ]
    home = daemons.home("modeler")
    route = Route(
        Home(home).settings.api_listen,
        "/v1/decisions",
        _lines(daemons.folder / "ours.jsonl", bodies),
        Path("/proc", str(daemons.processes["modeler"].pid)),
        bf.Credentials(home).add_token("benchmark"),
    )
    route.check(model.decide(rows[:100]).tolist())
    return route, cohort, model


@contextmanager
def _peer(folder: Path, cohort: Cohort, model: bf.Model) -> Iterator[list[Route]]:
    address, rows = _free_address(), cohort.people.table[:APPLICANTS]
    script, bodies = _FOLDER / "serving_peer.py", _lines(folder / "peer.jsonl", rows.to_dicts())
    execute("uv", "sync", "--quiet", "--script", script)
    python = execute("uv", "python", "find", "--script", script).strip()
    with subprocess.Popen([python, script, address.partition(":")[2]]) as server:
        try:
            process = Path("/proc", str(server.pid))
            routes = [Route(address, path, bodies, process) for path in ("/frame", "/array")]
            while server.poll() is None:
                with suppress(ConnectionRefusedError):
                    for route in routes:
                        route.check(model.decide(rows[:100]).tolist())
                    break
                time.sleep(0.2)
            yield routes
        finally:
            server.terminate()


@contextmanager
def _certifying(daemons: Deployment, like: Cohort, model: bf.Model) -> Iterator[None]:
    """One certification after another, for another kind of decision."""
    other, done = daemons.gather(like.terms, like.people), Event()
    daemons.load_features(other)

    def certify() -> None:
        while not done.is_set():
            daemons.modeler.certify(other.name, model)

    with ThreadPoolExecutor(1) as thread:
        jobs = thread.submit(certify)
        try:
            yield
        finally:
            done.set()
        jobs.result()


def _free_address() -> str:
    return f"127.0.0.1:{free_ports(1)[0]}"


def _lines(path: Path, values: list[dict[str, Any]]) -> Path:
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))
    return path
