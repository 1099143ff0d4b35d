"""No command overwrites a file that it was given to read, or a part of a party's home."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from blindfair import files

# The parameters that name what a command writes. Every other path is an input.
_OUTPUTS = {"out", "html", "csv", "qr", "export", "folder"}
_OTHER_OUTPUTS = {("backup", "file"), ("prove", "receipt")}  # by function and parameter


def guard_commands(app: typer.Typer) -> None:
    for command in app.registered_commands:
        if command.callback:
            command.callback = _guarded(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            guard_commands(group.typer_instance)


def _guarded(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def run(**arguments: Any) -> Any:
        outputs: list[Path] = []
        inputs: list[Path] = []
        for name, value in arguments.items():
            is_output = name in _OUTPUTS or (command.__name__, name) in _OTHER_OUTPUTS
            values = value if isinstance(value, list) else [value]
            (outputs if is_output else inputs).extend(v for v in values if isinstance(v, Path))
        # Folders are left to the check on each file that is written into them.
        files.check_distinct([path for path in outputs if not path.is_dir()], inputs)
        with files.protecting(inputs):
            return command(**arguments)

    return run
