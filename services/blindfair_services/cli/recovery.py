"""Giving a modeler back what a restore from an older backup has cost it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair_services.cli.common import Address, HomeOption, Json, group, show

app = group("")
recover = group("Modeler: after a restore, get back models and decisions.")
app.add_typer(recover, name="recover")


@recover.command("model")
def recover_model(
    model: Annotated[Path, Argument(help="The model file that was certified.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Supply a certified model again, to decide and prove with it. This uses no attempt."""
    certificates = bf.Modeler(home, address).recover_model(bf.Model.load(model))
    lines = [f"The daemon has the model of certificate {one}." for one in certificates]
    show(as_json, {"certificates": certificates}, *lines)


@recover.command("decisions")
def recover_decisions(
    home: HomeOption,
    receipts: Annotated[
        list[Path] | None, Argument(help="Receipts, or .jsonl files with one on each line.")
    ] = None,
    complete: Annotated[
        bool, Option("--complete", help="State that no other receipt is missing.")
    ] = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Put the decisions on kept receipts back into the log that audits count.

    Receipts that are in the log already are skipped. Audits show a gap until you give --complete.
    """
    from blindfair.receipt.batch import signed_receipts

    modeler = bf.Modeler(home, address)
    kept = (one for path in receipts or () for one in signed_receipts(path, modeler.root))
    done = modeler.recover_decisions(kept, complete=complete)
    standing = "No gap is open in the log."
    if done.incomplete:
        standing = (
            f"Audits still show a gap in the log of: {', '.join(done.incomplete)}. Once you have "
            "given every receipt that was signed after the backup, run this with --complete."
        )
    show(as_json, done, f"Restored {done.restored:,} of {done.receipts:,} receipts.", standing)
