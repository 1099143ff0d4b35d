"""Running jobs: one at a time of those that our operators start, and one of the other party's."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import grpc

from blindfair.errors import BlindfairError, InputError, JobError, RefusedError, UnavailableError
from blindfair.rpc.connection import Connection
from blindfair.rpc.jobs import JOB_ID
from blindfair.v1 import coordinator_pb2, coordinator_pb2_grpc, peer_pb2, peer_pb2_grpc
from blindfair.v1.job_pb2 import JobSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.jobs.attempt import Attempt, JobStores, receive
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.kind import Write
from blindfair_services.jobs.link import PeerLink
from blindfair_services.jobs.recovery import JobRecovery
from blindfair_services.runtime import memory, telemetry
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.rations import OfferRation
from blindfair_services.runtime.server import Daemon

MAX_QUEUED = 100


class Runner:
    def __init__(
        self, daemon: Daemon, peer: Connection, stores: JobStores, handlers: Sequence[JobHandler]
    ) -> None:
        self._handlers = {handler.kind.name: handler for handler in handlers}
        self.worker = BackgroundTask("jobs", self._run_queue)
        self._settings, self._party = daemon.settings, daemon.party
        self._peer, self._coordinator = peer, daemon.connect("coordinator")
        self._stores, self._history = stores, stores.history
        self._lock = threading.RLock()
        self._queue: deque[Attempt] = deque()
        self._attempts: dict[str, Attempt] = {}
        self._done: deque[Attempt] = deque(maxlen=8)  # the coordinator may lag behind a job
        self.recovery = JobRecovery(peer, stores, self._handlers, self._attempts, self._lock)
        self._answering = threading.Lock()
        self._offers = OfferRation()
        self._stopping = False

    def start(self, request: StartJobRequest, actor: Caller) -> None:
        """Queue a job that an operator authorised. The same job again changes nothing."""
        handler = self._handlers.get(request.spec.WhichOneof("kind") or "")
        if handler is None:
            raise InputError("Say which kind of job to start.")
        also = handler.admit(request)
        job, spec = request.job, request.spec
        if not JOB_ID.fullmatch(job):
            raise InputError("Give a job an id of up to 64 letters, digits and hyphens.")
        with self._lock:
            if (known := self._history.spec(job)) is None:
                self._enqueue(job, spec, actor, also)
            elif known != spec:
                raise InputError(f"There is another job {job}. Choose a new id.")

    def retry(self, job: str, actor: Caller) -> None:
        with self._lock:
            status, spec = self._history.status(job), self._history.spec(job)
            if spec is None or not self.started_here(job):
                raise RefusedError(f"Only the {self._peer.party}, who started it, can retry it.")
            if status.state in ("failed", "cancelled"):
                self._enqueue(job, spec, actor, None)

    def cancel(self, job: str, error: BlindfairError) -> None:
        self._history.status(job)
        with self._lock:
            if attempt := self._attempts.get(job):
                attempt.link.fail(error)
                if attempt in self._queue:
                    self._queue.remove(attempt)
                    self._history.fail(attempt.status, error)
                    del self._attempts[job]
                    self.recovery.background.wake()

    def cancel_all(self, error: BlindfairError) -> None:
        with self._lock:  # or a job that is just being opened would be missed
            for job in list(self._attempts):
                self.cancel(job, error)

    def is_under_way(self, job: str) -> bool:
        return job in self._attempts

    def started_here(self, job: str) -> bool:
        return self._handlers[self._history.status(job).kind].kind.started_by == self._party

    def step(self, job: str, round_: int) -> None:
        attempt = self._attempts.get(job) or next(
            (one for one in list(self._done) if one.status.id == job), None
        )
        if attempt is None or attempt.status.state not in ("running", "done"):
            raise JobError("No operator has started such a job.")
        attempt.step(round_)

    def result(self, job: str) -> peer_pb2.GetResultResponse:
        """What we would have sent the other party, had its commit round not broken off."""
        if not JOB_ID.fullmatch(job) or self._history.spec(job) is None:
            return peer_pb2.GetResultResponse()
        status = self._history.status(job)
        if status.state != "done":
            return peer_pb2.GetResultResponse(running=status.state == "running")
        disclosed = self._handlers[status.kind].kind.disclosed(status.result)
        return peer_pb2.GetResultResponse(result=disclosed)

    def drain(self) -> None:
        """Take no more jobs, and give the running ones some time before the daemon stops."""
        self._stopping = True
        for attempt in list(self._queue):
            self.cancel(attempt.status.id, _stopping())
        self._wait_until_idle(self._settings.grace_seconds)
        self.cancel_all(_stopping())
        self._wait_until_idle(2)

    def answer(
        self, requests: Iterator[peer_pb2.LinkRequest], context: grpc.ServicerContext
    ) -> Iterator[peer_pb2.LinkResponse]:
        """Our end of a link that the other party opened."""
        link = self._new_link()
        context.add_callback(lambda: link.fail(link.broken(), tell_peer=False))
        link.listen(requests, lambda error: link.broken())
        threading.Thread(target=self._follow, args=[link], name="job", daemon=True).start()
        return link.outgoing(peer_pb2.LinkResponse)

    def _enqueue(self, job: str, spec: JobSpec, actor: Caller, also: Write | None) -> None:
        if len(self._queue) >= MAX_QUEUED:
            raise RefusedError(f"{MAX_QUEUED} jobs are queued already. Wait for some to end.")
        self._queue.append(self._open(job, spec, actor, self._new_link(), also))
        self.worker.wake()

    def _run_queue(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    return
                attempt = self._queue.popleft()
            self._lead(attempt)

    def _lead(self, attempt: Attempt) -> None:
        link, channel, call = attempt.link, attempt.channel, None
        with self._running(attempt):
            with self._peer.call(peer_pb2_grpc.PeerServiceStub) as peer:
                call = peer.Link(link.outgoing(peer_pb2.LinkRequest))
            link.listen(call, lambda error: self._explain(error, attempt))
            offer = peer_pb2.Offer(job=attempt.status.id, spec=attempt.spec)
            channel.send("offer", offer.SerializeToString())
            reply = receive(channel, "offer reply", peer_pb2.OfferReply)
            handler = self._handlers[attempt.kind.name]
            if reply.HasField("replay"):
                attempt.finish(handler.accept_result(attempt.spec, b"", reply.replay))
            else:
                threading.Thread(target=self._coordinate, args=[attempt], daemon=True).start()
                handler.play(attempt)
        if call:
            link.wait_for_peer_to_close(5)  # so that our last frame or our reason arrives
            call.cancel()

    def _follow(self, link: PeerLink) -> None:
        try:
            offer = receive(link.channel, "offer", peer_pb2.Offer)
            while not self._answering.acquire(timeout=0.2):  # a stopped job may still be unwinding
                if link.failure:
                    return
            try:
                self._accept(offer, link)
            finally:
                self._answering.release()
        except Exception as error:
            link.fail(telemetry.safe(error))
        link.close()

    def _accept(self, offer: peer_pb2.Offer, link: PeerLink) -> None:
        channel = link.channel
        job, spec = offer.job, offer.spec
        handler = self._handlers.get(spec.WhichOneof("kind") or "")
        if (
            handler is None
            or handler.kind.started_by != self._peer.party
            or not JOB_ID.fullmatch(job)
        ):
            raise RefusedError("The other party may not start this kind of job.")
        if len(spec.cohort) > 64 or not spec.cohort.isprintable():
            raise Refusal("cohort", "The cohort's name is not valid.")
        self.recovery.collect_owed_results(handler.kind)
        with self._lock:
            if (known := self._history.spec(job)) not in (None, spec):
                raise Refusal("job-id", "The other party reused a job's id.")
            if known and (before := self._history.status(job)).state == "done":
                if not handler.kind.replayed:  # a new attempt would replace the stored result
                    raise Refusal("job-id", "The other party offered a finished job again.")
                reply = peer_pb2.OfferReply(replay=handler.kind.disclosed(before.result))
                channel.send("offer reply", reply.SerializeToString())
                channel.flush()
                return
            if self._peer.party == "modeler":
                self._offers.take(spec.ByteSize())
            attempt = self._open(job, spec, Caller(self._peer.party), link, None)
        with self._running(attempt):
            channel.send("offer reply", b"")
            channel.flush()
            handler.play(attempt)

    def _open(
        self,
        job: str,
        spec: JobSpec,
        actor: Caller,
        link: PeerLink,
        also: Write | None,
    ) -> Attempt:
        if self._stopping:
            raise _stopping()
        if self._peer.refusal:  # a link can be older than the modeler's removal
            raise RefusedError(self._peer.refusal)
        status = self._history.open(job, spec, actor, also)
        kind = self._handlers[status.kind].kind
        self._attempts[job] = Attempt(kind, status, spec, link, self._stores)
        return self._attempts[job]

    @contextmanager
    def _running(self, attempt: Attempt) -> Iterator[None]:
        attempt.status.state = "running"
        attempt.link.allow()  # it may have waited long in the queue
        try:
            with memory.released_after():
                yield
        except Exception as raw:
            attempt.stop(telemetry.safe(raw))
        attempt.link.close()
        telemetry.LINK_BYTES.labels(self._history.modeler).inc(attempt.channel.bytes)
        with self._lock:
            if attempt.status.state == "done":
                self._done.append(attempt)
            if self._attempts.get(attempt.status.id) is attempt:
                del self._attempts[attempt.status.id]
        self.recovery.background.wake()

    def _coordinate(self, attempt: Attempt) -> None:
        request = coordinator_pb2.RunJobRequest(
            job=attempt.status.id, kind=attempt.status.kind, modeler=self._history.modeler
        )
        try:
            with self._coordinator.call(coordinator_pb2_grpc.CoordinatorServiceStub) as coordinator:
                for _ in coordinator.RunJob(request):
                    pass
        except JobError:
            pass  # a party stopped the job, and the link brings its reason
        except BlindfairError as error:
            if attempt.needs_coordinator:
                attempt.link.fail(error)

    def _explain(self, error: grpc.RpcError, attempt: Attempt) -> BlindfairError:
        explained = self._peer.explain(error)
        return attempt.link.broken() if attempt.status.round else explained

    def _new_link(self) -> PeerLink:
        return PeerLink(self._peer.party, self._settings.patience_seconds)

    def _wait_until_idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._attempts and time.monotonic() < deadline:
            time.sleep(0.02)


def _stopping() -> UnavailableError:
    return UnavailableError("The daemon is shutting down. Retry the job when it is back.")
