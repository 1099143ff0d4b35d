"""What the case officers' console reads, across all modelers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.v1 import registry_pb2 as pb
from blindfair_services.regulator.modelers import Supervisions
from blindfair_services.regulator.supervision import Supervision
from blindfair_services.site.registry.catalogue import Catalogue


@dataclass
class ConsoleService:
    catalogue: Catalogue
    supervisions: Supervisions

    def ListEntries(
        self, request: pb.ListEntriesRequest, context: Context
    ) -> Iterator[pb.ListEntriesResponse]:
        for entry in self.catalogue.listing(request.modeler).modelers:
            yield pb.ListEntriesResponse(entry_json=entry.model_dump_json())

    def GetCertificateView(
        self, request: pb.GetCertificateViewRequest, context: Context
    ) -> pb.GetCertificateViewResponse:
        view = self.catalogue.certificate(request.id)
        return pb.GetCertificateViewResponse(view_json=view.model_dump_json())

    def GetAuditReport(
        self, request: pb.GetAuditReportRequest, context: Context
    ) -> pb.GetAuditReportResponse:
        report = self.catalogue.audit(request.modeler, request.id)
        return pb.GetAuditReportResponse(report_json=report.to_json())

    def ListUnreachable(
        self, request: pb.ListUnreachableRequest, context: Context
    ) -> pb.ListUnreachableResponse:
        served = [one for one in self.supervisions if not one.modeler.removed]
        with ThreadPoolExecutor(len(served) or 1) as pool:
            answers = list(pool.map(Supervision.is_reachable, served))
        silent = [one for one, answered in zip(served, answers, strict=True) if not answered]
        return pb.ListUnreachableResponse(modelers=[one.modeler.key for one in silent])
