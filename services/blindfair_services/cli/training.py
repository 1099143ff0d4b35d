"""Training a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from blindfair_services.cli import results
from blindfair_services.cli.common import (
    NEGATIVE,
    Address,
    Budget,
    Cohort,
    Detach,
    Exact,
    HomeOption,
    JobId,
    Json,
    check_output,
    group,
)

if TYPE_CHECKING:
    from blindfair.operators.training import Training

app = group("")
Method = Literal["targeted", "lagrangian", "projected", "barrier"]
Constraint = Annotated[float | None, Option(help="The paper's methods: the covariance bound c.")]
Steps = Annotated[int | None, Option(help="The paper's methods: optimiser steps.")]
Batch = Annotated[int | None, Option(help="The paper's methods: rows a step.")]


@app.command()
def train(
    cohort: Cohort,
    home: HomeOption,
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.json"),
    rule: Annotated[float | None, Option(help="The p% to meet. [the cohort's]")] = None,
    method: Annotated[Method, Option(help="Targeted, or one of the paper's.")] = "targeted",
    constraint: Constraint = None,
    steps: Steps = None,
    batch: Batch = None,
    exact: Exact = False,
    budget: Budget = None,
    table: Annotated[str, Option(help="The table's name.")] = "training",
    job: JobId = "",
    detach: Detach = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: get the most accurate model that meets the rule.

    It also writes the frontier of accuracy against disparity, and exits 1 if no model on it is
    expected to meet the rule.
    """
    from blindfair import Modeler

    check_output(out)
    started = Modeler(home, address).train(
        cohort,
        rule=rule,
        method=method,
        constraint=constraint,
        steps=steps,
        batch=batch,
        exact=exact,
        budget=budget,
        table=table,
        job=job,
        wait=False,
    )
    results.report(started, finding, out, as_json, detach=detach)


def finding(job: "Training", out: Path | None) -> results.Finding:
    if not job.has_model:
        return results.Finding()
    frontier, read = job.frontier, [column.name for column in job.model.encoding.columns]
    lines = [f"The model reads: {', '.join(read)}."]
    if out:
        job.model.save(out)
        lines.append(f"Wrote {out}. Keep it secret: it holds the weights.")
        if frontier:
            lines.append(results.publish(frontier, out.with_name(f"{out.stem}-frontier.json")))
    code = NEGATIVE if frontier and not frontier.met else 0
    return results.Finding({"frontier": frontier, "features": read}, lines, frontier, code)
