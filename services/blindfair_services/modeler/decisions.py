"""Deciding with the certified model, and proving decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

from blindfair.crypto.shares import MAX_BATCH
from blindfair.errors import InputError
from blindfair.receipt import Receipt
from blindfair.v1.operator_pb2 import Applicant
from blindfair.v1.public_pb2 import Dispute
from blindfair_services.daemon.access import Caller
from blindfair_services.daemon.server import Identity
from blindfair_services.party.disputes import Disputes
from blindfair_services.store.certificates import Certificates
from blindfair_services.store.certified import CertifiedModels
from blindfair_services.store.log import Log


@dataclass
class Decider:
    identity: Identity
    certificates: Certificates
    models: CertifiedModels
    disputes: Disputes
    log: Log

    def decide(
        self, decision: str, applicants: Sequence[Applicant], prove: bool, actor: Caller
    ) -> list[Receipt]:
        if not 1 <= len(applicants) <= MAX_BATCH:
            raise InputError(f"A call takes from 1 to {MAX_BATCH:,} applicants.")
        certificate = self.models.latest(decision)
        opening, signer = self.models.opening(certificate.model_signature), self.identity.signer
        receipts = [
            Receipt.issue(certificate, opening, signer, one.subject, one.features, prove=prove)
            for one in applicants
        ]
        self.log.count(actor, "decide", len(receipts), certificate=certificate.id)
        return receipts

    def prove(self, receipt: Receipt) -> Receipt:
        certificate = self.certificates.get(receipt.certificate)
        receipt.check_statement(certificate)
        return receipt.with_proof(certificate, self.models.opening(certificate.model_signature))

    def answer(self, certificate_id: str, dispute: Dispute) -> Receipt:
        """The certified model's decision with its proof. Unsigned: it is not a new decision."""
        certificate, disputed = self.disputes.admit(dispute, certificate_id, by_operator=True)
        disputed.check_date(certificate)
        opening = self.models.opening(certificate.model_signature)
        receipt = Receipt.issue(
            certificate,
            opening,
            self.identity.signer,
            disputed.subject,
            disputed.features,
            date=disputed.date,
        )
        self.log.count(Caller("regulator"), "answer challenge", 1, certificate=certificate.id)
        return receipt.model_copy(update={"signature": None})
