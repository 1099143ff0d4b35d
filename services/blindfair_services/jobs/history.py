"""The state of every job. Jobs that have not ended are followed in memory."""

import threading
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from blindfair.errors import BlindfairError, InputError, JobError, family
from blindfair.record import now
from blindfair.rpc.jobs import ENDED
from blindfair.v1.job_pb2 import ROUND_COMMIT, JobResult, JobSpec, JobStatus
from blindfair_services.jobs.kind import Write
from blindfair_services.runtime import clock, telemetry
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.codes import CancelledError
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import jobs, modelers

_UPDATE_SECONDS = 0.1


class JobHistory:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log, self.modeler = database, log, log.modeler
        self._ours = jobs.c.modeler == log.modeler  # each modeler chooses its own jobs' ids
        self._ended = threading.Condition()
        self._live: dict[str, JobStatus] = {}  # also those whose end could not be stored
        with database.read() as db:
            cut_short = db.scalars(sa.select(jobs.c.status).where(self._ours, ~jobs.c.ended)).all()
        for status in cut_short:
            stopped = JobError("The daemon stopped before the job ended. Retry the job.")
            self.fail(JobStatus.FromString(status), stopped)

    def open(
        self,
        job: str,
        spec: JobSpec,
        actor: Caller,
        also: Write | None = None,
    ) -> JobStatus:
        """Record a new attempt as queued."""
        created = clock.stamp()
        status = JobStatus(
            id=job,
            kind=spec.WhichOneof("kind") or "",
            cohort=spec.cohort,
            state="queued",
            created=clock.timestamp(created),
        )
        row = {"id": job, "created": created, "spec": spec.SerializeToString(), "result": None}
        with self._database.write() as db:
            if also:
                also(db)
            stored = {"modeler": self.modeler, "ended": False, "status": status.SerializeToString()}
            db.execute(self._database.upsert(jobs), row | stored)
            self._log.add(db, actor, f"start {status.kind}", job=job, cohort=spec.cohort)
        self._live[job] = status
        return status

    def succeed(
        self, status: JobStatus, result: JobResult, released: str, also: Write | None
    ) -> None:
        """Record a job's result, even if it had failed and the result has come after all."""
        status.error = status.error_type = ""
        end = JobStatus(state="done", round=ROUND_COMMIT, progress=1)
        with self._database.write() as db:
            if also:
                also(db)
            self._store(db, status, end, result)
            details = {"job": status.id, "cohort": status.cohort, "people": result.people}
            self._log.add(db, DAEMON, f"finish {status.kind}", **details, released=released)
        self._announce(status, end, stored=True)

    def fail(self, status: JobStatus, error: BlindfairError) -> None:
        if status.state in ENDED:
            return
        state = "cancelled" if isinstance(error, CancelledError) else "failed"
        end = JobStatus(state=state, error=str(error), error_type=family(error).__name__)
        try:
            with self._database.write() as db:
                self._store(db, status, end, None)
                self._log.add(db, DAEMON, f"{state} {status.kind}", job=status.id, reason=error)
        except BlindfairError:
            self._announce(status, end, stored=False)
        else:
            self._announce(status, end, stored=True)

    def spec(self, job: str) -> JobSpec | None:
        with self._database.read() as db:
            stored = db.scalar(sa.select(jobs.c.spec).where(self._ours, jobs.c.id == job))
        return None if stored is None else JobSpec.FromString(stored)

    def status(self, job: str) -> JobStatus:
        """The job's status, with its result if there is one."""
        if live := self._live.get(job):
            return JobStatus.FromString(live.SerializeToString())
        with self._database.read() as db:
            row = db.execute(
                sa.select(jobs.c.status, jobs.c.result).where(self._ours, jobs.c.id == job)
            ).first()
        if row is None:
            raise InputError(f"There is no job {job[:64]!r}. See `blindfair jobs`.")
        status = JobStatus.FromString(row.status)
        if row.result is not None:
            status.result.ParseFromString(row.result)
        return status

    def latest(self, limit: int) -> list[JobStatus]:
        query = (
            sa.select(jobs.c.id, jobs.c.status)
            .where(self._ours)
            .order_by(jobs.c.created.desc())
            .limit(limit)
        )
        with self._database.read() as db:
            rows = db.execute(query).all()
        return [self._live.get(job) or JobStatus.FromString(status) for job, status in rows]

    def follow(self, job: str, wanted: Callable[[], bool]) -> Iterator[JobStatus]:
        """Progress a few times a second, and the end at once."""
        last = None
        while wanted():
            if (status := self.status(job)) != last:
                yield status
            if status.state in ENDED:
                return
            last = status
            with self._ended:
                self._ended.wait_for(lambda: job not in self._live, _UPDATE_SECONDS)

    def _store(
        self, db: sa.Connection, status: JobStatus, end: JobStatus, result: JobResult | None
    ) -> None:
        merged = status.SerializeToString() + end.SerializeToString()  # later fields win
        stored = None if result is None else result.SerializeToString()
        change = sa.update(jobs).where(self._ours, jobs.c.id == status.id)
        db.execute(change.values(ended=True, status=merged, result=stored))

    def _announce(self, status: JobStatus, end: JobStatus, *, stored: bool) -> None:
        with self._ended:
            if stored:
                self._live.pop(status.id, None)
            status.MergeFrom(end)
            self._ended.notify_all()
        seconds = (clock.micros(now()) - status.created.ToMicroseconds()) / 1e6
        telemetry.JOBS.labels(status.kind, status.state, self.modeler).observe(seconds)
        telemetry.log.info(
            "job ended", job=status.id, kind=status.kind, state=status.state, modeler=self.modeler
        )


def modelers_with_job(database: Database, job: str) -> list[str]:
    # By the list of modelers, so that the search can use the table's key.
    known = jobs.c.modeler.in_(sa.select(modelers.c.key))
    with database.read() as db:
        return list(db.scalars(sa.select(jobs.c.modeler).where(known, jobs.c.id == job)))
