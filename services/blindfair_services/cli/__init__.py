"""The `blindfair` command. Each command imports what it needs when it runs, so help is quick."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from blindfair.errors import BlindfairError, InputError
from blindfair_services.cli import (
    audits,
    certificates,
    certification,
    challenges,
    cohorts,
    console,
    decisions,
    demo,
    documents,
    hand_off,
    importing,
    invitations,
    jobs,
    modelers,
    monitoring,
    page,
    people,
    recovery,
    sandbox,
    setup,
    spot_checks,
    standing,
    tables,
    training,
)
from blindfair_services.cli.common import INTERRUPTED, group, one_line
from blindfair_services.cli.options import refuse_repeated_options
from blindfair_services.cli.outputs import guard_commands

CLOSED_PIPE = 141  # as a shell reports SIGPIPE; 1 would read as a verdict
SECTIONS = {
    "Try it": "demo sandbox",
    "Set up a party": "init trust serve health modeler",
    "Gather answers": "cohort invite hand-off page notice submit status withdraw counted",
    "Run jobs": "load unload schema train import certify audit publish monitor jobs",
    "Decide and check": "decide sign receipt challenge challenges certificate standing verify show",
    "Look after a party": "console log operator renew backup restore recover accept-loss",
}


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            rows = [
                (
                    name.ljust(max(map(len, self.commands))),
                    self.commands[name].get_short_help_str(80),
                )
                for name in names.split()
            ]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            _discard_output()
            sys.exit(CLOSED_PIPE)
        except OSError as error:
            _discard_output()
            place = error.filename or "a file or the output"
            raise InputError(
                f"Cannot use {place}: {error.strerror}. Check the path and the free space."
            ) from None


app = group(
    "Train, certify and audit fair models while nobody learns a person's sex or race.",
    cls=_Commands,
    epilog="Exit codes: 0 success, 1 failed or rejected, 2 bad input, 3 refused, "
    "4 a daemon is unavailable, 5 a job broke off, 6 inconclusive.",
)
for part in (
    audits,
    certificates,
    certification,
    challenges,
    cohorts,
    console,
    decisions,
    demo,
    documents,
    hand_off,
    importing,
    invitations,
    jobs,
    modelers,
    monitoring,
    page,
    people,
    recovery,
    sandbox,
    setup,
    spot_checks,
    standing,
    tables,
    training,
):
    app.add_typer(part.app)
guard_commands(app)
refuse_repeated_options(app)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the release.")) -> None:
    if version:
        from importlib.metadata import version as release

        print(release("blindfair"))
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        app(prog_name="blindfair")
    except BlindfairError as error:
        print(f"Error: {one_line(error)}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:  # before Typer is ready to catch it
        sys.exit(INTERRUPTED)


def _discard_output() -> None:
    """Drop unwritten output, or Python would try to flush it at exit and report that too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
