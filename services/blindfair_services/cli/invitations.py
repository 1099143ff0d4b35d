"""Inviting people to a cohort."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import blindfair as bf
from blindfair import cells, files
from blindfair.errors import InputError, RefusedError
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Text,
    group,
    progress,
    say,
    show,
)
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table

if TYPE_CHECKING:
    from blindfair import Invitation, Letter, MailServer
    from blindfair.operators.mailing import Mailed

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
    if (link and table) or (subject and id_column != "id"):
        raise InputError("--link goes with --subject, and --id with --table.")
    if withdraw and not new_link:
        raise InputError("--withdraw goes with --new-link.")
    if new_link and table and email:  # going on after a break would end the links just sent
        raise InputError("Run it with --new-link and --out first, and then with --email alone.")
    if subject:
        reading.refuse()
    mail = _mail_options(email, smtp, sender, message, resend_unsure)
    files.check_distinct([out, qr], [table, message, home])
    if out:
        files.check_writable(out)
    if qr:
        _check_qr_path(qr, one_file=bool(subject))
    people = _read_people(table, reading, id_column, email) if table else {subject or "": email}

    regulator = bf.Regulator(home, address)
    if new_link:
        regulator.replace_links(cohort, people, withdraw=withdraw)
        answers = "are withdrawn" if withdraw else "stay, unless you add --withdraw"
        say(f"The old links have ended. Any answers given with them {answers}.", err=True)
    invitations = regulator.iter_invitations(cohort, people)
    first = next(invitations)
    _check_links(first, needed=bool(link or qr or mail))
    if subject:
        facts, lines = _give_one(first, out, qr, link, quietly=bool(mail))
    else:
        _write_all(chain([first], invitations), people, out, qr)
        facts, lines = {"invited": len(people)}, []
        lines += [f"Wrote {len(people):,} invitations to {out}."] if out else []
        lines += [f"Wrote {len(people):,} QR codes to {qr}."] if qr else []
    if not mail:
        show(as_json, facts, *lines)
        return
    with progress("Sending") as update:
        mailed = regulator.send_links(
            cohort, people, *mail, resend_unsure=resend_unsure, progress=update
        )
    show(as_json, facts | asdict(mailed), *lines, *_mail_report(mailed))
    if mailed.refused or mailed.unsure:
        raise typer.Exit(RefusedError.exit_code)


def _mail_options(
    email: Text, smtp: Text, sender: Text, message: Path | None, resend_unsure: bool
) -> "tuple[MailServer, Letter] | None":
    if not (email or smtp or sender or message or resend_unsure):
        return None
    if not (email and smtp and sender):
        raise InputError("To send the links, give all of --email, --smtp and --from.")
    server = bf.MailServer.parse(smtp, os.environ.get("BLINDFAIR_SMTP_PASSWORD", ""))
    if message is None:
        return server, bf.Letter(sender=sender)
    content = files.read(message)
    try:
        heading, *body = content.decode("utf-8-sig").splitlines() or [""]
    except UnicodeDecodeError:
        raise InputError(f"{message} is not UTF-8 text. Save it as UTF-8.") from None
    subject = heading.removeprefix("Subject:").strip()
    if "{" in subject:
        raise InputError(f"The first line of {message} is the subject. Keep braces out of it.")
    return server, bf.Letter(sender=sender, subject=subject, text="\n".join(body).strip("\n"))


def _read_people(
    table: Path, reading: TableOptions, id_column: str, email: Text
) -> dict[str, str | None]:
    """Each id's email address, if they are asked for."""
    from blindfair import tables

    people = reading.table(table, id_column)
    ids = tables.subject_ids(people, id_column)
    if email is None:
        return dict.fromkeys(ids)
    return dict(zip(ids, tables.texts(people, email), strict=True))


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


def _mail_report(mailed: "Mailed") -> Iterator[str]:
    yield f"Sent {mailed.sent:,} links. {mailed.sent_before:,} had been sent before."
    if mailed.no_address:
        yield f"{mailed.no_address:,} people have no address."
    if mailed.refused:
        yield (
            f"The mail server refused {len(mailed.refused):,}: {cells.listed(mailed.refused)}. "
            "Check their addresses, and run this again."
        )
    if mailed.unsure:
        yield (
            f"An earlier run broke off while sending to {cells.listed(mailed.unsure)}. If the mail "
            "server's log lacks them, run this again with --resend-unsure."
        )
