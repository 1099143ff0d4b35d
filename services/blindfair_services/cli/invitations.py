"""Inviting people to a cohort."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError, RefusedError
from blindfair_services.cli import mail
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Text,
    group,
    pairs,
    progress,
    say,
    show,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table

if TYPE_CHECKING:
    from blindfair import Invitation

app = group("")

_QR_KINDS = (".png", ".svg")
_NO_PAGE = "The regulator serves no page, so there are no links. Set web_listen, and restart it."


@app.command()
@reads_table
def invite(
    cohort: Cohort,
    home: HomeOption,
    subject: Annotated[Text, Option(help="One person's id.")] = None,
    table: Annotated[Path | None, Option(help="A table of people.")] = None,
    id_column: IdColumn = "id",
    reading: TableOptions = PLAIN,
    out: Annotated[Path | None, Option(help="The file to write; with --table, as CSV.")] = None,
    link: Annotated[bool, Option("--link", help="With --subject: give the link.")] = False,
    new_link: Annotated[
        bool, Option("--new-link", help="End the links that these people have, and give new ones.")
    ] = False,
    withdraw: Annotated[
        bool, Option("--withdraw", help="With --new-link: also withdraw their answers.")
    ] = False,
    qr: Annotated[
        Path | None, Option(help="A folder for QR codes; with --subject, a .png or .svg file.")
    ] = None,
    email: Annotated[
        Text, Option(help="Send the links to this column's addresses; with --subject, to this one.")
    ] = None,
    smtp: Annotated[Text, Option(help="The mail server, as smtp://user@host:587.")] = None,
    sender: Annotated[Text, Option("--from", help="The sender's address.")] = None,
    message: Annotated[
        Path | None, Option(help="A text file: the subject line, then a body with {link}.")
    ] = None,
    language: Annotated[
        Text, Option(help="Write in this column's languages; with --subject, in this one.")
    ] = None,
    translation: Annotated[
        list[str] | None, Option(help="LANGUAGE=FILE: a --message in that language. Repeat it.")
    ] = None,
    deadline: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="The day by which the letter asks people to answer."),
    ] = None,
    reminder: Annotated[
        int, Option(min=0, help="Send the reminder of this number to those who have not answered.")
    ] = 0,
    again: Annotated[
        bool, Option("--again", help="With --subject: send a lost message again.")
    ] = False,
    per_minute: Annotated[int, Option(min=1, help="The most messages in a minute.")] = 600,
    resend_unsure: Annotated[
        bool, Option("--resend-unsure", help="Also send those that may have left already.")
    ] = False,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: make links, and send them. Whoever holds one can answer in that person's place.

    Run it again to go on after a break: nobody gets a second message. The mail server's password
    is read from BLINDFAIR_SMTP_PASSWORD.
    """
    if bool(subject) == bool(table) or (table and not (out or qr or email)):
        raise InputError("Give either --subject, or --table and --out.")
    if ((link or again) and table) or (subject and id_column != "id"):
        raise InputError("--link or --again goes with --subject, and --id with --table.")
    if withdraw and not new_link:
        raise InputError("--withdraw goes with --new-link.")
    if new_link and table and email:  # going on after a break would end the links just sent
        raise InputError("Run it with --new-link and --out first, and then with --email alone.")
    if subject:
        reading.refuse()
    post = None
    translated = {tag: Path(path) for tag, path in pairs(translation, "--translation").items()}
    wording = (message, language, translation, deadline)
    if any((email, smtp, sender, *wording, reminder, again, resend_unsure)):
        if not (email and smtp and sender):
            raise InputError("To send the links, give all of --email, --smtp and --from.")
        server = bf.MailServer.parse(smtp, os.environ.get("BLINDFAIR_SMTP_PASSWORD", ""))
        day = deadline.date() if deadline else None
        post = server, mail.read_letter(sender, message, translated, day)
    files.check_distinct([out, qr], [table, message, home, *translated.values()])
    if out:
        files.check_writable(out)
    if qr:
        _check_qr_path(qr, one_file=bool(subject))
    if table:
        people, languages = _read_people(table, reading, id_column, email, language)
    else:
        people, languages = {subject or "": email}, {subject or "": language}

    regulator = bf.Regulator(home, address)
    if new_link:
        regulator.replace_links(cohort, people, withdraw=withdraw)
        answers = "are withdrawn" if withdraw else "stay, unless you add --withdraw"
        say(f"The old links have ended. Any answers given with them {answers}.", err=True)
    mailed = None
    if post:  # first, since it may replace links
        with progress("Sending") as update:
            mailed = regulator.send_links(
                cohort,
                people,
                *post,
                languages=languages,
                reminder=reminder,
                again=again,
                resend_unsure=resend_unsure,
                per_minute=per_minute,
                progress=update,
                on_wait=mail.announce_wait,
            )
    invitations = regulator.iter_invitations(cohort, people)
    first = next(invitations)
    _check_links(first, needed=bool(link or qr))
    if subject:
        facts, lines = _give_one(first, out, qr, link, quietly=bool(post))
    else:
        _write_all(chain([first], invitations), people, out, qr)
        facts, lines = {"invited": len(people)}, []
        lines += [f"Wrote {len(people):,} invitations to {out}."] if out else []
        lines += [f"Wrote {len(people):,} QR codes to {qr}."] if qr else []
    if mailed is None:
        show(as_json, facts, *lines)
        return
    show(as_json, facts | asdict(mailed), *lines, *mail.report(mailed, to_one=bool(subject)))
    if mailed.refused or mailed.put_off or mailed.unsure:
        raise typer.Exit(RefusedError.exit_code)


