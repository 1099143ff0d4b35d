"""Loading and deleting tables, and showing the schema of the regulator's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import blindfair as bf
from blindfair import cells
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Text,
    columns,
    given,
    group,
    names,
    pairs,
    progress,
    show,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table

if TYPE_CHECKING:
    from blindfair.encoding.schema import Schema
    from blindfair.operators.features import LoadedCertification, LoadedTraining
    from blindfair.operators.views import Loaded


app = group("")
_ID_HINT = "If people have answered, check the ids: 7, 007 and 7.0 are three different people."
_ENDED = "Collection counts as ended: the modeler may certify now."
_NOT_ENDED = (
    "Certification waits until all have answered. To end collection sooner, load again when more "
    "than half have, or with --complete."
)
_FEATURES = {"label", "positive", "ignore", "keep", "categorical", "missing"}
# The options that apply to each kind of table.
_OPTIONS = {
    "the regulator's table": _FEATURES | {"complete", "preview"},
    "a training table": _FEATURES | {"name"},
    "an audit's table": {
        "decision",
        "selected",
        "score",
        "amount",
        "outcome",
        "positive",
        "job_category",
        "name",
    },
}


@app.command()
@reads_table
def load(
    cohort: Cohort,
    file: Annotated[Path, Argument(help="CSV (gzipped too), Parquet or Excel.")],
    home: HomeOption,
    id_column: IdColumn = "id",
    label: Annotated[Text, Option(help="The column of true outcomes.")] = None,
    positive: Annotated[Text, Option(help="The favourable label or true outcome.")] = None,
    ignore: Annotated[
        list[str] | None, Option(help="Columns to keep out of the table and its schema, as A,B.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="Columns that only seem to hold an attribute, as A,B.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(help="Columns whose numbers are codes of categories, as A,B.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(help="Codes for an unknown value, as COLUMN=9999,n/a. Repeatable.")
    ] = None,
    decision: Annotated[Text, Option(help="For an audit: the column of decisions.")] = None,
    selected: Annotated[list[str] | None, Option(help="A favourable decision. Repeatable.")] = None,
    score: Annotated[Text, Option(help="For an audit: the column of scores.")] = None,
    amount: Annotated[
        Text, Option(help="For an audit: the column of prices or pay. Give --selected low or high.")
    ] = None,
    outcome: Annotated[Text, Option(help="For an audit: the column of true outcomes.")] = None,
    job_category: Annotated[
        Text, Option(help="For an audit: the column of jobs or risk tiers.")
    ] = None,
    name: Annotated[Text, Option(help="The modeler's name for the table.")] = None,
    complete: Annotated[
        bool, Option("--complete", help="End collection, though few answered.")
    ] = False,
    preview: Annotated[bool, Option("--preview", help="Show the schema; store nothing.")] = False,
    reading: TableOptions = PLAIN,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Load a table into your own daemon.

    The modeler loads training data, decisions, scores or amounts. The regulator loads the features
    to certify on, and so publishes their schema.
    """
    options = given(
        label=label,
        positive=positive,
        ignore=[name for listed in ignore or () for name in names(listed)],
        keep=[name for listed in keep or () for name in names(listed)],
        categorical=[name for listed in categorical or () for name in names(listed)],
        missing={column: names(codes) for column, codes in pairs(missing, "--missing").items()},
        decision=decision,
        selected=selected,
        score=score,
        amount=amount,
        outcome=outcome,
        job_category=job_category,
        name=name,
        complete=complete or None,
        preview=preview or None,
    )
    at_regulator = bf.Operator(home, address).party == "regulator"
    _check_options(options, at_regulator)
    loaded: Loaded
    with progress("Loading"):
        options |= {"cohort": cohort, "table": reading.table(file, id_column), "id": id_column}
        if at_regulator:
            loaded = bf.Regulator(home, address).load(**options)
            lines = _certification_lines(loaded, preview)
        elif label is not None:
            loaded = bf.Modeler(home, address).load_training(**options)
            lines = _training_lines(loaded)
        else:
            loaded = bf.Modeler(home, address).load_decisions(**options)
            lines = _count_lines(loaded) + _listing("Counted as not selected", loaded.unfavourable)
    show(as_json, {"left_out": []} | loaded.model_dump(mode="json"), *lines)


