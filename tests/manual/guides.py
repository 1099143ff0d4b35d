"""Runs the fenced `sh` and `python` blocks of a Markdown page, in order, in one folder.

Shell blocks run under `bash -euo pipefail`, and keep their variables and folder from one to the
next. Python blocks share a namespace, and start in the shell's folder. After the language may come:

    not-run       for what a test cannot do, such as Docker
    exit=0,1      the exit codes that are right; the default is 0
    until=TEXT    leave the block running, and go on once it has printed TEXT
    host=NAME     where a page has several hosts, the test gives each its own `Reader`

Ports 7400 to 7409 and 9400 to 9409 are replaced by free ones, so a page must spell out every
address that it uses. Whatever is still running at the end is killed.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from blindfair_services.local import free_ports
from tests.manual.quick_server import folder_of_the_command
from tests.system.world import eventually

ROOT = Path(__file__).parents[2]
PORTS = [*range(7400, 7410), *range(9400, 9410)]


@dataclass
class Block:
    place: str
    language: str
    options: dict
    code: str


def blocks(page):
    found = []
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        language, *words = token.info.split() or [""]
        if token.type == "fence" and language in ("sh", "python") and "not-run" not in words:
            options = dict(word.split("=", 1) for word in words)
            assert set(options) <= {"exit", "until", "host"}, token.info
            found.append(Block(f"{page.name}:{token.map[0] + 1}", language, options, token.content))
    assert found, f"{page} has nothing to run"
    return found


def plain_environment():
    """This Python's `blindfair` first on the path, without the caller's settings or proxies."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("BLINDFAIR_") and not name.lower().endswith("_proxy")
    }
    return kept | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def port_mapper():
    free = dict(zip(map(str, PORTS), free_ports(len(PORTS)), strict=True))
    return lambda text: re.sub(r"(?<=:)[79]40\d\b", lambda port: str(free[port[0]]), text)


class Reader:
    """Someone at a terminal. `prefix` is put before each shell, as in `ip netns exec NAME`."""

    def __init__(self, folder, prefix=(), rewrite=None, quick=True):
        self.folder, self._prefix = folder / "work", prefix
        self._rewrite = rewrite or port_mapper()
        self._notes = folder
        self._environment = plain_environment()
        if quick and not prefix and sys.platform == "linux":
            self._environment["PATH"] = f"{folder_of_the_command()}:{self._environment['PATH']}"
        self._namespace, self._shells = {}, []
        self.folder.mkdir(parents=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for shell in self._shells:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()

    def follow(self, block):
        """Returns what a shell block printed."""
        code = self._rewrite(block.code)
        if block.language == "python":
            with chdir(self.folder):
                return exec(compile(code, block.place, "exec"), self._namespace)
        return self._shell(code, block.place, **block.options)

    def type(self, code, **options):
        return self.follow(Block("a test", "sh", options, code))

    def _shell(self, code, place, exit="0", until=None, host=None):
        output, state = self._notes / f"output-{len(self._shells)}", self._notes / "state"
        keep = "" if until else f"trap 'env -0 > \"{state}\"' EXIT\n"
        with output.open("w") as file:
            shell = subprocess.Popen(
                [*self._prefix, "bash", "-aeuo", "pipefail", "-c", keep + code],
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._shells.append(shell)
        if until:
            eventually(lambda: until in output.read_text() or shell.poll() is not None, 120)
            right = shell.poll() is None
        else:
            right = str(shell.wait()) in exit.split(",")
            self._environment = dict(v.split("=", 1) for v in state.read_text().split("\0") if v)
            self.folder = Path(self._environment["PWD"])
        printed = output.read_text()
        assert right and "Traceback" not in printed, f"{place} gave {shell.poll()}:\n{printed}"
        return printed


def follow(page, folder, quick=True):
    """Returns the folder that the page ends in, and all that its shell blocks printed."""
    with Reader(folder, quick=quick) as reader:
        printed = [reader.follow(block) or "" for block in blocks(ROOT / page)]
        return reader.folder, "".join(printed)
