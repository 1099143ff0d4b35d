"""Waiting for a job, then showing and saving its result."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli.common import INTERRUPTED, progress, say, show

if TYPE_CHECKING:
    from blindfair.audit import AuditReport
    from blindfair.documents.frontier import Frontier
    from blindfair.operators.job import Job
    from blindfair.pages import Showable

AnyJob = TypeVar("AnyJob", bound="Job")


@dataclass(frozen=True)
class JobOutput:
    """What one kind of job adds to the output."""

    fields: Mapping[str, object] = field(default_factory=dict)  # for --json
    lines: Sequence[str] = ()
    document: "Showable | None" = None
    exit_code: int = 0


def report(
    job: AnyJob,
    finding: Callable[[AnyJob, Path | None], JobOutput],
    out: Path | None,
    as_json: bool,
    *,
    detach: bool = False,
) -> None:
    from rich.filesize import decimal

    if detach:
        show(as_json, job.summary(), job.id)
        return
    _wait(job)
    took = f" in {job.seconds:.2f} s" if job.seconds else ""
    lines = [f"Job {job.id} used {job.people:,} people{took} and moved {decimal(job.bytes)}."]
    if job.unmatched:
        lines.append(f"Rows that matched no submission, and were left out: {job.unmatched:,}.")
    if job.over_budget:
        lines.append(
            f"People left out, with too little budget or no attempt left: {job.over_budget:,}."
        )
    found = finding(job, out)
    if found.document and not as_json:
        print_document(found.document, brief=True)
        lines.insert(0, "")
    show(as_json, {**job.summary(), **found.fields}, *lines, *found.lines)
    raise typer.Exit(found.exit_code)


def print_document(document: "Showable", *, brief: bool = False) -> None:
    from rich.console import Console

    from blindfair import pages

    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as captured:  # Rich itself would exit 1 on a closed pipe
        console.print(pages.terminal(document, brief=brief))
    print(captured.get(), end="")


def _wait(job: "Job") -> None:
    try:
        with progress("Queued") as update:
            job.wait(lambda now: update(now.progress, _title(now)))
    except KeyboardInterrupt:
        say(f"Job {job.id} goes on. See `blindfair jobs follow` and `cancel`.", err=True)
        raise typer.Exit(INTERRUPTED) from None


def _title(job: "Job") -> str:
    left = f", about {duration(job.seconds_left)} left" if job.seconds_left else ""
    return f"{job.kind}: {job.round or job.state}{left}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"


def publish(document: "AuditReport | Frontier", out: Path) -> str:
    from blindfair import pages

    check_forms(out, type(document), document)
    pages.publish(document, _stem(out))
    return f"Wrote {', '.join(map(str, forms(out)))}."


def forms(out: Path) -> list[Path]:
    """A document's JSON, CSV and HTML files."""
    from blindfair import pages

    return [Path(f"{_stem(out)}{suffix}") for suffix in pages.SUFFIXES]


def check_forms(
    out: Path,
    kind: "type[AuditReport | Frontier]",
    document: "AuditReport | Frontier | None" = None,
) -> None:
    """The user named at most one of three files, so they replace only what an earlier run wrote.

    An audit's report is a record that cost people's budget, so only that same `document` may.
    """
    from blindfair import pages

    paths = forms(out)
    for path in paths:
        files.check_writable(path)
    try:
        earlier = kind.load(paths[0])
    except InputError:
        foreign = paths
    else:
        if isinstance(earlier, bf.AuditReport) and earlier.to_json() != (
            document and document.to_json()
        ):
            raise InputError(
                f"{paths[0]} holds the audit of {earlier.issued:%Y-%m-%d %H:%M %Z}, which this "
                "would replace. Give another --out, or move that audit's files."
            )
        texts = pages.to_csv(earlier), pages.to_html(earlier)
        foreign = [one for one, text in zip(paths[1:], texts, strict=True) if not _holds(one, text)]
    if taken := next((path for path in foreign if path.exists()), None):
        raise InputError(
            f"This would replace {taken}, which is not as an earlier run left it. "
            "Move that file, or give another --out."
        )


def _holds(path: Path, text: str) -> bool:
    try:
        return files.read(path) == text.encode()
    except InputError:
        return False


def _stem(out: Path) -> Path:
    from blindfair import pages

    return out.with_suffix("") if out.suffix in pages.SUFFIXES else out
