"""Asking for certificates, and ending them."""

from functools import cached_property
from typing import TYPE_CHECKING, cast

from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.job import Job, Progress
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub

if TYPE_CHECKING:
    from blindfair.documents.certificate import Certificate, Verdict
    from blindfair.model import Model


class Certification(Job, kind="certify"):
    @property
    def missing(self) -> int:
        """People whose share only the regulator holds. The verdict assumes the worst for them."""
        return self._result.missing

    @property
    def verdict(self) -> "Verdict":
        return cast("Verdict", self._result.verdict)

    @cached_property
    def certificate(self) -> "Certificate | None":
        """Only a pass has one."""
        from blindfair.documents.certificate import Certificate

        document = self._result.certificate_json
        return Certificate.from_json(document) if document else None


class ModelerCertification(Operator):
    def certify(
        self,
        cohort: str,
        model: "Model",
        *,
        decision: str = "",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Certification:
        """Use one of the cohort's attempts. A pass supersedes the certificate in force."""
        from blindfair.model import Model

        if not isinstance(model, Model):
            raise InputError("Certify a blindfair Model. See Model.load and Model.from_sklearn.")
        spec = job_pb2.JobSpec(cohort=cohort, certify=job_pb2.CertifySpec(decision=decision))
        request = pb.StartJobRequest(job=job, spec=spec, model_json=model.model_dump_json())
        return self._run(Certification, request, wait, progress)


class RegulatorCertification(Operator):
    def revoke(self, certificate: str, reason: str) -> "Certificate":
        from blindfair.documents.certificate import Certificate

        with self.connection.call(RegulatorServiceStub) as regulator:
            ended = regulator.Revoke(pb.RevokeRequest(certificate=certificate, reason=reason))
        return Certificate.from_json(ended.certificate_json)
