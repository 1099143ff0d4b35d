"""What the regulator signs after a person has challenged a decision."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, Self

from cryptography import x509
from pydantic import AwareDatetime, Field

from blindfair.documents.audit_finding import AuditFinding, summarise
from blindfair.documents.certificate import MAX_SUMMARY, Certificate, Hex, spelled
from blindfair.documents.signing import SignedDocument, Signer
from blindfair.errors import VerificationError
from blindfair.receipt.remarks import remarks_on
from blindfair.receipt.statement import Decision, Features, Receipt
from blindfair.record import Name, now

Result = Literal["matches", "does-not-match", "no-answer", "certificate-not-in-force"]

_FINDINGS: dict[Result, str] = {
    "matches": "The modeler proved that the certified model's decision on these features is "
    "{decision}, as claimed.",
    "does-not-match": "The {decision} decision does not match the certified model: the modeler "
    "proved that it decides the opposite on these features.",
    "no-answer": "The modeler did not answer with a valid proof. That does not show whether the "
    "{decision} decision matches the certified model.",
    "certificate-not-in-force": "The certificate was not in force on {date}, so it does not cover "
    "the {decision} decision.",
}


class Outcome(SignedDocument):
    format: Literal["blindfair.outcome"] = "blindfair.outcome"
    version: Literal[1, 2] = 2
    result: Result
    summary: str = Field(max_length=MAX_SUMMARY)
    certificate: Hex = Field(description="the certificate's id")
    kind: Name = Field(description="of decision, as the certificate names it")
    subject: Name = Field(repr=False)
    features: Features
    remarks: dict[str, str] = Field(repr=False, description="on how features were read")
    decision: Decision = Field(description="as claimed")
    date: AwareDatetime = Field(description="of the decision")
    signed_statement: bool = Field(description="whether the modeler had signed the decision")
    audits: tuple[AuditFinding, ...] = Field(default=(), description="that cover the receipt")
    issued: AwareDatetime

    @classmethod
    def issue(
        cls,
        signer: Signer,
        certificate: Certificate,
        *,
        subject: str,
        features: Mapping[str, str],
        decision: Decision,
        date: datetime,
        signed_statement: bool,
        answer: Receipt | Decision | None,
        cause: str = "",
        audits: tuple[AuditFinding, ...] = (),
    ) -> Self:
        """Judge a disputed decision and sign.

        The modeler's `answer` is a receipt whose proof is yet to be checked, or the decision that
        a challenge between the parties has verified. `cause` says why there is none.
        """
        selected = certificate.encoding.select(features)
        proved = _proved(answer, certificate, selected) if isinstance(answer, Receipt) else answer
        result: Result
        if not certificate.in_force(date):
            result = "certificate-not-in-force"
        elif proved is None:
            result = "no-answer"
        else:
            result = "matches" if proved == decision else "does-not-match"
        source = (
            "The modeler had signed that decision, its date and its features."
            if signed_statement
            else "That decision, its date and its features rest on the challenger's word alone."
        )
        sentences = [
            _FINDINGS[result].format(decision=decision, date=spelled(date)),
            *filter(None, [cause]),
            f"The kind of decision is '{certificate.decision}'.",
            source,
        ]
        if remarks := remarks_on(certificate, selected):
            sentences.append(f"Check the remarks on how {len(remarks)} of the features were read.")
        if audits:
            sentences.append(summarise(audits))
        return cls(
            result=result,
            summary=" ".join(sentences),
            certificate=certificate.id,
            kind=certificate.decision,
            remarks=remarks,
            subject=subject,
            features=selected,
            decision=decision,
            date=date,
            signed_statement=signed_statement,
            audits=audits,
            issued=now(),
        ).sign(signer)

    def verify(self, root: x509.Certificate) -> None:
        self.check_signature(root, "regulator")

    def is_about(self, receipt: Receipt) -> bool:
        disputed = (self.subject, self.date, self.features, self.decision)
        return disputed == (receipt.subject, receipt.date, receipt.features, receipt.decision)

    def check_upholds(self, receipt: Receipt, certificate: Certificate) -> None:
        """Raise unless it says that the certified model makes the receipt's decision."""
        if self.certificate != certificate.id or not self.is_about(receipt):
            raise VerificationError(
                "The outcome is about another decision. Give the one from this receipt's challenge."
            )
        if self.result != "matches":
            raise VerificationError(f"The challenge did not uphold the decision. {self.summary}")


def _proved(answer: Receipt, certificate: Certificate, features: dict[str, str]) -> Decision | None:
    try:
        answer.check_proof(certificate)
    except VerificationError:
        return None
    return answer.decision if answer.features == features else None
