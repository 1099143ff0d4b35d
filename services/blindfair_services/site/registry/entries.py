"""What the registry says, as records. Its pages and the console's are made from these alone.

They are not signed. Certificates, monitoring histories and reports are.
"""

import unicodedata
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from blindfair import cells
from blindfair.audit import AuditReport
from blindfair.documents.certificate import Certificate, Ended, Organisation, Period
from blindfair.errors import InputError
from blindfair.monitoring.history import MonitoringHistory
from blindfair.monitoring.standing import Standing
from blindfair.record import Record

SHORT_ID = 8  # the characters of an id that a page shows, and that are enough to look it up

State = Literal["in-force", "on-hold", "superseded", "expired", "revoked"]


class NotListedError(InputError):
    """The registry has no such entry."""


class Subject(NamedTuple):
    """One modeler's kind of decision, or its outside system."""

    modeler: str
    name: str
    is_system: bool = False


class CertificateEntry(Record, extra="ignore"):
    """Read from a stored certificate, whose model would be far slower to read."""

    id: str
    decision: str
    people: int
    valid_from: datetime
    valid_until: datetime
    ended: Ended | None = None
    held: bool = False
    activated: datetime | None = None
    state: State = "in-force"

    @property
    def period(self) -> Period:
        return Period(self.valid_from, self.valid_until, self.ended, self.held, self.activated)


class PeriodEntry(Record):
    since: datetime
    until: datetime
    due: datetime
    state: Literal["checked", "open", "waiting", "overdue", "lost", "empty"]
    report: str | None  # its id


class AuditEntry(Record):
    id: str
    title: str
    issued: datetime
    published: datetime | None  # None only for the regulator's operators
    job: str | None = None  # only for them
    certificate: str | None
    system: str | None
    headline: str
    adverse: bool  # it found a clear shortfall


class KindEntry(Record):
    name: str
    is_system: bool
    in_force: str | None  # the certificate's id
    suspended_by: str | None  # the id of a revoked certificate
    standing: Standing  # of the certificate in force, or else of the kind
    certificates: tuple[CertificateEntry, ...]  # the latest first, as are the next two
    periods: tuple[PeriodEntry, ...]
    audits: tuple[AuditEntry, ...]

    @property
    def current(self) -> CertificateEntry | None:
        return next((one for one in self.certificates if one.id == self.in_force), None)

    def neighbours(
        self, certificate: CertificateEntry
    ) -> tuple[CertificateEntry | None, CertificateEntry | None]:
        """Those that were in force before it and after it. One on hold never was."""
        if certificate.period.starts is None:
            return None, None
        line = [None, *(one for one in self.certificates if one.period.starts), None]
        place = line.index(certificate)
        return line[place + 1], line[place - 1]

    def is_called(self, name: str, is_system: bool) -> bool:
        return (cells.key(self.name), self.is_system) == (cells.key(name), is_system)


class ModelerEntry(Record):
    key: str
    name: str
    fingerprint: str
    shares_name: bool  # with another modeler, as each chooses its own
    supervised: bool
    kinds: tuple[KindEntry, ...]
    audits: tuple[AuditEntry, ...]  # those of no one kind

    def subject(self, kind: KindEntry) -> Subject:
        return Subject(self.key, kind.name, kind.is_system)

    def kind(self, name: str, is_system: bool = False) -> KindEntry:
        for kind in self.kinds:
            if kind.is_called(name, is_system):
                return kind
        raise NotListedError("This organisation has no such kind of decision in the registry.")

    def audit(self, id: str) -> tuple[KindEntry | None, AuditEntry]:
        for kind, audits in [(None, self.audits), *((one, one.audits) for one in self.kinds)]:
            for audit in audits:
                if audit.id == id:
                    return kind, audit
        raise NotListedError("The registry has no such report.")


class Listing(Record):
    format: Literal["blindfair.registry"] = "blindfair.registry"
    version: Literal[1] = 1
    regulator: Organisation
    as_of: datetime
    modelers: tuple[ModelerEntry, ...]  # by name

    def matching(self, query: str) -> "Listing":
        """Each word must be in a modeler's or a kind's name, or begin a certificate's id."""
        found = []
        for modeler in self.modelers:
            words = [word for word in _plain(query).split() if word not in _plain(modeler.name)]
            kinds = tuple(kind for kind in modeler.kinds if _has_all(kind, words))
            audits = tuple(
                one for one in modeler.audits if all(word in _plain(one.title) for word in words)
            )
            if kinds or audits or not words:
                found.append(modeler.model_copy(update={"kinds": kinds, "audits": audits}))
        return self.model_copy(update={"modelers": tuple(found)})


class CertificateView(Record):
    modeler: ModelerEntry
    certificate: Certificate
    standing: Standing


class Source(Protocol):
    """The regulator's own database, or its daemon as an operator sees it."""

    regulator: Organisation

    def listing(self, modeler: str = "") -> Listing: ...

    def certificate(self, id: str) -> CertificateView: ...

    def audit(self, modeler: str, id: str) -> AuditReport: ...

    def history(self, subject: Subject) -> MonitoringHistory: ...


def _has_all(kind: KindEntry, words: list[str]) -> bool:
    ids = [one.id for one in kind.certificates]
    return all(
        word in _plain(kind.name)
        or (len(word) >= SHORT_ID and any(id.startswith(word) for id in ids))
        for word in words
    )


def _plain(text: str) -> str:
    """Without case or accents, so that "credit" finds "Crédit"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
