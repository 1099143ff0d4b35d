"""Auditing decisions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from blindfair_services.cli import results
from blindfair_services.cli.common import (
    Address,
    Budget,
    Cohort,
    Detach,
    Exact,
    HomeOption,
    JobId,
    Json,
    Text,
    check_output,
    given,
    group,
    groupings,
    pairs,
)

if TYPE_CHECKING:
    from blindfair.operators.audits import Audit

app = group("")


@app.command()
def audit(
    cohort: Cohort,
    home: HomeOption,
    out: Annotated[Path, Option(help="The signed report to write.")] = Path("audit.json"),
    by: Annotated[list[str] | None, Option(help="An attribute, or A+B. Repeat it. [all]")] = None,
    reference: Annotated[list[str] | None, Option(help="ATTRIBUTE=CATEGORY. [highest]")] = None,
    threshold: Annotated[float | None, Option(help="In percent. [80]")] = None,
    confidence: Annotated[float | None, Option(help="In percent. [95]")] = None,
    exclude_small: Annotated[bool, Option("--exclude-small", help="No ratios under 2%.")] = False,
    tool: Annotated[Text, Option(help="The audited system's name.")] = None,
    remarks: Annotated[Text, Option(help="Published with the report.")] = None,
    exact: Exact = False,
    budget: Budget = None,
    table: Annotated[str, Option(help="The modeler's name for its table.")] = "decisions",
    job: JobId = "",
    detach: Detach = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: get rates and impact ratios per group.

    It writes the signed report, and beside it a CSV file and a web page.
    """
    from blindfair import AuditPlan, Regulator

    check_output(out)
    plan = AuditPlan(
        **given(
            groupings=groupings(by),
            references=pairs(reference, "--reference"),
            threshold=threshold,
            confidence=confidence,
            exclude_small=exclude_small,
            tool=tool,
            remarks=remarks,
            exact=exact,
            budget=budget,
        )
    )
    started = Regulator(home, address).audit(cohort, plan, table=table, job=job, wait=False)
    results.report(started, finding, out, as_json, detach=detach)


def finding(job: "Audit", out: Path | None) -> results.Finding:
    lines = [results.publish(job.report, out)] if out else []
    return results.Finding({"report": job.report}, lines, job.report)
