"""One party's end of one attempt at a job, and the four rounds that it goes through.

    agree     the parties swap nonces, match rows, and agree on the cost and on who can pay it
    reserve   they confirm one run id; each durably spends the budget or the attempt, and says so
    compute   the protocol; the party that gets the result stores it at once
    commit    that party sends what the other may see, or the other fetches it later (`recovery`)

The coordinator opens the first two rounds and follows the others. It can delay or stop an attempt
only until that is paid for. The order is enforced here, and all that is agreed comes over the link.

A stop suspends the cohort only where the other party could gain by it. Each protocol's header says
where that is. There are three such places:

- In an equality test, whoever learns first that its guess was wrong could stop and go unseen.
- In an audit, either party could read the counts and stop if it dislikes them.
- Later in the compute round, false data could make our own side fail in a way that tells a secret.

For the first two we record beforehand that the run is *exposed*, so that our own crash counts too.
Until a run is first exposed, nothing can be read from it. If both parties know that of a job, a
retry on the same people is not paid for again. In monitoring each goes by its own knowledge alone,
or the modeler could have a period paid for twice.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa
from google.protobuf.message import DecodeError, Message

from blindfair.crypto.identity import Party
from blindfair.errors import BlindfairError, CheckFailedError, JobError, UnavailableError
from blindfair.rpc.connection import PROTOCOL_VERSION
from blindfair.v1 import job_pb2, peer_pb2
from blindfair.v1.job_pb2 import JobResult, JobSpec, JobStatus
from blindfair_services.cohorts import charging
from blindfair_services.cohorts.accounts import MONITORING, Accounts, Cost, Mask, can_pay
from blindfair_services.cohorts.ledger import VOUCHER_BYTES, Charge, Ledger
from blindfair_services.cohorts.matching import Match
from blindfair_services.cohorts.shares import Bytes
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.cohorts.suspensions import (
    FAILED,
    STOPPED,
    STOPPED_IN_TEST,
    Suspensions,
    failed_check,
)
from blindfair_services.engine.channel import Channel, Run
from blindfair_services.jobs.awaited import AwaitedResult, AwaitedResults
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.kind import JobKind, Write
from blindfair_services.jobs.link import PeerLink, SlowError
from blindfair_services.runtime.database import Database

STEP_SECONDS = 30  # for the coordinator to open a round once both parties are ready for it
COMPUTE_PATIENCES = 12  # the compute round may last this many times as long as another
MAX_MESSAGE_BYTES = 24 << 20
_LAST_OPENED = job_pb2.ROUND_RESERVE  # later rounds do not wait for the coordinator

Proto = TypeVar("Proto", bound=Message)


def receive(channel: Channel, label: str, kind: type[Proto]) -> Proto:
    try:
        return kind.FromString(channel.receive_up_to(label, MAX_MESSAGE_BYTES))
    except DecodeError:
        raise CheckFailedError("message") from None


def check_run(theirs: bytes, ours: bytes) -> None:
    if theirs != ours:
        raise CheckFailedError("agreement")


@dataclass(frozen=True)
class JobStores:
    """Where jobs of every kind leave their traces."""

    database: Database
    history: JobHistory
    ledger: Ledger
    suspensions: Suspensions
    awaited: AwaitedResults


@dataclass(frozen=True, repr=False)
class Bill:
    """What the parties have agreed to pay, and for whom."""

    charge: Charge
    match: Match  # without the people who cannot pay
    over_budget: Bytes  # those people, as far as the regulator's own count says so
    payers: Bytes  # the listed people who can pay by our own count, whatever the other party said


class Attempt:
    def __init__(
        self, kind: JobKind, status: JobStatus, spec: JobSpec, link: PeerLink, stores: JobStores
    ) -> None:
        self.kind, self.status, self.spec, self.link = kind, status, spec, link
        self.channel = link.channel
        self._stores, self._ledger, self._suspensions = stores, stores.ledger, stores.suspensions
        self._cohort: StoredCohort | None = None  # once the job has begun on it
        self._exposure: str | None = None  # why a stop would now suspend the cohort
        self._tested = False  # from an equality test that passed to the end of the protocol
        self._opened = self._finished = 0  # rounds, by the coordinator and by us
        self._nonces = b""
        self._may_repeat = False  # whether neither party has exposed an earlier run of this job
        self._unexposed = False  # from paying until the ledger says that this run is exposed

    @property
    def needs_coordinator(self) -> bool:
        return self._opened < _LAST_OPENED

    def was_exposed(self, cohort: StoredCohort) -> bool:
        """Whether the other party could read anything from an earlier run of this job."""
        return not self._ledger.is_unexposed(cohort.id, self.status.id)

    def step(self, round_: int) -> None:
        """Open the next round and wait for it to end. The coordinator calls this."""
        if round_ != self._opened + 1 or self._finished < self._opened:
            raise JobError("That round is not the job's next one.")
        self._opened = round_
        self.link.notify()
        try:
            self.link.wait(lambda: self._finished >= round_, None)
        except BlindfairError:
            raise JobError("The job has stopped.") from None  # the reason is not its business

    def greet(self, cohort: StoredCohort) -> None:
        """Begin the agree round."""
        self._suspensions.check(cohort)
        self._cohort = cohort
        self._begin(job_pb2.ROUND_AGREE)
        unexposed = not self.was_exposed(cohort)
        ours = peer_pb2.Hello(nonce=secrets.token_bytes(32), unexposed=unexposed)
        self.channel.send("hello", ours.SerializeToString())
        theirs = receive(self.channel, "hello", peer_pb2.Hello)
        self._nonces = b"".join(sorted(hashlib.sha256(h.nonce).digest() for h in (ours, theirs)))
        self._may_repeat = unexposed and (theirs.unexposed or self.kind.name == MONITORING)

    def can_pay(self, cohort: StoredCohort, listed: Bytes, cost: Cost) -> Mask:
        """Which of the `listed` people can, by our own count."""
        return can_pay(cohort.terms, self._accounts(cohort, listed, cost), cost)

    def bill(self, party: Party, cohort: StoredCohort, match: Match, cost: Cost) -> Bill:
        """Leave out the few who cannot pay, or refuse the job. We are `party`. Spoils `match`."""
        job, listed = self.status.id, match.listed
        accounts = self._accounts(cohort, listed, cost)
        side = charging.propose if party == self.kind.started_by else charging.answer
        payers = side(self.channel, cohort.terms, match, accounts, cost)
        by_regulator = payers.ours if party == "regulator" else payers.theirs
        narrowed = match.narrowed(by_regulator, available=payers.ours & payers.theirs)
        charge = Charge.of(job, payers.cost, listed, narrowed.held)
        return Bill(charge, narrowed, listed[~by_regulator], listed[payers.ours])

    def reserve(self, cohort: StoredCohort, bill: Bill, agreed: bytes = b"") -> Run:
        """End the agree round and pay. Returns once both have paid, in the compute round.

        `agreed` is whatever else the parties must have the same, beside the spec and the bill.
        """
        spec = self.spec.SerializeToString(deterministic=True)
        billed = bill.match.digest + bill.charge.digest
        parts = [PROTOCOL_VERSION.encode(), cohort.id, spec, billed, agreed, self._nonces]
        run = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).digest()

        # Each confirms the run only once its reserve round is open. So if the coordinator dies
        # between opening it at one party and at the other, neither pays.
        self._begin(job_pb2.ROUND_RESERVE)
        self.channel.send("run", run)
        check_run(self.channel.receive("run", len(run)), run)
        entering = bill.match.records.subjects if self.kind.name == MONITORING else None
        ours = self._ledger.reserve(cohort, bill.charge, run, self._may_repeat, entering)
        self._unexposed = True
        self.channel.send("reserved", ours)

        self._begin(job_pb2.ROUND_COMPUTE)
        self._ledger.keep_voucher(cohort.id, ours, self.channel.receive("reserved", VOUCHER_BYTES))
        return Run(
            self.channel,
            run,
            self._progress,
            expose=lambda: self._expose(cohort, STOPPED),
            guess=lambda: self._guess(cohort),
        )

    def commit(self, result: JobResult, also: Write | None = None) -> None:
        """Store the result, with whatever `also` writes, and disclose what the kind allows.

        It is stored even if the link has broken: the other party can fetch it later.
        """
        self._tested = False
        self.finish(result, also)
        with suppress(BlindfairError):
            self._begin(job_pb2.ROUND_COMMIT)
            self.channel.send("result", self.kind.disclosed(result).SerializeToString())
            self.channel.flush()

    def await_result(self, kept: bytes, also: Write | None) -> JobResult:
        """Store `kept`, with whatever `also` writes, and wait for what the other discloses."""
        with self._stores.database.write() as db:
            self._stores.awaited.add(db, AwaitedResult(self.status.id, self.kind.name, kept))
            self._suspensions.clear(db, self.status.id)
            if also:
                also(db)
        self._exposure, self._tested = None, False
        self._begin(job_pb2.ROUND_COMMIT)
        return receive(self.channel, "result", JobResult)

    def finish(self, result: JobResult, also: Write | None = None) -> None:
        def write(db: sa.Connection) -> None:
            self._suspensions.clear(db, self.status.id)
            self._stores.awaited.remove(db, self.status.id)
            if also:
                also(db)

        result.bytes = result.bytes or self.channel.bytes
        self._stores.history.succeed(self.status, result, self.kind.released(result), write)
        self._finished = job_pb2.ROUND_COMMIT
        self.link.notify()

    def stop(self, error: BlindfairError) -> None:
        """End an attempt that failed. The cohort is suspended before anyone hears of it."""
        if self._cohort and (reason := self._suspicion(error)):
            if self._unexposed:  # our error's code gives a check's outcome
                with suppress(UnavailableError):
                    self._ledger.expose(self._cohort.id, self.status.id)
            self._suspensions.suspend(self._cohort.terms.name, self.status.id, reason)
            with suppress(UnavailableError), self._stores.database.write() as db:
                self._stores.awaited.remove(db, self.status.id)
        self.link.fail(error)
        self._stores.history.fail(self.status, self.link.failure or error)

    def _accounts(self, cohort: StoredCohort, listed: Bytes, cost: Cost) -> Accounts:
        repeating = self.status.id if self._may_repeat else None
        return self._ledger.accounts_for(cohort, listed, cost, repeating)

    def _suspicion(self, error: BlindfairError) -> str | None:
        """Why this failure suspends the cohort, if it does."""
        if self._finished == job_pb2.ROUND_COMMIT:
            return None
        if isinstance(error, CheckFailedError):
            return failed_check(error)
        if self._exposure:
            return self._exposure
        interrupted = error is self.link.failure or isinstance(error, UnavailableError | SlowError)
        return FAILED if self._tested and not interrupted else None

    def _expose(self, cohort: StoredCohort, reason: str) -> None:
        if not self._exposure:
            with self._stores.database.write():  # one wait for the disk
                self._suspensions.expose(cohort, self.status.id)
                self._ledger.expose(cohort.id, self.status.id)
            self._exposure, self._unexposed = reason, False

    @contextmanager
    def _guess(self, cohort: StoredCohort) -> Iterator[None]:
        exposed_before = self._exposure
        self._expose(cohort, STOPPED_IN_TEST)
        yield
        self._tested = True
        if not exposed_before:
            with self._stores.database.write() as db:
                self._suspensions.clear(db, self.status.id)
            self._exposure = None

    def _begin(self, round_: job_pb2.Round.ValueType) -> None:
        self.channel.flush()
        self._finished = max(self._finished, round_ - 1)
        self.link.notify()
        if not self.link.wait(lambda: self._opened >= min(round_, _LAST_OPENED), STEP_SECONDS):
            raise UnavailableError(
                "The coordinator did not open the job's next round. Check it, then retry the job."
            )
        self.status.round = round_
        self.link.allow(COMPUTE_PATIENCES if round_ == job_pb2.ROUND_COMPUTE else 1)

    def _progress(self, fraction: float) -> None:
        if self.link.failure:
            raise self.link.failure
        self.status.progress = fraction
