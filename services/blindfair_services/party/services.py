"""The gRPC services that both parties offer."""

from collections.abc import Callable, Iterator

from grpc import ServicerContext as Context

from blindfair.errors import InputError
from blindfair.v1 import (
    coordinator_pb2,
    coordinator_pb2_grpc,
    operator_pb2_grpc,
    peer_pb2,
    peer_pb2_grpc,
)
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.daemon import memory
from blindfair_services.daemon.guard import caller
from blindfair_services.daemon.server import Port
from blindfair_services.party import matching, tables, uploads
from blindfair_services.party.codes import CancelledError
from blindfair_services.party.cohorts import StoredCohort
from blindfair_services.party.node import Node
from blindfair_services.party.runner import STARTED_BY


def add_to(port: Port, node: Node, start_job: Callable[[pb.StartJobRequest], None]) -> None:
    port.add(operator_pb2_grpc.add_OperatorServiceServicer_to_server, Operator(node, start_job))
    port.add(peer_pb2_grpc.add_PeerServiceServicer_to_server, Peer(node))
    port.add(coordinator_pb2_grpc.add_RoundServiceServicer_to_server, Rounds(node))


class Operator(operator_pb2_grpc.OperatorServiceServicer):
    def __init__(self, node: Node, start_job: Callable[[pb.StartJobRequest], None]) -> None:
        self._node, self._start_job = node, start_job

    def ListCohorts(
        self, request: pb.ListCohortsRequest, context: Context
    ) -> pb.ListCohortsResponse:
        cohorts = self._node.cohorts
        chosen = [cohorts.named(request.name)] if request.name else list(cohorts)
        return pb.ListCohortsResponse(cohorts=map(self._describe, chosen))

    @memory.released_after()
    def LoadTable(
        self, request_iterator: Iterator[pb.LoadTableRequest], context: Context
    ) -> pb.LoadTableResponse:
        node = self._node
        header = next(request_iterator, pb.LoadTableRequest()).header
        cohort = node.cohorts.named(header.cohort).require_open()
        purpose = uploads.PURPOSES.get(header.kind)
        if purpose is None or (purpose == "certification") != (node.party == "regulator"):
            raise InputError(
                "The regulator loads features to certify on. "
                "The modeler loads training data, decisions or scores."
            )
        if purpose not in cohort.terms.purposes:
            raise InputError(f"Cohort {header.cohort} is not for {purpose}. Use one that is.")
        if purpose == "certification":
            header.name = tables.CERTIFICATION
        parts = (request.part for request in request_iterator)
        upload, subjects = uploads.store(node.database, cohort, header, parts)
        with node.database.write() as db:
            uploads.publish(db, cohort.require_open().id, header, upload)
            details = {"cohort": header.cohort, "table": header.name, "rows": header.rows}
            node.log.add(db, caller.get(), "load table", **details)
        node.catch_up()
        places = matching.find(subjects, node.shares.load(cohort, purpose).subjects)
        return pb.LoadTableResponse(rows=header.rows, unmatched=int((places < 0).sum()))

    def DeleteTable(
        self, request: pb.DeleteTableRequest, context: Context
    ) -> pb.DeleteTableResponse:
        node, cohort = self._node, self._node.cohorts.named(request.cohort)
        with node.database.write() as db:
            if not uploads.delete(db, cohort.id, request.name):
                raise InputError("The cohort has no such table. See `blindfair cohort show`.")
            node.log.add(
                db, caller.get(), "delete table", cohort=request.cohort, table=request.name
            )
        return pb.DeleteTableResponse()

    def StartJob(self, request: pb.StartJobRequest, context: Context) -> pb.StartJobResponse:
        if STARTED_BY.get(request.spec.WhichOneof("kind") or "") != self._node.party:
            raise InputError(
                "The modeler starts training and certification; the regulator, audits."
            )
        self._start_job(request)
        return pb.StartJobResponse()

    def FollowJob(
        self, request: pb.FollowJobRequest, context: Context
    ) -> Iterator[pb.FollowJobResponse]:
        for status in self._node.book.follow(request.job, context.is_active):
            yield pb.FollowJobResponse(status=status)

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        return pb.ListJobsResponse(jobs=self._node.book.latest(min(request.limit or 100, 10_000)))

    def CancelJob(self, request: pb.CancelJobRequest, context: Context) -> pb.CancelJobResponse:
        self._node.runner.cancel(request.job, CancelledError(f"{caller.get()} cancelled the job."))
        return pb.CancelJobResponse()

    def RetryJob(self, request: pb.RetryJobRequest, context: Context) -> pb.RetryJobResponse:
        self._node.runner.retry(request.job, caller.get())
        return pb.RetryJobResponse()

    def ListCertificates(
        self, request: pb.ListCertificatesRequest, context: Context
    ) -> Iterator[pb.ListCertificatesResponse]:
        for document in self._node.certificates.documents():
            yield pb.ListCertificatesResponse(certificate_json=document)

    def ReadLog(self, request: pb.ReadLogRequest, context: Context) -> Iterator[pb.ReadLogResponse]:
        self._node.log.flush()
        return self._node.log.read()

    def _describe(self, cohort: StoredCohort) -> pb.CohortStatus:
        return pb.CohortStatus(
            proposal_json=cohort.proposal.to_json(),
            state=cohort.state,
            submissions=self._node.shares.count(cohort.id),
            ledger=self._node.ledger.entries(cohort.id),
            tables=tables.sizes(self._node.database, cohort.id),
        )


class Peer(peer_pb2_grpc.PeerServiceServicer):
    def __init__(self, node: Node) -> None:
        self._node = node

    def Link(
        self, request_iterator: Iterator[peer_pb2.LinkRequest], context: Context
    ) -> Iterator[peer_pb2.LinkResponse]:
        return self._node.runner.answer(request_iterator, context)

    def Recall(
        self, request: peer_pb2.RecallRequest, context: Context
    ) -> Iterator[peer_pb2.RecallResponse]:
        node = self._node
        for cohort in list(node.cohorts):
            if cohort.state != "expired":
                if node.party == "regulator":
                    proposal = peer_pb2.Delivery(proposal_json=cohort.proposal.to_json())
                    yield peer_pb2.RecallResponse(deliveries=[proposal])
                yield peer_pb2.RecallResponse(
                    cohort=cohort.id, ledger=node.ledger.entries(cohort.id)
                )
                for updates in node.shares.withdrawals(cohort.id):
                    deliveries = [peer_pb2.Delivery(share=update) for update in updates]
                    yield peer_pb2.RecallResponse(deliveries=deliveries)
        for document in node.certificates.documents():
            yield peer_pb2.RecallResponse(deliveries=[peer_pb2.Delivery(certificate_json=document)])


class Rounds(coordinator_pb2_grpc.RoundServiceServicer):
    def __init__(self, node: Node) -> None:
        self._node = node

    def Step(
        self, request: coordinator_pb2.StepRequest, context: Context
    ) -> coordinator_pb2.StepResponse:
        self._node.runner.step(request.job, request.round)
        return coordinator_pb2.StepResponse()
