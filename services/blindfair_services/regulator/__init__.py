"""The regulator's daemon."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from blindfair.v1 import (
    cases_pb2_grpc,
    invitations_pb2_grpc,
    links_pb2_grpc,
    modelers_pb2_grpc,
    monitoring_pb2_grpc,
    operator_pb2_grpc,
    peer_pb2_grpc,
    public_pb2_grpc,
    registry_pb2_grpc,
    release_pb2_grpc,
)
from blindfair_services import party
from blindfair_services.regulator.console_service import ConsoleService
from blindfair_services.regulator.modelers import Supervisions
from blindfair_services.regulator.routing import Router
from blindfair_services.runtime.server import Daemon
from blindfair_services.site import web_port
from blindfair_services.site.registry.catalogue import Catalogue


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    public, private = daemon.public, daemon.private
    supervisions = Supervisions(daemon)
    router = Router(daemon.database, supervisions)
    catalogue = partial(
        Catalogue,
        daemon.roots["regulator"],
        daemon.database,
        lambda: [supervision.records for supervision in supervisions],
    )
    supervisions.load(web_port.add_to(daemon, router, supervisions.cohorts, catalogue()))
    private.add(
        ConsoleService(catalogue(for_operator=True), supervisions),
        registry_pb2_grpc.add_ConsoleServiceServicer_to_server,
    )
    public.add(router, public_pb2_grpc.add_PublicServiceServicer_to_server)
    public.add(router, monitoring_pb2_grpc.add_HistoryServiceServicer_to_server)
    private.add(supervisions, modelers_pb2_grpc.add_SupervisionServiceServicer_to_server)
    private.add(
        router,
        *party.SERVICES,
        operator_pb2_grpc.add_RegulatorServiceServicer_to_server,
        peer_pb2_grpc.add_RegulatorPeerServiceServicer_to_server,
        links_pb2_grpc.add_ReplacementServiceServicer_to_server,
        links_pb2_grpc.add_TicketKeyServiceServicer_to_server,
        release_pb2_grpc.add_ReleasePeerServiceServicer_to_server,
        monitoring_pb2_grpc.add_MonitoringServiceServicer_to_server,
        monitoring_pb2_grpc.add_HistoryServiceServicer_to_server,
        registry_pb2_grpc.add_PublicationServiceServicer_to_server,
        cases_pb2_grpc.add_CaseServiceServicer_to_server,
        invitations_pb2_grpc.add_InvitationServiceServicer_to_server,
    )
    with party.running(daemon, [supervisions, supervisions.background]):
        yield supervisions.drain
