"""Daemons forked from a process that has done their imports, which are most of a start's cost.

That process has opened no home, key or socket. A fork is a process of its own, and takes its
secrets from the operating system. What forks have in common is Python's seed for hashing strings,
so the daemons that most tests share are started afresh.
"""

import multiprocessing
import os
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from tests.system import daemon

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.system.preloaded"])


class Fork:
    """Runs `daemon.py` with `arguments`, and behaves as a `subprocess.Popen` of it would."""

    def __init__(self, arguments, log):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("BLINDFAIR_")}
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(paths)):
            forkserver.ensure_running()
        stdin, self._stdin = _CONTEXT.Pipe(duplex=False)
        with stdin:
            self._process = _CONTEXT.Process(
                target=_run, args=(arguments, environment, stdin, log), daemon=True
            )
            self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def wait(self):
        self._process.join()
        return self.returncode

    def communicate(self):
        self._stdin.close()
        self.wait()


def _run(arguments, environment, stdin, log):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(stdin.fileno(), sys.stdin.fileno())
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    daemon.run(arguments)
