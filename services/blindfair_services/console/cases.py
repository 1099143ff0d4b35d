"""A case in words and tables."""

from blindfair.pages.layout import Cell, Page, Section, Table, day
from blindfair.receipt.case import Case
from blindfair.receipt.outcome import Outcome

RESULTS = {
    "invalid-receipt": "A signed receipt is not valid",
    "does-not-match": "A decision does not match the certified model",
    "certificate-not-in-force": "A decision was made with no certificate in force",
    "counted-otherwise": "An audit counted another decision than the person got",
    "left-out": "An audit left out a decision",
    "no-answer": "A challenge got no valid answer",
    "not-counted": "No audit counted a decision",
    "pending": "A challenge is waiting for an answer",
}


def page(case: Case) -> Page:
    outcome, disputed = case.outcome, case.disputed
    facts = {
        "Opened": day(case.opened),
        "Person's id": disputed.subject,
        "Decision": disputed.decision,
        "Decided": disputed.date and day(disputed.date),
        "Evidence": "A signed receipt" if case.receipt_json else "The challenger's word",
        "Erased by": day(case.erased_by),
    }
    sections = []
    if isinstance(outcome, Outcome) and outcome.features:
        rows = [
            [Cell(name), Cell(f"{value}", outcome.remarks.get(name, ""))]
            for name, value in outcome.features.items()
        ]
        table = Table("Inputs", [Cell("Input"), Cell("Value")], rows, figures=False)
        sections.append(Section("What was decided on", "As the receipt or claim has it.", table))
    return Page(
        "Case",
        case.id,
        "unsure" if case.result == "pending" else "bad",
        RESULTS[case.result],
        outcome.summary,
        {name: value for name, value in facts.items() if value},
        sections,
        [finding.sentence for finding in outcome.audits],
        {},
    )
