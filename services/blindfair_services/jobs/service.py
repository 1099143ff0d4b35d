"""The calls on jobs: an operator's, the other party's and the coordinator's."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.v1 import coordinator_pb2, peer_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.runner import Runner
from blindfair_services.runtime.codes import CancelledError
from blindfair_services.runtime.guard import caller


def listed_jobs(request: pb.ListJobsRequest) -> int:
    return min(request.limit or 100, 10_000)


@dataclass
class JobService:
    history: JobHistory
    runner: Runner

    def StartJob(self, request: pb.StartJobRequest, context: Context) -> pb.StartJobResponse:
        self.runner.start(request, caller.get())
        return pb.StartJobResponse()

    def FollowJob(
        self, request: pb.FollowJobRequest, context: Context
    ) -> Iterator[pb.FollowJobResponse]:
        for status in self.history.follow(request.job, context.is_active):
            yield pb.FollowJobResponse(status=status)

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        return pb.ListJobsResponse(jobs=self.history.latest(listed_jobs(request)))

    def CancelJob(self, request: pb.CancelJobRequest, context: Context) -> pb.CancelJobResponse:
        self.runner.cancel(request.job, CancelledError(f"{caller.get()} cancelled the job."))
        return pb.CancelJobResponse()

    def RetryJob(self, request: pb.RetryJobRequest, context: Context) -> pb.RetryJobResponse:
        self.runner.retry(request.job, caller.get())
        return pb.RetryJobResponse()

    def Link(
        self, request_iterator: Iterator[peer_pb2.LinkRequest], context: Context
    ) -> Iterator[peer_pb2.LinkResponse]:
        return self.runner.answer(request_iterator, context)

    def GetResult(
        self, request: peer_pb2.GetResultRequest, context: Context
    ) -> peer_pb2.GetResultResponse:
        return self.runner.result(request.job)

    def Step(
        self, request: coordinator_pb2.StepRequest, context: Context
    ) -> coordinator_pb2.StepResponse:
        self.runner.step(request.job, request.round)
        return coordinator_pb2.StepResponse()
