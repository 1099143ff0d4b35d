"""The regulator's cases."""

from datetime import UTC

from blindfair.operators.common import Operator
from blindfair.receipt.case import Case, concern, read_outcome
from blindfair.v1.cases_pb2 import ListCasesRequest
from blindfair.v1.cases_pb2_grpc import CaseServiceStub


class RegulatorCases(Operator):
    def cases(self) -> list[Case]:
        """List the receipts and claims that did not match, or that the modeler has not answered.

        Returns:
            One case for each, the oldest first.
        """
        with self.connection.call(CaseServiceStub) as service:
            listed = [one.case for one in service.ListCases(ListCasesRequest())]
        return [
            Case(
                id=case.id,
                opened=case.opened.ToDatetime(UTC),
                outcome=(outcome := read_outcome(case.outcome_json)),
                result=concern(outcome) or outcome.result,
                cohort=case.cohort or None,
                erased_by=case.erased_by.ToDatetime(UTC),
                receipt_json=case.dispute.receipt_json or None,
            )
            for case in listed
        ]
