"""What monitoring shows, worked out offline."""

import math
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair_services.cli.common import INCONCLUSIVE, NEGATIVE, Json, Trust, columns, group, show

if TYPE_CHECKING:
    from blindfair.monitoring.standing import Ratio

app = group("")

EXIT_CODES = {"holds": 0, "broken": NEGATIVE, "unclear": INCONCLUSIVE, "unchecked": INCONCLUSIVE}


@app.command()
def standing(
    history: Annotated[Path, Argument(help="A saved monitoring history.")],
    trust: Trust,
    certificate: Annotated[
        Path | None, Option(help="A certificate's file. Without it: the whole kind of decision.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Work out offline whether real decisions meet the rule.

    Exits 0 if it holds, 1 if it is broken, and 6 if it is unclear or unchecked.
    """
    saved = bf.MonitoringHistory.load(history)
    found = bf.standing_of(
        saved, bf.load_root(trust), bf.Certificate.load(certificate) if certificate else None
    )
    title = f"{saved.modeler.name}: {saved.decision or saved.system}"
    caveat = f"This copy is from {saved.issued:%Y-%m-%d}, and cannot show anything found since."
    show(as_json, found, title, "", *standing_lines(found), "", caveat)
    raise typer.Exit(EXIT_CODES[found.finding])


def standing_lines(found: "bf.Standing") -> list[str]:
    lines = [f"{found.finding.capitalize()}. {found.headline}"]
    for reason in found.reasons:
        lines += wrap(reason.sentence, 78, initial_indent="- ", subsequent_indent="  ")
    if found.ratios:
        header = ["answered from", "to", "people", "ratio", "95% interval", "lowest group"]
        lines += ["", *columns(header, map(_row, found.ratios))]
    return lines


def _row(one: "Ratio") -> list[str]:
    return [
        f"{one.since:%Y-%m-%d}",
        f"{one.until:%Y-%m-%d}",
        f"{one.people:,}",
        "too few" if one.ratio is None else _rounded_down(one.ratio),
        f"{_rounded_down(one.low)} to {math.ceil(100 * one.high) / 100:.2f}",
        one.lowest.name if one.lowest else "",
    ]


def _rounded_down(ratio: float) -> str:
    """So that no ratio under the rule reads as the rule's own figure."""
    return f"{math.floor(100 * ratio) / 100:.2f}"
