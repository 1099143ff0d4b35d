"""A receipt, for the person that it is about."""

from blindfair.documents.certificate import spelled
from blindfair.families.public import ReasonMethod
from blindfair.pages.layout import Cell, Line, Page, Section, Table
from blindfair.receipt.statement import Receipt

METHODS: dict[ReasonMethod | None, str] = {
    "points-below-average": "Features are ranked by the points that each lost you against the "
    "average of the people that the model was made for.",
    "points-below-best": "Features are ranked by the points that each lost you against the best "
    "score that the model gives.",
}
GLOSSARY = {
    "Modeler": "The organisation that made this decision, such as a lender or an employer.",
    "Certificate": "The regulator's signed record that one model passed a test of fairness.",
    "Challenge": "The regulator has the modeler prove that the certified model makes this "
    "decision on this information. The model stays secret.",
}


def page(receipt: Receipt) -> Page:
    check = (
        "It carries a proof that the certified model makes this decision, which anyone can check "
        "with `blindfair receipt verify`."
        if receipt.proof
        else "To find out whether the certified model makes this decision, challenge it at the "
        "regulator."
    )
    return Page(
        "Receipt for a decision",
        receipt.kind,
        "good" if receipt.favourable else "bad",
        f"The decision is {receipt.decision}",
        f"This is the modeler's statement of what it decided, and on what information. {check}",
        {"About": receipt.subject, "Decided": spelled(receipt.date)},
        [*([_reasons(receipt)] if receipt.reasons else []), _features(receipt)],
        [
            "Check the information below. If any of it is wrong, ask the modeler to decide again.",
            "This page holds personal data. Share it as you would the application itself.",
        ],
        GLOSSARY,
        identifiers={"Certificate's digest": receipt.certificate},
    )


def records(receipt: Receipt) -> list[Line]:
    rank = {name: place for place, name in enumerate(receipt.reasons, 1)}
    return [
        {
            "subject": receipt.subject,
            "decision": receipt.decision,
            "feature": name,
            "value": value,
            "reason": rank.get(name),
            "remark": receipt.remarks.get(name),
        }
        for name, value in receipt.features.items()
    ]


def _reasons(receipt: Receipt) -> Section:
    rows = [
        [Cell(f"{place}. {name}"), _value(receipt.features[name])]
        for place, name in enumerate(receipt.reasons, 1)
    ]
    table = Table("Reasons", [Cell("Reason"), Cell("Your value")], rows, figures=False)
    text = (
        f"{METHODS[receipt.reason_method]} The modeler signed these reasons. No proof covers them."
    )
    return Section("What counted most against you", text, table)


def _features(receipt: Receipt) -> Section:
    header = [Cell("Feature"), Cell("Your value")]
    rows = [[Cell(name), _value(value)] for name, value in receipt.features.items()]
    if receipt.remarks:
        header.append(Cell("Remark"))
        for row, name in zip(rows, receipt.features, strict=True):
            row.append(Cell(receipt.remarks.get(name, ""), tone="unsure"))
    table = Table("Features", header, rows, figures=False)
    text = (
        "The model reads nothing else. Any remarks are the modeler's own: `blindfair receipt "
        "verify` and a challenge work out for themselves which values the model was not tested on."
    )
    return Section("What the decision rests on", text, table)


def _value(text: str) -> Cell:
    return Cell(text if text.strip() else "(blank)")
