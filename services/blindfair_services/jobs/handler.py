"""One party's side of a kind of job."""

from abc import ABC, abstractmethod
from typing import ClassVar

from blindfair.errors import CheckFailedError, InputError
from blindfair.v1.job_pb2 import JobResult, JobSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.jobs.kind import JobKind, Write


class JobHandler(ABC):
    kind: ClassVar[JobKind]

    def admit(self, request: StartJobRequest) -> Write | None:
        """Refuse a bad request before it is queued. Only the starting side overrides this."""
        raise InputError(f"Only the {self.kind.started_by} starts this kind of job.")

    @abstractmethod
    def play(self, attempt: Attempt) -> None:
        """Take one attempt through its four rounds."""

    def await_result(self, attempt: Attempt, kept: bytes = b"", also: Write | None = None) -> None:
        """The commit round of the side that does not compute the result.

        `kept` is stored for `accept_result`, in one transaction with whatever `also` writes.
        """
        attempt.finish(self.accept_result(attempt.spec, kept, attempt.await_result(kept, also)))

    def accept_result(self, spec: JobSpec, kept: bytes, disclosed: JobResult) -> JobResult:
        """Check what the other party disclosed, and give our own result.

        It may come long after the run, and after a restart.
        """
        raise CheckFailedError("message")