def _read_people(
    table: Path, reading: TableOptions, id_column: str, *columns: Text
) -> list[dict[str, str | None]]:
    """Each column's cells by id. They are all None for a column that was not asked for."""
    from blindfair import tables

    people = reading.table(table, id_column)
    ids = tables.subject_ids(people, id_column)
    return [
        dict(zip(ids, tables.texts(people, column), strict=True)) if column else dict.fromkeys(ids)
        for column in columns
    ]


def _check_qr_path(qr: Path, one_file: bool) -> None:
    if one_file != (qr.suffix.lower() in _QR_KINDS):
        raise InputError("Give --qr a .png or .svg file with --subject, and a folder with --table.")
    files.check_writable(qr, folder=not one_file)


def _check_links(invitation: "Invitation", needed: bool) -> None:
    if invitation.link is None:
        if needed:
            raise InputError(_NO_PAGE)
        say(_NO_PAGE, err=True)
    elif invitation.link_is_local and not invitation.is_local:
        say("The links open only on the regulator's own machine. Set web_url there.", err=True)


def _give_one(
    invitation: "Invitation", out: Path | None, qr: Path | None, as_link: bool, quietly: bool
) -> tuple[dict[str, object], list[str]]:
    """The secret is printed only if it goes nowhere else."""
    text = str(invitation.link if as_link else invitation)
    if not (out or qr or quietly):
        return {"invitation": str(invitation), "link": invitation.link}, [text]
    lines = []
    if out:
        files.write(out, f"{text}\n", private=True)
        lines.append(f"Wrote the {'link' if as_link else 'invitation'} to {out}.")
    if qr:
        _write_qr(invitation, qr)
        lines.append(f"Wrote the QR code to {qr}.")
    return {"invited": 1}, lines


def _write_all(
    invitations: Iterable["Invitation"], ids: Collection[str], out: Path | None, qr: Path | None
) -> None:
    from blindfair.pages import spreadsheet

    def rows() -> Iterator[list[str]]:
        for done, one in enumerate(invitations):
            row = [spreadsheet.inert(one.subject), str(one), one.link or ""]
            if qr:
                # The handle keeps apart ids that a file system would not.
                name = f"{re.sub('[^A-Za-z0-9]+', '_', one.subject)[:40]}-{one.handle.hex()[:12]}"
                _write_qr(one, qr / f"{name}.png")
                row.append(f"{name}.png")
                update(done / len(ids))
            yield row

    with progress("Inviting") as update:
        if qr:
            files.make_folder(qr)
        if out:
            with files.writing(out, private=True) as file:
                header = ["id", "invitation", "link", *(["qr"] if qr else [])]
                spreadsheet.write(file, header, rows(), all(map(str.isascii, ids)))
        elif qr:
            for _ in rows():
                pass


def _write_qr(invitation: "Invitation", path: Path) -> None:
    import segno

    # Trying all eight masks takes most of the time, and gains nothing on a link's random bytes.
    code = segno.make_qr(invitation.link or "", error="m", mask=2)
    with files.writing(path, private=True) as file:
        code.save(file, kind=path.suffix[1:].lower(), scale=8, light="white")
