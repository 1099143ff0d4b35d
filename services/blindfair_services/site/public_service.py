"""What the regulator offers to people, and to anyone."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto import shares
from blindfair.errors import RefusedError
from blindfair.v1 import public_pb2 as pb
from blindfair.v1 import public_pb2_grpc
from blindfair_services.certification.certificates import Certificates
from blindfair_services.challenges.adjudicator import Challenges, ClaimInvitation
from blindfair_services.cohorts.intake import Intake
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.monitoring.spot_checks import SpotChecks
from blindfair_services.runtime.guard import caller

_BYTES_PER_FINDING = 2048  # more than one takes, and than the rest of a spot check does


@dataclass
class PublicService(public_pb2_grpc.PublicServiceServicer):
    cohorts: Cohorts
    certificates: Certificates
    intake: Intake
    challenges: Challenges
    spot_checks: SpotChecks

    def GetCohort(self, request: pb.GetCohortRequest, context: Context) -> pb.GetCohortResponse:
        cohort = self._cohort(request.cohort)
        return pb.GetCohortResponse(
            cohort_json=cohort.countersigned or cohort.require_open().countersigned
        )

    def CheckTickets(
        self, request: pb.CheckTicketsRequest, context: Context
    ) -> pb.CheckTicketsResponse:
        self.intake.tokens.check(self._cohort(request.cohort), request.tickets, to_answer=True)
        return pb.CheckTicketsResponse()

    def Submit(self, request: pb.SubmitRequest, context: Context) -> pb.SubmitResponse:
        self.intake.submit(self._cohort(request.cohort), request)
        return pb.SubmitResponse()

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        return self.intake.status(self._cohort(request.cohort), request.ticket)

    def Withdraw(self, request: pb.WithdrawRequest, context: Context) -> pb.WithdrawResponse:
        self.intake.withdraw(self._cohort(request.cohort), request.ticket)
        return pb.WithdrawResponse()

    def GetCertificate(
        self, request: pb.GetCertificateRequest, context: Context
    ) -> pb.GetCertificateResponse:
        known = self.certificates
        certificate = known.get(request.id) if request.id else known.latest(request.decision)
        return pb.GetCertificateResponse(certificate_json=certificate.to_json())

    def Challenge(self, request: pb.ChallengeRequest, context: Context) -> pb.ChallengeResponse:
        if request.dispute.HasField("claim"):
            cohort, named = self._cohort(request.cohort), request.dispute.claim.subject
            by_link = named == request.handle.hex()
            handle = request.handle if by_link else shares.handle(cohort.id, named)
            ticket = pb.Ticket(subject=handle, token=request.token)
            self.intake.tokens.check(cohort, [ticket], to_answer=False)
            return self.challenges.settle(
                request.dispute, caller.get(), ClaimInvitation(cohort.id, handle)
            )
        return self.challenges.settle(request.dispute, caller.get())

    def HowCounted(self, request: pb.HowCountedRequest, context: Context) -> pb.HowCountedResponse:
        cohort = self._cohort(request.cohort)
        self.intake.tokens.check(cohort, [request.ticket], to_answer=False)
        check = self.spot_checks.ask(cohort, request.ticket.subject, caller.get())
        size = _BYTES_PER_FINDING * (1 + len(check.findings))
        return pb.HowCountedResponse(check_json=check.to_json().ljust(size))

    def _cohort(self, id: bytes) -> StoredCohort:
        if cohort := self.cohorts.get(id):
            return cohort
        raise RefusedError("This regulator has no such cohort. Ask for a new invitation.")
