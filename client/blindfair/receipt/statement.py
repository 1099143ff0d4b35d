"""A receipt: the modeler's signed statement of one decision, and a proof of that decision.

Inputs   Both: the certificate, with a commitment Cⱼ to each weight, and a person's raw features.
         Modeler: the opening of the commitments.
Output   The verifier learns whether the certified model makes this decision, and nothing else.

Each side encodes the features itself, as x. Then S = Σ xⱼ·Cⱼ commits to the score. A range proof
shows that S (favourable) or −S − H (unfavourable: it commits to −score − 1) holds a value below
2**(score_bits − 1). Certification tied the commitments to weights of weight_bits, so one of the
two lies in that range and the other is negative.

Other families have no such proof. Their receipts are verified by a challenge.
"""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from operator import mul
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from blindfair import cells
from blindfair.crypto import curve, range_proof
from blindfair.crypto.commitment import H, Opening
from blindfair.documents.certificate import Certificate, Hex, spelled
from blindfair.documents.reasons import Reason
from blindfair.documents.signing import SignedDocument, Signer, canonical
from blindfair.encoding import MAX_TERMS, readings
from blindfair.errors import InputError, RefusedError, VerificationError
from blindfair.families.public import MAX_REASONS, ReasonMethod
from blindfair.receipt.remarks import MAX_REMARK, remarks_on_all
from blindfair.record import Binary, Name, now

if TYPE_CHECKING:
    from blindfair.families.base import Family

CLOCK_SKEW = timedelta(minutes=5)

Decision = Literal["favourable", "unfavourable"]
Features = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=cells.MAX_CELL)]],
    Field(max_length=MAX_TERMS, repr=False),
]

Remarks = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=MAX_REMARK)]],
    Field(max_length=MAX_TERMS, repr=False, description="on how features were read"),
]


class UnprovenError(VerificationError):
    """The receipt is in order, and only a challenge can show that its decision is the model's."""

    exit_code = 6


