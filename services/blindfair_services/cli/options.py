"""No command drops an option. Typer by itself would keep only the last of two values."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from blindfair.errors import InputError


def refuse_repeated_options(app: typer.Typer) -> None:
    """Applies to every command that `app` has by now, however deeply it is nested."""
    for command in app.registered_commands:
        command.cls = _EachOptionOnce
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeated_options(group.typer_instance)


class _EachOptionOnce(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not option.multiple:
                name = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{name} is given {times} times. Give it once.")
        return super().parse_args(ctx, args)
