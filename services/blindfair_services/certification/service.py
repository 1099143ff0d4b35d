"""The calls that read certificates, and the one that revokes."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.v1 import operator_pb2 as pb
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.issuer import Issuer
from blindfair_services.runtime.guard import caller


@dataclass
class CertificateService:
    certificates: Certificates

    def ListCertificates(
        self, request: pb.ListCertificatesRequest, context: Context
    ) -> Iterator[pb.ListCertificatesResponse]:
        for document in self.certificates.documents():
            yield pb.ListCertificatesResponse(certificate_json=document)

    def GetEncoding(
        self, request: pb.GetEncodingRequest, context: Context
    ) -> pb.GetEncodingResponse:
        certificate = self.certificates.latest(request.decision)
        return pb.GetEncodingResponse(certificate_json=certificate.to_json())


@dataclass
class RevocationService:
    issuer: Issuer

    def Revoke(self, request: pb.RevokeRequest, context: Context) -> pb.RevokeResponse:
        revoked = self.issuer.revoke(request.certificate, request.reason, caller.get())
        return pb.RevokeResponse(certificate_json=revoked.to_json())
