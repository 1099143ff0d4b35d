"""What the operators of both parties can do."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator
from datetime import UTC
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from grpc_health.v1 import health_pb2, health_pb2_grpc

from blindfair import files
from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError, UnavailableError
from blindfair.operators import credentials
from blindfair.operators.job import Job, Progress
from blindfair.operators.views import CohortStatus, Event
from blindfair.record import now
from blindfair.v1 import coordinator_pb2, job_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.coordinator_pb2_grpc import CoordinatorServiceStub
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub

if TYPE_CHECKING:
    from blindfair.operators.upload import Upload


Table = Any  # a file's path, a polars or pandas frame, a mapping of columns or a list of rows
Kind = TypeVar("Kind", bound=Job)
# What a party can suspend, and the command that lists it.
SUSPENDABLE = {"cohorts": "blindfair cohort list", "challenges": "blindfair challenges list"}


class Operator:
    """A client of one's own daemon. Close it by using it in a `with` block.

    Args:
        home: The party's folder, or an operator's credential file.
        address: The daemon's host:port. By default it is the one that `home` records.
    """

    _PARTY: ClassVar[str | None] = None

    def __init__(self, home: files.PathLike, address: str | None = None) -> None:
        self.connection = credentials.connect(home, address)
        self.party, self.root = self.connection.party, self.connection.root
        if self._PARTY not in (None, self.party):
            raise InputError(
                f"This is the {self._PARTY}'s step, and {home} holds a certificate for the wrong "
                f"role: the {self.party}'s operator."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def check_health(self) -> None:
        """Raise `UnavailableError` unless the daemon answers and can write to its database."""
        if not self._is_serving(""):
            raise UnavailableError(
                f"The {self.party} is shutting down, or cannot write to its database. See its log."
            )

    def suspended(self) -> list[str]:
        """Ask what waits for this party's operator to resume it.

        Returns:
            Any of "cohorts" and "challenges".
        """
        if self.party == "coordinator":
            return []
        return [what for what in SUSPENDABLE if not self._is_serving(f"suspensions.{what}")]

    def cohorts(self, *, modeler: str = "") -> list[CohortStatus]:
        """List the cohorts.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            The status of each one that this party knows.
        """
        return self._cohorts("", modeler)

    def cohort(self, name: str) -> CohortStatus:
        """Look up one cohort.

        Args:
            name: The cohort's name.

        Returns:
            Its terms, submissions, tables and privacy ledger.
        """
        if not name:
            raise InputError("Name a cohort. See `blindfair cohort list`.")
        return self._cohorts(name)[0]

    def resume(self, cohort: str) -> CohortStatus:
        """Lift this party's suspension. Read its reason first: the other party may have cheated.

        Args:
            cohort: The cohort's name.

        Returns:
            The cohort's status afterwards.
        """
        with self.connection.call(OperatorServiceStub) as operator:
            operator.ResumeCohort(pb.ResumeCohortRequest(name=cohort))
        return self.cohort(cohort)

    def unload(self, cohort: str, table: str) -> None:
        """Delete a table. Without its table "certification", a regulator certifies nothing.

        Args:
            cohort: The cohort's name.
            table: The name under which the table was loaded.
        """
        with self.connection.call(OperatorServiceStub) as operator:
            operator.DeleteTable(pb.DeleteTableRequest(cohort=cohort, name=table))

    def jobs(self, limit: int = 100, *, modeler: str = "") -> list[Job]:
        """List the jobs. The coordinator knows only each one's id, modeler, kind and state.

        Args:
            limit: The most to list.
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            The jobs, the latest first.
        """
        if self.party == "coordinator":
            with self.connection.call(CoordinatorServiceStub) as coordinator:
                runs = coordinator.ListRuns(coordinator_pb2.ListRunsRequest(modeler=modeler)).jobs
            return [Job.of(self.connection, status) for status in runs[:limit]]
        with self.connection.call(OperatorServiceStub) as operator:
            listed = operator.ListJobs(pb.ListJobsRequest(limit=limit, modeler=self._key(modeler)))
        return [Job.of(self.connection, status) for status in listed.jobs]

    def job(self, id: str, *, modeler: str = "") -> Job:
        """Look up one job.

        Args:
            id: The job's id.
            modeler: At the regulator, the key of its modeler, if several have a job with this id.

        Returns:
            The job as it stands now. It may still be running.
        """
        with self.connection.call(OperatorServiceStub) as operator:
            updates = operator.FollowJob(pb.FollowJobRequest(job=id, modeler=self._key(modeler)))
            status = next(updates).status
            updates.cancel()
        return Job.of(self.connection, status)

    def certificates(self, *, modeler: str = "") -> list[Certificate]:
        """List the certificates.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            Every one that was issued, as it stands now, the oldest first.
        """
        with self.connection.call(OperatorServiceStub) as operator:
            listed = operator.ListCertificates(
                pb.ListCertificatesRequest(modeler=self._key(modeler))
            )
            found = [Certificate.from_json(item.certificate_json) for item in listed]
        return sorted(found, key=lambda certificate: certificate.valid_from)

    def log(self, *, modeler: str = "") -> Iterator[Event]:
        """Read this party's record of who did what.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            The events, one at a time.
        """
        with self.connection.call(OperatorServiceStub) as operator:
            for event in operator.ReadLog(pb.ReadLogRequest(modeler=self._key(modeler))):
                at, details = event.at.ToDatetime(UTC), dict(sorted(event.details.items()))
                yield Event(
                    at=at,
                    actor=event.actor,
                    action=event.action,
                    details=details,
                    modeler=event.modeler or None,
                )

    def _key(self, modeler: str) -> str:
        if modeler and self.party == "modeler":
            raise InputError("Only the regulator has several modelers. Leave out --modeler.")
        return modeler

    def _is_serving(self, service: str) -> bool:
        with self.connection.call(health_pb2_grpc.HealthStub) as health:
            check = health.Check  # type: ignore[attr-defined]
            status = check(health_pb2.HealthCheckRequest(service=service), timeout=5).status
        return bool(status == health_pb2.HealthCheckResponse.SERVING)

    def _cohorts(self, name: str, modeler: str = "") -> list[CohortStatus]:
        with self.connection.call(OperatorServiceStub) as operator:
            listed = operator.ListCohorts(
                pb.ListCohortsRequest(name=name, modeler=self._key(modeler))
            )
        return [CohortStatus.of(status) for status in listed.cohorts]

    def _upload(self, cohort: str, table: Table, id: str) -> Upload:
        from blindfair import tables  # noqa: PLC0415
        from blindfair.operators.upload import Upload  # noqa: PLC0415

        return Upload(self.cohort(cohort), tables.read_table(table, id=id), id)

    def _run(
        self, kind: type[Kind], request: pb.StartJobRequest, wait: bool, progress: Progress | None
    ) -> Kind:
        requested, spec = time.perf_counter(), request.spec
        request.job = request.job or uuid.uuid4().hex[:16]
        with self.connection.call(OperatorServiceStub) as operator:
            started = operator.StartJob(request)
        status = job_pb2.JobStatus(
            id=request.job,
            kind=spec.WhichOneof("kind") or "",
            cohort=spec.cohort,
            state="queued",
            modeler=started.modeler,
        )
        status.created.FromDatetime(now())
        job = kind(self.connection, status, requested)
        return job.wait(progress) if wait else job
