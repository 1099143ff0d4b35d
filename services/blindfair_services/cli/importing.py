"""Importing a model that another library saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from blindfair import files
from blindfair_services.cli.common import Json, Text, group, names, progress, show
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table

if TYPE_CHECKING:
    from blindfair.importers import Converted

app = group("")
Number = float | None


@app.command("import")
@reads_table
def import_model(
    file: Annotated[
        Path, Argument(help="A model of LightGBM, XGBoost or CatBoost, ONNX, or a points table.")
    ],
    table: Annotated[Path, Option(help="The table that the model was fitted on.")],
    scores: Annotated[
        Text, Option(help="The table's column of the source's own scores, to compare with.")
    ] = None,
    decisions: Annotated[
        Text, Option(help="The table's column of the source's own decisions, to compare with.")
    ] = None,
    positive: Annotated[
        Text, Option(help="The favourable value of --decisions. [--favourable, or 1]")
    ] = None,
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.json"),
    favourable: Annotated[
        Text, Option(help="Trees, ONNX: the class that is good, such as 1.")
    ] = None,
    threshold: Annotated[
        Number, Option(help="Trees, ONNX: that class's least probability. [0.5]")
    ] = None,
    rounds: Annotated[int | None, Option(help="XGBoost: how many rounds decide.")] = None,
    missing: Annotated[Number, Option(help="XGBoost: its missing value, or nan.")] = None,
    cutoff: Annotated[
        Number, Option(help="Points: the least favourable score. Raw scores: above it, class 1.")
    ] = None,
    special: Annotated[Text, Option(help="Points: the codes of the bin Special, as A,B.")] = None,
    reading: TableOptions = PLAIN,
    as_json: Json = False,
) -> None:
    """Modeler: import trees, an ONNX network or a scorecard.

    It is compared with the model's library, if that is installed, and with --scores and
    --decisions. It is refused unless it decides as they do on 99.9% of rows. The options for
    reading a table apply to --table. No daemon is needed.
    """
    from blindfair.importers import from_file
    from blindfair.model import Model

    files.check_writable(out)
    with progress("Importing"):
        converted = from_file(
            file,
            reading.table(table),
            favourable=favourable,
            threshold=threshold,
            rounds=rounds,
            missing=missing,
            cutoff=cutoff,
            special=None if special is None else names(special),
            scores=scores,
            decisions=decisions,
            positive=positive,
        )
    model = Model.of(converted.family)
    model.save(out)
    features = [column.name for column in model.encoding.columns]
    show(
        as_json,
        {
            "model": str(out),
            "features": features,
            "rows": converted.rows,
            "compared_with": converted.compared_with,
            "agreement": converted.agreement,
            "fresh_agreement": converted.fresh_agreement,
            "favourable": converted.favourable,
        },
        *_comparison(converted),
        f"It decides favourably for {converted.favourable:.1%} of the table.",
        f"The model reads: {', '.join(features)}.",
        f"Wrote {out}. Keep it secret: it holds the weights.",
    )


def _comparison(converted: "Converted") -> list[str]:
    ask = "Add a column of the source's own to the table, and name it with --scores or --decisions."
    if converted.agreement is None:
        cause = converted.why_no_library or "A points table has no library to ask."
        return [f"It was not compared with its source. {cause}", ask]
    lines = [
        f"It decides as {' and '.join(converted.compared_with)} on {_part(converted.agreement)} "
        f"of the table's {converted.rows:,} rows."
    ]
    if converted.fresh_agreement is not None:
        lines.append(
            f"It decides as {converted.compared_with[0]} on {_part(converted.fresh_agreement)} of "
            "rows mixed from their cells."
        )
        if len(converted.compared_with) == 1:
            lines.append(f"That does not check the table or the options. {ask}")
    return lines


def _part(agreement: float) -> str:
    """Never 100% if a row differs."""
    return f"{agreement if agreement == 1 else min(agreement, 0.9999):.2%}"
