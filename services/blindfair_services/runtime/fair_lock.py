"""A lock that is given in the order in which it was asked for.

A plain lock goes to whoever asks first once it is free. That is often the thread that has just
released it, so one that takes it in a loop can keep all others out.
"""

import threading
from collections import deque


class FairLock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._held = False
        self._waiting: deque[threading.Event] = deque()

    def acquire(self, timeout: float) -> bool:
        """False if our turn has not come within `timeout` seconds."""
        with self._guard:
            if not self._held:
                self._held = True
                return True
            self._waiting.append(turn := threading.Event())
        if not turn.wait(timeout):
            with self._guard:
                if not turn.is_set():
                    self._waiting.remove(turn)
        return turn.is_set()

    def release(self) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().set()  # it stays held, now by that thread
            else:
                self._held = False
