"""A certificate in words and tables, for a reader who has never heard of blindfair."""

from datetime import datetime

from blindfair.documents.certificate import Certificate, Period
from blindfair.encoding import Column
from blindfair.pages.charts import Axis, Strip, Strips
from blindfair.pages.layout import Cell, Line, Page, Section, Table, Tone, day
from blindfair.record import now
from blindfair.rules import RatioRule

_GLOSSARY = {
    "Model": "The formula or program that makes the decisions. It stays secret.",
    "Certificate": "The regulator's signed record that one model passed one test. It does not say "
    "that any one decision is right.",
    "Favourable decision": "What the person asked for, such as a loan or an interview.",
    "Model signature": "A code that fits this one model and reveals nothing of it. A receipt for a "
    "decision is checked against it.",
}
_LABELS = {
    "Label": "What really happened, such as whether a loan was repaid. Equal opportunity compares "
    "people with a favourable label. Equalised odds also compares those with an unfavourable one.",
}


def page(certificate: Certificate) -> Page:
    """It is never green: that takes monitoring, which a certificate by itself cannot show."""
    today = now()
    tone, headline = state(certificate.period, today)
    notes = [
        f"This copy was read on {day(today)}, and may be out of date. The regulator's registry "
        "shows whether it is still in force, and whether the rule holds in use."
    ]
    if certificate.ended and certificate.ended.note:
        notes.insert(0, f"The regulator's note: {certificate.ended.note}")
    return Page(
        "Certificate",
        f"{certificate.modeler.name}: {certificate.decision}",
        tone,
        headline,
        passed(certificate),
        facts(certificate),
        sections(certificate),
        notes,
        glossary(certificate),
        identifiers(certificate),
        points=limits(certificate),
        statements={"The signed wording": certificate.summary},
    )


def state(period: Period, at: datetime) -> tuple[Tone, str]:
    """Whether a certificate is in force, as a headline."""
    ended, until = period.ended, day(period.valid_until)
    if ended and ended.revoked:
        return "bad", f"Not in force: it was revoked on {day(ended.revoked)}"
    if ended and at >= ended.at:
        return "plain", f"Not in force: a newer certificate superseded it on {day(ended.at)}"
    if at >= period.valid_until:
        return "plain", f"Not in force: it expired on {until}"
    if period.starts is None:
        return "plain", "Not in force yet: it passed its test, and is on hold"
    if period.why_not_in_force(at):
        return "plain", "Not in force yet"
    return "plain", f"In force until {until}"


def passed(certificate: Certificate) -> str:
    rules = [
        rule.name
        for rule in certificate.policy.rules
        if not isinstance(rule, RatioRule) or rule.percent
    ]
    return (
        f"The model passed the {' and the '.join(rules)}, with {certificate.people:,} people "
        "taking part in the test."
    )


def limits(certificate: Certificate) -> list[str]:
    """What the pass does not show."""
    policy, counts = certificate.policy, certificate.label_counts
    about = "" if certificate.exact_verdict else "about "
    found = [
        "The organisation may have known who was in the test. So a pass lets it start, and only "
        "checks of real decisions show whether the rule holds.",
        f"Groups of fewer than {about}{policy.min_group:,} people were not compared. People who "
        "did not give their group are in none.",
    ]
    if not policy.rule:
        found.append("Overall rates of favourable decisions were not compared.")
    if not certificate.exact_verdict:
        found.append(
            "The test adds random noise to protect people's answers. A model that misses the rule "
            "by a few people can pass."
        )
    if certificate.missing:
        found.append(
            f"The answers of {certificate.missing:,} more people could not be used. The test "
            "assumed the worst for them."
        )
    if certificate.absent:
        found.append(f"Another {certificate.absent:,} people on the list did not take part.")
    if certificate.links_from == "modeler":
        found.append(
            "The organisation asked people on its own site. So it could choose who was asked, or "
            "answer in their place."
        )
    if counts is None and policy.needs_labels:
        found.append(
            "This test left out every row with a blank label. If the refused had no labels or no "
            "rows, it shows nothing about true-positive or false-positive rates."
        )
    if counts and not policy.min_refused:
        found.append("The test did not check that it included any refused people.")
    if counts and counts.without_row:
        found.append(
            f"The test left out {counts.without_row:,} people who answered. If that was because "
            "they had been refused, the true rates may differ by more."
        )
    return found


