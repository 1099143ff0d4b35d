"""Finishing jobs whose commit round broke off, from what each party has stored.

Nothing is computed again and nothing is paid. We ask the other party for the result that it would
have sent, and check it as we would have then.
"""

import threading
from collections.abc import Container, Mapping

import sqlalchemy as sa

from blindfair.errors import CheckFailedError, UnavailableError
from blindfair.rpc.connection import Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair.v1.job_pb2 import JobResult
from blindfair_services.cohorts.suspensions import STOPPED, failed_check
from blindfair_services.jobs.attempt import JobStores
from blindfair_services.jobs.awaited import AwaitedResult
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.kind import JobKind
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.background import BackgroundTask

_ASK_AGAIN_SECONDS = 0.5


class JobRecovery:
    def __init__(
        self,
        peer: Connection,
        stores: JobStores,
        handlers: Mapping[str, JobHandler],
        running: Container[str],
        lock: "threading.RLock",
    ) -> None:
        """`running` has the jobs that are under way here, and changes only under `lock`."""
        self._peer, self._stores, self._handlers = peer, stores, handlers
        self._running, self._lock = running, lock
        self.background = BackgroundTask("awaited results", self._recover_all)

    def collect_owed_results(self, kind: JobKind) -> None:
        """Fetch each result that the other party owes, or suspend, before joining a new job.

        The other party runs its jobs one at a time, so it cannot still be at an earlier one.
        """
        if kind.result_is_owed:
            for awaited in self._stores.awaited.all():
                if awaited.kind == kind.name:
                    self._conclude(awaited, self._ask(awaited))

    def _recover_all(self) -> float | None:
        pause = None
        for awaited in self._stores.awaited.all():
            if awaited.job not in self._running:
                reply = self._ask(awaited)
                if reply.running:
                    pause = _ASK_AGAIN_SECONDS
                else:
                    self._conclude(awaited, reply)
        return pause

    def _ask(self, awaited: AwaitedResult) -> peer_pb2.GetResultResponse:
        with self._peer.call(peer_pb2_grpc.PeerServiceStub) as peer:
            return peer.GetResult(peer_pb2.GetResultRequest(job=awaited.job))

    def _conclude(self, awaited: AwaitedResult, reply: peer_pb2.GetResultResponse) -> None:
        stores = self._stores
        with self._lock:
            if awaited.job in self._running or awaited not in stores.awaited.all():
                return  # it was retried or concluded while we asked
            reason = STOPPED if self._handlers[awaited.kind].kind.result_is_owed else None
            try:
                if reply.HasField("result"):
                    self._finish(awaited, reply.result)
                    return
            except UnavailableError:
                raise
            except CheckFailedError as error:
                reason = failed_check(error)
            except Exception as error:
                why = str(telemetry.safe(error))
                telemetry.log.warning("cannot finish a job", job=awaited.job, reason=why)
            if reason:
                cohort = stores.history.status(awaited.job).cohort
                stores.suspensions.suspend(cohort, awaited.job, reason)
            with stores.database.write() as db:
                stores.awaited.remove(db, awaited.job)

    def _finish(self, awaited: AwaitedResult, disclosed: JobResult) -> None:
        history, handler = self._stores.history, self._handlers[awaited.kind]
        status, spec = history.status(awaited.job), history.spec(awaited.job)
        assert spec is not None
        result = handler.accept_result(spec, awaited.kept, disclosed)

        def remove(db: sa.Connection) -> None:
            self._stores.awaited.remove(db, awaited.job)

        history.succeed(status, result, handler.kind.released(result), remove)
