"""A job as its operator sees it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib import import_module
from typing import Any, ClassVar, Self

from blindfair import errors
from blindfair.rpc.connection import Connection
from blindfair.v1 import job_pb2, operator_pb2
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub

Progress = Callable[["Job"], None]
_MODULES = {
    "train": "training",
    "certify": "certification",
    "audit": "audits",
    "monitor": "monitoring",
}


class Job:
    """A training, a certification or an audit. Reading one of its results waits for it."""

    _KINDS: ClassVar[dict[str, type["Job"]]] = {}

    def __init_subclass__(cls, kind: str) -> None:
        Job._KINDS[kind] = cls

    @staticmethod
    def of(connection: Connection, status: job_pb2.JobStatus) -> "Job":
        """Internal: the job of the class that fits the status's kind."""
        if module := _MODULES.get(status.kind):  # a plain `Operator` has imported none of them
            import_module(f"blindfair.operators.{module}")
        return Job._KINDS.get(status.kind, Job)(connection, status)

    def __init__(
        self, connection: Connection, status: job_pb2.JobStatus, requested: float | None = None
    ) -> None:
        self._connection, self._status = connection, status
        self._requested = requested
        self._first_progress: tuple[float, float] | None = None  # when we saw it, and how much
        self.seconds: float | None = None  # from request to result, if this client asked for it

    @property
    def id(self) -> str:
        return self._status.id

    @property
    def kind(self) -> str:
        return self._status.kind

    @property
    def cohort(self) -> str:
        return self._status.cohort

    @property
    def modeler(self) -> str | None:
        """The key of its modeler, at the regulator and the coordinator."""
        return self._status.modeler or None

    @property
    def state(self) -> str:
        """The state as last seen: "queued", "running", "done", "failed" or "cancelled"."""
        return self._status.state

    @property
    def round(self) -> str | None:
        name = job_pb2.Round.Name(self._status.round).removeprefix("ROUND_").lower()
        return name if self._status.round else None

    @property
    def progress(self) -> float:
        return self._status.progress

    @property
    def seconds_left(self) -> float | None:
        """At the speed seen since this client began to wait. None until that is known."""
        if self._first_progress is None or self.state != "running":
            return None
        since, first = self._first_progress
        if self.progress <= first:
            return None
        return (time.perf_counter() - since) * (1 - self.progress) / (self.progress - first)

    @property
    def created(self) -> datetime:
        return self._status.created.ToDatetime(UTC)

    @property
    def error(self) -> str | None:
        return self._status.error or None

    @property
    def people(self) -> int:
        return self._result.people

    @property
    def unmatched(self) -> int:
        """Rows of the table that match no submission for this purpose."""
        return self._result.unmatched

    @property
    def over_budget(self) -> int:
        """People who were left out because they have too little budget, or no attempt, left."""
        return self._result.over_budget

    @property
    def bytes(self) -> int:
        """The traffic between the two parties, in both directions."""
        return self._result.bytes

    def wait(self, progress: Progress | None = None) -> Self:
        """Wait for the job to end. Raise its error if it fails or is cancelled.

        Args:
            progress: Called with the job at each update, while the call waits.

        Returns:
            This job.
        """
        if not self._status.HasField("result"):
            self._follow(progress)
        if self.state != "done":
            raise errors.named(self._status.error_type, self._status.error)
        if self._requested and self.seconds is None:
            self.seconds = time.perf_counter() - self._requested
        return self

    def cancel(self) -> Self:
        """Stop the job, and wait until it has ended. What it has spent stays spent.

        Returns:
            This job.
        """
        with self._connection.call(OperatorServiceStub) as operator:
            operator.CancelJob(
                operator_pb2.CancelJobRequest(job=self.id, modeler=self._status.modeler)
            )
        self._follow(None)
        return self

    def retry(self) -> Self:
        """Replay the result if a party has stored one. Otherwise run again.

        That is paid for again, unless the job stopped before anything could be read from it.

        Returns:
            This job, without waiting for it.
        """
        with self._connection.call(OperatorServiceStub) as operator:
            operator.RetryJob(
                operator_pb2.RetryJobRequest(job=self.id, modeler=self._status.modeler)
            )
        return self

    def summary(self) -> dict[str, Any]:
        """Describe the job as it was last seen.

        Returns:
            Its state and, once it has a result, its figures, as values for JSON.
        """
        names = ["id", "modeler", "kind", "cohort", "state", "round", "progress", "error"]
        if self._status.HasField("result"):
            names += ["people", "unmatched", "over_budget", "bytes", "seconds"]
        return {name: getattr(self, name) for name in names} | {"created": self.created.isoformat()}

    @property
    def _result(self) -> job_pb2.JobResult:
        return self.wait()._status.result

    def _follow(self, progress: Progress | None) -> None:
        with self._connection.call(OperatorServiceStub) as operator:
            for update in operator.FollowJob(
                operator_pb2.FollowJobRequest(job=self.id, modeler=self._status.modeler)
            ):
                self._status = update.status
                if not self.progress:
                    self._first_progress = None
                elif self._first_progress is None:
                    self._first_progress = time.perf_counter(), self.progress
                if progress:
                    progress(self)
