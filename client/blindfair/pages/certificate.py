"""A certificate in words and tables."""

from datetime import UTC, datetime

from blindfair.documents.certificate import Certificate, spelled
from blindfair.pages.charts import Axis, Strip, Strips
from blindfair.pages.layout import Cell, Line, Page, Section, Table, Tone
from blindfair.record import now

GLOSSARY = {
    "The p%-rule": "Each group's rate of favourable decisions is at least p% of every other "
    "group's. At 80, this is the four-fifths rule.",
    "Model signature": "A hash that fits this one model and does not reveal its weights. A "
    "receipt proves that the model with this signature makes a given decision.",
    "Inputs": "The only columns that the model decides on.",
}


def page(certificate: Certificate) -> Page:
    policy, today = certificate.policy, now()
    tests = [f"the {policy.rule:g}% rule"] if policy.rule else []
    if policy.covariance is not None:
        tests.append(f"a covariance bound of {policy.covariance:g}")
    tone: Tone = "good"
    headline = f"The model met {' and '.join(tests)} on {certificate.people:,} people"
    if reason := certificate.why_not_in_force(today):
        tone, headline = "bad", f"This certificate is not in force: {reason}"
    facts = {
        "Modeler": certificate.modeler.name,
        "Regulator": certificate.regulator.name,
        "Valid from": _day(certificate.valid_from),
        "Valid until": _day(certificate.valid_until),
        "Cohort": certificate.cohort.name,
        "People tested": f"{certificate.people:,}",
    }
    notes = [
        f"This shows the certificate as of {_day(today)}. The regulator can supersede or revoke "
        "it, so ask the regulator for its present state."
    ]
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
        [_tested(certificate), _inputs(certificate)],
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
    ended = certificate.ended
    return [
        {
            "certificate": certificate.id,
            "decision": certificate.decision,
            "modeler": certificate.modeler.name,
            "regulator": certificate.regulator.name,
            "cohort": certificate.cohort.name,
            "grouping": grouping.name,
            "rule": certificate.policy.rule,
            "covariance": certificate.policy.covariance,
            "min_group": certificate.policy.min_group,
            "people": certificate.people,
            "missing": certificate.missing,
            "valid_from": certificate.valid_from.isoformat(),
            "valid_until": certificate.valid_until.isoformat(),
            "ended": ended.reason if ended else None,
            "ended_at": ended.at.isoformat() if ended else None,
            "model_signature": certificate.model_signature,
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
    chart = None
    if ratio := certificate.policy.rule / 100:
        chart = Strips(
            "The lowest ratio between the rates of two compared groups lies somewhere in the bar. "
            "The shaded area fails the rule.",
            Axis.around([0, 1]),
            ratio,
            [
                Strip(grouping.name, f"≥ {ratio:g}", None, (ratio, 1), "good")
                for grouping in certificate.groupings
            ],
        )
    text = "The test gives only a verdict. It opens no group's size or rate to anyone."
    return Section("What was tested", text, table, chart)


def _inputs(certificate: Certificate) -> Section:
    rows = []
    for column in certificate.encoding.columns:
        if column.kind == "number":
            use = f"A number, kept between {column.low:,.12g} and {column.high:,.12g}"
        else:
            names = [name or "(blank)" for name in (column.reference, *column.categories)]
            use = f"One of: {', '.join(names)}{', or any other' if column.other else ''}"
        rows.append([Cell(column.name), Cell(use)])
    table = Table("Inputs", [Cell("Column"), Cell("Read as")], rows, figures=False)
    text = "The model is linear in these inputs. Its weights stay with the modeler."
    return Section("What the model decides on", text, table)
