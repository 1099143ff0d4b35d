"""The gRPC services that both parties offer."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.v1 import (
    coordinator_pb2,
    coordinator_pb2_grpc,
    operator_pb2_grpc,
    peer_pb2,
    peer_pb2_grpc,
)
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import tables
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.runner import Runner
from blindfair_services.runtime.codes import CancelledError
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class OperatorService(operator_pb2_grpc.OperatorServiceServicer):
    database: Database
    cohorts: Cohorts
    shares: Shares
    ledger: Ledger
    suspensions: Suspensions
    certificates: Certificates
    history: JobHistory
    runner: Runner
    loader: TableLoader
    log: Log

    def ListCohorts(
        self, request: pb.ListCohortsRequest, context: Context
    ) -> pb.ListCohortsResponse:
        cohorts = self.cohorts
        chosen = [cohorts.named(request.name)] if request.name else list(cohorts)
        return pb.ListCohortsResponse(cohorts=map(self._describe, chosen))

    def ResumeCohort(
        self, request: pb.ResumeCohortRequest, context: Context
    ) -> pb.ResumeCohortResponse:
        self.suspensions.resume(self.cohorts.named(request.name).terms.name, caller.get())
        return pb.ResumeCohortResponse()

    def LoadTable(
        self, request_iterator: Iterator[pb.LoadTableRequest], context: Context
    ) -> pb.LoadTableResponse:
        return self.loader.load(request_iterator)

    def DeleteTable(
        self, request: pb.DeleteTableRequest, context: Context
    ) -> pb.DeleteTableResponse:
        self.loader.delete(request)
        return pb.DeleteTableResponse()

    def StartJob(self, request: pb.StartJobRequest, context: Context) -> pb.StartJobResponse:
        self.runner.start(request, caller.get())
        return pb.StartJobResponse()

    def FollowJob(
        self, request: pb.FollowJobRequest, context: Context
    ) -> Iterator[pb.FollowJobResponse]:
        for status in self.history.follow(request.job, context.is_active):
            yield pb.FollowJobResponse(status=status)

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        return pb.ListJobsResponse(jobs=self.history.latest(min(request.limit or 100, 10_000)))

    def CancelJob(self, request: pb.CancelJobRequest, context: Context) -> pb.CancelJobResponse:
        self.runner.cancel(request.job, CancelledError(f"{caller.get()} cancelled the job."))
        return pb.CancelJobResponse()

    def RetryJob(self, request: pb.RetryJobRequest, context: Context) -> pb.RetryJobResponse:
        self.runner.retry(request.job, caller.get())
        return pb.RetryJobResponse()

    def ListCertificates(
        self, request: pb.ListCertificatesRequest, context: Context
    ) -> Iterator[pb.ListCertificatesResponse]:
        for document in self.certificates.documents():
            yield pb.ListCertificatesResponse(certificate_json=document)

    def ReadLog(self, request: pb.ReadLogRequest, context: Context) -> Iterator[pb.ReadLogResponse]:
        return self.log.read()

    def _describe(self, cohort: StoredCohort) -> pb.CohortStatus:
        suspension = self.suspensions.reason(cohort.terms.name) if cohort.state == "open" else None
        return pb.CohortStatus(
            proposal_json=cohort.proposal.to_json(),
            state="suspended" if suspension else cohort.state,
            suspension=suspension or "",
            submissions=self.shares.count(cohort.id),
            ledger=self.ledger.entries(cohort.id),
            tables=tables.sizes(self.database, cohort.id),
        )


@dataclass
class PeerService(peer_pb2_grpc.PeerServiceServicer):
    identity: Identity
    cohorts: Cohorts
    shares: Shares
    ledger: Ledger
    certificates: Certificates
    runner: Runner

    def Link(
        self, request_iterator: Iterator[peer_pb2.LinkRequest], context: Context
    ) -> Iterator[peer_pb2.LinkResponse]:
        return self.runner.answer(request_iterator, context)

    def GetResult(
        self, request: peer_pb2.GetResultRequest, context: Context
    ) -> peer_pb2.GetResultResponse:
        return self.runner.result(request.job)

    def Recall(
        self, request: peer_pb2.RecallRequest, context: Context
    ) -> Iterator[peer_pb2.RecallResponse]:
        is_regulator = self.identity.party == "regulator"
        for cohort in list(self.cohorts):
            if cohort.state != "expired":
                if cohort.state == "open" or (is_regulator and cohort.state == "lost"):
                    signed = peer_pb2.Delivery(cohort_json=cohort.countersigned)
                    yield peer_pb2.RecallResponse(deliveries=[signed])
                elif is_regulator:
                    proposal = peer_pb2.Delivery(proposal_json=cohort.proposal.to_json())
                    yield peer_pb2.RecallResponse(deliveries=[proposal])
                yield peer_pb2.RecallResponse(
                    cohort=cohort.id, ledger=self.ledger.entries(cohort.id)
                )
                for updates in self.shares.withdrawals(cohort.id):
                    deliveries = [peer_pb2.Delivery(share=update) for update in updates]
                    yield peer_pb2.RecallResponse(deliveries=deliveries)
        for document in self.certificates.documents():
            yield peer_pb2.RecallResponse(deliveries=[peer_pb2.Delivery(certificate_json=document)])


@dataclass
class RoundService(coordinator_pb2_grpc.RoundServiceServicer):
    runner: Runner

    def Step(
        self, request: coordinator_pb2.StepRequest, context: Context
    ) -> coordinator_pb2.StepResponse:
        self.runner.step(request.job, request.round)
        return coordinator_pb2.StepResponse()
