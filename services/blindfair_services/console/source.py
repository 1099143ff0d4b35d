"""The registry as the regulator's operator reads it, with what is not public too."""

from blindfair.audit import AuditReport
from blindfair.documents.certificate import Organisation
from blindfair.monitoring.history import MonitoringHistory
from blindfair.operators.regulator import Regulator
from blindfair.record import now
from blindfair.v1 import registry_pb2 as pb
from blindfair.v1.registry_pb2_grpc import ConsoleServiceStub
from blindfair_services.site.registry.entries import (
    CertificateView,
    Listing,
    ModelerEntry,
    NotListedError,
    Subject,
)


class OperatorSource:
    def __init__(self, operator: Regulator) -> None:
        self._operator, self._connection = operator, operator.connection
        self.regulator = Organisation.of(operator.root)

    def listing(self, modeler: str = "") -> Listing:
        with self._connection.call(ConsoleServiceStub) as daemon:
            listed = daemon.ListEntries(pb.ListEntriesRequest(modeler=modeler))
            entries = [ModelerEntry.model_validate_json(one.entry_json) for one in listed]
        return Listing(regulator=self.regulator, as_of=now(), modelers=entries)

    def certificate(self, id: str) -> CertificateView:
        with self._connection.call(ConsoleServiceStub) as daemon:
            found = daemon.GetCertificateView(pb.GetCertificateViewRequest(id=id))
        return CertificateView.from_json(found.view_json)

    def audit(self, modeler: str, id: str) -> AuditReport:
        with self._connection.call(ConsoleServiceStub) as daemon:
            found = daemon.GetAuditReport(pb.GetAuditReportRequest(modeler=modeler, id=id))
        return AuditReport.from_json(found.report_json)

    def history(self, subject: Subject) -> MonitoringHistory:
        decision, system = ("", subject.name) if subject.is_system else (subject.name, "")
        history = self._operator.history(decision=decision, system=system, modeler=subject.modeler)
        if history is None:
            raise NotListedError("There are no monthly checks of this kind of decision.")
        return history

    def unreachable(self) -> list[str]:
        with self._connection.call(ConsoleServiceStub) as daemon:
            return list(daemon.ListUnreachable(pb.ListUnreachableRequest()).modelers)