@app.command()
def unload(
    cohort: Cohort,
    table: Annotated[str, Argument(help="Its name, as `cohort show` lists it.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Delete a table. At the regulator, this ends certification."""
    bf.Operator(home, address).unload(cohort, table)
    show(as_json, {"deleted": table}, f"Deleted the table {table}.")


@app.command()
def schema(
    cohort: Cohort, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Show the columns of the regulator's table."""
    from blindfair.operators.features import SchemaReader

    published = SchemaReader(home, address).schema(cohort)
    show(as_json, published.written(), *_schema_lines(published))


def _check_options(options: dict[str, Any], at_regulator: bool) -> None:
    if at_regulator:
        kind = "the regulator's table"
    elif {"decision", "score", "amount"} & options.keys():
        kind = "an audit's table"
    elif {"label", "positive"} <= options.keys():
        kind = "a training table"
    else:
        raise InputError(
            "Give --label and --positive to train, or --decision, --score or --amount to audit."
        )
    for option in options:
        if option not in _OPTIONS[kind]:
            raise InputError(
                f"--{option.replace('_', '-')} does not apply to {kind}. Leave it out."
            )


def _count_lines(loaded: "Loaded") -> list[str]:
    count = (
        f"Loaded {loaded.rows:,} rows, of which {loaded.unmatched:,} match no submission so far."
    )
    return [count, _ID_HINT] if loaded.unmatched == loaded.rows else [count]


def _listing(title: str, listed: list[str] | tuple[str, ...]) -> list[str]:
    return [f"{title}: {', '.join(listed)}."] if listed else []


def _withheld_lines(loaded: "Loaded") -> list[str]:
    lines = _listing("Not sent, as no daemon may see an attribute", loaded.withheld)
    return [f"{line} If a column holds none, load again with --keep COLUMN." for line in lines]


def _by_column(values: Mapping[str, Sequence[float | str]]) -> list[str]:
    return [f"{name}={','.join(map(cells.text_of, own))}" for name, own in values.items()]


def _training_lines(loaded: "LoadedTraining") -> list[str]:
    return [
        *_count_lines(loaded),
        *_listing("Features", [name for name in loaded.features if name not in loaded.left_out]),
        *_listing("Training leaves out, as constants, dates or identifiers", loaded.left_out),
        *_listing("Read as blank", _by_column(loaded.codes)),
        *_listing("Far from the rest, so given a level of their own", _by_column(loaded.extremes)),
        *_withheld_lines(loaded),
    ]


def _certification_lines(loaded: "LoadedCertification", preview: bool) -> list[str]:
    if preview:
        state = ["Nothing was stored. This would be the schema:"]
    else:
        state = [*_count_lines(loaded), _ENDED if loaded.complete else _NOT_ENDED]
    unnamed = [name for name in loaded.features if not loaded.table_schema.find(name)]
    return [
        *state,
        *_schema_lines(loaded.table_schema),
        "The modeler can read this schema, and a certificate publishes the columns that its model "
        "reads. To keep a column out, load with --ignore.",
        *_withheld_lines(loaded),
        *_listing("No model can read these until they have a short, printable name", unnamed),
        *loaded.warnings,
    ]


def _schema_lines(published: "Schema") -> list[str]:
    from blindfair.encoding.profile import MAX_COMMON

    described = published.columns.items()
    rows = [(name, profile.kind, profile.summary(MAX_COMMON)) for name, profile in described]
    return columns(("Column", "Kind", "Values, rounded"), rows)
