"""The state and the finding that open each page. Only here does anything become green."""

from datetime import datetime, timedelta
from typing import NamedTuple

from blindfair.monitoring.standing import Finding, Standing
from blindfair.pages.layout import Tone, day
from blindfair_services.site.registry.entries import (
    AuditEntry,
    CertificateEntry,
    KindEntry,
    ModelerEntry,
    State,
)

_AUDIT_COUNTS_FOR = timedelta(days=365)
_FINDINGS: dict[Finding, tuple[Tone, str]] = {
    "holds": ("good", "Rule holds"),
    "broken": ("bad", "Rule broken"),
    "unclear": ("unsure", "Unclear"),
    "unchecked": ("unsure", "Not checked"),
}
_STATES: dict[State, str] = {
    "in-force": "In force",
    "on-hold": "Not in use yet",
    "superseded": "Superseded",
    "expired": "Expired",
    "revoked": "Revoked",
}


class Tag(NamedTuple):
    tone: Tone
    text: str


class Summary(NamedTuple):
    tags: list[Tag]
    tone: Tone
    state: str  # what is in force
    headline: str  # what real decisions show
    sentences: list[str]
    audits: list[AuditEntry]  # published ones that found a shortfall, and still count


def of_kind(modeler: ModelerEntry, kind: KindEntry) -> Summary:
    if current := kind.current:
        tag, state = (
            state_tag(current),
            f"A certificate is in force until {day(current.valid_until)}.",
        )
    elif kind.is_system:
        tag, state = Tag("plain", "No certificate"), "This system has no certificate."
    else:
        tag = Tag("bad", "Revoked") if kind.suspended_by else Tag("plain", "None in force")
        state = "No certificate is in force."
    if kind.suspended_by:
        state += " The regulator revoked one, and allows no new one for now."
    return _summary(modeler, kind, kind.standing, current, tag, state)


def of_certificate(
    modeler: ModelerEntry, kind: KindEntry, certificate: CertificateEntry, standing: Standing
) -> Summary:
    summary = _summary(modeler, kind, standing, certificate, state_tag(certificate), "")
    if certificate.state == "in-force":
        until = day(certificate.valid_until)
        return summary._replace(state=f"This certificate is in force until {until}.")
    state, sentences = _not_in_force(certificate)
    if standing.finding == "broken":
        return summary._replace(state=state, sentences=summary.sentences + sentences)
    tone: Tone = "bad" if certificate.state == "revoked" else "plain"
    return Summary(summary.tags[:1], tone, "", state, sentences, summary.audits)


def state_tag(certificate: CertificateEntry) -> Tag:
    return Tag("bad" if certificate.state == "revoked" else "plain", _STATES[certificate.state])


def _summary(
    modeler: ModelerEntry,
    kind: KindEntry,
    standing: Standing,
    certificate: CertificateEntry | None,
    state_tag: Tag,
    state: str,
) -> Summary:
    tone, label = _FINDINGS[standing.finding]
    if standing.reasons[0].cause == "overdue":
        label = "Check overdue"
    elif standing.finding == "holds" and standing.own_sample:
        label = "Rule holds on its own sample"
    sentences = [reason.sentence for reason in standing.reasons]
    if not modeler.supervised:
        sentences.insert(0, "The regulator no longer supervises this organisation.")
    audits = [one for one in kind.audits if _counts_against(one, certificate, standing.as_of)]
    covered = kind.is_system or (certificate is not None and certificate.state == "in-force")
    if tone == "good" and (audits or kind.suspended_by or not (covered and modeler.supervised)):
        tone = "unsure"
    tags = [state_tag, Tag(tone, label)]
    if audits:
        tags.append(Tag("bad", "Audit found a gap"))
    return Summary(tags, tone, state, standing.headline, sentences, audits)


def _counts_against(audit: AuditEntry, certificate: CertificateEntry | None, at: datetime) -> bool:
    its_own = certificate is not None and audit.certificate == certificate.id
    recent = at < audit.issued + _AUDIT_COUNTS_FOR
    return audit.adverse and audit.published is not None and (its_own or recent)


def _not_in_force(certificate: CertificateEntry) -> tuple[str, list[str]]:
    ended = certificate.ended
    if ended and ended.revoked:
        sentences = ["The regulator withdrew it."]
        if ended.note:
            sentences.append(f"Its reason was: “{ended.note}”")
        if ended.revoked_later:
            sentences.append(f"A newer certificate had replaced it on {day(ended.at)}.")
        return f"Not in force: it was revoked on {day(ended.revoked)}.", sentences
    if ended and certificate.state == "superseded":
        return (
            f"Not in force: it was superseded on {day(ended.at)}.",
            ["A newer certificate replaced it. That is routine, and is no finding against it."],
        )
    if certificate.state == "expired":
        return (
            f"Not in force: it expired on {day(certificate.valid_until)}.",
            ["Every certificate ends after a set time. That is no finding against it."],
        )
    return "Not in force yet.", ["The model passed its test, and is not in use yet."]
