"""The regulator's cases."""

from datetime import UTC

from blindfair.operators.common import Operator
from blindfair.receipt.case import Case, concern, read_outcome
from blindfair.v1.cases_pb2 import ListCasesRequest
from blindfair.v1.cases_pb2_grpc import CaseServiceStub


class RegulatorCases(Operator):
    def cases(self, *, modeler: str = "") -> list[Case]:
        """List the receipts and claims that did not match, or that the modeler has not answered.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            One case for each, the oldest first.
        """
        with self.connection.call(CaseServiceStub) as service:
            listed = [
                (one.case, one.modeler)
                for one in service.ListCases(ListCasesRequest(modeler=modeler))
            ]
        return [
            Case(
                id=case.id,
                modeler=key,
                opened=case.opened.ToDatetime(UTC),
                outcome=(outcome := read_outcome(case.outcome_json)),
                result=concern(outcome) or outcome.result,
                cohort=case.cohort or None,
                erased_by=case.erased_by.ToDatetime(UTC),
                receipt_json=case.dispute.receipt_json or None,
            )
            for case, key in listed
        ]
