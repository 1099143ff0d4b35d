"""What a challenge is about: a receipt, or a decision that came without one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from cryptography import x509

from blindfair import cells
from blindfair.documents.outside import OutsideOutcome, OutsideReceipt
from blindfair.receipt import Receipt
from blindfair.receipt.case import read_outcome
from blindfair.receipt.disputed import UnreadableReceipt
from blindfair.receipt.outcome import Outcome
from blindfair.v1 import public_pb2


@dataclass(frozen=True)
class Claim:
    """A decision that a person says they got, and for which they have no receipt.

    Args:
        features: The person's values, by column.
        favourable: Whether the decision was in their favour.
        decision: The kind of decision, where there are several.
        decided: When it was made. By default it is now.
    """

    features: Mapping[str, object] = field(repr=False)
    favourable: bool
    decision: str = ""
    decided: datetime | None = None


@dataclass(frozen=True)
class ChallengeResult:
    outcome: Outcome | OutsideOutcome  # signed by the regulator
    bytes: int  # between the two parties


def dispute(
    evidence: Receipt | OutsideReceipt | UnreadableReceipt | Claim, subject: str
) -> public_pb2.Dispute:
    if not isinstance(evidence, Claim):
        return public_pb2.Dispute(receipt_json=evidence.to_json())
    claim = public_pb2.Claim(
        decision=evidence.decision,
        subject=subject,
        features=cells.feature_texts(evidence.features),
        favourable=evidence.favourable,
    )
    if evidence.decided:
        claim.decided.FromDatetime(evidence.decided.astimezone())
    return public_pb2.Dispute(claim=claim)


def result_of(
    response: public_pb2.ChallengeResponse, regulator: x509.Certificate
) -> ChallengeResult:
    outcome = read_outcome(response.outcome_json)
    outcome.verify(regulator)
    return ChallengeResult(outcome, response.bytes)
