"""What an invited person can do."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from blindfair.cells import printable
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    IdColumn,
    Json,
    Sheet,
    group,
    names,
    pairs,
    progress,
    show,
)

if TYPE_CHECKING:
    from blindfair import User

app = group("")

INVITATION_HELP = "The invitation, or a file that holds it."
InvitationArgument = Annotated[str, Argument(help=INVITATION_HELP)]
Pin = Annotated[str, Option(help="Go on only if the party has this fingerprint.")]


def user_of(invitation: str, **pins: str) -> "User":
    from blindfair import User, files

    if len(invitation) < 256 and not invitation.strip().startswith("bf1."):
        invitation = files.read(invitation).decode("utf-8-sig", "replace")
    return User(invitation, **pins)


@app.command()
def notice(invitation: InvitationArgument, as_json: Json = False) -> None:
    """Person: read what you are asked, by whom and what for."""
    user = user_of(invitation)
    questions = [f"{one.name}: {', '.join(one.categories)}" for one in user.terms.attributes]
    show(
        as_json,
        {"notice": user.notice, "terms": user.terms},
        "\n".join([user.notice, "", *questions]),
    )


@app.command()
def submit(
    invitation: Annotated[str, Argument(help=f"{INVITATION_HELP} With --table: their CSV file.")],
    answer: Annotated[list[str] | None, Option(help="ATTRIBUTE=CATEGORY. Repeat it.")] = None,
    decline: Annotated[bool, Option("--decline", help="Answer nothing.")] = False,
    purposes: Annotated[str | None, Option(help="Agree to these only, such as audit.")] = None,
    table: Annotated[Path | None, Option(help="Many people's answers, a column each.")] = None,
    id_column: IdColumn = "id",
    sheet: Sheet = None,
    pin_regulator: Pin = "",
    pin_modeler: Pin = "",
    as_json: Json = False,
) -> None:
    """Person: answer, or correct your answer. With no --answer, it asks you."""
    agreed: Any = None if purposes is None else names(purposes)
    pins = {"regulator": pin_regulator, "modeler": pin_modeler}
    if bool(answer) + decline + bool(table) > 1:
        raise InputError("Give only one of --answer, --decline and --table.")
    if table:
        count = _submit_table(Path(invitation), table, sheet, id_column, agreed, pins)
        show(as_json, {"submitted": count}, f"Submitted the shares of {count:,} people.")
        return
    user = user_of(invitation, **pins)
    user.submit(pairs(answer, "--answer") if answer or decline else _ask(user), purposes=agreed)
    show(as_json, {"submitted": 1}, "Submitted. Neither party can read your answers.")


@app.command()
def status(invitation: InvitationArgument, as_json: Json = False) -> None:
    """Person: see whether you have answered, when, and for which purposes."""
    found = user_of(invitation).status()
    text = found.state.capitalize() + (f" on {found.at:%Y-%m-%d %H:%M} UTC" if found.at else "")
    if found.state == "submitted":
        text += f", for {', '.join(found.purposes) or 'no purpose'} (notice {found.notice_version})"
    show(as_json, found, text + (". The modeler has yet to confirm it." if found.pending else "."))


@app.command()
def withdraw(invitation: InvitationArgument, as_json: Json = False) -> None:
    """Person: have both of your shares erased."""
    user = user_of(invitation)
    user.withdraw()
    found = user.status()
    later = "The regulator's share is erased. The modeler's goes as soon as it is reachable."
    show(as_json, found, f"Withdrawn. {later if found.pending else 'Both shares are erased.'}")


def _ask(user: "User") -> dict[str, str]:
    if not sys.stdin.isatty():
        raise InputError("Give your answers with --answer, or use --decline.")
    typer.echo(printable(user.notice) + "\n", err=True)
    answers = {
        one.name: typer.prompt(
            printable(f"{one.name} ({', '.join(one.categories)}; blank to decline)"),
            default="",
            show_default=False,
            err=True,
        )
        for one in user.terms.attributes
    }
    typer.confirm("Submit?", abort=True, err=True)
    return answers


def _submit_table(
    invitations: Path, table: Path, sheet: str | None, id: str, purposes: Any, pins: dict[str, str]
) -> int:
    from blindfair import Invitation, User, submit_all, tables

    texts = tables.subject_ids(tables.read_table(invitations), "invitation")
    invited = {one.subject: one for one in map(Invitation.parse, texts)}
    answers = tables.read_table(table, sheet=sheet)
    ids = tables.subject_ids(answers, id)
    if strangers := [row for row, subject in enumerate(ids, 1) if subject not in invited]:
        raise InputError(
            f"{len(strangers):,} rows of {table} have no invitation, the first being row "
            f"{strangers[0]}. Invite those people, or remove their rows."
        )
    asked = [attribute.name for attribute in User(invited[ids[0]]).terms.attributes]
    given = zip(*(tables.texts(answers, name) for name in asked), strict=True)
    with progress("Submitting") as update:
        return submit_all(
            [invited[subject] for subject in ids],
            [dict(zip(asked, row, strict=True)) for row in given],
            purposes=purposes,
            progress=update,
            **pins,
        )
