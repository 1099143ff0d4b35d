"""A receipt, for the person that it is about."""

from contextlib import suppress

from cryptography import x509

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
    "Certified model": "A computer model that has passed the regulator's test of fairness.",
    "Modeler": "The organisation that made this decision, such as a lender or an employer.",
}
# A remark that spells out characters as escapes is written for operators.
_ESCAPE = "\\"
_LOOK_CLOSELY = "the model may not read this as you would, or was not tested on a value like it"


def page(receipt: Receipt) -> Page:
    modeler = _modeler(receipt)
    return Page(
        "Receipt for a decision",
        receipt.kind,
        "good" if receipt.favourable else "bad",
        f"The decision is {receipt.decision}",
        f"This is what {modeler} decided about {receipt.subject}, and on what information. The "
        "regulator can check whether the certified model makes this decision. Open the link that "
        "came with your decision, and choose this file if the page asks for one.",
        {"About": receipt.subject, "Decided by": modeler, "Decided": spelled(receipt.date)},
        [*([_reasons(receipt)] if receipt.reasons else []), _features(receipt)],
        [
            f"Check the information below. If any of it is wrong, ask {modeler} to decide again.",
            "This page holds personal data. Share it as you would the application itself.",
        ],
        GLOSSARY,
        identifiers={"Certificate's digest": receipt.certificate},
    )


def records(receipt: Receipt) -> list[Line]:
    rank = {name: place for place, name in enumerate(receipt.reasons, 1)}
    words = {one.feature: one for one in receipt.reason_words}
    return [
        {
            "subject": receipt.subject,
            "decision": receipt.decision,
            "feature": name,
            "value": value,
            "reason": rank.get(name),
            "remark": receipt.remarks.get(name),
            "label": receipt.labels.get(name),
            "reason_code": words[name].code if name in words else None,
            "reason_sentence": words[name].sentence if name in words else None,
        }
        for name, value in receipt.features.items()
    ]


def _reasons(receipt: Receipt) -> Section:
    rows = [
        [Cell(f"{place}. {name}"), _value(receipt.features[name])]
        for place, name in enumerate(receipt.reasons, 1)
    ]
    table = Table("Reasons", [Cell("Reason"), Cell("Your value")], rows, figures=False)
    if receipt.reason_words:
        rows = [
            [Cell(f"{place}. {one.sentence}"), Cell(one.code)]
            for place, one in enumerate(receipt.reason_words, 1)
        ]
        table = Table("Reasons", [Cell("Reason"), Cell("Code")], rows, figures=False)
    text = (
        f"{METHODS[receipt.reason_method]} The modeler signed these reasons. No proof covers them."
    )
    return Section("What counted most against you", text, table)


def _features(receipt: Receipt) -> Section:
    rows = [
        [Cell(receipt.labels.get(name, name)), _value(value, receipt.remarks.get(name, ""))]
        for name, value in receipt.features.items()
    ]
    table = Table("Information", [Cell("Item"), Cell("Your value")], rows, figures=False)
    return Section("What the decision rests on", "The model reads nothing else.", table)


def _value(text: str, remark: str = "") -> Cell:
    note = f"Note: {_LOOK_CLOSELY if _ESCAPE in remark else remark}." if remark else ""
    return Cell(text if text.strip() else "(blank)", note)


def _modeler(receipt: Receipt) -> str:
    """The name of the root that certified the signer, as the receipt itself has it."""
    with suppress(ValueError, x509.InvalidVersion):
        signer = x509.load_der_x509_certificate(
            receipt.signature.signer if receipt.signature else b""
        )
        for name in signer.issuer.get_attributes_for_oid(x509.NameOID.COMMON_NAME):
            return str(name.value)
    return "the modeler"
