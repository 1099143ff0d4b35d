"""Which disputes may make the modeler reveal a decision. Each party checks this for itself."""

from dataclasses import dataclass
from datetime import UTC, datetime

from blindfair.documents.certificate import Certificate
from blindfair.encoding import readings
from blindfair.errors import InputError
from blindfair.receipt import CLOCK_SKEW, Receipt
from blindfair.record import now
from blindfair.v1.public_pb2 import Dispute
from blindfair_services.certification.certificates import Certificates
from blindfair_services.challenges.claims import Claims


@dataclass
class Disputes:
    certificates: Certificates
    claims: Claims

    def read(self, dispute: Dispute, certificate_id: str = "") -> tuple[Certificate, Receipt]:
        """The certificate, and a valid receipt or else what a claim says as an unsigned one."""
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
        # A faulty value costs none of the ration.
        certificate.model.architecture.read_row(features)
        readings.check_rows(certificate.encoding.columns, certificate.table_schema, [features])
        statement = Receipt(
            certificate=certificate.digest,
            kind=certificate.decision,
            subject=claim.subject,
            date=date,
            features=features,
            decision="favourable" if claim.favourable else "unfavourable",
        )
        return certificate, statement

    def covers(
        self,
        certificate: Certificate,
        claim: Receipt,
        person: str,
        *,
        by_operator: bool,
        past_ration: bool = False,
    ) -> bool:
        """Count a claim against the ration of `person`. False if it is past that.

        With `past_ration`, the regulator has found that only an approval can cover it.
        """
        if not certificate.in_force(claim.date):  # then no decision is revealed
            return True
        return self.claims.take(
            certificate, person, claim.features, by_operator=by_operator, past_ration=past_ration
        )
