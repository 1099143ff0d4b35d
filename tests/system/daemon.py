"""Starts a daemon on its world's clock. Takes what follows `python`: a script, or -m MODULE."""

import runpy
import signal
import sys
import threading
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.record import now
from blindfair_services.runtime.background import BackgroundTask
from tests.clock import Clock

CLOCK_MOVED = signal.SIGWINCH  # a process that is still starting ignores this one
_due = {}


class _Pause(threading.Event):
    """A background task's pause, which ends once the clock has been advanced past it."""

    def wait(self, timeout=None):
        if timeout is not None:
            _due[self] = now() + timedelta(seconds=timeout)
        super().wait(timeout)
        _due.pop(self, None)


def _end_pauses(*_):
    for pause, due in _due.copy().items():
        if due <= now():
            pause.set()


def run(arguments):
    Clock(Path(arguments[arguments.index("--home") + 1]).with_name("clock")).follow()
    signal.signal(CLOCK_MOVED, _end_pauses)
    enter = BackgroundTask.__enter__

    def enter_with_pause(task):
        task._woken = _Pause()
        return enter(task)

    BackgroundTask.__enter__ = enter_with_pause
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(sys.argv[0], run_name="__main__")
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {})
    else:
        sys.argv = arguments
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    run(sys.argv[1:])
