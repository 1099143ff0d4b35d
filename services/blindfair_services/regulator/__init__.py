"""The regulator's daemon."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from blindfair.certificate import Certificate
from blindfair.v1 import operator_pb2, operator_pb2_grpc, peer_pb2, peer_pb2_grpc, public_pb2_grpc
from blindfair_services.daemon.guard import caller
from blindfair_services.daemon.server import Daemon
from blindfair_services.party import plans
from blindfair_services.party import services as party_services
from blindfair_services.party.node import Node
from blindfair_services.party.runner import Sides
from blindfair_services.regulator.intake import Intake
from blindfair_services.regulator.jobs import Jobs
from blindfair_services.regulator.outbox import Outbox
from blindfair_services.regulator.registry import Registry
from blindfair_services.regulator.services import ForModeler, Public, Regulator


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    public, private = daemon.public, daemon.private
    address = daemon.settings.public_address or f"localhost:{public.number}"
    node = Node(daemon)
    outbox = Outbox(node)
    intake, registry = Intake(node, outbox), Registry(node, outbox)
    jobs = Jobs(node, outbox, registry)
    node.runner.sides = Sides({"train": jobs.train, "certify": jobs.certify, "audit": jobs.audit})

    def start_audit(request: operator_pb2.StartJobRequest) -> None:
        cohort = node.open_cohort(request.spec.cohort)
        plans.audit(cohort.terms, request.spec.audit)
        node.runner.start(request.job, request.spec, caller.get())

    def recall(deliveries: Sequence[peer_pb2.Delivery]) -> None:
        """The modeler may cheat, so only what we once signed ourselves is taken back."""
        with node.database.write() as db:
            for delivery in deliveries:
                if delivery.HasField("share"):
                    intake.recall_withdrawal(db, delivery.share)
                else:
                    registry.recall(db, Certificate.from_json(delivery.certificate_json))
        node.janitor.chore.wake()
        outbox.chore.wake()

    party_services.add_to(private, node, start_audit)
    operator = Regulator(node, outbox, registry, address)
    private.add(operator_pb2_grpc.add_RegulatorServiceServicer_to_server, operator)
    private.add(peer_pb2_grpc.add_RegulatorPeerServiceServicer_to_server, ForModeler(node, outbox))
    public.add(public_pb2_grpc.add_PublicServiceServicer_to_server, Public(node, intake))
    with node.running(recall), outbox.chore:
        yield node.runner.drain
