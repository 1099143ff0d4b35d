"""Both ends of a challenge that runs between the daemons, over a link of its own.

It spends no budget and reads no answers, so it needs neither the coordinator nor a place in the
queue of jobs. Each party runs one at a time: a second could begin before the first had failed.
"""

import hashlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import grpc

from blindfair.documents.certificate import Certificate
from blindfair.documents.unanswered import Cause
from blindfair.errors import BlindfairError, CheckFailedError, UnavailableError
from blindfair.receipt import Receipt
from blindfair.receipt.statement import Decision, spelled_decision
from blindfair.rpc.connection import PROTOCOL_VERSION, Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.challenges import protocol
from blindfair_services.challenges.store import STOPPED, ChallengeSuspensions, VerifiedDecisions
from blindfair_services.engine.channel import Channel, Run
from blindfair_services.jobs.attempt import receive
from blindfair_services.jobs.link import PeerLink
from blindfair_services.runtime import memory, telemetry

RUN_SECONDS = 60  # 500 trees of 64 leaves, half the largest model, need 5 s of CPU
_MOST_WAITING = 64  # each holds one of the public port's threads
_WAIT_SECONDS = 30

Request = peer_pb2.AnswerChallengeRequest
Admit = Callable[[Request], tuple[Certificate, Receipt]]  # raises unless the modeler will answer


class Answer(NamedTuple):
    """The decision that the modeler proved, or else why it proved none."""

    proved: Decision | None = None
    cause: Cause = "unable"
    bytes: int = 0


def cause_of(error: BlindfairError) -> Cause:
    """Why a call to the modeler failed, as an outcome reports it."""
    return "unreachable" if isinstance(error, UnavailableError) else "unable"


class DecisionVerifier:
    """The regulator's end."""

    def __init__(
        self, modeler: Connection, verified: VerifiedDecisions, suspensions: ChallengeSuspensions
    ) -> None:
        self._modeler, self._verified, self._suspensions = modeler, verified, suspensions
        self._waiting = threading.BoundedSemaphore(_MOST_WAITING)
        self._running = threading.Lock()

    def verify(
        self, certificate: Certificate, features: Mapping[str, str], request: Request
    ) -> Answer:
        """Waits for its turn. If that does not come soon, the answer is that it is queued."""
        if known := self._known(certificate, features):
            return known
        try:
            with _held(self._waiting, 0), _held(self._running, _WAIT_SECONDS):
                known = self._known(certificate, features)  # from the runs that went before
                return known or self._ask(certificate, features, request)
        except _BusyError:
            return Answer(cause="queued")

    def _known(self, certificate: Certificate, features: Mapping[str, str]) -> Answer | None:
        if (favourable := self._verified.get(certificate, features)) is not None:
            return Answer(spelled_decision(favourable))
        return Answer(cause="suspended") if self._suspensions.reason(certificate) else None

    def _ask(
        self, certificate: Certificate, features: Mapping[str, str], request: Request
    ) -> Answer:
        link = PeerLink("modeler", RUN_SECONDS)
        try:
            with memory.released_after():
                favourable = self._run(link, certificate, features, request)
        except BlindfairError as error:
            if reason := _failed_guess(error):
                self._suspensions.suspend(certificate, reason)
            return Answer(None, "suspended" if reason else cause_of(error), link.channel.bytes)
        self._verified.put(certificate, features, favourable)
        return Answer(spelled_decision(favourable), bytes=link.channel.bytes)

    def _run(
        self,
        link: PeerLink,
        certificate: Certificate,
        features: Mapping[str, str],
        request: Request,
    ) -> bool:
        with self._modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
            call = modeler.ProveDecision(link.outgoing(peer_pb2.LinkRequest))
        link.listen(call, self._modeler.explain)
        try:
            link.channel.send("dispute", request.SerializeToString())
            run = Run(link.channel, _run_id(link.channel, certificate, features))
            return protocol.regulator(run, certificate.model, features)
        except BlindfairError as error:
            link.fail(error)
            raise
        finally:
            link.close()
            link.wait_for_peer_to_close(5)  # so that our last frame or our reason arrives
            call.cancel()


class DecisionProver:
    """The modeler's end."""

    def __init__(
        self, admit: Admit, models: CertifiedModels, suspensions: ChallengeSuspensions
    ) -> None:
        self._admit, self._models, self._suspensions = admit, models, suspensions
        self._running = threading.Lock()

    def answer(
        self, requests: Iterator[peer_pb2.LinkRequest], context: grpc.ServicerContext
    ) -> Iterator[peer_pb2.LinkResponse]:
        link = PeerLink("regulator", RUN_SECONDS)
        context.add_callback(lambda: link.fail(link.broken(), tell_peer=False))
        link.listen(requests, lambda error: link.broken())
        threading.Thread(target=self._follow, args=[link], name="challenge", daemon=True).start()
        return link.outgoing(peer_pb2.LinkResponse)

    def _follow(self, link: PeerLink) -> None:
        try:
            request = receive(link.channel, "dispute", Request)
            with _held(self._running, _WAIT_SECONDS), memory.released_after():
                self._prove(link.channel, request)
        except Exception as error:
            link.fail(telemetry.safe(error))
        link.close()

    def _prove(self, channel: Channel, request: Request) -> None:
        certificate, disputed = self._admit(request)
        features = disputed.features
        opening = self._models.opening(certificate.model_signature)
        (decided,) = self._models.family(certificate).decide_rows([features])
        run_id = _run_id(channel, certificate, features)
        exposed = False

        @contextmanager
        def guess() -> Iterator[None]:
            nonlocal exposed
            self._suspensions.expose(certificate)
            exposed = True
            yield  # the run ends with it

        try:
            run = Run(channel, run_id, guess=guess)
            protocol.modeler(run, certificate.model, opening, decided.favourable)
        except Exception as error:
            if reason := _failed_guess(error) or (STOPPED if exposed else None):
                self._suspensions.suspend(certificate, reason)
            raise
        self._suspensions.clear(certificate)


def _run_id(channel: Channel, certificate: Certificate, features: Mapping[str, str]) -> bytes:
    """An id that binds the run's inputs.

    Parties that differ about any of them fail the first check of the transfers.
    """
    ours = secrets.token_bytes(32)
    channel.send("nonce", ours)
    nonces = sorted(nonce.hex() for nonce in (ours, channel.receive("nonce", len(ours))))
    agreed = ["challenge", PROTOCOL_VERSION, certificate.digest, dict(features), nonces]
    return hashlib.sha256(json.dumps(agreed, sort_keys=True).encode()).digest()


def _failed_guess(error: Exception) -> str | None:
    """The reason to suspend, if the error may be a failed guess at a secret.

    A malformed message is no such reason, as that depends on no secret.
    """
    if isinstance(error, CheckFailedError) and error.check != "message":
        return f"the other party failed the {error.check} check"
    return None


class _BusyError(UnavailableError):
    pass


@contextmanager
def _held(lock: "threading.Lock | threading.BoundedSemaphore", seconds: float) -> Iterator[None]:
    if not lock.acquire(timeout=seconds):
        raise _BusyError("Too many challenges are under way. Try again in a minute.")
    try:
        yield
    finally:
        lock.release()
