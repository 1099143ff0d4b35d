"""What an operator of either party can do with a cohort and its tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.v1 import operator_pb2 as pb
from blindfair_services.cohorts import tables
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller


@dataclass
class CohortService:
    database: Database
    cohorts: Cohorts
    shares: Shares
    ledger: Ledger
    suspensions: Suspensions
    loader: TableLoader

    def ListCohorts(
        self, request: pb.ListCohortsRequest, context: Context
    ) -> pb.ListCohortsResponse:
        cohorts = self.cohorts
        chosen = [cohorts.named(request.name)] if request.name else list(cohorts)
        return pb.ListCohortsResponse(cohorts=map(self._describe, chosen))

    def ResumeCohort(
        self, request: pb.ResumeCohortRequest, context: Context
    ) -> pb.ResumeCohortResponse:
        self.suspensions.resume(self.cohorts.named(request.name).terms.name, caller.get())
        return pb.ResumeCohortResponse()

    def LoadTable(
        self, request_iterator: Iterator[pb.LoadTableRequest], context: Context
    ) -> pb.LoadTableResponse:
        return self.loader.load(request_iterator)

    def DeleteTable(
        self, request: pb.DeleteTableRequest, context: Context
    ) -> pb.DeleteTableResponse:
        self.loader.delete(request)
        return pb.DeleteTableResponse()

    def _describe(self, cohort: StoredCohort) -> pb.CohortStatus:
        suspension = self.suspensions.reason(cohort.terms.name) if cohort.state == "open" else None
        highest = self.ledger.highest(cohort.id)
        return pb.CohortStatus(
            proposal_json=cohort.proposal.to_json(),
            state="suspended" if suspension else cohort.state,
            suspension=suspension or "",
            submissions=self.shares.count(cohort.id),
            ledger=self.ledger.entries(cohort.id),
            most_spent=int(highest["spent"]),
            most_attempts=int(highest["attempts"]),
            tables=tables.sizes(self.database, cohort.id),
        )
