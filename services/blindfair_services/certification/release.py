"""Activating a held certificate, so that both parties agree on which was in force when.

1. The modeler asks on trial. If the regulator is away or refuses, nothing has changed.
2. The modeler durably pauses this kind of decision, and sends the time on its clock.
3. The regulator lets that time pass, and signs the time on its own clock into the certificate as
   its start, and into the one before as its end.
4. The modeler stores both, and decides again.

So the modeler cannot choose the time, and no receipt that it logged falls on the wrong side of it.
If the answer is lost, the modeler cannot know which certificate is in force. It then stays paused,
and asks until it knows.
"""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta

from grpc import ServicerContext as Context

from blindfair.documents.certificate import Certificate
from blindfair.errors import BlindfairError, InputError, RefusedError, UnavailableError
from blindfair.receipt import CLOCK_SKEW
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import release_pb2 as pb
from blindfair.v1.release_pb2_grpc import ReleasePeerServiceStub
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.certification.issuer import Issuer
from blindfair_services.runtime import clock
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log

MOST_AHEAD = timedelta(seconds=5)  # the modeler's clock, since the regulator waits for it
_ANSWER_SECONDS = 30
_REFUSAL_CHARACTERS = 500


class ModelerRelease:
    def __init__(
        self,
        database: Database,
        certificates: Certificates,
        models: CertifiedModels,
        regulator: Connection,
        log: Log,
    ) -> None:
        self._database, self._certificates, self._models = database, certificates, models
        self._pauses, self._regulator, self._log = models.pauses, regulator, log
        self._one_at_a_time = threading.Lock()
        self.background = BackgroundTask("activation", self._finish_all)

    def Activate(self, request: pb.ActivateRequest, context: Context) -> pb.ActivateResponse:
        certificate = self._certificates.get(request.certificate)
        self._models.family(certificate)  # or a model that a restore has lost would go live
        with self._one_at_a_time:
            self._finish_paused()
            refusal = self._ask(certificate.id, trial=True).refusal or self._switch(certificate)
        if refusal:
            raise RefusedError(f"The regulator refuses: {refusal[:_REFUSAL_CHARACTERS]}")
        activated = self._certificates.get(certificate.id)
        if activated.on_hold:
            raise RefusedError("The regulator did not activate the certificate. Ask its operator.")
        return pb.ActivateResponse(certificate_json=activated.to_json())

    def _switch(self, certificate: Certificate) -> str:
        with self._pauses.brief():
            try:
                with self._database.write() as db:
                    self._pauses.begin(db, certificate)
                    self._log.add(db, caller.get(), "ask to activate", certificate=certificate.id)
                return self._finish(certificate.id)
            except BlindfairError as error:
                raise UnavailableError(
                    f"The activation broke off. {error} No {certificate.decision!r} decision is "
                    "made until the regulator has answered. The daemon keeps asking by itself."
                ) from None
            finally:
                self.background.wake()

    def _finish(self, certificate: str) -> str:
        answer = self._ask(certificate, trial=False)
        for document in answer.certificates_json:
            self._models.store_certificate(document)
        self._pauses.end(certificate)
        return answer.refusal

    def _finish_paused(self) -> None:
        for certificate in self._pauses.certificates():
            self._finish(certificate)

    def _finish_all(self) -> None:
        with self._one_at_a_time:
            self._finish_paused()

    def _ask(self, certificate: str, *, trial: bool) -> pb.SignActivationResponse:
        request = pb.SignActivationRequest(certificate=certificate, trial=trial)
        request.clock.FromDatetime(now())
        with self._regulator.call(ReleasePeerServiceStub) as regulator:
            answer: pb.SignActivationResponse = regulator.SignActivation(
                request, timeout=_ANSWER_SECONDS
            )
        return answer


@dataclass
class RegulatorRelease:
    issuer: Issuer

    def SignActivation(
        self, request: pb.SignActivationRequest, context: Context
    ) -> pb.SignActivationResponse:
        ahead = (request.clock.ToMicroseconds() - clock.micros(now())) / 1e6
        if not -CLOCK_SKEW.total_seconds() <= ahead <= MOST_AHEAD.total_seconds():
            raise RefusedError(
                f"The modeler's clock is {abs(ahead):,.0f} seconds "
                f"{'ahead of' if ahead > 0 else 'behind'} the regulator's. Set both clocks."
            )
        try:
            if request.trial:
                self.issuer.check_activation(request.certificate)
                return pb.SignActivationResponse()
            time.sleep(max(ahead, 0))
            around = self.issuer.activate(request.certificate, caller.get())
        except (InputError, RefusedError) as refusal:
            return pb.SignActivationResponse(refusal=str(refusal))
        return pb.SignActivationResponse(certificates_json=[one.to_json() for one in around])
