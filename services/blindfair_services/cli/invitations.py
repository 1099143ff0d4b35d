"""Inviting people to a cohort."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from blindfair.errors import InputError
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    IdColumn,
    Json,
    Sheet,
    check_output,
    group,
    people_in,
    show,
)

if TYPE_CHECKING:
    pass

app = group("")


@app.command()
def invite(
    cohort: Cohort,
    home: HomeOption,
    subject: Annotated[str | None, Option(help="One person's id.")] = None,
    table: Annotated[Path | None, Option(help="A table of people.")] = None,
    id_column: IdColumn = "id",
    sheet: Sheet = None,
    out: Annotated[Path | None, Option(help="The file to write; with --table, as CSV.")] = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: make invitations. Whoever holds one can answer in that person's place."""
    from blindfair import Regulator, files

    regulator = Regulator(home, address)
    if subject and not table:
        (invitation,) = regulator.invite(cohort, [subject])
        if out:
            files.write(out, f"{invitation}\n", private=True)
            show(as_json, {"invited": 1}, f"Wrote the invitation to {out}.")
        else:
            show(as_json, {"invitation": str(invitation)}, str(invitation))
    elif table and out and not subject:
        from blindfair import tables
        from blindfair.pages import spreadsheet

        check_output(out, table)
        ids = tables.subject_ids(people_in(table, sheet), id_column)
        invitations = regulator.invite(cohort, ids)
        rows = spreadsheet.render(
            [{"id": one.subject, "invitation": str(one)} for one in invitations]
        )
        files.write(out, rows, private=True)
        show(as_json, {"invited": len(ids)}, f"Wrote {len(ids):,} invitations to {out}.")
    else:
        raise InputError("Give either --subject, or --table and --out.")
