"""The modeler's operator."""

from blindfair.operators.audits import ModelerAudits
from blindfair.operators.certification import ModelerCertification
from blindfair.operators.decisions import ModelerDecisions
from blindfair.operators.features import ModelerFeatures
from blindfair.operators.hand_off import ModelerHandOffs
from blindfair.operators.recovery import ModelerRecovery
from blindfair.operators.training import ModelerTraining
from blindfair.operators.views import CohortStatus
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import ModelerServiceStub


class Modeler(
    ModelerFeatures,
    ModelerTraining,
    ModelerCertification,
    ModelerDecisions,
    ModelerAudits,
    ModelerRecovery,
    ModelerHandOffs,
):
    _PARTY = "modeler"

    def accept(self, cohort: str) -> CohortStatus:
        """Countersign a proposed cohort. Read its terms first, with `cohort`.

        Args:
            cohort: The cohort's name.

        Returns:
            The cohort's status afterwards.
        """
        with self.connection.call(ModelerServiceStub) as modeler:
            modeler.AcceptCohort(pb.AcceptCohortRequest(name=cohort))
        return self.cohort(cohort)
