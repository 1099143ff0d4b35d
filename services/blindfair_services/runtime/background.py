"""Background work that is tried again until it succeeds."""

import threading
from collections.abc import Callable

from blindfair_services.runtime import telemetry


class BackgroundTask:
    """Calls `work` at start, when woken, and after the seconds that it returns (None: never)."""

    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        self._name, self._work = name, work
        self._woken = threading.Event()
        self._stopped = False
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

    def _repeat(self) -> None:
        complaint = None
        while not self._stopped:
            self._woken.clear()
            try:
                pause, complaint = self._work(), None
            except Exception as error:
                pause, reason = 1.0, str(telemetry.safe(error))
                if reason != complaint:
                    telemetry.log.warning("will try again", task=self._name, reason=reason)
                complaint = reason
            self._woken.wait(pause)
