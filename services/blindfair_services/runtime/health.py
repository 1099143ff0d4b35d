"""A daemon is healthy while it can write to its database.

A suspension needs an operator, and a restart would not lift it. So it leaves the daemon healthy,
and shows as a service of its own, such as `suspensions.cohorts`, which is then not serving.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import grpc
from grpc_health.v1.health import OVERALL_HEALTH, HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from blindfair.errors import RefusedError
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller

_PROBE_SECONDS = 2
_STALLED_SECONDS = 10
_STATUS = {True: HealthCheckResponse.SERVING, False: HealthCheckResponse.NOT_SERVING}

SuspensionCounts = Mapping[str, Mapping[str, Callable[[], int]]]  # by what, then by modeler


def _refuse_modelers() -> None:
    if caller.get().modeler:
        raise RefusedError("Suspensions concern other modelers too. Ask the regulator about yours.")


class _SuspensionServicer(HealthServicer):
    def __init__(self, counts: SuspensionCounts) -> None:
        super().__init__()
        self._counts, self._counting = counts, threading.Lock()

    def Check(
        self, request: HealthCheckRequest, context: grpc.ServicerContext
    ) -> HealthCheckResponse:
        if request.service.startswith("suspensions."):
            _refuse_modelers()
            self.count_suspensions()
        return super().Check(request, context)

    def Watch(self, request: HealthCheckRequest, context: grpc.ServicerContext, *more: Any) -> Any:
        if request.service.startswith("suspensions."):
            _refuse_modelers()
        return super().Watch(request, context, *more)

    def count_suspensions(self) -> None:
        with self._counting:
            for what, counters in self._counts.items():
                counts = {modeler: count() for modeler, count in dict(counters).items()}
                for modeler, suspended in counts.items():
                    telemetry.SUSPENDED.labels(what, modeler).set(suspended)
                self.set(f"suspensions.{what}", _STATUS[not any(counts.values())])


class Health:
    def __init__(
        self, database: Database, services: Sequence[str], suspended: SuspensionCounts
    ) -> None:
        self._database, self._services = database, [OVERALL_HEALTH, *services]
        # The public port does not show suspensions.
        self.private, self.public = _SuspensionServicer(suspended), HealthServicer()
        self.background = BackgroundTask("health", self._probe)
        self._healthy_until = time.monotonic() + _STALLED_SECONDS
        self._published: bool | None = None
        self.publish()

    def publish(self) -> None:
        """Call this often, and not from the probe's thread, which a stalled write holds up."""
        healthy = time.monotonic() < self._healthy_until
        if healthy == self._published:
            return
        self._published = healthy
        telemetry.WRITABLE.set(healthy)
        if not healthy:
            telemetry.log.error("cannot write to the database")
        for service in self._services:
            self.private.set(service, _STATUS[healthy])
            self.public.set(service, _STATUS[healthy])

    def shut_down(self) -> None:
        self.private.enter_graceful_shutdown()
        self.public.enter_graceful_shutdown()

    def _probe(self) -> float:
        try:
            self.private.count_suspensions()
            self._database.probe()
        except Exception:
            self._healthy_until = 0
            raise
        self._healthy_until = time.monotonic() + _STALLED_SECONDS
        return _PROBE_SECONDS
