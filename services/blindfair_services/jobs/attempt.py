"""One party's end of one attempt at a job, and the four rounds that it goes through.

    agree     the parties swap nonces and ledgers, match rows, and confirm one run id
    reserve   each durably spends the budget or the attempt, and tells the other
    compute   the protocol
    commit    the party that gets the result stores it, then sends what the other may see

The coordinator opens each round. It can delay or stop an attempt, but the order is enforced here
and all that is agreed comes over the link.
"""

import hashlib
import secrets
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa
from google.protobuf.message import DecodeError, Message

from blindfair.errors import BlindfairError, CheckFailedError, JobError, UnavailableError
from blindfair.rpc.connection import PROTOCOL_VERSION
from blindfair.v1 import job_pb2, peer_pb2
from blindfair.v1.job_pb2 import JobResult, JobSpec, JobStatus
from blindfair_services.engine.channel import Channel, Run
from blindfair_services.jobs.book import JobBook
from blindfair_services.jobs.kind import JobKind, Write
from blindfair_services.jobs.link import Link
from blindfair_services.store.cohorts import StoredCohort
from blindfair_services.store.ledger import Cost, Ledger
from blindfair_services.store.suspensions import STOPPED, Suspensions

STEP_SECONDS = 30  # for the coordinator to open a round once both parties are ready for it
COMPUTE_PATIENCES = 12  # the compute round may last this many times as long as another
MAX_MESSAGE_BYTES = 24 << 20

Proto = TypeVar("Proto", bound=Message)


def receive(channel: Channel, label: str, kind: type[Proto]) -> Proto:
    try:
        return kind.FromString(channel.receive_up_to(label, MAX_MESSAGE_BYTES))
    except DecodeError:
        raise CheckFailedError("message") from None


def check_run(theirs: bytes, ours: bytes) -> None:
    if theirs != ours:
        raise CheckFailedError("agreement")


class Attempt:
    def __init__(
        self,
        kind: JobKind,
        status: JobStatus,
        spec: JobSpec,
        link: Link,
        book: JobBook,
        ledger: Ledger,
        suspensions: Suspensions,
    ) -> None:
        self.kind, self.status, self.spec, self.link = kind, status, spec, link
        self.channel = link.channel
        self._book, self._ledger, self._suspensions = book, ledger, suspensions
        self._cohort: StoredCohort | None = None  # once the job has begun on it
        self._exposed = False
        self._opened = self._finished = 0  # rounds, by the coordinator and by us
        self._nonces = b""

    def step(self, round_: int) -> None:
        """For the coordinator: open the next round and wait for it to end."""
        if round_ != self._opened + 1 or self._finished < self._opened:
            raise JobError("That round is not the job's next one.")
        self._opened = round_
        self.link.notify()
        try:
            self.link.wait(lambda: self._finished >= round_, None)
        except BlindfairError:
            raise JobError("The job has stopped.") from None  # the reason is not its business

    def greet(self, cohort: StoredCohort, cost: Cost) -> None:
        """Begin the agree round, and refuse now what the cohort cannot pay for."""
        self._suspensions.check(cohort)
        self._cohort = cohort
        self._begin(job_pb2.ROUND_AGREE)
        ours = peer_pb2.Hello(nonce=secrets.token_bytes(32), ledger=self._ledger.entries(cohort.id))
        self.channel.send("hello", ours.SerializeToString())
        theirs = receive(self.channel, "hello", peer_pb2.Hello)
        self._nonces = b"".join(sorted(hashlib.sha256(h.nonce).digest() for h in (ours, theirs)))
        self._ledger.merge(cohort.id, theirs.ledger)
        self._ledger.check(cohort, cost)

    def reserve(self, cohort: StoredCohort, cost: Cost, agreed: bytes) -> Run:
        """End the agree round and pay. Returns once both have paid, in the compute round."""
        spec = self.spec.SerializeToString(deterministic=True)
        parts = [PROTOCOL_VERSION.encode(), cohort.id, spec, agreed, self._nonces]
        run = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).digest()
        self.channel.send("run", run)
        check_run(self.channel.receive("run", len(run)), run)

        self._begin(job_pb2.ROUND_RESERVE)
        self._ledger.reserve(cohort.require_open(), cost, run, self.status.id)
        self.channel.send("reserved", b"")

        self._begin(job_pb2.ROUND_COMPUTE)
        self.channel.receive("reserved", 0)
        return Run(self.channel, run, self._progress, lambda: self._expose(cohort))

    def commit(self, result: JobResult, also: Write | None = None) -> None:
        """Store the result, with whatever `also` writes, and disclose what the kind allows."""
        self._begin(job_pb2.ROUND_COMMIT)
        self.finish(result, also)
        with suppress(BlindfairError):  # the job is done, and a retry replays its result
            self.channel.send("result", self.kind.disclosed(result).SerializeToString())
            self.channel.flush()

    def await_result(self) -> JobResult:
        self._begin(job_pb2.ROUND_COMMIT)
        return receive(self.channel, "result", JobResult)

    def finish(self, result: JobResult, also: Write | None = None) -> None:
        def write(db: sa.Connection) -> None:
            self._suspensions.clear(db, self.status.id)
            if also:
                also(db)

        result.bytes = result.bytes or self.channel.bytes
        self._book.succeed(self.status, result, self.kind.released(result), write)
        self._finished = job_pb2.ROUND_COMMIT
        self.link.notify()

    def stop(self, error: BlindfairError) -> None:
        """End an attempt that failed. The cohort is suspended before anyone hears of it."""
        if self._cohort and self._finished < job_pb2.ROUND_COMMIT:
            name, job = self._cohort.terms.name, self.status.id
            with suppress(UnavailableError):  # it then holds in memory
                if isinstance(error, CheckFailedError):
                    reason = f"the other party failed the {error.check} check"
                    self._suspensions.suspend(name, job, reason)
                elif self._exposed:
                    self._suspensions.suspend(name, job, STOPPED)
        self.link.fail(error)
        self._book.fail(self.status, self.link.failure or error)

    def _expose(self, cohort: StoredCohort) -> None:
        if not self._exposed:
            self._suspensions.expose(cohort, self.status.id)
            self._exposed = True

    def _begin(self, round_: job_pb2.Round.ValueType) -> None:
        self.channel.flush()
        self._finished = round_ - 1
        self.link.notify()
        # The coordinator opens the commit round only when the slower party has computed too.
        slow = round_ == job_pb2.ROUND_COMMIT
        seconds = max(self.link.patience, STEP_SECONDS) if slow else STEP_SECONDS
        if not self.link.wait(lambda: self._opened >= round_, seconds):
            raise UnavailableError(
                "The coordinator did not open the job's next round. Check it, then retry the job."
            )
        self.status.round = round_
        self.link.allow(COMPUTE_PATIENCES if round_ == job_pb2.ROUND_COMPUTE else 1)

    def _progress(self, fraction: float) -> None:
        if self.link.failure:
            raise self.link.failure
        self.status.progress = fraction
