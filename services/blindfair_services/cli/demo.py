"""The demo's command: it starts the three daemons, unless it is pointed at running ones."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from blindfair.errors import InputError
from blindfair_services.cli.common import Json, group, names, progress, show
from blindfair_services.cli.work import Batch, Constraint, Method, Steps

app = group("")

Text = str | None
Running = Annotated[Text, Option(metavar="CREDENTIAL@HOST:PORT", help="Use this running daemon.")]
DEFAULT_CONSTRAINT = 0.002


@app.command()
def demo(
    data: Annotated[Path | None, Option(help="A table. [Adult, which is bundled]")] = None,
    id_column: Annotated[Text, Option("--id", help="The id column. [row numbers]")] = None,
    label: Annotated[Text, Option(help="The column to predict.")] = None,
    positive: Annotated[Text, Option(help="Its favourable value.")] = None,
    sensitive: Annotated[Text, Option(help="The attributes, as A,B.")] = None,
    ignore: Annotated[Text, Option(help="Columns that are not features, as A,B.")] = None,
    rows: Annotated[int | None, Option(min=1, help="To train on. [half, up to 16,384]")] = None,
    rule: Annotated[float, Option(help="p of the p%-rule.")] = 80,
    method: Annotated[Method | None, Option(help="[targeted]")] = None,
    constraint: Constraint = None,
    steps: Steps = None,
    batch: Batch = None,
    exact: Annotated[bool, Option("--exact", help="Use exact cohorts, without noise.")] = False,
    out: Annotated[Path | None, Option(help="A folder for decisions and documents.")] = None,
    modeler: Running = None,
    regulator: Running = None,
    as_json: Json = False,
) -> None:
    """Submit, train, certify, verify and audit, between three real processes."""
    from blindfair import Modeler, Regulator, files
    from blindfair_services.local import LocalDaemons

    if data and not (label and positive and names(sensitive)):
        raise InputError("With --data, also give --label, --positive and --sensitive.")
    if bool(modeler) != bool(regulator):
        raise InputError("Give both --modeler and --regulator, or neither.")
    if out:
        files.check_writable(out, folder=True)
    method = method or ("targeted" if constraint is None else "lagrangian")
    if constraint is None and method != "targeted":
        constraint = DEFAULT_CONSTRAINT

    with progress("Starting three daemons") as update, ExitStack() as stack:
        if not modeler:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="blindfair-demo-"))
            local = stack.enter_context(LocalDaemons(Path(folder)))
        from blindfair_services.demo import data as demo_data  # while the daemons start
        from blindfair_services.demo import story, telling

        if data:
            source = demo_data.Source(
                data, id_column, label or "", positive or "", names(sensitive), names(ignore)
            )
        else:
            source = demo_data.adult(id_column, label, positive, names(sensitive), names(ignore))
        split = demo_data.split(source, rows)
        if modeler and regulator:
            operators = Modeler(*_running(modeler)), Regulator(*_running(regulator))
        else:
            local.wait()
            operators = Modeler(local.home("modeler")), Regulator(local.home("regulator"))
        choices = story.Choices(rule, method, constraint, steps, batch, exact)
        told = story.play(*operators, split, choices, lambda step: update(title=step))

    if out:
        telling.save(told, operators[1].root, out)
    saved = f"\n\nThe decisions, the model and the signed documents are in {out}." if out else ""
    show(as_json, telling.as_json(told), telling.as_text(told) + saved)


def _running(daemon: str) -> tuple[str, str | None]:
    credential, _, address = daemon.rpartition("@")
    return (credential, address) if credential else (daemon, None)
