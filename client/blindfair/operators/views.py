"""What a daemon reports about its cohorts, its tables and its log."""

from datetime import UTC, datetime
from typing import Literal

from blindfair.documents.agreement import Proposal
from blindfair.documents.terms import Terms
from blindfair.record import Record
from blindfair.rpc.jobs import WHOLE_BUDGET
from blindfair.v1 import operator_pb2


class Spending(Record):
    at: datetime
    job: str
    kind: str
    budget: float  # the fraction of each person's privacy budget
    people: int | None  # how many paid; earlier releases did not record it
    rho: float
    exact: bool


class CohortStatus(Record):
    id: str
    modeler: str | None = None  # its key, at the regulator
    state: Literal["proposed", "open", "suspended", "lost", "expired"]
    suspension: str | None = None  # why this party runs no job on it
    terms: Terms
    submissions: int
    tables: dict[str, int]
    # Of whoever has least left. Someone who has been in no job has all of both.
    budget_left: float
    attempts_left: int
    ledger: tuple[Spending, ...]

    @classmethod
    def of(cls, status: operator_pb2.CohortStatus) -> "CohortStatus":
        proposal = Proposal.from_json(status.proposal_json)
        terms, rho = proposal.terms, proposal.terms.privacy.rho
        return cls(
            id=proposal.id.hex(),
            modeler=status.modeler or None,
            state=status.state,
            suspension=status.suspension or None,
            terms=terms,
            submissions=status.submissions,
            tables=dict(status.tables),
            budget_left=max(WHOLE_BUDGET - status.most_spent, 0) / WHOLE_BUDGET,
            attempts_left=max(terms.max_attempts - status.most_attempts, 0),
            ledger=[
                Spending(
                    at=entry.at.ToDatetime(UTC),
                    job=entry.job,
                    kind=entry.kind,
                    budget=entry.amount / WHOLE_BUDGET,
                    people=entry.people if entry.HasField("people") else None,
                    rho=entry.amount / WHOLE_BUDGET * rho,
                    exact=entry.exact,
                )
                for entry in status.ledger
            ],
        )


class Loaded(Record):
    rows: int
    unmatched: int  # rows whose subject has, so far, no submission that allows the purpose
    features: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()  # columns named like an attribute, which were not sent
    unfavourable: tuple[str, ...] = ()  # of over two decisions, those that count as not selected


class Event(Record):
    at: datetime
    actor: str
    action: str
    details: dict[str, str]
    modeler: str | None = None  # its key, at the regulator
