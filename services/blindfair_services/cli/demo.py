"""The demo, which starts all three daemons on this machine."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    Json,
    given,
    group,
    names,
    progress,
    show,
    unwinding_on_signals,
)
from blindfair_services.cli.decisions import write_decisions
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table
from blindfair_services.cli.training import (
    ApprovalRate,
    Batch,
    Constraint,
    Family,
    Keep,
    Method,
    Steps,
)

if TYPE_CHECKING:
    from blindfair import Attribute
    from blindfair_services.demo.story import Choices

app = group("")

Text = str | None
Running = Annotated[Text, Option(metavar="CREDENTIAL@HOST:PORT", help="Use this running daemon.")]
DEFAULT_CONSTRAINT = 0.002


@app.command()
@reads_table
def demo(
    data: Annotated[Path | None, Option(help="A table. [Adult, which is bundled]")] = None,
    id_column: Annotated[Text, Option("--id", help="The id column. [row numbers]")] = None,
    label: Annotated[Text, Option(help="The column to predict.")] = None,
    positive: Annotated[Text, Option(help="Its favourable value.")] = None,
    sensitive: Annotated[Text, Option(help="The attributes, as A,B.")] = None,
    ignore: Annotated[Text, Option(help="Columns that are not features, as A,B.")] = None,
    reading: TableOptions = PLAIN,
    rows: Annotated[int | None, Option(min=1, help="To train on. [half, up to 16,384]")] = None,
    rule: Annotated[float, Option(help="p of the p%-rule.")] = 80,
    family: Family = None,
    keep: Keep = None,
    approval_rate: ApprovalRate = None,
    method: Annotated[
        Method | None, Option(help="[targeted; with --constraint, lagrangian]")
    ] = None,
    constraint: Constraint = None,
    steps: Steps = None,
    batch: Batch = None,
    exact: Annotated[bool, Option("--exact", help="Use exact cohorts, without noise.")] = False,
    out: Annotated[Path | None, Option(help="A folder for decisions and documents.")] = None,
    modeler: Running = None,
    regulator: Running = None,
    as_json: Json = False,
) -> None:
    """Submit, train, certify, verify, audit and monitor.

    The modeler, the regulator and the coordinator run as three processes. The paper's methods
    take c = 0.002 unless told. The exit code is 0 whatever the verdict.
    """
    from blindfair.documents.requirements import Requirements
    from blindfair_services.local import LocalDaemons

    if data and not (label and positive and names(sensitive)):
        raise InputError("With --data, also give --label, --positive and --sensitive.")
    if not data:
        reading.refuse()
    if bool(modeler) != bool(regulator):
        raise InputError("Give both --modeler and --regulator, or neither.")
    if out:
        files.check_writable(out, folder=True)
    bf.Policy(rule=rule)
    method = method or ("targeted" if constraint is None else "lagrangian")
    if method == "targeted" and given(constraint=constraint, steps=steps, batch=batch):
        raise InputError(
            "Targeted training takes no --constraint, --steps or --batch. For those, "
            "choose --method lagrangian, projected or barrier."
        )
    requirements = Requirements(family=family, keep=keep or (), approval_rate=approval_rate)
    if method != "targeted":
        requirements.refuse_for(method)
    if constraint is None and method != "targeted":
        constraint = DEFAULT_CONSTRAINT

    with unwinding_on_signals(), progress("Starting three daemons") as update, ExitStack() as stack:
        if not modeler:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="blindfair-demo-"))
            local = stack.enter_context(LocalDaemons(Path(folder)))
        from blindfair_services.demo import data as demo_data  # while the daemons start
        from blindfair_services.demo import story, telling

        if out:
            files.check_distinct(telling.outputs(out), [data])
        if data:
            source = demo_data.DataSource(
                data, id_column, label or "", positive or "", names(sensitive), names(ignore)
            )
        else:
            source = demo_data.adult(id_column, label, positive, names(sensitive), names(ignore))
        split = demo_data.split(source, rows, reading.table(source.path, source.id))
        kept = split.training.named_features(requirements.keep)
        choices = story.Choices(
            rule, method, constraint, steps, batch, exact, family, kept, approval_rate
        )
        _check_sealed(choices, split.attributes)
        if modeler and regulator:
            operators = bf.Modeler(*_running(modeler)), bf.Regulator(*_running(regulator))
            for operator in operators:
                operator.check_health()
        else:
            local.wait()
            operators = bf.Modeler(local.home("modeler")), bf.Regulator(local.home("regulator"))
        outcome = story.play(*operators, split, choices, update)

    lines = telling.as_lines(outcome)
    if out:
        telling.save(outcome, operators[1].root, out)
        write_decisions(out, split.certification.ids, outcome.fair.decisions.tolist())
        lines += ["", f"The decisions, the model and the signed documents are in {out}."]
    show(as_json, telling.as_json(outcome), *lines)


def _check_sealed(choices: "Choices", attributes: list["Attribute"]) -> None:
    """Refuse now what the modeler would refuse only after everyone has submitted."""
    if choices.method != "targeted":
        from blindfair_services.training import sealed

        sealed.SealedPlan(choices.method, choices.constraint or 0, choices.steps, choices.batch)
        sealed.check_groupings(bf.Terms(name="demo", attributes=attributes, notice="-").groupings())


def _running(daemon: str) -> tuple[str, str | None]:
    credential, _, address = daemon.rpartition("@")
    return (credential, address) if credential else (daemon, None)
