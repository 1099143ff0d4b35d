"""Asking for a certificate."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair_services.cli import results
from blindfair_services.cli.common import (
    INCONCLUSIVE,
    INTERRUPTED,
    NEGATIVE,
    Address,
    Cohort,
    Detach,
    HomeOption,
    JobId,
    Json,
    Kind,
    group,
    say,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table

if TYPE_CHECKING:
    from blindfair.operators.certification import Certification

app = group("")
_LONG_BYTES = 10**9
_VERDICTS = {
    "fail": ("Fail: the model was not shown to meet the cohort's policy.", NEGATIVE),
    "inconclusive": (
        "Inconclusive: too few people were tested, disclosed their answers or were accepted. "
        "A rule on labels also needs enough refused people who have a label.",
        INCONCLUSIVE,
    ),
}


@app.command()
@reads_table
def certify(
    cohort: Cohort,
    model: Annotated[Path, Argument(help="The model file.")],
    home: HomeOption,
    out: Annotated[Path, Option(help="The file for a pass.")] = Path("certificate.json"),
    hold: Annotated[
        bool, Option("--hold", help="Keep the live model until `certificate activate`.")
    ] = False,
    reasons: Annotated[
        Path | None, Option(help="A table of each feature's label, code and sentence.")
    ] = None,
    reading: TableOptions = PLAIN,
    kind: Kind = "",
    job: JobId = "",
    detach: Detach = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: ask for a certificate. Exits 0 on a pass, 1 on a fail, 6 if inconclusive."""
    files.check_writable(out)
    modeler = bf.Modeler(home, address)
    loaded = bf.Model.load(model)
    if reasons:
        loaded = loaded.with_reasons(reading.table(reasons, "code"))
    else:
        reading.refuse()
    _announce_size(modeler, cohort, loaded)
    started = modeler.certify(cohort, loaded, decision=kind, hold=hold, job=job, wait=False)
    results.report(started, finding, out, as_json, detach=detach)


def _announce_size(modeler: "bf.Modeler", cohort: str, model: "bf.Model") -> None:
    """Of a long job, before it pays. At a terminal, the operator can still stop."""
    from rich.filesize import decimal

    try:
        size = modeler.estimate_traffic(cohort, model)
    except bf.BlindfairError:
        return  # the job itself says what is wrong, or replays its result
    if size < _LONG_BYTES:
        return
    fast, slow = (results.duration(8 * size / speed) for speed in (1e9, 1e8))
    say(
        f"This job sends about {decimal(size)} between the parties. That takes at least {fast} at "
        f"1 Gbit/s, or {slow} at 100 Mbit/s. If it is stopped halfway, its attempt stays spent.",
        err=True,
    )
    if sys.stdin.isatty() and sys.stderr.isatty() and not _wants_to_start():
        say("Nothing was spent.", err=True)
        raise typer.Exit(INTERRUPTED)


def _wants_to_start() -> bool:
    try:
        return typer.confirm("Start it?", default=True, err=True)
    except typer.Abort:  # its exit code would read as a failed test
        return False


def finding(job: "Certification", out: Path | None) -> results.JobOutput:
    certificate, lines = job.certificate, []
    fields = {
        "verdict": job.verdict,
        "certificate": certificate and certificate.id,
        "missing": job.missing,
    }
    if certificate is None:
        if job.missing:
            lines.append(
                f"The modeler lacks {job.missing:,} people's shares: the worst was assumed."
            )
        sentence, code = _VERDICTS[job.verdict]
        return results.JobOutput(fields, [*lines, sentence], exit_code=code)
    lines.append(f"Pass: certificate {certificate.id}. {certificate.summary}")
    if certificate.held:
        lines.append(
            "It was issued on hold. To put it in force, the modeler runs "
            f"`blindfair certificate activate {certificate.id}`."
        )
    if out:
        certificate.save(out)
        lines.append(f"Wrote {out}.")
    return results.JobOutput(fields, lines)
