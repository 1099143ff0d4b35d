"""The `blindfair` command. Each command imports what it needs when it runs, so help is quick."""

import sys

import typer

from blindfair.cells import printable
from blindfair.errors import BlindfairError
from blindfair_services.cli import cohorts, decisions, demo, documents, jobs, people, setup, work
from blindfair_services.cli.common import group

app = group(
    "Train, certify and audit fair models while nobody learns a person's sex or race.",
    epilog="Exit codes: 0 success, 1 failed or rejected, 2 bad input, 3 refused, "
    "4 a daemon is unavailable, 5 a job broke off, 6 inconclusive.",
)
for part in (demo, setup, cohorts, people, work, decisions, documents, jobs):
    app.add_typer(part.app)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the release.")) -> None:
    if version:
        from importlib.metadata import version as release

        print(release("blindfair"))


def main() -> None:
    try:
        app(prog_name="blindfair")
    except BlindfairError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
