"""The case officers' console, and publishing a report."""

from typing import Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    Modeler,
    group,
    say,
    show,
    unwinding_on_signals,
)

app = group("")


@app.command()
def console(
    home: HomeOption,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. [any free one]")] = 0,
    browser: Annotated[bool, Option(help="Open it in this computer's browser.")] = True,
    address: Address = None,
) -> None:
    """Regulator: open the case officers' overview."""
    import threading

    from blindfair_services.console import server

    with (
        unwinding_on_signals(),
        bf.Regulator(home, address) as regulator,
        server.serving(regulator, port) as link,
        server.opened(link, in_browser=browser),
    ):
        say("Open this link, which works once and only on this computer:", link)
        say("Press Ctrl-C to close the console.")
        threading.Event().wait()


@app.command()
def publish(
    job: Annotated[str, Argument(help="The id of the audit's job.")],
    home: HomeOption,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: put an audit's report in the registry."""
    report = bf.Regulator(home, address).publish(job, modeler=modeler)
    show(as_json, report, f"Published the audit of {report.issued:%Y-%m-%d} in the registry.")
