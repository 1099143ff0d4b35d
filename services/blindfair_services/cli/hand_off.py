"""The modeler's links."""

from typing import Annotated

from typer import Option

import blindfair as bf
from blindfair_services.cli.common import Address, Cohort, HomeOption, Json, group, show

app = group("")


@app.command("hand-off")
def hand_off(
    cohort: Cohort,
    home: HomeOption,
    subject: Annotated[str, Option(help="The person's id.")],
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: make a link for an applicant's first answer. It lasts an hour."""
    link = bf.Modeler(home, address).hand_off(cohort, subject)
    show(as_json, {"link": str(link), "expires": link.expires.isoformat()}, str(link))
