"""The regulator's operator gives people's links, and replaces them."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto.shares import KEY, MAX_BATCH
from blindfair.errors import InputError
from blindfair.v1.links_pb2 import ReplaceLinksRequest, ReplaceLinksResponse
from blindfair.v1.operator_pb2 import InviteRequest, InviteResponse
from blindfair_services.cohorts.intake import Intake
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.cohorts.tokens import Tokens
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log


@dataclass
class LinkService:
    database: Database
    cohorts: Cohorts
    tokens: Tokens
    intake: Intake
    log: Log
    address: str  # of the public port

    def Invite(self, request: InviteRequest, context: Context) -> InviteResponse:
        cohort = self.cohorts.named(request.cohort).require_open()
        tokens = self.tokens.current(cohort, _handles(request.subjects))
        with self.database.write() as db:
            self.log.add(db, caller.get(), "invite", cohort=request.cohort, count=len(tokens))
        return InviteResponse(address=self.address, tokens=b"".join(tokens))

    def ReplaceLinks(self, request: ReplaceLinksRequest, context: Context) -> ReplaceLinksResponse:
        cohort, subjects = self.cohorts.named(request.cohort), _handles(request.subjects)
        if not 1 <= len(subjects) <= MAX_BATCH:
            raise InputError(f"A call takes from 1 to {MAX_BATCH:,} people.")
        action = "replace link and withdraw" if request.withdraw else "replace link"
        try:
            with self.database.write() as db:
                cohort.require_open()
                if request.withdraw:
                    self.intake.withdraw_answers(db, cohort, subjects)
                self.tokens.replace(db, cohort, subjects)
                self.log.count(caller.get(), action, len(subjects), cohort=request.cohort)
        finally:
            self.intake.outbox.background.wake()
        return ReplaceLinksResponse()


def _handles(joined: bytes) -> list[bytes]:
    if len(joined) % KEY:
        raise InputError(f"A subject takes {KEY} bytes.")
    return [joined[at : at + KEY] for at in range(0, len(joined), KEY)]
