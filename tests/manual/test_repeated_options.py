"""An option that is given twice is either kept twice or refused."""

import pytest
from typer.core import TyperOption
from typer.main import get_command

from blindfair import InputError
from blindfair_services.cli import app


def commands(command, path=()):
    if not hasattr(command, "commands"):
        yield " ".join(path), command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


def test_no_option_of_any_command_loses_a_value():
    refused = set()
    for path, command in commands(get_command(app)):
        for option in command.params:
            if not isinstance(option, TyperOption):
                continue
            first, last = option.opts[0], (option.secondary_opts or option.opts)[-1]
            words = [first, last] if option.is_flag else [first, "1", f"{last}=2"]
            if option.multiple:
                context = command.make_context(path, words, resilient_parsing=True)
                assert len(context.params[option.name]) == 2, (path, first)
                continue
            with pytest.raises(InputError, match=f"{first}.* is given 2 times"):
                command.make_context(path, words)
            refused.add(f"{path} {first}")
    assert {"audit --certificate", "cohort propose --rule"} <= refused


def test_two_certificates_are_refused_before_anything_is_audited(blindfair):
    said = blindfair("audit loans --home nowhere --certificate A --certificate B")
    said.refused(2, "--certificate is given 2 times")


def test_a_value_that_looks_like_the_option_is_no_repeat(blindfair):
    assert "times" not in blindfair("audit loans --home nowhere --remarks --remarks").err


def test_a_setting_cannot_be_given_in_two_ways(blindfair):
    said = blindfair("init modeler --home new --listen 127.0.0.1:1 --set listen=127.0.0.1:2")
    said.refused(2, "listen is given by --set and by its own option")
