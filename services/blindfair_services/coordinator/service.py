"""The coordinator steps both parties through a job's rounds. It holds no secret of theirs.

A job that has been paid for goes on without it. So if the coordinator stops during a job, it does
not know how that ended.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.errors import InputError, UnavailableError
from blindfair.rpc.connection import Connection
from blindfair.rpc.jobs import JOB_ID, KINDS
from blindfair.v1 import coordinator_pb2 as pb
from blindfair.v1 import coordinator_pb2_grpc, job_pb2
from blindfair_services.coordinator.modelers import Modelers
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import TooFastError, caller
from blindfair_services.runtime.rations import CALLS_AT_ONCE

ROUNDS = (job_pb2.ROUND_AGREE, job_pb2.ROUND_RESERVE, job_pb2.ROUND_COMPUTE, job_pb2.ROUND_COMMIT)

metadata = sa.MetaData()
schema.modelers.to_metadata(metadata)
runs = sa.Table(
    "runs",
    metadata,
    schema.modeler_column(primary_key=True),
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)


class Steppers:
    """One modeler's threads. Steps never queue, or one that ends none could fill our memory."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(CALLS_AT_ONCE)
        self._free = threading.Semaphore(CALLS_AT_ONCE)

    def submit(self, party: Connection, request: pb.StepRequest) -> Future[None]:
        if not self._free.acquire(blocking=False):
            raise TooFastError("Too many of this modeler's rounds have not ended. Retry the job.")
        step = self._pool.submit(_step, party, request)
        step.add_done_callback(lambda _: self._free.release())
        return step


class Coordinator(coordinator_pb2_grpc.CoordinatorServiceServicer):
    def __init__(self, database: Database, regulator: Connection, modelers: Modelers) -> None:
        self._database, self._regulator, self._modelers = database, regulator, modelers
        self._upsert = database.upsert(runs)
        with database.write() as db:
            db.execute(sa.update(runs).where(runs.c.state == "running").values(state="unknown"))
        # By modeler, or one that never ends a round could hold every thread.
        self._steppers: dict[str, Steppers] = defaultdict(Steppers)
        self._changed = threading.Condition()
        self._running, self._stopping, self._stopped = 0, False, False

    def drain(self, seconds: float) -> None:
        """Take no more jobs, and give the running ones this long before the daemon stops."""
        with self._changed:
            self._stopping = True
            self._changed.wait_for(lambda: not self._running, seconds)
            self._stopped = True

    def RunJob(self, request: pb.RunJobRequest, context: Context) -> Iterator[pb.RunJobResponse]:
        if not JOB_ID.fullmatch(request.job) or request.kind not in KINDS:
            raise InputError("That is not a job's id and kind.")
        with self._changed:
            if self._stopping:
                raise UnavailableError(
                    "The coordinator is shutting down. Retry the job when it is back."
                )
            self._running += 1
        try:
            yield from self._run(request, caller.get().modeler or request.modeler)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _run(self, request: pb.RunJobRequest, modeler: str) -> Iterator[pb.RunJobResponse]:
        parties = [self._modelers.connection(modeler), self._regulator]
        steppers = self._steppers[modeler]
        run = {
            "modeler": modeler,
            "job": request.job,
            "kind": request.kind,
            "created": clock.stamp(),
        }
        state = "failed"
        try:
            for round_ in ROUNDS:
                run["round"] = round_
                step = pb.StepRequest(job=request.job, round=round_, modeler=modeler)
                steps = [steppers.submit(party, step) for party in parties]
                self._store(run, "running")
                yield pb.RunJobResponse(round=round_)
                for ended in as_completed(steps):
                    ended.result()
            state = "done"
        finally:
            if not self._stopped:  # else the next start marks it
                self._store(run, state)

    def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        with self._database.read() as db:
            chosen = runs.c.modeler == request.modeler if request.modeler else sa.true()
            latest = sa.select(runs).where(chosen).order_by(runs.c.created.desc())
            rows = db.execute(latest.limit(100)).all()
        return pb.ListRunsResponse(
            jobs=[
                job_pb2.JobStatus(
                    id=row.job,
                    modeler=row.modeler,
                    kind=row.kind,
                    state=row.state,
                    round=row.round,
                    created=clock.timestamp(row.created),
                )
                for row in rows
            ]
        )

    def RefreshModelers(
        self, request: pb.RefreshModelersRequest, context: Context
    ) -> pb.RefreshModelersResponse:
        self._modelers.fetch()
        return pb.RefreshModelersResponse()

    def _store(self, run: dict[str, object], state: str) -> None:
        with self._database.write() as db:
            db.execute(self._upsert, run | {"state": state})


def _step(party: Connection, request: pb.StepRequest) -> None:
    with party.call(coordinator_pb2_grpc.RoundServiceStub) as rounds:
        rounds.Step(request, timeout=None)  # keepalive pings find a party that has gone
