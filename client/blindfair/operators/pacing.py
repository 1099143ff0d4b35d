"""How fast mail leaves, and how long we wait for a server that says "later"."""

import time
from collections.abc import Callable

_FIRST_WAIT, _LONGEST_WAIT = 2, 120  # seconds
PATIENCE_MINUTES = 15


class Pace:
    def __init__(self, per_minute: float, on_wait: Callable[[float, str], None]) -> None:
        self._interval, self._on_wait = 60 / per_minute, on_wait
        self._next = self._waited = 0.0

    def take_turn(self) -> None:
        """Call this before each message."""
        if (early := self._next - time.monotonic()) > 0:
            time.sleep(early)
        self._next = time.monotonic() + self._interval

    def accepted(self) -> None:
        self._waited = 0

    def wait(self, reply: str) -> bool:
        """Wait as long again as so far. False once the server has taken nothing for too long."""
        left = PATIENCE_MINUTES * 60 - self._waited
        if left <= 0:
            return False
        seconds = min(max(self._waited, _FIRST_WAIT), _LONGEST_WAIT, left)
        self._on_wait(seconds, reply)
        time.sleep(seconds)
        self._waited += seconds
        return True
