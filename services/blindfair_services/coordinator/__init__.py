"""The coordinator's daemon."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from blindfair.v1 import coordinator_pb2_grpc
from blindfair_services.coordinator.modelers import Modelers
from blindfair_services.coordinator.service import Coordinator
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.server import Daemon


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    regulator = daemon.connect("regulator")
    modelers = Modelers(daemon, regulator)
    coordinator = Coordinator(daemon.database, regulator, modelers)
    daemon.private.add(coordinator, coordinator_pb2_grpc.add_CoordinatorServiceServicer_to_server)
    # Unless the connections are closed, a step that is still waiting keeps the process alive.
    with BackgroundTask("modelers", modelers.fetch), closing(regulator), closing(modelers):
        yield lambda: coordinator.drain(daemon.settings.grace_seconds)
    daemon.database.close()
