"""Proving decisions that were made earlier, to their person or in a challenge."""

from dataclasses import dataclass

from blindfair.documents.certificate import Certificate
from blindfair.errors import RefusedError
from blindfair.receipt import Receipt
from blindfair.receipt.statement import spelled_decision
from blindfair.v1.peer_pb2 import AnswerChallengeRequest
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.challenges.disputes import Disputes
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.log import Log


@dataclass
class Respondent:
    certificates: Certificates
    models: CertifiedModels
    disputes: Disputes
    suspensions: ChallengeSuspensions
    log: Log

    def prove(self, receipt: Receipt) -> Receipt:
        certificate = self.certificates.get(receipt.certificate)
        receipt.check_statement(certificate)
        return self._proved(receipt, certificate)

    def admit(self, request: AnswerChallengeRequest) -> tuple[Certificate, Receipt]:
        """The certificate and the disputed statement, if its decision may be revealed."""
        certificate, disputed = self.disputes.read(request.dispute, request.certificate)
        disputed.check_date(certificate)
        # Fail here if the model is lost, before the regulator's tries use up the ration.
        self.models.opening(certificate.model_signature)
        if self.suspensions.reason(certificate):
            raise RefusedError("Challenges under this certificate are suspended.")
        covered = disputed.signature is not None or self.disputes.covers(
            certificate,
            disputed,
            disputed.subject,
            by_operator=request.by_operator,
            past_ration=request.past_ration,
        )
        action = "answer challenge" if covered else "refuse claim past the ration"
        self.log.count(Caller("regulator"), action, 1, certificate=certificate.id)
        if not covered:
            raise RefusedError("The ration of claims is used up, and no more are approved.")
        return certificate, disputed

    def answer(self, request: AnswerChallengeRequest) -> Receipt:
        """The certified model's decision with its proof.

        It is not a new decision, so it is unsigned. It has no reasons, which would tell more.
        """
        certificate, disputed = self.admit(request)
        (decided,) = self.models.family(certificate).decide_rows([disputed.features])
        answer = Receipt(
            certificate=disputed.certificate,
            kind=disputed.kind,
            subject=disputed.subject,
            date=disputed.date,
            features=disputed.features,
            decision=spelled_decision(decided.favourable),
        )
        return self._proved(answer, certificate)

    def _proved(self, receipt: Receipt, certificate: Certificate) -> Receipt:
        return receipt.with_proof(certificate, self.models.opening(certificate.model_signature))
