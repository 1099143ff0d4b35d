"""The regulator's calls on monitoring."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.documents.monitoring_terms import Monitored
from blindfair.errors import InputError
from blindfair.v1 import monitoring_pb2 as pb
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.monitoring.histories import Histories
from blindfair_services.monitoring.scheduler import Scheduler
from blindfair_services.runtime.guard import caller


@dataclass
class MonitoringService:
    cohorts: Cohorts
    certificates: Certificates
    histories: Histories
    scheduler: Scheduler

    def EndPeriod(self, request: pb.EndPeriodRequest, context: Context) -> pb.EndPeriodResponse:
        jobs = self.scheduler.end_period(self.cohorts.named(request.cohort), caller.get())
        return pb.EndPeriodResponse(jobs=jobs)

    def GetHistory(self, request: pb.GetHistoryRequest, context: Context) -> pb.GetHistoryResponse:
        response = pb.GetHistoryResponse()
        if request.certificate:
            certificate = self.certificates.get(request.certificate)
            response.certificate_json = certificate.to_json()
            history = self.histories.signed(Monitored(certificate.decision))
        elif (history := self.histories.signed(asked_for(request))) is None:
            raise InputError("Nothing of that name is monitored here. Check its spelling.")
        response.history_json = history.to_json() if history else ""
        return response


def asked_for(request: pb.GetHistoryRequest) -> Monitored:
    return Monitored(request.system or request.decision, is_system=bool(request.system))
