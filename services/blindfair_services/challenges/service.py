"""What operators can see and do about the challenges under each certificate."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto.identity import Party
from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1 import operator_pb2_grpc
from blindfair_services.certification.certificates import Certificates
from blindfair_services.challenges.adjudicator import Challenges
from blindfair_services.challenges.claims import Claims
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.runtime.guard import caller


@dataclass
class ChallengeService(operator_pb2_grpc.ChallengeServiceServicer):
    party: Party
    certificates: Certificates
    claims: Claims
    suspensions: ChallengeSuspensions

    def ListChallenges(
        self, request: pb.ListChallengesRequest, context: Context
    ) -> pb.ListChallengesResponse:
        known = map(Certificate.from_json, self.certificates.documents())
        return pb.ListChallengesResponse(states=map(self._state, known))

    def ApproveClaims(
        self, request: pb.ApproveClaimsRequest, context: Context
    ) -> pb.ApproveClaimsResponse:
        if self.party != "modeler":
            raise InputError("Only the modeler's operator approves claims: its model is at stake.")
        certificate = self.certificates.get(request.certificate)
        self.claims.approve(certificate, request.count, caller.get())
        return pb.ApproveClaimsResponse(state=self._state(certificate))

    def ResumeChallenges(
        self, request: pb.ResumeChallengesRequest, context: Context
    ) -> pb.ResumeChallengesResponse:
        certificate = self.certificates.get(request.certificate)
        self.suspensions.resume(certificate, caller.get())
        return pb.ResumeChallengesResponse(state=self._state(certificate))

    def _state(self, certificate: Certificate) -> pb.ChallengeState:
        counts = self.claims.counts(certificate)
        return pb.ChallengeState(
            certificate=certificate.id,
            decision=certificate.decision,
            ration=self.claims.ration(certificate),
            suspension=self.suspensions.reason(certificate) or "",
            answered=counts.answered,
            refused=counts.refused,
            approved=counts.approved,
        )


@dataclass
class FilingService:
    """The regulator's operator challenges a decision on a person's behalf."""

    challenges: Challenges

    def FileChallenge(
        self, request: pb.FileChallengeRequest, context: Context
    ) -> pb.FileChallengeResponse:
        answer = self.challenges.settle(request.dispute, caller.get())
        return pb.FileChallengeResponse(answer=answer)