class Receipt(SignedDocument):
    max_values = 100_000  # anyone may send one to the regulator
    format: Literal["blindfair.receipt"] = "blindfair.receipt"
    version: Literal[1, 2, 3] = 3
    certificate: Hex = Field(description="the certificate's digest")
    kind: Name = Field(description="of decision, as the certificate names it")
    subject: Name = Field(repr=False)
    date: AwareDatetime
    features: Features
    decision: Decision
    reasons: tuple[Name, ...] = Field(
        default=(),
        max_length=MAX_REASONS,
        repr=False,
        description="the features that counted most against the person, the weightiest first",
    )
    reason_method: ReasonMethod | None = None
    reason_words: tuple[Reason, ...] = Field(
        default=(), max_length=MAX_REASONS, repr=False, description="for each of `reasons`"
    )
    labels: dict[Name, Name] = Field(default_factory=dict, max_length=MAX_TERMS, repr=False)
    remarks: Remarks = Field(default_factory=dict)
    proof: Binary | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _about_its_features(self) -> Self:
        if not {*self.reasons, *self.remarks} <= self.features.keys():
            raise ValueError("reasons and remarks must name the receipt's features")
        if self.reasons and (self.favourable or not self.reason_method):
            raise ValueError("reasons go with an unfavourable decision, and with their method")
        return self

    @classmethod
    def issue_all(
        cls,
        certificate: Certificate,
        family: "Family",
        signer: Signer,
        people: Sequence[tuple[str, Mapping[str, object]]],
        date: datetime | None = None,
    ) -> list[Self]:
        """Internal: a signed receipt with no proof, for each subject and their features.

        Without `date`, the decisions are new ones and the certificate must be in force now.
        """
        if date is None:
            date = now()
            starts = certificate.starts or date
            if date < starts <= date + CLOCK_SKEW:  # the regulator's clock is ahead
                date = starts
            if reason := certificate.why_not_in_force(date):
                raise RefusedError(f"The certificate is not in force: {reason}. Certify a model.")
        rows = [certificate.encoding.select(features) for _, features in people]
        readings.check_columns(certificate.encoding.columns)
        readings.check_rows(certificate.encoding.columns, certificate.table_schema, rows)
        words = certificate.reason_table
        decisions = family.decide_rows(rows, words.groups if words else ())
        judged = zip(people, rows, decisions, remarks_on_all(certificate, rows), strict=True)
        # The fields that all receipts have in common are written once, for speed.
        shared = cls(
            certificate=certificate.digest,
            kind=certificate.decision,
            subject="nobody",
            date=date,
            features={},
            decision="favourable",
            labels=words.labels if words else {},
        ).written()
        unsigned = {name: value for name, value in shared.items() if name != "signature"}
        signed_by = b64encode(signer.certificate).decode()
        receipts = []
        for (subject, _), row, decided, remarks in judged:
            own: dict[str, object] = {
                "subject": subject,
                "features": row,
                "decision": spelled_decision(decided.favourable),
                "reasons": list(decided.reasons),
                "reason_method": decided.method,
                "remarks": remarks,
            }
            if words:
                own["reason_words"] = [dict(one) for one in words.words_for(decided.reasons)]
            value = signer.sign(canonical(unsigned | own, shared["version"]))
            own["signature"] = {"signer": signed_by, "value": b64encode(value).decode()}
            receipts.append(cls.from_written(shared | own))
        return receipts

    @property
    def favourable(self) -> bool:
        return self.decision == "favourable"

    def canonical(self, *without: str) -> bytes:
        """Internal: the statement. It leaves out the proof, so that this can be added later."""
        fields = self.written() | {"proof": None}
        for name in without:
            fields.pop(name, None)
        return canonical(fields, self.version)

    def with_proof(self, certificate: Certificate, opening: Opening) -> Self:
        """Internal: a copy with a proof of the decision."""
        self._check_names(certificate)
        if not certificate.model.proves_offline:
            raise InputError(
                "This model's receipts take no proof. Verify it with `blindfair challenge`."
            )
        if opening.commitments != certificate.commitments:
            raise InputError("This opening belongs to another certificate. Use the right model's.")
        x = self._encoded(certificate)
        # What Σ xⱼ·Cⱼ commits to.
        value, blinding = (sum(map(mul, x, part)) for part in (opening.weights, opening.blindings))
        if self.favourable != (value >= 0):
            raise VerificationError("The certified model does not make this decision.")
        if not self.favourable:
            value, blinding = -value - 1, -blinding
        proof = range_proof.prove(*self._claim(certificate, x), value, blinding)
        return self.model_copy(update={"proof": proof})

    def check_proof(self, certificate: Certificate) -> None:
        """Internal: raise unless the certified model makes this decision, whoever signed it."""
        self._check_names(certificate)
        if not certificate.model.proves_offline:
            raise UnprovenError(
                "The receipt is signed and in order, but this model's decision is verified by a "
                "challenge. Run `blindfair challenge --out outcome.json` on it, and then verify it "
                "with that outcome."
            )
        if self.proof is None:
            raise VerificationError(
                "The receipt has no proof yet. Ask the modeler for it, or challenge the decision "
                "at the regulator."
            )
        claim = self._claim(certificate, self._encoded(certificate))
        if not range_proof.verify(*claim, self.proof):
            raise VerificationError(
                "The proof does not show that the certified model makes this decision on these "
                "features. Challenge the decision at the regulator."
            )

    def check_statement(self, certificate: Certificate) -> None:
        """Internal: raise unless the modeler said this under this certificate, true or not."""
        self._check_names(certificate)
        try:
            self.check_signature(certificate.modeler_root, "modeler")
        except VerificationError as error:
            raise VerificationError(
                f"The receipt is not as the certificate's modeler signed it. {_first(error)}"
            ) from None
        self._encoded(certificate)
        self._check_words(certificate)

    def check_date(self, certificate: Certificate) -> None:
        """Internal: raise if the date is in the future, or outside the certificate's period."""
        if self.date > now() + CLOCK_SKEW:
            raise VerificationError(
                f"The receipt is dated {spelled(self.date)}, in the future. Check your clock."
            )
        if certificate.on_hold and not certificate.ended:
            raise VerificationError(
                "This copy of the certificate is on hold. It may have been activated since, so "
                "fetch it from the regulator again."
            )
        if reason := certificate.why_not_in_force(self.date):
            raise VerificationError(
                f"The certificate was not in force on {spelled(self.date)}: {reason}."
            )

    def _check_names(self, certificate: Certificate) -> None:
        if self.certificate != certificate.digest:
            raise VerificationError(
                "The receipt was issued under another certificate. Ask the regulator for that one."
            )
        if self.kind != certificate.decision:
            raise VerificationError("The certificate is for another kind of decision.")

    def _check_words(self, certificate: Certificate) -> None:
        table = certificate.reason_table
        fixed = (table.labels, table.words_for(self.reasons)) if table else ({}, ())
        if (self.labels, self.reason_words) != fixed:
            raise VerificationError(
                "The receipt's labels or reasons are not worded as the certificate fixes them."
            )
        if len({one.code for one in self.reason_words}) < len(self.reason_words):
            raise VerificationError("The receipt gives one reason twice.")

    def _encoded(self, certificate: Certificate) -> list[int]:
        # A feature that the model ignores would be shown to the person as if it had been used.
        if self.features.keys() != {column.name for column in certificate.encoding.columns}:
            raise VerificationError("The receipt's features are not those that the model reads.")
        try:
            return certificate.encoding.encode_row(self.features)
        except InputError as error:
            raise VerificationError(f"The receipt cannot be checked. {_first(error)}") from None

    def _claim(self, certificate: Certificate, x: list[int]) -> tuple[bytes, bytes, int]:
        """The range proof's context, commitment and width."""
        point = curve.combine(x, certificate.commitments)
        if not self.favourable:
            point = curve.subtract(curve.IDENTITY, curve.add(point, H))
        # The statement holds the certificate's digest, so the context binds both.
        return self.signed_bytes(), point, certificate.encoding.score_bits - 1


def spelled_decision(favourable: bool) -> Decision:
    return "favourable" if favourable else "unfavourable"


def _first(error: Exception) -> str:
    """The error's first sentence. The advice that follows it was written for another reader."""
    return str(error).split(". ")[0].removesuffix(".") + "."
