"""Publishing an audit's report in the regulator's registry."""

from blindfair.audit import AuditReport
from blindfair.operators.common import Operator
from blindfair.v1.registry_pb2 import PublishReportRequest
from blindfair.v1.registry_pb2_grpc import PublicationServiceStub


class RegulatorPublishing(Operator):
    def publish(self, job: str, *, modeler: str = "") -> AuditReport:
        """Show an audit's whole report in the public registry. This cannot be undone.

        Args:
            job: The id of the audit's job.
            modeler: The key of its modeler, if several have a job with this id.

        Returns:
            The report.
        """
        with self.connection.call(PublicationServiceStub) as regulator:
            published = regulator.PublishReport(PublishReportRequest(job=job, modeler=modeler))
        return AuditReport.from_json(published.report_json)
