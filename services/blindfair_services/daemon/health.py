"""A daemon is healthy while it can write to its database."""

import time
from collections.abc import Sequence

from grpc_health.v1.health import OVERALL_HEALTH, HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse

from blindfair_services.daemon import telemetry
from blindfair_services.daemon.chore import Chore
from blindfair_services.daemon.database import Database

_PROBE_SECONDS = 2
_STALLED_SECONDS = 10


class Health:
    def __init__(self, database: Database, services: Sequence[str]) -> None:
        self._database, self._services = database, [OVERALL_HEALTH, *services]
        self.servicer = HealthServicer()
        self.chore = Chore("health", self._probe)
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
        status = HealthCheckResponse.SERVING if healthy else HealthCheckResponse.NOT_SERVING
        for service in self._services:
            self.servicer.set(service, status)

    def _probe(self) -> float:
        try:
            self._database.probe()
        except Exception:
            self._healthy_until = 0
            raise
        self._healthy_until = time.monotonic() + _STALLED_SECONDS
        return _PROBE_SECONDS
