"""Each address of the registry, as a page and as JSON. The console shows the same pages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from blindfair.cells import printable
from blindfair.monitoring.history import MonitoringReport
from blindfair.pages import certificate as certificate_parts
from blindfair.pages import web
from blindfair.pages.layout import Cell, Table, Tone, counted, day
from blindfair.record import Record
from blindfair_services.site.registry import findings, reports
from blindfair_services.site.registry.entries import (
    SHORT_ID,
    KindEntry,
    Listing,
    ModelerEntry,
    NotListedError,
    PeriodEntry,
    Source,
    Subject,
)
from blindfair_services.site.registry.links import Links

# No script runs here, and each page carries its own style.
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
MAX_SEARCH = 200  # characters
_SHOWN_CHECKS = 12  # the earlier ones are folded away
_WITHOUT_FIGURES = {
    "open": "Still running",
    "waiting": "Not checked yet",
    "overdue": "Overdue",
    "lost": "Never completed",
    "empty": "Nobody answered",
}


class Request(NamedTuple):
    given: Mapping[str, str]  # by the path and the query
    links: Links

    def __call__(self, name: str) -> str:
        return self.given.get(name, "")

    @property
    def subject(self) -> Subject:
        if not self("modeler") or bool(self("decision")) == bool(self("system")):
            raise NotListedError("This address must name an organisation and a kind of decision.")
        return Subject(self("modeler"), self("decision") or self("system"), bool(self("system")))


View = Callable[[Request], str | Record]  # HTML, or what to send as JSON


@dataclass
class RegistryPages:
    source: Source
    officer: object = None  # in the console, what its additions to these pages need
    packages: tuple[str, ...] = ()  # that hold those additions

    def views(self) -> dict[str, View]:
        """By path. The first that fits applies."""
        source = self.source
        return {
            "registry": self._index,
            "registry.json": self._listing,
            "registry/kind": self._kind_page,
            "registry/kind.json": lambda request: self._kind(request.subject)[1],
            "registry/history.json": lambda request: source.history(request.subject),
            "registry/check": self._check_page,
            "registry/check.json": lambda request: self._reports(request, request("id"))[0],
            "registry/audit": self._audit_page,
            "registry/audit.json": lambda request: source.audit(request("modeler"), request("id")),
            "registry/{id}/standing.json": lambda request: (
                source.certificate(request("id")).standing
            ),
            "registry/{id}.json": lambda request: source.certificate(request("id")).certificate,
            "registry/{id}": self._certificate_page,
        }

    def render(self, template: str, links: Links, **values: object) -> str:
        shared = {
            "regulator": self.source.regulator,
            "officer": self.officer,
            "links": links,
            "findings": findings,
            "day": day,
            "counted": counted,
            "short": SHORT_ID,
        }
        environment = web.environment(*self.packages, "blindfair_services.site.registry")
        return printable(environment.get_template(template).render(shared | values))

    def problem(self, links: Links, title: str, message: str) -> str:
        return self.render("problem.html", links, title=title, message=message)

    def _listing(self, request: Request) -> Listing:
        return self.source.listing(request("modeler")).matching(request("q")[:MAX_SEARCH])

    def _index(self, request: Request) -> str:
        return self.render(
            "index.html",
            request.links,
            listing=self._listing(request),
            only=request("modeler"),
            search=request("q")[:MAX_SEARCH].strip(),
            max_search=MAX_SEARCH,
        )

    def _kind(self, subject: Subject) -> tuple[ModelerEntry, KindEntry]:
        (modeler,) = self.source.listing(subject.modeler).modelers
        return modeler, modeler.kind(subject.name, subject.is_system)

    def _kind_page(self, request: Request) -> str:
        modeler, kind = self._kind(request.subject)
        columns = [Cell("Period"), Cell("People"), Cell("Result", "likely range")]
        rows = _checks(modeler.subject(kind), kind, request.links)
        return self.render(
            "kind.html",
            request.links,
            modeler=modeler,
            kind=kind,
            summary=findings.of_kind(modeler, kind),
            chart=reports.trend(kind),
            checks=Table("The latest checks", columns, rows[:_SHOWN_CHECKS]),
            earlier=Table("Earlier checks", columns, rows[_SHOWN_CHECKS:]),
        )

    def _certificate_page(self, request: Request) -> str:
        view = self.source.certificate(request("id"))
        certificate, modeler = view.certificate, view.modeler
        kind = modeler.kind(certificate.decision)
        (entry,) = (one for one in kind.certificates if one.id == certificate.id)
        before, after = kind.neighbours(entry)
        return self.render(
            "certificate.html",
            request.links,
            modeler=modeler,
            kind=kind,
            entry=entry,
            before=before,
            after=after,
            summary=findings.of_certificate(modeler, kind, entry, view.standing),
            page=certificate_parts.page(certificate),
        )

    def _reports(self, request: Request, *ids: str) -> list[MonitoringReport]:
        found = [one for one in self.source.history(request.subject).reports if one.id in ids]
        if not found:
            raise NotListedError("The registry has no such monthly check.")
        return found

    def _check_page(self, request: Request) -> str:
        modeler, kind = self._kind(request.subject)
        ratio = next((one for one in kind.standing.ratios if request("id") in one.reports), None)
        found = self._reports(request, *(ratio.reports if ratio else ()))
        assert ratio
        page = reports.check_page(found, ratio, kind.standing.rule)
        return self.render(
            "check.html", request.links, modeler=modeler, kind=kind, page=page, ids=ratio.reports
        )

    def _audit_page(self, request: Request) -> str:
        report = self.source.audit(request("modeler"), request("id"))
        (modeler,) = self.source.listing(request("modeler")).modelers
        kind, entry = modeler.audit(request("id"))
        page = reports.audit_page(report)
        return self.render(
            "audit.html", request.links, modeler=modeler, kind=kind, entry=entry, page=page
        )


def _checks(subject: Subject, kind: KindEntry, links: Links) -> list[list[Cell]]:
    """A row for each dot of the chart, and for each period that has none. The latest is first."""
    rows = []
    for ratio in kind.standing.ratios:
        name = reports.period_name(ratio.since, ratio.until)
        result = Cell(
            "Too few" if ratio.ratio is None else reports.percent(ratio.ratio),
            reports.span(ratio),
            "bad" if reports.is_short(ratio, kind.standing.rule) else "plain",
        )
        link = links.check(subject, ratio.reports[0])
        rows.append((ratio.since, [Cell(name, link=link), Cell(f"{ratio.people:,}"), result]))
    rows += [(one.since, _unchecked(one)) for one in kind.periods if one.state != "checked"]
    return [row for _, row in sorted(rows, key=lambda dated: dated[0], reverse=True)]


def _unchecked(period: PeriodEntry) -> list[Cell]:
    due = "" if period.state in ("lost", "empty") else f"due by {day(period.due)}"
    tone: Tone = "unsure" if period.state in ("overdue", "lost") else "plain"
    return [
        Cell(reports.period_name(period.since, period.until), due),
        Cell(reports.NO_FIGURE),
        Cell(_WITHOUT_FIGURES[period.state], tone=tone),
    ]
