"""What an invited person can do."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair import cells, files
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    IdColumn,
    Json,
    group,
    names,
    notice_lines,
    one_line,
    pairs,
    progress,
    say,
    show,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table
from blindfair_services.cli.wording import InLanguage, question_lines

if TYPE_CHECKING:
    from blindfair import Attribute, Invitation, Terms, User
    from blindfair.people.link import Link

app = group("")

INVITATION_HELP = "The link or invitation, or a file that holds it."
InvitationArgument = Annotated[str, Argument(help=INVITATION_HELP)]
Pin = Annotated[str, Option(help="Go on only if the party has this fingerprint.")]


def user_of(invitation: str, **pins: str) -> "User":
    from blindfair.people.invitation import is_invitation

    if len(invitation) < 256 and not is_invitation(invitation):
        is_part_of_link = "#" in invitation or "%" in invitation
        if is_part_of_link and not Path(invitation).exists():  # no error may quote a token
            raise InputError("That is no file and no whole link. Copy the link from its 'http' on.")
        invitation = files.read(invitation).decode("utf-8-sig", "replace")
    return bf.User(invitation, **pins)


@app.command()
def notice(
    invitation: InvitationArgument, language: InLanguage = None, as_json: Json = False
) -> None:
    """Person: read what you are asked, by whom and what for."""
    user = user_of(invitation)
    terms = user.terms
    language = language or terms.language
    whole = user.notice_in(language)
    lines = notice_lines(whole, terms.notice_in(language).text)
    show(as_json, {"notice": whole, "terms": terms}, *lines, "", *question_lines(terms, language))


@app.command()
@reads_table
def submit(
    invitation: Annotated[str, Argument(help=f"{INVITATION_HELP} With --table: their CSV file.")],
    answer: Annotated[list[str] | None, Option(help="ATTRIBUTE=CATEGORY. Repeat it.")] = None,
    decline: Annotated[bool, Option("--decline", help="Answer nothing.")] = False,
    purposes: Annotated[str | None, Option(help="Agree to these only, such as audit.")] = None,
    table: Annotated[Path | None, Option(help="Many people's answers, a column each.")] = None,
    column: Annotated[
        list[str] | None, Option(help="ATTRIBUTE=COLUMN, if the table names it otherwise.")
    ] = None,
    id_column: IdColumn = "id",
    reading: TableOptions = PLAIN,
    pin_regulator: Pin = "",
    pin_modeler: Pin = "",
    as_json: Json = False,
) -> None:
    """Person: answer, or correct your answer.

    With no --answer, it shows the notice and asks. Other users of a computer can see its command
    lines, so on a shared one give the invitation as a file and let it ask.
    """
    agreed: Any = None if purposes is None else names(purposes)
    pins = {"regulator": pin_regulator, "modeler": pin_modeler}
    if bool(answer) + decline + bool(table) > 1:
        raise InputError("Give only one of --answer, --decline and --table.")
    if table:
        columns = pairs(column, "--column")
        count = _submit_table(Path(invitation), table, reading, id_column, columns, agreed, pins)
        told = "Audit reports will say that answers were loaded from existing records."
        show(as_json, {"submitted": count}, f"Submitted the shares of {count:,} people.", told)
        return
    if column:
        raise InputError("--column names a column of --table. Give both, or neither.")
    reading.refuse()
    user = user_of(invitation, **pins)
    user.submit(pairs(answer, "--answer") if answer or decline else _ask(user), purposes=agreed)
    facts: dict[str, object] = {"submitted": 1}
    lines = ["Submitted. Neither party can read your answers."]
    if user.own_link:
        facts["link"] = user.own_link
        lines += ["Keep this link to yourself. It changes or withdraws them:", user.own_link]
    show(as_json, facts, *lines)


@app.command()
def status(invitation: InvitationArgument, as_json: Json = False) -> None:
    """Person: see whether you have answered, when and what for."""
    found = user_of(invitation).status()
    text = found.state.capitalize().replace("-", " ")
    text += f" on {found.at:%Y-%m-%d %H:%M} UTC" if found.at else ""
    text += ", with another link" if found.by_another_link else ""
    if found.state == "submitted":
        text += f", for {', '.join(found.purposes) or 'no purpose'} (notice {found.notice_version})"
    if found.state == "unreadable":
        text += ": the modeler's share did not open, so it is not used. Please answer again"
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
    say(*notice_lines(user.notice, user.terms.notice), "", err=True)
    answers = {attribute.name: _ask_one(attribute) for attribute in user.terms.attributes}
    typer.confirm("Submit?", abort=True, err=True)
    return answers


def _ask_one(attribute: "Attribute") -> str:
    from blindfair.documents.spellings import answers_by_key

    known = answers_by_key(attribute.categories)
    question = one_line(f"{attribute.name} ({', '.join(attribute.categories)}; blank to decline)")
    while True:
        answer: str = typer.prompt(question, default="", show_default=False, err=True)
        if cells.key(answer) in known:
            return answer
        say("That is not one of the choices.", err=True)


def _read_invitations(path: Path) -> dict[bytes, "Invitation | Link"]:
    """The file's invitations by handle.

    Full invitations are taken before links, as gRPC is the faster way.
    """
    from blindfair import tables
    from blindfair.people.invitation import is_invitation, parse_invitation

    if is_invitation(str(path)):  # an error about this "file" would print the token
        raise InputError("With --table, name the CSV file that `blindfair invite` wrote.")
    table = PLAIN.table(path)
    headings = set(map(cells.key, table.columns))
    column = "link" if "link" in headings and "invitation" not in headings else "invitation"
    invited: dict[bytes, Invitation | Link] = {}
    for row, text in enumerate(tables.texts(table, column), 1):
        try:
            one = parse_invitation(text or "")
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from None
        if invited.setdefault(one.handle, one) != one:
            raise InputError(f"{path}, row {row}: this person has two invitations. Keep one.")
        if one.cohort_address != next(iter(invited.values())).cohort_address:
            raise InputError(f"{path}, row {row} is for another cohort. Submit one at a time.")
    return invited


def _answer_columns(terms: "Terms", named: dict[str, str], present: list[str]) -> dict[str, str]:
    """Each attribute's column: the one that the user named, or else that of its own name."""
    columns = {attribute.name: attribute.name for attribute in terms.attributes}
    columns |= {terms.groupings([[name]])[0].name: column for name, column in named.items()}
    for attribute, column in columns.items():
        if cells.key(column) not in map(cells.key, present):
            raise InputError(
                f"The table has no column {column!r}. Its columns are {cells.listed(present, 40)}. "
                f"Name the one that holds the answers, as in --column '{attribute}=COLUMN'."
            )
    return columns


def _submit_table(
    invitations: Path,
    table: Path,
    reading: TableOptions,
    id: str,
    columns: dict[str, str],
    purposes: Any,
    pins: dict[str, str],
) -> int:
    from blindfair import tables
    from blindfair.crypto import shares
    from blindfair.people.cohort_client import client_of

    invited = _read_invitations(invitations)
    client = client_of(next(iter(invited.values())).cohort_address)
    answers = reading.table(table, id)
    handles = [shares.handle(client.cohort_id, one) for one in tables.subject_ids(answers, id)]
    if strangers := [row for row, handle in enumerate(handles, 1) if handle not in invited]:
        raise InputError(
            f"{len(strangers):,} rows of {table} have no invitation, the first being row "
            f"{strangers[0]}. Invite those people, or remove their rows."
        )
    asked = _answer_columns(client.terms, columns, answers.columns)
    given = zip(*(tables.texts(answers, name) for name in asked.values()), strict=True)
    with progress("Submitting") as update:
        return bf.submit_all(
            [invited[handle] for handle in handles],
            [dict(zip(asked, row, strict=True)) for row in given],
            purposes=purposes,
            progress=update,
            **pins,
        )
