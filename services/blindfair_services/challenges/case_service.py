"""Which outcomes are kept as cases, when those are tried again, and the operator's list of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.documents.outside import OutsideOutcome
from blindfair.receipt.case import concern, read_outcome
from blindfair.receipt.outcome import Outcome
from blindfair.record import now
from blindfair.v1 import cases_pb2 as pb
from blindfair_services.challenges.cases import Cases, Person
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log

_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=2), timedelta(hours=1)
_PAUSE_AFTER_ERROR = timedelta(seconds=30)
_SILENCE = ("pending", "no-answer")


@dataclass
class CaseKeeper:
    database: Database
    cases: Cases
    log: Log

    def ListCases(
        self, request: pb.ListCasesRequest, context: Context
    ) -> Iterator[pb.ListCasesResponse]:
        for case in self.cases:
            yield pb.ListCasesResponse(case=case)

    def find(self, about: bytes) -> pb.Case | None:
        return self.cases.find(about)

    def take_due(self) -> pb.Case | None:
        self.cases.erase_old()
        return self.cases.take_due(_PAUSE_AFTER_ERROR)

    def open(
        self,
        about: bytes,
        person: Person,
        case: pb.Case,
        outcome: Outcome | OutsideOutcome,
        actor: Caller,
    ) -> None:
        """Keep a first outcome, if it gives cause. `about` is what makes two disputes the same."""
        if not concern(outcome):
            return
        case.outcome_json = outcome.to_json()
        with self.database.write() as db:
            if other := self.cases.find(about):  # opened by another call meanwhile
                if concern(outcome) not in _SILENCE:
                    self._store(db, other, outcome, actor)
                return
            self.cases.add(db, about, person, case, _next_try(case, outcome))
            self._note(db, actor, "open case", case, outcome)

    def revise(self, earlier: pb.Case, outcome: Outcome | OutsideOutcome, actor: Caller) -> None:
        """Put a later outcome in place of the one in `earlier`, or close the case."""
        with self.database.write() as db:
            case = self.cases.get(earlier.id)  # None if it was erased or closed meanwhile
            if case and (case == earlier or concern(outcome) not in _SILENCE):
                self._store(db, case, outcome, actor)

    def _store(
        self, db: sa.Connection, case: pb.Case, outcome: Outcome | OutsideOutcome, actor: Caller
    ) -> None:
        if not concern(outcome):
            self.cases.remove(db, case)
            self._note(db, actor, "close case", case, outcome)
            return
        if concern(outcome) != concern(read_outcome(case.outcome_json)):
            self._note(db, actor, "revise case", case, outcome)
        case.outcome_json = outcome.to_json()
        self.cases.update(db, case, _next_try(case, outcome))

    def _note(
        self,
        db: sa.Connection,
        actor: Caller,
        action: str,
        case: pb.Case,
        outcome: Outcome | OutsideOutcome,
    ) -> None:
        """Write an event to the log. It names no person, so it can outlive the case."""
        details = {"case": case.id, "result": concern(outcome) or outcome.result}
        if isinstance(outcome, Outcome) and outcome.certificate:
            details["certificate"] = outcome.certificate
        self.log.add(db, actor, action, **details)


def _next_try(case: pb.Case, outcome: Outcome | OutsideOutcome) -> datetime | None:
    """When to ask again: less often as the case ages, and once as the modeler's time ends."""
    questions = [outcome.unanswered, *(finding.unanswered for finding in outcome.audits)]
    if not (unanswered := list(filter(None, questions))):
        return None
    age = now() - case.opened.ToDatetime(UTC)
    later = now() + min(max(age / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    return min([later, *(one.due for one in unanswered if one.due > outcome.issued)])
