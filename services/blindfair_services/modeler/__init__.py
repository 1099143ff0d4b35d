"""The modeler's daemon."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from blindfair.v1 import operator_pb2_grpc, peer_pb2_grpc
from blindfair_services.daemon.server import Daemon
from blindfair_services.modeler.decisions import Decider
from blindfair_services.modeler.inbox import Inbox
from blindfair_services.modeler.jobs import Jobs
from blindfair_services.modeler.services import ForRegulator, Modeler
from blindfair_services.party import services as party_services
from blindfair_services.party.node import Node
from blindfair_services.party.runner import Sides


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    node, port = Node(daemon), daemon.private
    decider = Decider(node)
    inbox, jobs = Inbox(node, decider), Jobs(node, decider)
    play = {"train": jobs.train, "certify": jobs.certify, "audit": jobs.audit}
    node.runner.sides = Sides(play, jobs.take_verdict)

    party_services.add_to(port, node, jobs.start)
    port.add(operator_pb2_grpc.add_ModelerServiceServicer_to_server, Modeler(node, decider))
    port.add(peer_pb2_grpc.add_ModelerPeerServiceServicer_to_server, ForRegulator(inbox, decider))
    with node.running(inbox.store):
        yield node.runner.drain
