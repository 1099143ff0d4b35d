"""Asking how monitoring counted a person."""

from pathlib import Path
from textwrap import wrap
from typing import Annotated, Any

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli.common import INCONCLUSIVE, NEGATIVE, Address, Json, Kind, group, show
from blindfair_services.cli.people import user_of

app = group("")

_FAULTS = {"counted-otherwise", "left-out", "no-answer"}


@app.command()
def counted(
    asker: Annotated[
        str,
        Argument(metavar="LINK|COHORT", help="Your link or its file. With --subject: a cohort."),
    ],
    subject: Annotated[str | None, Option(help="Regulator: an id from the register.")] = None,
    register: Annotated[
        str | None,
        Option(help="What that register shows: accepted, refused or 'no decision'."),
    ] = None,
    kind: Kind = "",
    out: Annotated[Path | None, Option(help="Write the signed answer here.")] = None,
    home: Annotated[
        Path | None, Option(envvar="BLINDFAIR_HOME", help="With --subject: the regulator's.")
    ] = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Person or regulator: ask how monitoring counted someone.

    The regulator learns the decision, and the modeler learns who was asked about. Exits 1 if the
    person was counted otherwise, left out or not shown, and 6 if there is nothing to show yet.
    """
    if out:
        files.check_writable(out)
    if subject is None:
        if register or kind:
            raise InputError("--register and --kind are for the regulator. Give --subject too.")
        check = user_of(asker).how_counted()
    elif home is None:
        raise InputError("Only the regulator can ask about an id. Give its --home.")
    else:
        shown: Any = register  # the daemon checks it
        check = bf.Regulator(home, address).how_counted(asker, subject, register=shown, kind=kind)
    if out:
        files.write(out, check.to_json(), private=True)
    show(as_json, check, *(line for one in check.findings for line in wrap(one.sentence, 78)))
    results = {finding.result for finding in check.findings}
    raise typer.Exit(NEGATIVE if results & _FAULTS else 0 if "counted" in results else INCONCLUSIVE)
