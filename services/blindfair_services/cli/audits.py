"""Auditing decisions, and signing those of outside systems."""

from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli import results
from blindfair_services.cli.common import (
    Address,
    Cohort,
    Detach,
    Exact,
    HomeOption,
    IdColumn,
    JobId,
    Json,
    Text,
    columns,
    given,
    group,
    groupings,
    pairs,
    progress,
    say,
    show,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table
from blindfair_services.cli.receipt_links import link_table, links_file

if TYPE_CHECKING:
    from blindfair.audit import AuditPlan
    from blindfair.audit.preview import AuditPreview
    from blindfair.operators.audits import Audit

app = group("")


@app.command()
def audit(
    cohort: Cohort,
    home: HomeOption,
    out: Annotated[Path | None, Option(help="The signed report to write. [audit.json]")] = None,
    by: Annotated[list[str] | None, Option(help="An attribute, or A+B. Repeat it. [all]")] = None,
    reference: Annotated[
        list[str] | None, Option(help="ATTRIBUTE=CATEGORY, to compare with as well.")
    ] = None,
    threshold: Annotated[float | None, Option(help="In percent. [80]")] = None,
    confidence: Annotated[float | None, Option(help="In percent. [95]")] = None,
    exclude_small: Annotated[bool, Option("--exclude-small", help="No ratios under 2%.")] = False,
    exclusion_reason: Annotated[Text, Option(help="Why, published with the report.")] = None,
    max_applications: Annotated[
        int | None, Option(help="The most that one person has. Noise grows with it. [1]")
    ] = None,
    overall_only: Annotated[
        bool, Option("--overall-only", help="No tables for job categories, for less noise.")
    ] = False,
    bounds: Annotated[Text, Option(help="For amounts: the lowest and highest, as 0,36.")] = None,
    levels: Annotated[int | None, Option(help="How many to round amounts to. [9]")] = None,
    tool: Annotated[Text, Option(help="The audited system's name.")] = None,
    data_source: Annotated[Text, Option(help="Where the data come from.")] = None,
    period: Annotated[Text, Option(help="When the table's decisions were made, in words.")] = None,
    distribution_date: Annotated[Text, Option(help="When the tool came into use.")] = None,
    remarks: Annotated[Text, Option(help="Published with the report.")] = None,
    exact: Exact = False,
    budget: Annotated[
        float | None,
        Option(
            help="The fraction of each person's privacy budget to spend. [3/4 of their reserve]"
        ),
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Only say who is counted and what noise hides. It is free.")
    ] = False,
    table: Annotated[str, Option(help="The modeler's name for its table. [decisions]")] = "",
    certificate: Annotated[Text, Option(help="Audit the decisions signed under this id.")] = None,
    system: Annotated[Text, Option(help="Audit the decisions signed for this system.")] = None,
    since: Annotated[Text, Option(help="Their first day, or a time. [the first]")] = None,
    until: Annotated[Text, Option(help="Their last day, or a time. [now]")] = None,
    job: JobId = "",
    detach: Detach = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: get rates or mean amounts per group.

    It writes the signed report, and beside it a CSV file and a web page. Write days as 2027-01-31
    and times as 2027-01-31T09:00, which is local time unless an offset follows.
    """
    from blindfair.templates import template_of

    if preview and (out or detach or job):
        raise InputError("A preview only prints. Leave out --out, --detach and --job.")
    if detach and out:
        raise InputError("A detached job writes nothing. Give --out to `blindfair jobs follow`.")
    out = out or Path("audit.json")
    if not detach and not preview:
        results.check_forms(out, bf.AuditReport)
    if exact and budget is not None:
        raise InputError("An exact audit spends no budget. Leave out --budget.")
    plan = bf.AuditPlan(
        **given(
            groupings=groupings(by),
            references=pairs(reference, "--reference"),
            threshold=threshold,
            confidence=confidence,
            exclude_small=exclude_small,
            exclusion_reason=exclusion_reason,
            max_applications=max_applications,
            by_job_category=not overall_only,
            bounds=_bounds(bounds),
            levels=levels,
            tool=tool,
            data_source=data_source,
            period=period,
            distribution_date=_day(distribution_date),
            remarks=remarks,
            exact=exact,
            budget=budget,
            certificate=certificate,
            system=system,
            since=_moment(since, "--since", days_later=0),
            until=_moment(until, "--until", days_later=1),
        )
    )
    regulator = bf.Regulator(home, address)
    if template_of(regulator.cohort(cohort).terms) and (missing := _missing_for_the_city(plan)):
        say(f"The city's law wants {', '.join(missing)}. The page will say 'Not given'.", err=True)
    if preview:
        found = regulator.preview_audit(cohort, plan, table=table)
        show(as_json, found, *_previewed(found))
        return
    started = regulator.audit(cohort, plan, table=table, job=job, wait=False)
    results.report(started, finding, out, as_json, detach=detach)


@app.command()
@reads_table
def sign(
    cohort: Cohort,
    file: Annotated[Path, Argument(help="CSV (gzipped too), Parquet or Excel.")],
    home: HomeOption,
    system: Annotated[str, Option(help="The name of the system that decided.")],
    decision: Annotated[str, Option(help="The column of decisions.")],
    selected: Annotated[list[str] | None, Option(help="A favourable decision. Repeatable.")] = None,
    job_category: Annotated[Text, Option(help="The column of job categories.")] = None,
    out: Annotated[Path, Option(help="The receipts to write, one a line.")] = Path(
        "receipts.jsonl"
    ),
    id_column: IdColumn = "id",
    reading: TableOptions = PLAIN,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: sign receipts for another system's decisions.

    Give each person their receipt. An audit with --system counts these decisions, and a person can
    challenge their receipt to learn whether it did so truly. If this breaks off, run it again: you
    get the same receipts, and nothing is logged twice.
    """
    from blindfair.receipt.link import make_link

    files.check_writable(out)
    files.check_writable(links_file(out))
    counts = {"decisions": 0, "favourable": 0}
    modeler = bf.Modeler(home, address)
    url = modeler.web_address()
    with (
        modeler.delivering(),
        progress("Signing") as update,
        files.writing(out, private=True) as lines,
        link_table(out) as links,
    ):
        receipts = modeler.iter_signed_decisions(
            cohort,
            reading.table(file, id_column),
            id=id_column,
            decision=decision,
            system=system,
            selected=selected,
            job_category=job_category,
            progress=update,
        )
        for one in receipts:
            lines.write(f"{one.model_dump_json()}\n".encode())
            links.add(one.subject, one.favourable, url and make_link(url, one.written()))
            counts["decisions"] += 1
            counts["favourable"] += one.favourable
    text = "{favourable:,} of {decisions:,} decisions are favourable.".format(**counts)
    wrote = f"Wrote their receipts to {out}, and their links to {links_file(out)}."
    show(as_json, counts, f"{text} {wrote}", *links.warnings)


def finding(job: "Audit", out: Path | None) -> results.JobOutput:
    if job.preview:
        return results.JobOutput({"preview": job.preview}, _previewed(job.preview))
    lines = [results.publish(job.report, out)] if out else []
    return results.JobOutput({"report": job.report}, lines, job.report)


def _previewed(preview: "AuditPreview") -> list[str]:
    cost = "use their one exact audit"
    if preview.budget is not None:
        cost = f"spend {preview.budget:.1%} of each one's privacy budget"
    lines = [f"This audit would count {preview.people:,} people, and {cost}. Nothing was spent."]
    if preview.over_budget:
        lines.append(f"People left out, with too little budget left: {preview.over_budget:,}.")
    if preview.not_listed:
        lines.append(f"People who have answered but are not in it: {preview.not_listed:,}.")
    if not preview.tables:
        return [*lines, "It would add no noise, and so hide no group."]
    rows = [
        (
            table.grouping,
            table.job_category or "all",
            f"±{table.noise:.1f}",
            f"{table.hidden_below:,} people",
            f"{table.hidden_below / preview.people:.1%}",
        )
        for table in preview.tables
    ]
    header = ["table", "job category", "noise on a count", "hides groups under", "of all counted"]
    return [
        *lines,
        "",
        *columns(header, rows),
        "",
        "Nobody knows the groups' sizes yet, so compare these with the sizes that you expect. A",
        "group near the limit may fall on either side. For less noise, give a larger --budget,",
        "fewer tables with --by, or --overall-only.",
    ]


def _missing_for_the_city(plan: "AuditPlan") -> list[str]:
    wanted = {
        "--data-source": plan.data_source,
        "--distribution-date": plan.distribution_date,
        "--exclusion-reason": plan.exclusion_reason or not plan.exclude_small,
    }
    return [option for option, present in wanted.items() if not present]


def _bounds(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError("Write --bounds as two plain numbers, such as 0,36.") from None
    return low, high


def _day(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise InputError("Write --distribution-date as a day, such as 2027-01-31.") from None


def _moment(text: str | None, option: str, days_later: int) -> datetime | None:
    """A day alone stands for the local midnight that begins it, or one so many days later."""
    if text is None:
        return None
    try:
        if len(text) <= len("2027-01-31"):
            day = date.fromisoformat(text) + timedelta(days=days_later)
            return datetime.combine(day, time()).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(f"Write {option} as 2027-01-31 or as 2027-01-31T09:00.") from None
