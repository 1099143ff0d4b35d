"""The regulator's operator."""

from blindfair.documents.terms import Terms
from blindfair.operators.audits import RegulatorAudits
from blindfair.operators.cases import RegulatorCases
from blindfair.operators.certification import RegulatorCertification
from blindfair.operators.decisions import RegulatorChallenges
from blindfair.operators.features import RegulatorFeatures
from blindfair.operators.invitations import RegulatorInvitations
from blindfair.operators.modelers import RegulatorModelers
from blindfair.operators.monitoring import RegulatorMonitoring
from blindfair.operators.publishing import RegulatorPublishing
from blindfair.operators.spot_checks import RegulatorSpotChecks
from blindfair.operators.views import CohortStatus
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub


class Regulator(
    RegulatorModelers,
    RegulatorInvitations,
    RegulatorFeatures,
    RegulatorCertification,
    RegulatorChallenges,
    RegulatorCases,
    RegulatorSpotChecks,
    RegulatorAudits,
    RegulatorPublishing,
    RegulatorMonitoring,
):
    _PARTY = "regulator"

    def propose(self, terms: Terms, *, modeler: str = "") -> CohortStatus:
        """Offer a new cohort to a modeler. It opens when the modeler accepts it.

        Args:
            terms: What people are asked, what for, and the limits. No two cohorts of one
                regulator can have the same name.
            modeler: The modeler's key. It may be left out while there is only one.

        Returns:
            The cohort's status afterwards.
        """
        with self.connection.call(RegulatorServiceStub) as regulator:
            regulator.ProposeCohort(
                pb.ProposeCohortRequest(terms_json=terms.to_json(), modeler=modeler)
            )
        return self.cohort(terms.name)