def facts(certificate: Certificate) -> dict[str, str]:
    inviter = certificate.modeler if certificate.links_from == "modeler" else certificate.regulator
    found = {
        "Organisation": certificate.modeler.name,
        "Regulator": certificate.regulator.name,
        "Issued": day(certificate.valid_from),
        "Latest end": day(certificate.valid_until),
        "People who took part": f"{certificate.people:,}",
        "People were invited by": inviter.name,
    }
    if certificate.activated:
        found["Put in force"] = day(certificate.activated)
    if counts := certificate.label_counts:
        found["Rows with a label"] = f"{counts.labelled:,} of {counts.labelled + counts.blank:,}"
    elif certificate.policy.needs_labels:
        found["Rows with a label"] = "Not recorded"
    return found


def sections(certificate: Certificate) -> list[Section]:
    return [
        _tested(certificate),
        _inputs(certificate),
        *_reasons(certificate),
        *_people(certificate),
    ]


def glossary(certificate: Certificate) -> dict[str, str]:
    return _GLOSSARY | (_LABELS if certificate.policy.needs_labels else {})


def identifiers(certificate: Certificate) -> dict[str, str]:
    return {
        "Certificate id": certificate.id,
        "Model signature": certificate.model_signature,
        "Organisation's fingerprint": certificate.modeler.fingerprint,
        "Regulator's fingerprint": certificate.regulator.fingerprint,
    }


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
            "links_from": certificate.links_from,
            "in_force_from": certificate.starts.isoformat() if certificate.starts else None,
        }
        for grouping in certificate.groupings
    ]


def _tested(certificate: Certificate) -> Section:
    rows = [
        [Cell(tested.name), Cell("; crossed with ".join(map(", ".join, tested.categories)))]
        for tested in certificate.groupings
    ]
    table = Table("Groups", [Cell("Grouped by"), Cell("Categories")], rows, figures=False)
    rules = [one for one in certificate.policy.rules if isinstance(one, RatioRule) and one.percent]
    chart = _chart(certificate, rules) if rules else None
    text = " ".join(rule.sentence for rule in certificate.policy.rules)
    text += " The test gives only a pass or a fail. It shows nobody a group's size or rate."
    return Section("What was tested", text, table, chart)


def _chart(certificate: Certificate, rules: list[RatioRule]) -> Strips:
    allowance = "" if certificate.exact_verdict else ", or a few people short of it"
    strips = [
        Strip(
            grouping.name if rule.rows == "all" else f"{grouping.name}, {rule.rows} label",
            f"≥ {rule.percent / 100:g}",
            None,
            (rule.percent / 100, 1),
            "plain",
            line=rule.percent / 100,
        )
        for rule in rules
        for grouping in certificate.groupings
    ]
    return Strips(
        "In the test, the lowest ratio between the rates of two compared groups lay somewhere in "
        f"the bar{allowance}. The shaded area fails that bar's rule.",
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
    table = Table("Inputs", [Cell("Input"), Cell("Read as")], rows, figures=False)
    text = f"The organisation holds {model.describe()}. The model reads only these inputs."
    return Section("What the model decides on", text, table)


def _reasons(certificate: Certificate) -> list[Section]:
    if certificate.reason_table is None:
        return []
    rows = [
        [Cell(row.label, row.feature), Cell(row.sentence, f"Code {row.code}")]
        for row in certificate.reason_table.rows
    ]
    table = Table("Reasons", [Cell("Input"), Cell("Reason given")], rows, figures=False)
    text = (
        "The organisation wrote these words, and its receipts must use them. The regulator did "
        "not check them."
    )
    return [Section("Reasons that a refusal can give", text, table)]


def _people(certificate: Certificate) -> list[Section]:
    if certificate.table_schema is None:
        return []
    rows = [
        [Cell(name), Cell(profile.summary())]
        for name, profile in certificate.table_schema.columns.items()
    ]
    table = Table("The people in the test", [Cell("Input"), Cell("Values")], rows, figures=False)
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
