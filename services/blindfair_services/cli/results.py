"""Waiting for a job, then showing and saving its result."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from blindfair_services.cli.common import INCONCLUSIVE, INTERRUPTED, NEGATIVE, progress, say, show

if TYPE_CHECKING:
    from blindfair.operators.job import Certification, Job, Training
    from blindfair.pages import Showable

_VERDICTS = {
    "fail": ("Fail: the model does not meet the cohort's policy.", NEGATIVE),
    "inconclusive": (
        "Inconclusive: too few groups were large enough, or too few people were accepted.",
        INCONCLUSIVE,
    ),
}


def report(job: "Job", out: Path | None, as_json: bool, *, detach: bool = False) -> None:
    from rich.filesize import decimal

    from blindfair.operators.job import Audit, Certification, Training

    if detach:
        show(as_json, job.summary(), job.id)
        return
    _wait(job)
    took = f" in {job.seconds:.2f} s" if job.seconds else ""
    lines = [f"Job {job.id} used {job.people:,} people{took} and moved {decimal(job.bytes)}."]
    if job.unmatched:
        lines.append(f"Rows that matched no submission, and were left out: {job.unmatched:,}.")
    summary, code = job.summary(), 0
    document: Showable | None = None
    if isinstance(job, Training) and job.has_model:
        code = _training(job, out, summary, lines)
        document = job.frontier
    elif isinstance(job, Certification):
        code = _certification(job, out, summary, lines)
    elif isinstance(job, Audit):
        document = summary["report"] = job.report
        if out:
            lines.append(_publish(job.report, out))
    if document and not as_json:
        print_document(document, brief=True)
    show(as_json, summary, *[""] * bool(document), *lines)
    raise typer.Exit(code)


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
            job.wait(lambda now: update(now.progress, f"{now.kind}: {now.round or now.state}"))
    except KeyboardInterrupt:
        say(f"Job {job.id} goes on. See `blindfair jobs follow` and `cancel`.", err=True)
        raise typer.Exit(INTERRUPTED) from None


def _training(job: "Training", out: Path | None, summary: dict[str, Any], lines: list[str]) -> int:
    frontier = summary["frontier"] = job.frontier
    read = summary["features"] = [column.name for column in job.model.encoding.columns]
    lines.append(f"The model reads: {', '.join(read)}.")
    if out:
        job.model.save(out)
        lines.append(f"Wrote {out}. Keep it secret: it holds the weights.")
        if frontier:
            lines.append(_publish(frontier, out.with_name(f"{out.stem}-frontier.json")))
    return NEGATIVE if frontier and not frontier.met else 0


def _certification(
    job: "Certification", out: Path | None, summary: dict[str, Any], lines: list[str]
) -> int:
    certificate = job.certificate
    summary |= {"verdict": job.verdict, "certificate": certificate and certificate.id}
    summary["missing"] = job.missing
    if certificate is None:
        if job.missing:
            lines.append(
                f"The modeler lacks {job.missing:,} people's shares: the worst was assumed."
            )
        sentence, code = _VERDICTS[job.verdict]
        lines.append(sentence)
        return code
    lines.append(f"Pass: certificate {certificate.id}. {certificate.summary}")
    if out:
        certificate.save(out)
        lines.append(f"Wrote {out}.")
    return 0


def _publish(document: "Showable", out: Path) -> str:
    from blindfair import pages

    stem = out.with_suffix("") if out.suffix in pages.SUFFIXES else out
    pages.publish(document, stem)
    return f"Wrote {', '.join(f'{stem}{suffix}' for suffix in pages.SUFFIXES)}."
