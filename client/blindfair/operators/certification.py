"""Asking for certificates, ending them, and ruling on who may ask."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, cast

from blindfair.documents.certificate import Certificate, Verdict
from blindfair.errors import InputError
from blindfair.families import traffic
from blindfair.operators.common import Operator
from blindfair.operators.job import Job, Progress
from blindfair.record import Record
from blindfair.v1 import governance_pb2, job_pb2, release_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.governance_pb2_grpc import GovernanceServiceStub
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub
from blindfair.v1.release_pb2_grpc import ReleaseServiceStub
from blindfair.v1.schema_pb2 import GetSchemaRequest
from blindfair.v1.schema_pb2_grpc import SchemaServiceStub

if TYPE_CHECKING:
    from blindfair.model import Model


class Certification(Job, kind="certify"):
    @property
    def missing(self) -> int:
        """People whose share only the regulator holds. The verdict assumes the worst for them."""
        return self._result.missing

    @property
    def verdict(self) -> Verdict:
        return cast("Verdict", self._result.verdict)

    @cached_property
    def certificate(self) -> Certificate | None:
        """The certificate if the verdict is a pass, and otherwise None."""
        document = self._result.certificate_json
        return Certificate.from_json(document) if document else None


class KindStatus(Record):
    decision: str
    cohort: str | None  # the one on which models for this kind of decision are certified
    suspended_by: str | None  # the id of a revoked certificate
    modeler: str | None = None  # its key, at the regulator

    @classmethod
    def of(cls, status: governance_pb2.KindStatus) -> KindStatus:
        return cls(
            decision=status.decision,
            cohort=status.cohort or None,
            suspended_by=status.suspended_by or None,
            modeler=status.modeler or None,
        )


class PartyCertification(Operator):
    def kinds(self, *, modeler: str = "") -> list[KindStatus]:
        """List the kinds of decision that cohorts name for certification.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            For each, the cohort that governs it and whether a revocation has suspended it.
        """
        with self.connection.call(GovernanceServiceStub) as party:
            listed = party.ListKinds(governance_pb2.ListKindsRequest(modeler=self._key(modeler)))
        return [KindStatus.of(status) for status in listed.kinds]


class ModelerCertification(PartyCertification):
    def certify(
        self,
        cohort: str,
        model: Model,
        *,
        decision: str = "",
        hold: bool = False,
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Certification:
        """Have a model tested, which uses one attempt of each person in the regulator's table.

        A pass supersedes the certificate in force, unless it is held.

        Args:
            cohort: The cohort's name.
            model: The model. The regulator does not learn its weights.
            decision: The kind of decision, where there are several.
            hold: Whether the certificate is to wait for `activate`, while the live model goes on.
            job: An id of your choice. Repeating it returns the earlier job and spends nothing.
            wait: Whether to wait for the job to end.
            progress: Called with the job at each update, while the call waits.

        Returns:
            The job, whose results are its `verdict` and, for a pass, its `certificate`.
        """
        from blindfair.model import Model  # noqa: PLC0415

        if not isinstance(model, Model):
            raise InputError("Certify a blindfair Model. See Model.load and Model.from_sklearn.")
        spec = job_pb2.JobSpec(
            cohort=cohort, certify=job_pb2.CertifySpec(decision=decision, hold=hold)
        )
        request = pb.StartJobRequest(job=job, spec=spec, model_json=model.model_dump_json())
        return self._run(Certification, request, wait, progress)

    def estimate_traffic(self, cohort: str, model: Model) -> int:
        """Work out the size of a certification beforehand. This spends nothing.

        Args:
            cohort: The cohort's name.
            model: The model.

        Returns:
            About how many bytes the parties will send, if everyone in the regulator's table has
            answered.
        """
        with self.connection.call(SchemaServiceStub) as modeler:
            rows = modeler.GetSchema(GetSchemaRequest(cohort=cohort)).rows
        return round(model.family.architecture.score_traffic(rows)) + rows * traffic.ROW

    def activate(self, certificate: str) -> Certificate:
        """Put a held certificate in force now, in place of the live one. It needs the regulator.

        Args:
            certificate: The certificate's id.

        Returns:
            The certificate, signed again with the time from which it is in force.
        """
        with self.connection.call(ReleaseServiceStub) as modeler:
            activated = modeler.Activate(release_pb2.ActivateRequest(certificate=certificate))
        return Certificate.from_json(activated.certificate_json)


class RegulatorCertification(PartyCertification):
    def revoke(self, certificate: str, reason: str) -> Certificate:
        """End a certificate now. No model is certified for its kind of decision until `lift`.

        Args:
            certificate: The certificate's id.
            reason: A note that the ended certificate carries.

        Returns:
            The certificate, signed again as revoked.
        """
        with self.connection.call(RegulatorServiceStub) as regulator:
            ended = regulator.Revoke(pb.RevokeRequest(certificate=certificate, reason=reason))
        return Certificate.from_json(ended.certificate_json)

    def lift(self, certificate: str) -> KindStatus:
        """Allow certification again after a revocation. That certificate stays revoked.

        Args:
            certificate: The certificate's id.

        Returns:
            How that kind of decision stands now.
        """
        with self.connection.call(GovernanceServiceStub) as regulator:
            lifted = regulator.Lift(governance_pb2.LiftRequest(certificate=certificate))
        return KindStatus.of(lifted.kind)

    def govern(self, cohort: str, *, decision: str = "") -> KindStatus:
        """From now on, certify this kind of decision on this cohort alone.

        The certificate in force stays so until another supersedes it, or it is revoked.

        Args:
            cohort: The cohort's name.
            decision: The kind of decision, where there are several.

        Returns:
            How that kind of decision stands now.
        """
        request = governance_pb2.GovernRequest(cohort=cohort, decision=decision)
        with self.connection.call(GovernanceServiceStub) as regulator:
            return KindStatus.of(regulator.Govern(request).kind)
