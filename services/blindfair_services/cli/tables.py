"""Loading and deleting tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from blindfair import cells
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Sheet,
    Text,
    given,
    group,
    names,
    people_in,
    progress,
    show,
)

if TYPE_CHECKING:
    import polars as pl


app = group("")
_SAMPLE_ROWS = 20_000
_ID_HINT = "If people have answered, check the ids: 7, 007 and 7.0 are three different people."


@app.command()
def load(
    cohort: Cohort,
    file: Annotated[Path, Argument(help="CSV (gzipped too), Parquet or Excel.")],
    home: HomeOption,
    id_column: IdColumn = "id",
    label: Annotated[Text, Option(help="The column of true outcomes.")] = None,
    positive: Annotated[Text, Option(help="The favourable label or true outcome.")] = None,
    ignore: Annotated[Text, Option(help="Columns that are not features, as A,B.")] = None,
    decision: Annotated[Text, Option(help="For an audit: the column of decisions.")] = None,
    selected: Annotated[Text, Option(help="The favourable decision.")] = None,
    score: Annotated[Text, Option(help="For an audit: the column of scores.")] = None,
    outcome: Annotated[Text, Option(help="For an audit: the column of true outcomes.")] = None,
    job_category: Annotated[Text, Option(help="For an audit: the column of jobs.")] = None,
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

    for_audit = given(
        decision=decision,
        selected=selected,
        score=score,
        outcome=outcome,
        job_category=job_category,
    )
    at_regulator = Operator(home, address).party == "regulator"
    if at_regulator and (for_audit or given(name=name)):
        raise InputError("The regulator's table has only features and perhaps a --label.")
    if not at_regulator and (bool(for_audit) == bool(label) or (label and not positive)):
        raise InputError("Give --label and --positive to train, or --decision or --score to audit.")
    with progress("Loading"):
        table = people_in(file, sheet)
        common = given(cohort=cohort, table=table, id=id_column, name=name, positive=positive)
        if at_regulator:
            loaded = Regulator(home, address).load(
                **common, label=label, ignore=names(ignore), complete=complete
            )
        elif label:
            modeler = Modeler(home, address)
            loaded = modeler.load_training(**common, label=label, ignore=names(ignore))
        else:
            loaded = Modeler(home, address).load_decisions(**common, **for_audit)
        unusable = _unusable(table, loaded.features) if label and not at_regulator else []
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


def _unusable(table: "pl.DataFrame", features: tuple[str, ...]) -> list[str]:
    """Judged on a sample. Training itself judges by the rows that match a submission."""
    from blindfair.encoding import fit_encoding

    try:
        encoding = fit_encoding(table.sample(min(len(table), _SAMPLE_ROWS), seed=0), features)
    except InputError:  # the table is stored by now; training names the fault before it spends
        return []
    used = {cells.key(column.name) for column in encoding.columns}
    return [name for name in features if cells.key(name) not in used]
