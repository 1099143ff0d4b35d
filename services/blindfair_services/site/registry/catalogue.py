"""The registry's entries, from what the regulator has stored about each modeler."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography import x509

from blindfair import cells
from blindfair.audit import AuditReport
from blindfair.crypto import identity
from blindfair.documents.certificate import Organisation
from blindfair.documents.monitoring_terms import Monitored
from blindfair.monitoring.history import MonitoredPeriod, MonitoringHistory
from blindfair.monitoring.judgement import judge
from blindfair.monitoring.standing import Standing
from blindfair.record import now
from blindfair_services.audit.publications import Publications, id_of
from blindfair_services.certification.certificates import Certificates, starting_with
from blindfair_services.certification.governance import Governance
from blindfair_services.monitoring.histories import Histories
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import latest_entry
from blindfair_services.runtime.modelers import KnownModeler
from blindfair_services.site.registry import reports
from blindfair_services.site.registry.entries import (
    SHORT_ID,
    AuditEntry,
    CertificateEntry,
    CertificateView,
    KindEntry,
    Listing,
    ModelerEntry,
    NotListedError,
    PeriodEntry,
    State,
    Subject,
)

_KEPT_FOR = timedelta(seconds=10)

KindKey = tuple[bool, str]  # whether it is a system, and its name whatever the spelling


@dataclass
class ModelerRecords:
    """What the registry may read about one modeler."""

    modeler: Callable[[], KnownModeler]
    database: Database
    certificates: Certificates
    governance: Governance
    publications: Publications
    histories: Histories
    # Reports never change, and a standing is kept with all that it follows from.
    _published: dict[str, AuditEntry] = field(default_factory=dict)
    _of_job: dict[str, AuditEntry | None] = field(default_factory=dict)
    _standings: dict[Hashable, tuple[Hashable, Standing]] = field(default_factory=dict)

    def entry(
        self, at: datetime, *, shares_name: bool, for_operator: bool, chart: bool
    ) -> ModelerEntry:
        certificates: dict[KindKey, list[CertificateEntry]] = defaultdict(list)
        for document in reversed(self.certificates.documents()):
            stored = CertificateEntry.model_validate_json(document)
            one = stored.model_copy(update={"state": _state(stored, at)})
            certificates[False, cells.key(one.decision)].append(one)
        names = {key: alike[0].decision for key, alike in certificates.items()}
        monitored = map(self.histories.current, self.histories.monitored())
        histories = {_key(history): history for history in monitored if history}
        for key, history in histories.items():
            if history.periods:  # or nothing was certified or signed yet
                names.setdefault(key, history.decision or history.system or "")

        kind_of = {one.id: key for key, alike in certificates.items() for one in alike}
        audits: dict[KindKey | None, list[AuditEntry]] = defaultdict(list)
        for audit in self.audits(for_operator=for_operator):
            if audit.system:
                names.setdefault((True, cells.key(audit.system)), audit.system)
                audits[True, cells.key(audit.system)].append(audit)
            else:
                audits[kind_of.get(audit.certificate or "")].append(audit)

        modeler = self.modeler()
        return ModelerEntry(
            key=modeler.key,
            **dict(Organisation.of(modeler.root)),
            shares_name=shares_name,
            supervised=not modeler.removed,
            kinds=[
                self._kind(
                    name, key[0], certificates[key], histories.get(key), audits[key], at, chart
                )
                for key, name in sorted(names.items())
            ],
            audits=audits[None],
        )

    def audits(self, *, for_operator: bool) -> list[AuditEntry]:
        """The latest first. Only an operator sees those that were not published."""
        found = {}
        for id, published in self.publications.published().items():
            if id not in self._published and (report := self.publications.get(id)):
                self._published[id] = self._audit(report, published=published)
            found[id] = self._published[id]
        for job in self.publications.finished_audits() if for_operator else ():
            if job not in self._of_job:
                report = self.publications.of_job(job)
                self._of_job[job] = self._audit(report, job=job) if report else None
            if unpublished := self._of_job[job]:
                found.setdefault(unpublished.id, unpublished)
        return sorted(found.values(), key=lambda one: one.issued, reverse=True)

    def standing(
        self,
        history: MonitoringHistory | None,
        certificate: CertificateEntry | None,
        at: datetime,
        *,
        chart: bool = True,
    ) -> Standing:
        """Three years take tens of milliseconds to judge, and anyone may ask for all of them."""
        if history is None:
            return judge(None, at=at)
        at = max(at, history.issued)
        slot = (_key(history), certificate and certificate.id, chart)
        periods = [_period(one, at) for one in history.periods]
        # The day is here for what stops blocking `holds` after a time, which may thus come late.
        grounds = (history.policy, history.min_share, history.miscounts, certificate, at.date())
        known, standing = self._standings.get(slot, (None, None))
        if standing is None or known != (*grounds, *periods):
            signed = self.certificates.get(certificate.id) if certificate else None
            standing = judge(history, signed, at, chart=chart)
            self._standings[slot] = (*grounds, *periods), standing
        return standing.model_copy(update={"as_of": at})

    def _audit(
        self, report: AuditReport, *, published: datetime | None = None, job: str | None = None
    ) -> AuditEntry:
        page, named = reports.audit_page(report), report.plan.certificate
        return AuditEntry(
            id=id_of(report),
            title=page.title,
            issued=report.issued,
            published=published,
            job=job,
            certificate=self.certificates.get(named).id if named else None,  # it may be a digest
            system=report.plan.system,
            headline=page.headline,
            adverse=page.tone == "bad",
        )

    def _kind(
        self,
        name: str,
        is_system: bool,
        certificates: list[CertificateEntry],
        history: MonitoringHistory | None,
        audits: list[AuditEntry],
        at: datetime,
        chart: bool,
    ) -> KindEntry:
        current = next((one for one in certificates if one.state == "in-force"), None)
        suspended_by = None
        if any(one.state == "revoked" for one in certificates):
            with self.database.read() as db:
                suspended_by = self.governance.suspended_by(db, name)
        periods = [_period(one, at) for one in history.periods] if history else []
        return KindEntry(
            name=name,
            is_system=is_system,
            in_force=current and current.id,
            suspended_by=suspended_by and suspended_by.id,
            standing=self.standing(history, current, at, chart=chart),
            certificates=certificates,
            periods=sorted(periods, key=lambda one: one.since, reverse=True),
            audits=audits,
        )


class Catalogue:
    """The registry's `Source` at the regulator. `for_operator` adds what is not public."""

    def __init__(
        self,
        root: x509.Certificate,
        database: Database,
        records: Callable[[], Iterable[ModelerRecords]],
        *,
        for_operator: bool = False,
    ) -> None:
        self.regulator, self._database = Organisation.of(root), database
        self._records, self._for_operator = records, for_operator
        self._listing_all = threading.Lock()
        self._kept: tuple[int | None, Listing] | None = None  # with the log's latest entry

    def listing(self, modeler: str = "") -> Listing:
        """Anyone may ask for the whole list, which is slow to make. So it is kept for a moment.

        All that an operator or a job changes is logged, and shows at once.
        """
        if modeler or self._for_operator:
            return self._list(modeler)
        with self._listing_all:
            logged, kept = latest_entry(self._database), self._kept
            if not (kept and kept[0] == logged and abs(now() - kept[1].as_of) < _KEPT_FOR):
                kept = self._kept = logged, self._list("")
            return kept[1]

    def certificate(self, id: str) -> CertificateView:
        """By its id, the digest that receipts name, or the start of either."""
        found = starting_with(self._database, id.lower()) if len(id) >= SHORT_ID else []
        if len(found) != 1:
            raise NotListedError(
                "Several certificates have an id that begins so. Give more of it."
                if found
                else f"No certificate has this id. Give at least its first {SHORT_ID} characters."
            )
        ((key, id),) = found
        records, at = self._of(key), now()
        certificate = records.certificates.get(id)
        (modeler,) = self._entries([records], at, chart=False)
        (entry,) = (one for one in modeler.kind(certificate.decision).certificates if one.id == id)
        history = records.histories.current(Monitored(certificate.decision))
        standing = records.standing(history, entry, at)
        return CertificateView(modeler=modeler, certificate=certificate, standing=standing)

    def audit(self, modeler: str, id: str) -> AuditReport:
        records = self._of(modeler)
        for entry in records.audits(for_operator=self._for_operator):
            if entry.id == id:
                stored = records.publications
                if report := stored.of_job(entry.job) if entry.job else stored.get(id):
                    return report
        raise NotListedError("The registry has no such report.")

    def history(self, subject: Subject) -> MonitoringHistory:
        history = self._of(subject.modeler).histories.signed(
            Monitored(subject.name, subject.is_system)
        )
        if history is None or not history.periods:
            raise NotListedError("There are no monthly checks of this kind of decision.")
        return history

    def _list(self, modeler: str) -> Listing:
        at = now()
        chosen = [self._of(modeler)] if modeler else list(self._records())
        listed = [
            entry
            for entry in self._entries(chosen, at, chart=bool(modeler))
            if entry.kinds or entry.audits or self._for_operator
        ]
        if modeler and not listed:
            raise _no_such_modeler()
        listed.sort(key=lambda entry: (entry.name.casefold(), entry.key))
        return Listing(regulator=self.regulator, as_of=at, modelers=listed)

    def _entries(
        self, chosen: list[ModelerRecords], at: datetime, *, chart: bool
    ) -> list[ModelerEntry]:
        """Without `chart`, standings lack their monthly ratios, which take most of the time."""
        names = Counter(map(_name, self._records()))
        return [
            one.entry(
                at, shares_name=names[_name(one)] > 1, for_operator=self._for_operator, chart=chart
            )
            for one in chosen
        ]

    def _of(self, key: str) -> ModelerRecords:
        for records in self._records():
            if records.modeler().key == key:
                return records
        raise _no_such_modeler()


def _no_such_modeler() -> NotListedError:
    return NotListedError("The registry has no such organisation.")


def _name(records: ModelerRecords) -> str:
    return cells.key(identity.name_of(records.modeler().root))


def _key(history: MonitoringHistory) -> KindKey:
    return history.system is not None, cells.key(history.decision or history.system or "")


def _state(certificate: CertificateEntry, at: datetime) -> State:
    ended = certificate.ended
    if ended and (ended.revoked or at >= ended.at):
        return ended.reason
    if at >= certificate.valid_until:
        return "expired"
    return "on-hold" if certificate.period.why_not_in_force(at) else "in-force"


def _period(period: MonitoredPeriod, at: datetime) -> PeriodEntry:
    if period.waiting:
        state = "overdue" if at >= period.due else "waiting" if at >= period.until else "open"
    else:
        state = "checked" if period.report else "lost" if period.lost else "empty"
    return PeriodEntry(
        since=period.since,
        until=period.until,
        due=period.due,
        state=state,
        report=period.report and period.report.id,
    )
