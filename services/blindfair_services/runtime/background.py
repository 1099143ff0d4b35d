"""Background work that is tried again until it succeeds."""

import threading
import time
from collections.abc import Callable

from blindfair_services.runtime import telemetry

_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1, 30


class BackgroundTask:
    """Calls `work` at start, when woken, and after the seconds that it returns (None: never)."""

    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        self._name, self._work = name, work
        self._woken = threading.Event()
        self._stopped = False
        self._failing_since: float | None = None
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)

    def __enter__(self) -> "BackgroundTask":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self.wake()
        self._thread.join(2)

    def wake(self) -> None:
        self._woken.set()

    def hurry(self) -> None:
        """What made it fail may be over, so try again within a second."""
        self._failing_since = None

    def _repeat(self) -> None:
        complaint = None
        while not self._stopped:
            self._woken.clear()
            try:
                pause = self._work()
            except Exception as error:
                if (reason := str(telemetry.safe(error))) != complaint:
                    telemetry.log.warning("will try again", task=self._name, reason=reason)
                complaint = reason
                self._back_off()
            else:
                complaint = self._failing_since = None
                self._woken.wait(pause)

    def _back_off(self) -> None:
        """Longer the longer it has failed, so that a party that stays away costs little."""
        failed = time.monotonic()
        self._failing_since = since = self._failing_since or failed
        until = failed + min((failed - since) / 10, _LONGEST_RETRY_SECONDS)
        while not self._woken.wait(_RETRY_SECONDS):
            if self._failing_since is None or time.monotonic() >= until:
                return
