"""Which disputes may make the modeler reveal a decision. Each party checks this for itself."""

from dataclasses import dataclass
from datetime import UTC, datetime

from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError
from blindfair.receipt import CLOCK_SKEW, Receipt
from blindfair.record import now
from blindfair.v1.public_pb2 import Dispute
from blindfair_services.daemon.database import Database
from blindfair_services.store.certificates import Certificates


@dataclass
class Disputes:
    database: Database
    certificates: Certificates
    claim_limit: int

    def admit(
        self, dispute: Dispute, certificate_id: str = "", *, by_operator: bool
    ) -> tuple[Certificate, Receipt]:
        """The certificate and the disputed statement, which is unsigned if it is only a claim.

        The regulator's operator has a second ration, which the modeler's own users cannot use up.
        """
        if dispute.HasField("receipt_json"):
            receipt = Receipt.from_json(dispute.receipt_json)
            certificate = self.certificates.get(receipt.certificate)
            receipt.check_statement(certificate)
            return certificate, receipt

        claim = dispute.claim
        if not dispute.HasField("claim"):
            raise InputError("A challenge needs a receipt, or the decision and its features.")
        if not 0 <= claim.decided.seconds <= (now() + CLOCK_SKEW).timestamp():
            raise InputError(
                "The decision's date is in the future. Give the date that it was made."
            )
        date = datetime.fromtimestamp(claim.decided.ToMicroseconds() / 1e6, UTC)
        date = date if claim.HasField("decided") else now()
        if certificate_id:
            certificate = self.certificates.get(certificate_id)
        else:
            certificate = self.certificates.latest(claim.decision, date)
        features = certificate.encoding.select(dict(claim.features))
        certificate.encoding.encode_row(features)  # a faulty value costs none of the ration
        statement = Receipt(
            certificate=certificate.digest,
            kind=certificate.decision,
            subject=claim.subject,
            date=date,
            features=features,
            decision="favourable" if claim.favourable else "unfavourable",
        )
        if certificate.in_force(date):  # otherwise no decision is revealed
            limit = self.claim_limit * (2 if by_operator else 1)
            with self.database.write() as db:
                self.certificates.ration(db, certificate, claim.subject, features, limit)
        return certificate, statement
