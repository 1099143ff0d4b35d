"""Training a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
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
    group,
)

if TYPE_CHECKING:
    from blindfair.operators.training import Training

app = group("")
Method = Literal["targeted", "lagrangian", "projected", "barrier"]
Family = Annotated[
    Literal["scorecard", "trees", "linear"] | None,
    Option(help="The kind of model. [scorecard; the paper's methods are linear]"),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Use this feature even if it is a proxy for an attribute."),
]
ApprovalRate = Annotated[
    float | None, Option(help="The proportion of people to accept, such as 0.7.")
]
Monotone = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=WAY", help="The score may only be `increasing` or `decreasing` in it."),
]
Against = Annotated[
    list[str] | None,
    Option(
        metavar="FILE|COLUMN[=VALUE]",
        help="Also measure a model in use: its file, or the table's column of its decisions.",
    ),
]
Validation = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Measure accuracy on this table of other people, which `load --name NAME` stored.",
    ),
]
TruePositives = Annotated[
    float | None, Option(help="The least ratio of true-positive rates, in %. [the cohort's]")
]
BothRates = Annotated[
    float | None, Option(help="The same, and of false-positive rates. [the cohort's]")
]
Constraint = Annotated[float | None, Option(help="The paper's methods: the covariance bound c.")]
Steps = Annotated[int | None, Option(help="The paper's methods: optimiser steps.")]
Batch = Annotated[int | None, Option(help="The paper's methods: rows a step.")]


@app.command()
def train(
    cohort: Cohort,
    home: HomeOption,
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.json"),
    rule: Annotated[float | None, Option(help="The p% to meet. [the cohort's]")] = None,
    equal_opportunity: TruePositives = None,
    equalised_odds: BothRates = None,
    family: Family = None,
    approval_rate: ApprovalRate = None,
    monotone: Monotone = None,
    keep: Keep = None,
    against: Against = None,
    validation: Validation = None,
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

    It also writes the frontier, a signed record of the search and its alternatives. It exits 1 if
    the chosen model might not meet the rule.
    """
    from blindfair.documents.frontier import Frontier

    files.check_writable(out)  # first, as the frontier's names need a file's name
    in_use = [Path(name) for name in against or () if Path(name).is_file()]
    files.check_distinct([out, *results.forms(_frontier_file(out))], in_use)
    results.check_forms(_frontier_file(out), Frontier)
    started = bf.Modeler(home, address).train(
        cohort,
        rule=rule,
        equal_opportunity=equal_opportunity,
        equalised_odds=equalised_odds,
        family=family,
        approval_rate=approval_rate,
        monotone=_directions(monotone or []),
        keep=keep or (),
        against=against or (),
        validation=validation,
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


def _frontier_file(out: Path) -> Path:
    return out.with_name(f"{out.stem}-frontier.json")


def _directions(options: list[str]) -> dict[str, Literal["increasing", "decreasing"]]:
    found: dict[str, Literal["increasing", "decreasing"]] = {}
    for option in options:
        name, _, way = option.rpartition("=")
        if not name or name in found or way not in ("increasing", "decreasing"):
            raise InputError("Give --monotone once a column, as pay=increasing or debt=decreasing.")
        found[name] = "increasing" if way == "increasing" else "decreasing"
    return found


def finding(job: "Training", out: Path | None) -> results.JobOutput:
    if not job.has_model:
        return results.JobOutput()
    frontier, read = job.frontier, [column.name for column in job.model.encoding.columns]
    lines = [f"The model reads: {', '.join(read) or 'nothing'}."]
    withheld = frontier.withheld if frontier else []
    if withheld:
        lines.append(
            f"Withheld as proxy features: {', '.join(withheld)}. --keep COLUMN overrides that."
        )
    if frontier and frontier.in_use and not frontier.validation:
        lines.append(
            "To compare accuracy with a model in use, `load` other people's rows with --name NAME, "
            "and train with --validation NAME."
        )
    if out:
        job.model.save(out)
        lines.append(f"Wrote {out}. Keep it secret: it holds the weights.")
        if frontier:
            lines.append(results.publish(frontier, _frontier_file(out)))
    code = NEGATIVE if frontier and not frontier.met else 0
    fields = {"frontier": frontier, "features": read, "withheld": withheld}
    return results.JobOutput(fields, lines, frontier, code)
