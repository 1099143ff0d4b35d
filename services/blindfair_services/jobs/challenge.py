"""Both ends of a challenge that runs between the daemons, over a link of its own.

It spends no budget and reads no answers, so it needs neither the coordinator nor a place in the
queue of jobs. Each party runs one at a time: a second could begin before the first had failed.
"""

import hashlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

import grpc

from blindfair.documents.certificate import Certificate
from blindfair.errors import BlindfairError, CheckFailedError, RefusedError, UnavailableError
from blindfair.receipt import Receipt
from blindfair.rpc.connection import PROTOCOL_VERSION, Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.daemon import memory, telemetry
from blindfair_services.engine.channel import Channel, Run
from blindfair_services.jobs.attempt import receive
from blindfair_services.jobs.link import Link
from blindfair_services.protocols import challenge
from blindfair_services.store.certified import CertifiedModels
from blindfair_services.store.challenges import STOPPED, ChallengeSuspensions, VerifiedDecisions

RUN_SECONDS = 60  # 500 trees of 64 leaves, half the largest model, need 5 s of CPU
_MOST_WAITING = 4  # each holds one of the public port's threads
_WAIT_SECONDS = 30

Request = peer_pb2.AnswerChallengeRequest
Admit = Callable[[Request], tuple[Certificate, Receipt]]  # raises unless the modeler will answer


class Verified(NamedTuple):
    favourable: bool | None  # None if the modeler proved nothing
    bytes: int = 0
    cause: str = ""  # why it did not, for the outcome


_SUSPENDED = "An answer of the modeler's failed a check, so challenges of this model are suspended."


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
    ) -> Verified:
        if (known := self._verified.get(certificate, features)) is not None:
            return Verified(known)
        with _held(self._waiting, 0), _held(self._running, _WAIT_SECONDS), memory.released_after():
            if self._suspensions.reason(certificate):
                return Verified(None, cause=_SUSPENDED)
            link = Link("modeler", RUN_SECONDS)
            try:
                favourable = self._run(link, certificate, features, request)
            except CheckFailedError as error:
                self._suspensions.suspend(certificate, _failed(error))
                return Verified(None, link.channel.bytes, _SUSPENDED)
            except BlindfairError:
                return Verified(None, link.channel.bytes)
        self._verified.put(certificate, features, favourable)
        return Verified(favourable, link.channel.bytes)

    def _run(
        self, link: Link, certificate: Certificate, features: Mapping[str, str], request: Request
    ) -> bool:
        with self._modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
            call = modeler.ProveDecision(link.outgoing(peer_pb2.LinkRequest))
        link.listen(call, self._modeler.explain)
        try:
            link.channel.send("dispute", request.SerializeToString())
            run = Run(link.channel, _run_id(link.channel, certificate, features))
            return challenge.regulator(run, certificate.model, features)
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
        link = Link("regulator", RUN_SECONDS)
        context.add_callback(lambda: link.fail(link.broken(), tell_peer=False))
        link.listen(requests, lambda error: link.broken())
        threading.Thread(target=self._follow, args=[link], name="challenge", daemon=True).start()
        return link.outgoing(peer_pb2.LinkResponse)

    def _follow(self, link: Link) -> None:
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
        if self._suspensions.reason(certificate):
            raise RefusedError("Challenges under this certificate are suspended.")
        opening = self._models.opening(certificate.model_signature)
        (decided,) = self._models.family(certificate).decide_rows([features])
        run_id = _run_id(channel, certificate, features)
        run = Run(channel, run_id, expose=lambda: self._suspensions.expose(certificate))
        try:
            challenge.modeler(run, certificate.model, opening, decided.favourable)
        except BlindfairError as error:
            with suppress(UnavailableError):  # what `expose` wrote holds without this
                if isinstance(error, CheckFailedError):
                    self._suspensions.suspend(certificate, _failed(error))
                elif self._suspensions.reason(certificate):
                    self._suspensions.suspend(certificate, STOPPED)
            raise
        self._suspensions.clear(certificate)


def _run_id(channel: Channel, certificate: Certificate, features: Mapping[str, str]) -> bytes:
    """Parties that differ about any of this fail the first check of the transfers."""
    ours = secrets.token_bytes(32)
    channel.send("nonce", ours)
    nonces = sorted(nonce.hex() for nonce in (ours, channel.receive("nonce", len(ours))))
    agreed = ["challenge", PROTOCOL_VERSION, certificate.digest, dict(features), nonces]
    return hashlib.sha256(json.dumps(agreed, sort_keys=True).encode()).digest()


def _failed(error: CheckFailedError) -> str:
    return f"the other party failed the {error.check} check"


@contextmanager
def _held(lock: "threading.Lock | threading.BoundedSemaphore", seconds: float) -> Iterator[None]:
    if not lock.acquire(timeout=seconds):
        raise UnavailableError("Too many challenges are under way. Try again in a minute.")
    try:
        yield
    finally:
        lock.release()
