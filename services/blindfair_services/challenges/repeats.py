"""One receipt's part of the regulator's threads. Anyone who sees a receipt's link can send it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from blindfair_services.runtime.guard import TooFastError

AT_ONCE = 8


class Repeats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[bytes] = Counter()

    @contextmanager
    def limited(self, statement: bytes) -> Iterator[None]:
        """`statement` is what the modeler signed, which nobody else can vary."""
        one = Counter([statement])
        with self._lock:
            if self._running[statement] >= AT_ONCE:
                raise TooFastError("This receipt is being checked already. Try again in a minute.")
            self._running += one
        try:
            yield
        finally:
            with self._lock:
                self._running -= one  # which drops a count of zero
