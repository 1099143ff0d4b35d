"""What the regulator's operator needs to make links and to send them."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto import identity
from blindfair.crypto.shares import KEY
from blindfair.documents.agreement import Cohort
from blindfair.errors import InputError
from blindfair.v1 import invitations_pb2 as pb
from blindfair.v1 import invitations_pb2_grpc
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.site.mailings import Mailings


@dataclass
class InvitationService(invitations_pb2_grpc.InvitationServiceServicer):
    cohorts: Cohorts
    mailings: Mailings
    database: Database
    shares: Shares
    log: Log
    web_url: str | None  # None: we serve no page

    def GetPage(self, request: pb.GetPageRequest, context: Context) -> pb.GetPageResponse:
        cohort = self._open(request.cohort)
        if self.web_url is None:
            return pb.GetPageResponse()
        host, agreed = cohort.terms.page_host, Cohort.from_json(cohort.countersigned)
        return pb.GetPageResponse(
            url=host.url if host else self.web_url,
            digest=agreed.digest,
            modeler_name=identity.name_of(agreed.modeler),
        )

    def ListMailings(
        self, request: pb.ListMailingsRequest, context: Context
    ) -> Iterator[pb.ListMailingsResponse]:
        for rows in self.mailings.pages(self._open(request.cohort).id):
            yield pb.ListMailingsResponse(
                sent=[item for item, sent in rows if sent],
                unsure=[item for item, sent in rows if not sent],
            )

    def ClaimMailing(
        self, request: pb.ClaimMailingRequest, context: Context
    ) -> pb.ClaimMailingResponse:
        if len(request.item) not in (KEY, 2 * KEY):
            raise InputError(f"An item takes {KEY} or {2 * KEY} bytes.")
        claimed = self.mailings.claim(self._open(request.cohort).id, request.item)
        return pb.ClaimMailingResponse(claimed=claimed)

    def SettleMailing(
        self, request: pb.SettleMailingRequest, context: Context
    ) -> pb.SettleMailingResponse:
        self.mailings.settle(self._open(request.cohort).id, request.item, request.sent)
        if request.sent:
            self.log.count(caller.get(), "send link", 1, cohort=request.cohort)
        return pb.SettleMailingResponse()

    def HasAnswered(
        self, request: pb.HasAnsweredRequest, context: Context
    ) -> pb.HasAnsweredResponse:
        if len(request.subject) != KEY:
            raise InputError(f"A handle takes {KEY} bytes.")
        cohort = self._open(request.cohort)
        with self.database.read() as db:
            change = self.shares.latest(db, cohort.id, request.subject)
        return pb.HasAnsweredResponse(answered=change is not None and change.state != "unreadable")

    def _open(self, name: str) -> StoredCohort:
        return self.cohorts.named(name).require_open()
