"""What needs a case officer's attention, across all modelers. The gravest comes first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from blindfair.operators.decisions import ChallengeState
from blindfair.operators.views import CohortStatus
from blindfair.pages.layout import Tone, counted, day
from blindfair.receipt.case import Case
from blindfair_services.console import cases
from blindfair_services.site.registry.entries import SHORT_ID, KindEntry, Listing, ModelerEntry
from blindfair_services.site.registry.links import Links

ENDS_SOON = timedelta(days=30)
_AUDIT_IS_NEWS = timedelta(days=90)

Topic = Literal[
    "broken", "mismatch", "audit", "overdue", "suspended", "unreachable", "revoked", "ending"
]
TOPICS: dict[Topic, tuple[Tone, str]] = {
    "broken": ("bad", "The rule is broken"),
    "mismatch": ("bad", "Mismatches"),
    "audit": ("bad", "An audit found a gap"),
    "overdue": ("unsure", "Monitoring is overdue or has stopped"),
    "suspended": ("unsure", "Suspended"),
    "unreachable": ("unsure", "Cannot be reached"),
    "revoked": ("plain", "Waiting after a revocation"),
    "ending": ("plain", "Certificates that end soon or have ended"),
}
# The causes of a standing that an officer should see, whatever its finding.
_CAUSES: dict[str, Topic] = {
    "shortfall": "broken",
    "miscounted": "mismatch",
    "not-shown": "mismatch",
    "overdue": "overdue",
    "lost": "overdue",
    "no-answers": "overdue",
}


class Item(NamedTuple):
    topic: Topic
    modeler: ModelerEntry
    about: str  # the kind of decision or the cohort, if it is about one
    sentence: str
    link: str
    link_text: str


@dataclass
class Overview:
    listing: Listing
    cases: Sequence[Case]
    cohorts: Sequence[CohortStatus]
    challenges: Sequence[ChallengeState]
    unreachable: Sequence[str]

    def by_topic(self, links: Links) -> dict[Topic, list[Item]]:
        items = [item for one in self.listing.modelers for item in self._of(one, links)]
        found = {topic: [item for item in items if item.topic == topic] for topic in TOPICS}
        return {topic: alike for topic, alike in found.items() if alike}

    def _of(self, modeler: ModelerEntry, links: Links) -> Iterator[Item]:
        key, at = modeler.key, self.listing.as_of
        for kind in modeler.kinds:
            yield from _of_kind(modeler, kind, at, links)
        for audit in (*modeler.audits, *(one for kind in modeler.kinds for one in kind.audits)):
            if audit.adverse and not audit.published and at < audit.issued + _AUDIT_IS_NEWS:
                sentence = f"{audit.headline}. The report of {day(audit.issued)} is not published."
                link = links.audit(key, audit.id)
                yield Item("audit", modeler, audit.title, sentence, link, "Read the report")
        results = Counter(
            case.result for case in self.cases if case.modeler == key and case.result != "pending"
        )
        if results:
            sentence = " ".join(
                f"{cases.RESULTS[result]}: {counted(count, 'case', 'cases')}."
                for result, count in results.items()
            )
            link = links.to("cases", modeler=key)
            yield Item("mismatch", modeler, "", sentence, link, "Read the cases")
        if not modeler.supervised:
            return
        for cohort in self.cohorts:
            if cohort.modeler == key and cohort.suspension:
                name = cohort.terms.name
                sentence = f"No job runs on this cohort, so no monthly check. {cohort.suspension}"
                link = links.to("resume", cohort=name)
                yield Item("suspended", modeler, name, sentence, link, "Resume the cohort")
        for state in self.challenges:
            if state.modeler == key and state.suspension:
                sentence = (
                    f"Challenges under certificate {state.certificate[:SHORT_ID]} get no answer. "
                    f"{state.suspension}"
                )
                link = links.to("resume-challenges", certificate=state.certificate)
                yield Item("suspended", modeler, state.decision, sentence, link, "Resume them")
        if key in self.unreachable:
            sentence = "Its service did not answer just now. Checks and challenges wait for it."
            yield Item("unreachable", modeler, "", sentence, links.index(key), "See its record")


def _of_kind(modeler: ModelerEntry, kind: KindEntry, at: datetime, links: Links) -> Iterator[Item]:
    def item(topic: Topic, sentence: str, link: str, text: str) -> Item:
        return Item(topic, modeler, kind.name, sentence, link, text)

    current, page = kind.current, links.kind(modeler.subject(kind))
    if not modeler.supervised and not current:
        return
    for reason in kind.standing.reasons:
        stopped = reason.cause == "ended" and current
        if topic := "overdue" if stopped else _CAUSES.get(reason.cause):
            yield item(topic, reason.sentence, page, "See the checks")
    if kind.suspended_by:
        sentence = "No new model can be certified until the revocation is lifted."
        yield item("revoked", sentence, links.certificate(kind.suspended_by), "See the certificate")
    last = current or next(
        (one for one in kind.certificates if one.state == "expired" and one.period.starts), None
    )
    if last and abs(last.valid_until - at) <= ENDS_SOON:
        sentence = f"The certificate {'ends' if current else 'ended'} on {day(last.valid_until)}."
        yield item("ending", sentence, links.certificate(last.id), "See the certificate")
