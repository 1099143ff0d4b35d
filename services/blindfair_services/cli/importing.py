"""Importing a model that another library saved."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from blindfair_services.cli.common import Json, Text, group, names, progress, show
from blindfair_services.cli.reading import PLAIN, Reading, reads_table

app = group("")
Number = float | None


@app.command("import")
@reads_table
def import_model(
    file: Annotated[
        Path, Argument(help="LightGBM's text or JSON, XGBoost's JSON, or a points table.")
    ],
    table: Annotated[Path, Option(help="The table that the model was fitted on.")],
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.json"),
    favourable: Annotated[Text, Option(help="Trees: the class that is good, 0 or 1.")] = None,
    threshold: Annotated[
        Number, Option(help="Trees: that class's least probability. [0.5]")
    ] = None,
    rounds: Annotated[int | None, Option(help="XGBoost: how many rounds decide.")] = None,
    missing: Annotated[Number, Option(help="XGBoost: its missing value, or nan.")] = None,
    cutoff: Annotated[Number, Option(help="Points: the least favourable score.")] = None,
    special: Annotated[Text, Option(help="Points: the codes of the bin Special, as A,B.")] = None,
    reading: Reading = PLAIN,
    as_json: Json = False,
) -> None:
    """Modeler: turn saved trees or a scorecard into a model.

    It is refused unless it decides as its source on 99.9% of rows. The options for reading a
    table apply to --table. No daemon is needed.
    """
    from blindfair import files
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
            "agreement": converted.agreement,
            "fresh_agreement": converted.fresh_agreement,
            "favourable": converted.favourable,
        },
        f"It decides as its source on {converted.agreement:.2%} of the table's {converted.rows:,} "
        f"rows, and on {converted.fresh_agreement:.2%} of rows mixed from their cells.",
        f"It decides favourably for {converted.favourable:.1%} of the table.",
        f"The model reads: {', '.join(features)}.",
        f"Wrote {out}. Keep it secret: it holds the weights.",
    )
