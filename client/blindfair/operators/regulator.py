"""The regulator's operator."""

from blindfair.documents.terms import Terms
from blindfair.operators.audits import RegulatorAudits
from blindfair.operators.cases import RegulatorCases
from blindfair.operators.certification import RegulatorCertification
from blindfair.operators.decisions import RegulatorChallenges
from blindfair.operators.features import RegulatorFeatures
from blindfair.operators.invitations import RegulatorInvitations
from blindfair.operators.views import CohortStatus
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub


class Regulator(
    RegulatorInvitations,
    RegulatorFeatures,
    RegulatorCertification,
    RegulatorChallenges,
    RegulatorCases,
    RegulatorAudits,
):
    _PARTY = "regulator"

    def propose(self, terms: Terms) -> CohortStatus:
        """Offer a new cohort to the modeler. It opens when the modeler accepts it.

        Args:
            terms: What people are asked, what for, and the limits.

        Returns:
            The cohort's status afterwards.
        """
        with self.connection.call(RegulatorServiceStub) as regulator:
            regulator.ProposeCohort(pb.ProposeCohortRequest(terms_json=terms.to_json()))
        return self.cohort(terms.name)
