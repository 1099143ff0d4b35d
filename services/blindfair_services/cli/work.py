"""Loading tables, and starting the three kinds of job."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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
    given,
    group,
    names,
    pairs,
    show,
)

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
    sheet: Sheet = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Load a table. Modeler: training data, decisions or scores. Regulator: features."""
    from blindfair import Modeler, Regulator, read_table
    from blindfair.operators.common import Operator

    for_audit = given(decision=decision, selected=selected, score=score, outcome=outcome)
    common = given(cohort=cohort, table=read_table(file, sheet=sheet), id=id_column)
    if Operator(home, address).party == "regulator":
        if for_audit or given(label=label, positive=positive, name=name):
            raise InputError("The regulator's table has only features. Use --id and --ignore.")
        loaded = Regulator(home, address).load(**common, ignore=names(ignore))
    elif for_audit and not label:
        for_audit |= given(positive=positive, name=name)
        loaded = Modeler(home, address).load_decisions(**common, **for_audit)
    elif label and positive and not for_audit:
        options = given(label=label, positive=positive, ignore=names(ignore), name=name)
        loaded = Modeler(home, address).load_training(**common, **options)
    else:
        raise InputError("Give --label and --positive to train, or --decision or --score to audit.")
    lines = [f"Loaded {loaded.rows:,} rows. {loaded.unmatched:,} match no submission so far."]
    if loaded.features:
        lines.append(f"Features: {', '.join(loaded.features)}.")
    if loaded.withheld:
        lines.append(f"Not sent, as no daemon may see an attribute: {', '.join(loaded.withheld)}.")
    show(as_json, loaded, "\n".join(lines))


@app.command()
def train(
    cohort: Cohort,
    home: HomeOption,
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.json"),
    rule: Annotated[float | None, Option(help="The p% to meet. [the cohort's]")] = None,
    method: Annotated[Method, Option()] = "targeted",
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
    """Modeler: get the most accurate model that meets the rule, and the whole frontier."""
    from blindfair import Modeler, files

    files.check_writable(out)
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
    from blindfair import Model, Modeler, files

    files.check_writable(out)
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
    """Regulator: get rates and impact ratios per group, as JSON, CSV and a web page."""
    from blindfair import AuditPlan, Regulator, files

    files.check_writable(out)
    plan = AuditPlan(
        **given(
            groupings=[grouping.split("+") for grouping in by or ()],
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
