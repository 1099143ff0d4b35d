"""A clock that tests can advance. The product reads the date only through `record.now`.

Use the fixture `clock` in this process alone, and `World.advance` with daemons. Timeouts, TLS
handshakes, the browser and commands that run as processes keep the real time.
"""

import ctypes
import mmap
from datetime import datetime, timedelta

from blindfair import record
from blindfair_services.runtime import clock as stamps

_ahead = ctypes.c_double()  # seconds


class _Advanced(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=_ahead.value)


class Clock:
    """Every process that follows the file at `path` has the same time."""

    def __init__(self, path):
        with path.open("a+b") as file:
            file.truncate(ctypes.sizeof(ctypes.c_double))
            self._ahead = ctypes.c_double.from_buffer(mmap.mmap(file.fileno(), 0))

    def follow(self):
        global _ahead
        _ahead, record.datetime = self._ahead, _Advanced

    def advance(self, **span):
        """Takes what `timedelta` takes. This process follows until `leave`."""
        self.follow()
        self._ahead.value += timedelta(**span).total_seconds()

    def leave(self):
        if _ahead is self._ahead:
            record.datetime = datetime
            stamps._last = 0  # or this process's stamps would stay in the future
