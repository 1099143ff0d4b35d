"""What the regulator signs after a person has challenged a decision."""

from typing import Literal, NamedTuple, Self

from cryptography import x509
from pydantic import AwareDatetime, Field

from blindfair.documents.audit_finding import AuditFinding, summarise
from blindfair.documents.certificate import MAX_SUMMARY, Certificate, Hex, spelled
from blindfair.documents.signing import SignedDocument, Signer
from blindfair.documents.unanswered import Unanswered
from blindfair.errors import VerificationError
from blindfair.receipt.remarks import remarks_on
from blindfair.receipt.statement import Decision, Features, Receipt, UnprovenError, spelled_decision
from blindfair.record import Name, now

Result = Literal[
    "matches",
    "does-not-match",
    "pending",
    "no-answer",
    "certificate-not-in-force",
    "invalid-receipt",
]

_FINDINGS: dict[Result, str] = {
    "matches": "The modeler proved that the certified model's decision on these features is "
    "{decision}, as claimed.",
    "does-not-match": "The {decision} decision does not match the certified model: the modeler "
    "proved that it decides the opposite on these features.",
    "pending": "The {decision} decision has not been checked yet.",
    "no-answer": "The modeler did not answer with a valid proof. That does not show whether the "
    "{decision} decision matches the certified model.",
    "certificate-not-in-force": "The certificate was not in force on {date}, so it does not cover "
    "the {decision} decision.",
    "invalid-receipt": "The modeler signed this {decision} decision, but its receipt is not valid.",
}


class Flaw(NamedTuple):
    sentence: str


class Outcome(SignedDocument):
    format: Literal["blindfair.outcome"] = "blindfair.outcome"
    version: Literal[1, 2, 3] = 3
    result: Result
    summary: str = Field(max_length=MAX_SUMMARY)
    certificate: Hex | None = Field(description="its id; None if the regulator knows no such one")
    revoked: AwareDatetime | None = Field(default=None, description="unsaid before version 3")
    unreadable: Hex | None = Field(
        default=None, description="the digest of a receipt that cannot be read"
    )
    kind: Name | None = Field(description="of decision, as the certificate names it")
    subject: Name | None = Field(repr=False)
    features: Features
    remarks: dict[str, str] = Field(repr=False, description="on how features were read")
    decision: Decision | None = Field(description="as claimed")
    date: AwareDatetime | None = Field(description="of the decision")
    signed_statement: bool = Field(description="whether the modeler had signed the decision")
    unanswered: Unanswered | None = None
    audits: tuple[AuditFinding, ...] = Field(default=(), description="that cover the receipt")
    issued: AwareDatetime

    @classmethod
    def issue(
        cls,
        signer: Signer,
        certificate: Certificate | None,
        statement: Receipt,
        answer: Decision | Unanswered | Flaw | None,
        audits: tuple[AuditFinding, ...] = (),
    ) -> Self:
        """Internal: judge a disputed `statement`, which is unsigned if only a claim, and sign.

        `answer` is the decision that the modeler proved, or why it proved none, or what is wrong
        with its receipt. It is None if the certificate was not in force, so that nobody asked.
        """
        result: Result
        detail = ""
        if isinstance(answer, Flaw):
            result, detail = "invalid-receipt", answer.sentence
        elif isinstance(answer, Unanswered):
            result, detail = answer.judge()
        elif answer is None:
            result = "certificate-not-in-force"
        else:
            result = "matches" if answer == statement.decision else "does-not-match"
        sentences = [
            _FINDINGS[result].format(decision=statement.decision, date=spelled(statement.date)),
            detail,
        ]
        revoked = certificate.ended.revoked if certificate and certificate.ended else None
        if revoked:
            when = "after" if revoked > statement.date else "before"
            sentences.append(
                f"The regulator revoked the certificate on {spelled(revoked)}, {when} the "
                "decision's date."
            )
        sentences += [
            f"The kind of decision is '{statement.kind}'.",
            "The modeler had signed that decision, its date and its features."
            if statement.signature
            else "That decision, its date and its features rest on the challenger's word alone.",
        ]
        readable = result != "invalid-receipt"
        remarks = remarks_on(certificate, statement.features) if certificate and readable else {}
        if remarks:
            sentences.append(f"Check the remarks on how {len(remarks)} of the features were read.")
        if audits:
            sentences.append(summarise(audits))
        return cls(
            result=result,
            summary=" ".join(filter(None, sentences)),
            certificate=certificate.id if certificate else None,
            revoked=revoked,
            kind=statement.kind,
            remarks=remarks,
            subject=statement.subject,
            features=statement.features,
            decision=statement.decision,
            date=statement.date,
            signed_statement=statement.signature is not None,
            unanswered=answer if isinstance(answer, Unanswered) else None,
            audits=audits,
            issued=now(),
        ).sign(signer)

    @classmethod
    def of_unreadable(cls, signer: Signer, digest: str) -> Self:
        """Internal: for a validly signed receipt. `digest` is the SHA-256 of what was signed."""
        return cls(
            result="invalid-receipt",
            summary="The modeler signed this receipt, but it is not valid. One of its fields "
            "breaks the format, so that the decision cannot be read or checked.",
            certificate=None,
            unreadable=digest,
            kind=None,
            subject=None,
            features={},
            remarks={},
            decision=None,
            date=None,
            signed_statement=True,
            issued=now(),
        ).sign(signer)

    @property
    def proved(self) -> Decision | None:
        """The certified model's decision, if the modeler proved one."""
        if self.result not in ("matches", "does-not-match"):
            return None
        return spelled_decision((self.decision == "favourable") == (self.result == "matches"))

    def verify(self, root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the regulator signed this outcome.

        Args:
            root: The regulator's root certificate, from `load_root`.
        """
        self.check_signature(root, "regulator")

    def is_about(self, receipt: Receipt) -> bool:
        """Internal: whether the outcome and the receipt describe the same decision."""
        disputed = (self.subject, self.date, self.features, self.decision)
        return disputed == (receipt.subject, receipt.date, receipt.features, receipt.decision)

    def check_upholds(self, receipt: Receipt, certificate: Certificate) -> None:
        """Internal: raise unless this says that the certified model makes the decision."""
        if self.certificate != certificate.id or not self.is_about(receipt):
            raise VerificationError(
                "The outcome is about another decision. Give the one from this receipt's challenge."
            )
        if self.result == "pending":
            raise UnprovenError(self.summary)
        if self.result != "matches":
            raise VerificationError(f"The challenge did not uphold the decision. {self.summary}")


def proved_by(answer: Receipt, certificate: Certificate, disputed: Receipt) -> Decision | None:
    """The decision that the proof in `answer` shows for the disputed features, if it is valid."""
    try:
        answer.check_proof(certificate)
    except VerificationError:
        return None
    return answer.decision if answer.features == disputed.features else None
