"""The console's own pages, beside the registry's."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from blindfair.documents.certificate import spelled
from blindfair.errors import InputError
from blindfair.operators.regulator import Regulator
from blindfair.pages.layout import Cell, Table
from blindfair.receipt.case import Case
from blindfair_services.console import attention, cases
from blindfair_services.console.actions import Actions, Confirmation
from blindfair_services.console.source import OperatorSource
from blindfair_services.site.registry.pages import RegistryPages, Request, View

_LOG_ENTRIES = 100
_MAX_REASON = 1000  # characters. A certificate holds twice that, as a form sends a line end as two.


@dataclass(frozen=True)
class Officer:
    name: str
    may_act: bool
    form_token: str


class ConsolePages:
    def __init__(self, regulator: Regulator, officer: Officer) -> None:
        self._regulator, self._source = regulator, OperatorSource(regulator)
        self.registry = RegistryPages(self._source, officer, (__package__,))
        self.actions = Actions(regulator, self._source).by_path()

    def views(self) -> dict[str, View]:
        return {
            "": self._attention,
            "cases": self._cases,
            "case": self._case_page,
            "case.json": lambda request: self._case(request).outcome,
            "log": self._log,
            **{path: partial(self._ask, path) for path in self.actions},
            **self.registry.views(),
        }

    def confirmation(self, request: Request, action: Confirmation, error: str = "") -> str:
        return self.registry.render(
            "officer/confirm.html",
            request.links,
            action=action,
            reason=request("reason") if error else "",
            max_reason=_MAX_REASON,
            error=error,
        )

    def _ask(self, path: str, request: Request) -> str:
        return self.confirmation(request, self.actions[path](request))

    def _attention(self, request: Request) -> str:
        regulator, source = self._regulator, self._source
        with ThreadPoolExecutor(1) as pool:  # it waits for the slowest modeler
            unreachable = pool.submit(source.unreachable)
            parts = source.listing(), regulator.cases(), regulator.cohorts(), regulator.challenges()
        overview = attention.Overview(*parts, unreachable.result())
        found = overview.by_topic(request.links)
        return self.registry.render(
            "officer/attention.html",
            request.links,
            found=found,
            total=sum(map(len, found.values())),
            topics=attention.TOPICS,
            listing=overview.listing,
        )

    def _cases(self, request: Request) -> str:
        return self.registry.render(
            "officer/cases.html",
            request.links,
            cases=self._regulator.cases(modeler=request("modeler"))[::-1],
            names=self._names(),
            results=cases.RESULTS,
        )

    def _case(self, request: Request) -> Case:
        for case in self._regulator.cases(modeler=request("modeler")):
            if case.id == request("id"):
                return case
        raise InputError("There is no such case. It may have been settled or erased.")

    def _case_page(self, request: Request) -> str:
        case = self._case(request)
        (modeler,) = self._source.listing(case.modeler).modelers
        return self.registry.render(
            "officer/case.html",
            request.links,
            case=case,
            certificate=getattr(case.outcome, "certificate", None),
            modeler=modeler,
            page=cases.page(case),
        )

    def _log(self, request: Request) -> str:
        names = self._names()
        by_officers = (one for one in self._regulator.log() if "-operator " in one.actor)
        rows = [
            [
                Cell(spelled(event.at), event.actor.partition(" ")[2]),
                Cell(
                    f"{event.action.capitalize()}: {names.get(event.modeler or '', '')}",
                    ", ".join(f"{name} {value}" for name, value in event.details.items()),
                ),
            ]
            for event in reversed(deque(by_officers, _LOG_ENTRIES))
        ]
        columns = [Cell("When, and who"), Cell("What")]
        table = Table(f"Up to {_LOG_ENTRIES} entries, the latest first", columns, rows, False)
        return self.registry.render("officer/log.html", request.links, table=table)

    def _names(self) -> dict[str, str]:
        return {one.key: one.name for one in self._regulator.modelers()}
