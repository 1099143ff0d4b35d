"""Ending a monitored period, and reading a standing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair.errors import InputError
from blindfair_services.cli import results
from blindfair_services.cli.certificates import certificates
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    Json,
    Modeler,
    group,
    progress,
    show,
)
from blindfair_services.cli.standing import EXIT_CODES, standing_lines

if TYPE_CHECKING:
    from blindfair import MonitoringReport
    from blindfair.operators.monitoring import PeriodAudit

app = group("")


@app.command()
def monitor(
    cohort: Cohort, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Regulator: end the current period, and audit it now.

    The daemon does this by itself every month. Whoever has no decision yet is counted as having
    none, for good.
    """
    regulator = bf.Regulator(home, address)
    with progress("Monitoring") as update:
        reports = regulator.monitor(cohort, progress=lambda job: update(job.progress, "Monitoring"))
    lines = [_counted(report) for report in reports] or [
        "There was nothing to audit. A period holds the people who first answered in it, and a "
        "kind of decision has no periods before its first certificate."
    ]
    for report in {(one.decision, one.system): one for one in reports}.values():
        kind, system = report.decision or "", report.system or ""
        found = regulator.standing(decision=kind, system=system, modeler=report.modeler.fingerprint)
        lines += ["", f"Standing of {kind or system}:", *standing_lines(found)]
    show(as_json, reports, *lines)


@certificates.command("standing")
def current_standing(
    certificate: Annotated[str, Argument(help="The certificate's id.")] = "",
    kind: Annotated[str, Option(help="Or a kind of decision, across its certificates.")] = "",
    system: Annotated[str, Option(help="Or an outside system.")] = "",
    home: Annotated[
        Path | None, Option(envvar="BLINDFAIR_HOME", help="As the regulator: its folder.")
    ] = None,
    address: Annotated[str | None, Option(help="As anyone: the public host:port.")] = None,
    trust: Annotated[Path | None, Option(help="With that: regulator.pem.")] = None,
    modeler: Modeler = "",
    out: Annotated[Path | None, Option(help="Save the signed history here.")] = None,
    as_json: Json = False,
) -> None:
    """Anyone: what monitoring shows, worked out here from the signed reports.

    Exits 0 if it holds, 1 if it is broken, and 6 if it is unclear or unchecked.
    """
    reader: bf.Registry | bf.Regulator
    if trust and address:
        reader = bf.Registry(address, trust)
    elif home and not trust:
        reader = bf.Regulator(home, address)
    else:
        raise InputError("Give --address and --trust, or else the regulator's --home.")
    about = {"decision": kind, "system": system, "modeler": modeler}
    found = reader.standing(certificate, **about)
    lines = standing_lines(found)
    if out and (history := reader.history(certificate, **about)):
        history.save(out)
        lines.append(f"Wrote {out}.")
    show(as_json, found, *lines)
    raise typer.Exit(EXIT_CODES[found.finding])


def finding(job: "PeriodAudit", out: Path | None) -> results.JobOutput:
    if out:
        job.report.save(out)
    lines = [_counted(job.report), *([f"Wrote {out}."] if out else [])]
    return results.JobOutput({"report": job.report}, lines)


def _counted(report: "MonitoringReport") -> str:
    missing = f" Another {report.missing:,} could not be counted." if report.missing else ""
    return (
        f"{report.decision or report.system}: report {report.id} counts {report.people:,} people "
        f"who first answered from {report.since:%Y-%m-%d %H:%M} to "
        f"{report.until:%Y-%m-%d %H:%M} UTC.{missing}"
    )
