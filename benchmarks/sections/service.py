"""Everyday calls, through the SDK and the command line, at the usual size and at ten times it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

import blindfair as bf
from benchmarks import workloads
from benchmarks.datasets import Dataset
from benchmarks.deployment import COMMAND, Cohort, Deployment, deployed, execute, timed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError
from blindfair.people.cohort_client import client_of

CLIENTS = 32
CALLS = 20  # behind the median of a call that takes milliseconds

_LABEL, _DECISION = ("--label=label", "--positive=1"), ("--decision=label",)
_PROOF = {True: "--proof", False: "--no-proof"}
_DECIDE = {True: "decide with proof", False: "decide without proof"}


def run(options: Options, report: Report) -> None:
    data, rows = options.adult(), []
    with deployed() as daemons:
        daemons.gather(data.terms, data.people.take(np.arange(10)))  # warms up
        for times in (1, 10):
            bulk = _Bulk(daemons, data, report)
            bulk.submit_singly(times * options.size(500, quick=10))
            cohort = bulk.submit(times * options.size(16_384, quick=200))
            bulk.load_and_audit(cohort)
            if times == 1:  # the same certified model makes all decisions
                certified, (_, model) = cohort, workloads.models(cohort.people)
                daemons.certify(certified, model)
            for count, prove in (options.size(1000, 10), False), (options.size(20, 1), True):
                bulk.decide(certified.name, model, cohort.table.head(times * count), prove)
            rows += bulk.rows
        report.table(
            f"Bulk work on {data.name}",
            sorted(rows, key=lambda row: [one["work"] for one in rows].index(row["work"])),
            "One run each, on rows drawn from the set with replacement. Submissions count until "
            "both daemons have stored them. Single ones come from "
            f"{CLIENTS} threads on one connection. The client shares the cores, and its splitting "
            "and sealing count unless the row says otherwise. The SDK is handed dataframes. The "
            "command line also starts up, reads CSV files and writes its results.",
        )
        rows = [
            row
            for features in (50, options.size(500, quick=60))
            for row in _single_calls(daemons, options, report, features)
        ]
        report.table(
            "Single calls",
            rows,
            f"All-numeric features. The SDK's times are medians of {CALLS} calls, with the RPC to "
            "the daemon; verifying is offline. The command line's are one run each.",
        )


class _Bulk:
    def __init__(self, daemons: Deployment, data: Dataset, report: Report) -> None:
        self._daemons, self._data, self._report = daemons, data, report
        self.rows: list[Row] = []

    def submit_singly(self, count: int) -> None:
        cohort = self._invite(count)
        answers = cohort.answers.rows(named=True)

        def submit(row: int) -> None:
            bf.User(cohort.invitations[row]).submit(answers[row])

        row = self._add("submit singly", count, self._concurrently(cohort, submit))
        self._report.target(f"Submit {count:,} singly", row["SDK a second"], "at least", 1000, "/s")

        cohort = self._invite(count)
        client = client_of(cohort.invitations[0].cohort_address)
        requests = [
            client.split([invitation], [client.encode(answer)], client.mask(None))
            for invitation, answer in zip(cohort.invitations, answers, strict=True)
        ]
        seconds = self._concurrently(cohort, lambda row: client.send(requests[row]))
        self._add("submit singly, sealed beforehand", count, seconds)

    def submit(self, count: int) -> Cohort:
        daemons, cohort, other = self._daemons, self._invite(count), self._invite(count)
        invitations = pl.DataFrame({"invitation": map(str, other.invitations)})
        answers = other.answers.with_columns(other.table["id"])
        files = self._csv("invitations", invitations), "--table", self._csv("answers", answers)

        def by_command() -> None:
            execute(COMMAND, "submit", *files)
            daemons.await_delivery(other)

        seconds = timed(lambda: daemons.submit(cohort)), timed(by_command)
        rate = self._add("submit in batches", count, *seconds)["SDK a second"]
        self._report.target(f"Submit {count:,} in batches", rate, "at least", 10_000, "/s")
        return cohort

    def load_and_audit(self, cohort: Cohort) -> None:
        daemons, count = self._daemons, len(cohort.people)
        labelled = cohort.labelled.with_columns(pl.col("label").cast(pl.Int8))
        for name, load, party, table, *flags in [
            ("features", daemons.load_features, "regulator", cohort.table),
            ("training data", daemons.load_training, "modeler", labelled, *_LABEL),
            ("decisions", daemons.load_decisions, "modeler", labelled["id", "label"], *_DECISION),
        ]:
            seconds = timed(lambda load=load: load(cohort))
            command = _command(daemons, party, "load", cohort.name, self._csv(name, table), *flags)
            self._add(f"load {name}", count, seconds, command)
        daemons.audit(cohort)  # warms up
        seconds, out = daemons.audit(cohort).seconds, daemons.folder / f"{cohort.name}.json"
        command = _command(daemons, "regulator", "audit", cohort.name, "--out", out)
        self._add("audit", count, seconds, command)

    def decide(self, kind: str, model: bf.Model, table: pl.DataFrame, prove: bool) -> None:
        daemons, made = self._daemons, []
        request = {"id": "id", "decision": kind, "prove": prove}
        seconds = timed(lambda: made.extend(daemons.modeler.decide_all(table, **request)))
        if [one.favourable for one in made] != model.decide(table).tolist():
            raise WrongResultError("The daemon's decisions are not the model's.")
        flags = ["--table", self._csv("applicants", table), "--kind", kind, _PROOF[prove]]
        out = daemons.folder / f"made-{len(table)}-{prove}"
        command = _command(daemons, "modeler", "decide", *flags, "--out", out)
        self._add(_DECIDE[prove], len(table), seconds, command)

    def _invite(self, count: int) -> Cohort:
        drawn = np.random.default_rng(0).integers(len(self._data.people), size=count)
        return self._daemons.invite(self._data.terms, self._data.people.take(drawn))

    def _concurrently(self, cohort: Cohort, submit: Callable[[int], None]) -> float:
        bf.User(cohort.invitations[0]).status()  # connects

        def submit_all() -> None:
            with ThreadPoolExecutor(CLIENTS) as clients:
                list(clients.map(submit, range(len(cohort.people))))
            self._daemons.await_delivery(cohort)

        return timed(submit_all)

    def _csv(self, name: str, table: pl.DataFrame) -> str:
        table.write_csv(path := self._daemons.folder / f"{name}.csv")
        return str(path)

    def _add(self, work: str, count: int, sdk: float, command: float | None = None) -> Row:
        row = {"work": work, "people": count, "SDK s": sdk, "SDK a second": count / sdk}
        row |= {"command s": command, "command a second": command and count / command}
        self.rows.append(row)
        return row


def _single_calls(daemons: Deployment, options: Options, report: Report, width: int) -> list[Row]:
    data = workloads.random_set("random", 256, width, [workloads.attribute("z", 2)])
    cohort = daemons.gather(data.terms, data.people)
    daemons.load_features(cohort)
    _, model = workloads.models(data.people)
    certificate = daemons.certify(cohort, model).jobs[0].certificate
    certificate.save(certificate_file := daemons.folder / "certificate.json")
    modeler, root, calls = daemons.modeler, daemons.regulator.root, options.size(CALLS, quick=2)
    features, file = data.people.table.row(0, named=True), daemons.folder / "receipt.json"
    invitation, answers = cohort.invitations[0], cohort.answers.row(0, named=True)
    rows: list[Row] = []

    def add(work: str, call: Callable[[], object], command: float) -> float:
        sdk = 1000 * timed(call, calls)
        rows.append({"work": work, "terms": width + 1, "SDK ms": sdk, "command ms": 1000 * command})
        return sdk

    def decide(prove: bool) -> bf.Receipt:
        return modeler.decide("0", features, decision=cohort.name, prove=prove).receipt

    def add_decision(prove: bool) -> float:
        flags = [f"--feature={name}={value}" for name, value in features.items()]
        flags += ["--subject=0", f"--kind={cohort.name}", f"--out={file}", _PROOF[prove]]
        command = _command(daemons, "modeler", "decide", *flags)
        call = {"decision": cohort.name, "prove": prove}
        return add(_DECIDE[prove], lambda: modeler.decide("0", features, **call), command)

    signed, proved = decide(False), decide(True)
    add_decision(True)
    rows[-1]["receipt kB"] = size = len(proved.to_json().encode()) / 1000
    deciding = add_decision(False)
    command = _command(daemons, "modeler", "receipt", "prove", file)
    proving = add("prove on demand", lambda: modeler.prove(signed), command)
    trust = daemons.home("regulator") / "regulator.pem"
    flags = [file, "--certificate", certificate_file, "--trust", trust]
    command = timed(lambda: execute(COMMAND, "receipt", "verify", *flags))
    verifying = add("verify", lambda: bf.verify_receipt(proved, certificate, root), command)
    if width == 50:
        command = timed(
            lambda: execute(COMMAND, "submit", invitation, f"--answer=z={answers['z']}")
        )
        add("submit", lambda: bf.User(invitation).submit(answers), command)
        del rows[-1]["terms"]
        report.target("Decide without proof, RPC included, d = 51", deciding, "under", 1, "ms")
        report.target("Prove a decision, RPC included, d = 51", proving, "under", 30, "ms")
        report.target("Verify a receipt, d = 51", verifying, "under", 30, "ms")
        report.target("A receipt, d = 51", size, "under", 10, "kB")
    return rows


def _command(daemons: Deployment, party: str, *arguments: object) -> float:
    return timed(lambda: execute(COMMAND, *arguments, "--home", daemons.home(party)))
