"""A certificate in words and tables."""

from datetime import UTC, datetime

from blindfair.documents.certificate import Certificate, spelled
from blindfair.encoding import Column
from blindfair.pages.charts import Axis, Strip, Strips
from blindfair.pages.layout import Cell, Line, Page, Section, Table, Tone
from blindfair.record import now
from blindfair.rules import RatioRule

GLOSSARY = {
    "The p%-rule": "Each group's rate of favourable decisions is at least p% of every other "
    "group's. At 80, this is the four-fifths rule.",
    "Label": "What really happened, such as whether a loan was repaid. Equal opportunity compares "
    "people with a favourable label. Equalised odds also compares those with an unfavourable one.",
    "Model signature": "A hash that fits this one model and reveals nothing of it. A receipt or "
    "a challenge shows that the model with this signature makes a given decision.",
    "Inputs": "The only columns that the model decides on.",
}


def page(certificate: Certificate) -> Page:
    policy, today = certificate.policy, now()
    rules = [rule for rule in policy.rules if not isinstance(rule, RatioRule) or rule.percent]
    tone: Tone = "good"
    headline = (
        f"The model passed the {' and the '.join(rule.name for rule in rules)}, "
        f"with {certificate.people:,} people taking part"
    )
    if reason := certificate.why_not_in_force(today):
        tone, headline = "bad", f"This certificate is not in force: {reason}"
    facts = {
        "Modeler": certificate.modeler.name,
        "Regulator": certificate.regulator.name,
        "Valid from": _day(certificate.valid_from),
        "Valid until": _day(certificate.valid_until),
        "Cohort": certificate.cohort.name,
        "People who took part": f"{certificate.people:,}",
        "Verdict": "Exact" if certificate.exact_verdict else "With noise",
    }
    notes = [
        f"This shows the certificate as of {_day(today)}. The regulator can supersede or revoke "
        "it, so ask the regulator for its present state."
    ]
    if counts := certificate.label_counts:
        facts["Rows with a label"] = f"{counts.labelled:,} of {counts.labelled + counts.blank:,}"
    elif policy.needs_labels:
        facts["Rows with a label"] = "Not recorded"
        notes.append(
            "This test left out every row with a blank label. If the refused had no labels or no "
            "rows, it shows nothing about true-positive or false-positive rates."
        )
        if tone == "good":
            tone = "unsure"
    if ended := certificate.ended:
        facts[ended.reason.capitalize()] = spelled(ended.at)
        notes += [f"The regulator's note: {ended.note}"] if ended.note else []
    return Page(
        "Model certificate",
        certificate.decision,
        tone,
        headline,
        certificate.summary,
        facts,
        [_tested(certificate), _inputs(certificate), *_people(certificate)],
        notes,
        GLOSSARY,
        identifiers={
            "Certificate id": certificate.id,
            "Model signature": certificate.model_signature,
            "Modeler's fingerprint": certificate.modeler.fingerprint,
            "Regulator's fingerprint": certificate.regulator.fingerprint,
        },
    )


def records(certificate: Certificate) -> list[Line]:
    ended, counts = certificate.ended, certificate.label_counts
    return [
        {
            "certificate": certificate.id,
            "decision": certificate.decision,
            "modeler": certificate.modeler.name,
            "regulator": certificate.regulator.name,
            "cohort": certificate.cohort.name,
            "grouping": grouping.name,
            "rule": certificate.policy.rule,
            "equal_opportunity": certificate.policy.equal_opportunity,
            "equalised_odds": certificate.policy.equalised_odds,
            "min_disclosed": certificate.policy.min_disclosed,
            "covariance": certificate.policy.covariance,
            "min_group": certificate.policy.min_group,
            "verdict": "exact" if certificate.exact_verdict else "noisy",
            "people": certificate.people,
            "missing": certificate.missing,
            "valid_from": certificate.valid_from.isoformat(),
            "valid_until": certificate.valid_until.isoformat(),
            "ended": ended.reason if ended else None,
            "ended_at": ended.at.isoformat() if ended else None,
            "model_signature": certificate.model_signature,
            "labelled": counts.labelled if counts else None,
        }
        for grouping in certificate.groupings
    ]


def _day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"


def _tested(certificate: Certificate) -> Section:
    rows = [
        [Cell(tested.name), Cell("; crossed with ".join(map(", ".join, tested.categories)))]
        for tested in certificate.groupings
    ]
    table = Table("Groups", [Cell("Grouped by"), Cell("Categories")], rows, figures=False)
    rules = [one for one in certificate.policy.rules if isinstance(one, RatioRule) and one.percent]
    chart = _chart(certificate, rules) if rules else None
    text = "The test gives only a verdict. It opens no group's size or rate to anyone."
    return Section("What was tested", text, table, chart)


def _chart(certificate: Certificate, rules: list[RatioRule]) -> Strips:
    allowance = "" if certificate.exact_verdict else ", or a few people short of it"
    strips = [
        Strip(
            grouping.name if rule.rows == "all" else f"{grouping.name}, {rule.rows} label",
            f"≥ {rule.percent / 100:g}",
            None,
            (rule.percent / 100, 1),
            "good",
        )
        for rule in rules
        for grouping in certificate.groupings
    ]
    return Strips(
        "The lowest ratio between the rates of two compared groups lies somewhere in the "
        f"bar{allowance}. The shaded area fails the rule.",
        Axis.around([0, 1]),
        min(rule.percent for rule in rules) / 100,
        strips,
    )


def _inputs(certificate: Certificate) -> Section:
    model = certificate.model.architecture
    rows = [
        [Cell(column.name), Cell(_reading(column, decoys=model.has_decoys))]
        for column in model.encoding.columns
    ]
    table = Table("Inputs", [Cell("Column"), Cell("Read as")], rows, figures=False)
    text = f"The modeler holds {model.describe()}. Nobody else sees them."
    return Section("What the model decides on", text, table)


def _people(certificate: Certificate) -> list[Section]:
    if certificate.table_schema is None:
        return []
    rows = [
        [Cell(name), Cell(profile.summary())]
        for name, profile in certificate.table_schema.columns.items()
    ]
    table = Table("The regulator's table", [Cell("Column"), Cell("Holds")], rows, figures=False)
    text = "The model was tested on people like these. It may treat other values otherwise."
    return [Section("Whom the certificate speaks of", text, table)]


def _reading(column: Column, *, decoys: bool) -> str:
    if decoys and column.kind in ("number", "bins"):
        return "A number, compared with cut points"
    if column.kind == "number":
        own = "".join(f"; {extreme:,.12g} has a weight of its own" for extreme in column.extremes)
        return f"A number, kept between {column.low:,.12g} and {column.high:,.12g}{own}"
    if column.kind == "category":
        names = [name or "(blank)" for name in (column.reference, *column.categories)]
        return f"One of: {', '.join(names)}{', or any other' if column.other else ''}"
    return f"One of {column.bins:,} bins: {'; '.join(column.labels)}"
