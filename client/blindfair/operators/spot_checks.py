"""The examiner's question: how did monitoring count a person from the lender's register?"""

from blindfair.monitoring.spot_check import Counted, SpotCheck
from blindfair.operators.common import Operator
from blindfair.v1.cases_pb2 import ExamineRequest
from blindfair.v1.cases_pb2_grpc import CaseServiceStub


class RegulatorSpotChecks(Operator):
    def how_counted(
        self, cohort: str, subject: str, *, register: Counted | None = None, kind: str = ""
    ) -> SpotCheck:
        """Have the modeler show how monitoring counted one person.

        The first question about a person takes one place in the month's ration.

        Args:
            cohort: The cohort's name.
            subject: The person's id.
            register: What the lender's register shows between the finding's `since` and `until`:
                "refused" if any decision was a refusal, or else "accepted" or "no decision". If the
                person was counted otherwise, the standing cannot be `holds`. To take back a
                mistake, ask again with the right value.
            kind: The kind of decision or the outside system, where several are monitored.

        Returns:
            A finding for each kind or system, which the regulator has signed.
        """
        request = ExamineRequest(
            cohort=cohort, subject=subject, register=register or "", monitored=kind
        )
        with self.connection.call(CaseServiceStub) as service:
            return SpotCheck.from_json(service.Examine(request).check_json)
