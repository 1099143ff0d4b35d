import json
import os
import signal
import sys
from dataclasses import dataclass

import pytest

from blindfair_services.cli import main
from tests.system.world import World


@dataclass
class Said:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def refused(self, code, words):
        """One line that names the cause, and nothing else."""
        assert (self.code, self.out) == (code, ""), self
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1 and words in self.err


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as started:
        yield started


@pytest.fixture
def blindfair(tmp_path, monkeypatch, capsys):
    """The command, run in this process so that its libraries are imported once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name in [name for name in os.environ if name.startswith("BLINDFAIR_")]:
        monkeypatch.delenv(name)

    def run(words, *more):
        monkeypatch.setattr(sys, "argv", ["blindfair", *words.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Said(ended.value.code or 0, *capsys.readouterr())

    return run
