"""The regulator's monitoring."""

from functools import cached_property

from blindfair.monitoring.history import MonitoringReport
from blindfair.operators.common import Operator
from blindfair.operators.job import Job, Progress
from blindfair.people.histories import HistoryReader
from blindfair.v1.monitoring_pb2 import EndPeriodRequest
from blindfair.v1.monitoring_pb2_grpc import MonitoringServiceStub


class PeriodAudit(Job, kind="monitor"):
    @cached_property
    def report(self) -> MonitoringReport:
        return MonitoringReport.from_json(self._result.report_json)


class RegulatorMonitoring(Operator, HistoryReader):
    def monitor(self, cohort: str, *, progress: Progress | None = None) -> list[MonitoringReport]:
        """End the cohort's current period now, audit it, and wait for its reports.

        The daemon does that by itself every month. Ended periods that are still in their wait are
        audited now too. Whoever has no decision yet is counted as having none, for good.

        Args:
            cohort: The cohort's name.
            progress: Called with a job at each update, while the call waits.

        Returns:
            A signed report for each monitored kind or system, and each period in which someone
            first answered. A kind has no periods before its first certificate.
        """
        with self.connection.call(MonitoringServiceStub) as service:
            ended = service.EndPeriod(EndPeriodRequest(cohort=cohort))
        jobs = [self.job(id, modeler=ended.modeler).wait(progress) for id in ended.jobs]
        return [job.report for job in jobs if isinstance(job, PeriodAudit)]
