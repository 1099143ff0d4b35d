"""Listing, following, cancelling and retrying jobs, and reading the log."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import blindfair as bf
from blindfair import files
from blindfair_services.cli import audits, certification, monitoring, results, training
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Job,
    Json,
    Modeler,
    by_modeler,
    group,
    show,
)

app = group("")
jobs = group("List, follow, cancel and retry jobs.")
app.add_typer(jobs, name="jobs")

_FINDINGS: dict[str, Callable[[Any, Path | None], results.JobOutput]] = {
    "train": training.finding,
    "certify": certification.finding,
    "audit": audits.finding,
    "monitor": monitoring.finding,
}
Out = Annotated[Path | None, Option(help="Save the model, certificate or report here.")]


@jobs.command("list")
def list_jobs(
    home: HomeOption,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many.")] = 20,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """The latest jobs, and why any failed."""
    found = bf.Operator(home, address).jobs(limit, modeler=modeler)
    rows = [
        (job.id, f"{job.created:%Y-%m-%d %H:%M}", job.kind, job.cohort, job.state, job.error)
        for job in found
    ]
    header = ["job", "started (UTC)", "kind", "cohort", "state", "reason"]
    show(
        as_json,
        [job.summary() for job in found],
        *by_modeler(header, rows, [one.modeler for one in found]),
    )


@jobs.command()
def follow(
    job: Job,
    home: HomeOption,
    out: Out = None,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Wait for a job, or fetch its result again."""
    if out:
        files.check_writable(out)
    found = bf.Operator(home, address).job(job, modeler=modeler)
    results.report(found, _FINDINGS[found.kind], out, as_json)


@jobs.command()
def cancel(
    job: Job,
    home: HomeOption,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Stop a job. What it has spent stays spent."""
    ended = bf.Operator(home, address).job(job, modeler=modeler).cancel()
    show(as_json, ended.summary(), f"Job {job}: {ended.state}.")


@jobs.command()
def retry(
    job: Job,
    home: HomeOption,
    out: Out = None,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Fetch a stored result, or else run again. That may be paid for again."""
    if out:
        files.check_writable(out)
    retried = bf.Operator(home, address).job(job, modeler=modeler).retry()
    results.report(retried, _FINDINGS[retried.kind], out, as_json)


@app.command()
def log(
    home: HomeOption, modeler: Modeler = "", address: Address = None, as_json: Json = False
) -> None:
    """Who ran what, and what was released."""
    events = list(bf.Operator(home, address).log(modeler=modeler))
    rows = [
        (
            f"{event.at:%Y-%m-%d %H:%M:%S}",
            event.actor,
            event.action,
            "; ".join(f"{name}: {value}" for name, value in event.details.items()),
        )
        for event in events
    ]
    show(
        as_json,
        events,
        *by_modeler(["UTC", "who", "what", "details"], rows, [one.modeler for one in events]),
    )
