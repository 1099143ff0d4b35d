"""The calls by which operators rule on certification, and by which the parties share rulings."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.documents.ruling import Ruling
from blindfair.errors import BlindfairError, InputError
from blindfair.rpc.connection import Connection
from blindfair.v1 import governance_pb2 as pb
from blindfair.v1.governance_pb2_grpc import GovernanceServiceServicer, GovernanceServiceStub
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.governance import Governance
from blindfair_services.certification.rulings import Rulings
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.jobs.kind import require_purpose
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log

_EXCHANGE_SECONDS = 5


class RulingExchange:
    """Each party sends the other all its rulings: at every start, and after making one."""

    def __init__(self, rulings: Rulings, peer: Connection) -> None:
        self._rulings, self._peer = rulings, peer
        self.background = BackgroundTask("rulings", self._exchange)

    def expedite(self) -> None:
        """Try now. If the other party is away, it hears later."""
        try:
            self._exchange()
        except BlindfairError:
            self.background.wake()

    def receive(self, documents: Sequence[str]) -> list[str]:
        """Store the other party's rulings, and return those that it lacks."""
        ours, theirs = set(self._rulings.documents()), set(documents)
        for ruling in map(Ruling.from_json, theirs - ours):
            self._rulings.recall(ruling)
        return sorted(ours - theirs)

    def _exchange(self) -> None:
        request = pb.ExchangeRulingsRequest(rulings_json=self._rulings.documents())
        with self._peer.call(GovernanceServiceStub) as other:
            theirs = other.ExchangeRulings(request, timeout=_EXCHANGE_SECONDS)
        self.receive(theirs.rulings_json)


@dataclass
class GovernanceService(GovernanceServiceServicer):
    database: Database
    cohorts: Cohorts
    certificates: Certificates
    governance: Governance
    exchange: RulingExchange
    log: Log

    def ListKinds(self, request: pb.ListKindsRequest, context: Context) -> pb.ListKindsResponse:
        with self.database.read() as db:
            kinds = [self._describe(db, decision) for decision in self.governance.kinds()]
        return pb.ListKindsResponse(kinds=kinds)

    def Govern(self, request: pb.GovernRequest, context: Context) -> pb.GovernResponse:
        cohort = self.cohorts.named(request.cohort).require_open()
        require_purpose(cohort.terms, "certification")
        decision = cohort.terms.kind_of_decision(request.decision)
        with self.database.write() as db:
            self.governance.govern(db, cohort.proposal, decision)
            self.log.add(db, caller.get(), "govern", cohort=request.cohort, decision=decision)
            status = self._describe(db, decision)
        self.exchange.expedite()
        return pb.GovernResponse(kind=status)

    def Lift(self, request: pb.LiftRequest, context: Context) -> pb.LiftResponse:
        certificate = self.certificates.get(request.certificate)
        with self.database.write() as db:
            revoked = self.governance.suspended_by(db, certificate.decision)
            if revoked is None or revoked.id != certificate.id:
                raise InputError(
                    f"Certificate {certificate.id} suspends nothing. "
                    "See `blindfair certificate kinds`."
                )
            self.governance.lift(db, certificate)
            self.log.add(db, caller.get(), "lift revocation", certificate=certificate.id)
            status = self._describe(db, certificate.decision)
        self.exchange.expedite()
        return pb.LiftResponse(kind=status)

    def ExchangeRulings(
        self, request: pb.ExchangeRulingsRequest, context: Context
    ) -> pb.ExchangeRulingsResponse:
        return pb.ExchangeRulingsResponse(rulings_json=self.exchange.receive(request.rulings_json))

    def _describe(self, db: sa.Connection, decision: str) -> pb.KindStatus:
        cohort = self.governance.governing(db, decision)
        revoked = self.governance.suspended_by(db, decision)
        return pb.KindStatus(
            decision=decision,
            cohort=cohort.terms.name if cohort else "",
            suspended_by=revoked.id if revoked else "",
        )
