"""Loading tables, and starting the three kinds of job."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from blindfair import cells
from blindfair.errors import InputError
from blindfair_services.cli import results
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Kind,
    Sheet,
    check_output,
    given,
    group,
    groupings,
    names,
    pairs,
    people_in,
    progress,
    show,
)

if TYPE_CHECKING:
    import polars as pl

app = group("")

Text = str | None
Method = Literal["targeted", "lagrangian", "projected", "barrier"]
Constraint = Annotated[float | None, Option(help="The paper's methods: the covariance bound c.")]
Steps = Annotated[int | None, Option(help="The paper's methods: optimiser steps.")]
Batch = Annotated[int | None, Option(help="The paper's methods: rows a step.")]
Budget = Annotated[float | None, Option(help="The share of the privacy budget to spend. [0.2]")]
Exact = Annotated[bool, Option("--exact", help="No noise. Only on an exact cohort.")]
Detach = Annotated[bool, Option("--detach", help="Print the job's id and do not wait.")]
JobId = Annotated[str, Option(help="An id for the job. Repeating it spends nothing more.")]
_SAMPLE_ROWS = 20_000
_ID_HINT = "If people have answered, check the ids: 7, 007 and 7.0 are three different people."


@app.command()
def load(
    cohort: Cohort,
    file: Annotated[Path, Argument(help="CSV (gzipped too), Parquet or Excel.")],
    home: HomeOption,
    id_column: IdColumn = "id",
    label: Annotated[Text, Option(help="For training: the column to predict.")] = None,
    positive: Annotated[Text, Option(help="The favourable label or true outcome.")] = None,
    ignore: Annotated[Text, Option(help="Columns that are not features, as A,B.")] = None,
    decision: Annotated[Text, Option(help="For an audit: the column of decisions.")] = None,
    selected: Annotated[Text, Option(help="The favourable decision.")] = None,
    score: Annotated[Text, Option(help="For an audit: the column of scores.")] = None,
    outcome: Annotated[Text, Option(help="For an audit: the column of true outcomes.")] = None,
    name: Annotated[Text, Option(help="The modeler's name for the table.")] = None,
    complete: Annotated[bool, Option("--complete", help="Certify even if few answered.")] = False,
    sheet: Sheet = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Load a table into your own daemon.

    The modeler loads training data, decisions or scores. The regulator loads the features to
    certify on.
    """
    from blindfair import Modeler, Regulator
    from blindfair.operators.common import Operator

    for_audit = given(decision=decision, selected=selected, score=score, outcome=outcome)
    at_regulator = Operator(home, address).party == "regulator"
    if at_regulator and (for_audit or given(label=label, positive=positive, name=name)):
        raise InputError("The regulator's table has only features. Use --id and --ignore.")
    if not at_regulator and (bool(for_audit) == bool(label) or (label and not positive)):
        raise InputError("Give --label and --positive to train, or --decision or --score to audit.")
    with progress("Loading"):
        table = people_in(file, sheet)
        common = given(cohort=cohort, table=table, id=id_column, name=name, positive=positive)
        if at_regulator:
            loaded = Regulator(home, address).load(
                **common, ignore=names(ignore), complete=complete
            )
        elif label:
            modeler = Modeler(home, address)
            loaded = modeler.load_training(**common, label=label, ignore=names(ignore))
        else:
            loaded = Modeler(home, address).load_decisions(**common, **for_audit)
        unusable = _unusable(table, loaded.features) if label else []
    remarks = {
        "Features": [column for column in loaded.features if column not in unusable],
        "Training leaves out, as constant or nearly unique": unusable,
        "Not sent, as no daemon may see an attribute": loaded.withheld,
    }
    show(
        as_json,
        loaded.model_dump(mode="json") | {"left_out": unusable},
        f"Loaded {loaded.rows:,} rows, of which {loaded.unmatched:,} match no submission so far.",
        *[_ID_HINT] * (loaded.unmatched == loaded.rows),
        *(f"{remark}: {', '.join(listed)}." for remark, listed in remarks.items() if listed),
    )


@app.command()
def unload(
    cohort: Cohort,
    table: Annotated[str, Argument(help="Its name, as `cohort show` lists it.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Delete a table. At the regulator, this ends certification."""
    from blindfair.operators.common import Operator

    Operator(home, address).unload(cohort, table)
    show(as_json, {"deleted": table}, f"Deleted the table {table}.")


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
    results.report(started, out, as_json, detach=detach)


@app.command()
def certify(
    cohort: Cohort,
    model: Annotated[Path, Argument(help="The model file.")],
    home: HomeOption,
    out: Annotated[Path, Option(help="The file for a pass.")] = Path("certificate.json"),
    kind: Kind = "",
    job: JobId = "",
    detach: Detach = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: ask for a certificate. Exits 0 on a pass, 1 on a fail, 6 if inconclusive."""
    from blindfair import Model, Modeler

    check_output(out, model)
    modeler = Modeler(home, address)
    started = modeler.certify(cohort, Model.load(model), decision=kind, job=job, wait=False)
    results.report(started, out, as_json, detach=detach)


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
    results.report(started, out, as_json, detach=detach)


def _unusable(table: "pl.DataFrame", features: tuple[str, ...]) -> list[str]:
    """Judged on a sample. Training itself judges by the rows that match a submission."""
    from blindfair.encoding import fit_encoding

    try:
        encoding = fit_encoding(table.sample(min(len(table), _SAMPLE_ROWS), seed=0), features)
    except InputError:  # the table is stored by now; training names the fault before it spends
        return []
    used = {cells.key(column.name) for column in encoding.columns}
    return [name for name in features if cells.key(name) not in used]
