"""A challenge that the regulator keeps, because something did not match or is unanswered."""

from dataclasses import dataclass, field
from datetime import datetime

from blindfair.documents.outside import OutsideOutcome, OutsideReceipt, is_outside
from blindfair.receipt.outcome import Outcome

# The results of an outcome, or of its audits, that make a case. The gravest is first.
_CONCERNS = (
    "invalid-receipt",
    "does-not-match",
    "certificate-not-in-force",
    "counted-otherwise",
    "left-out",
    "no-answer",
    "not-counted",
    "pending",
)


@dataclass(frozen=True)
class Case:
    id: str
    modeler: str  # its key
    opened: datetime
    result: str  # the gravest in the outcome and its audits
    cohort: str | None  # whose expiry, or the person's withdrawal from which, erases the case
    erased_by: datetime
    outcome: Outcome | OutsideOutcome = field(repr=False)  # the latest
    receipt_json: str | None = field(repr=False)  # as it was handed in; None for a claim

    @property
    def disputed(self) -> Outcome | OutsideReceipt:
        """What has the decision's `subject`, `date` and `decision`."""
        return self.outcome.receipt if isinstance(self.outcome, OutsideOutcome) else self.outcome


def concern(outcome: Outcome | OutsideOutcome) -> str | None:
    """The gravest result in an outcome and its audits, or None if it gives no cause for a case."""
    results = {outcome.result, *(finding.result for finding in outcome.audits)}
    return next((result for result in _CONCERNS if result in results), None)


def read_outcome(document: str) -> Outcome | OutsideOutcome:
    """Either kind of outcome. This does not check its signature."""
    return (OutsideOutcome if is_outside(document) else Outcome).from_json(document)
