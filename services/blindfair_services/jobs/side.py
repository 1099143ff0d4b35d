"""One party's side of a kind of job."""

from abc import ABC, abstractmethod
from typing import ClassVar

from blindfair.errors import InputError
from blindfair.v1.job_pb2 import JobResult
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.jobs.kind import JobKind, Write


class Side(ABC):
    kind: ClassVar[JobKind]

    def admit(self, request: StartJobRequest) -> Write | None:
        """Refuse a bad request before it is queued. Only the starting side overrides this."""
        raise InputError(f"Only the {self.kind.started_by} starts this kind of job.")

    @abstractmethod
    def play(self, attempt: Attempt) -> None:
        """Take one attempt through its four rounds."""

    def take_result(self, attempt: Attempt, result: JobResult) -> None:
        """Store what the other party disclosed, whether just now or as a replay."""
        attempt.finish(result)
