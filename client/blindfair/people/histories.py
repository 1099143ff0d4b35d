"""Fetching what monitoring has signed. The standing is worked out here, by the caller."""

from cryptography import x509

from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError
from blindfair.monitoring.history import MonitoringHistory
from blindfair.monitoring.judgement import standing_of
from blindfair.monitoring.standing import Standing
from blindfair.rpc.connection import Connection
from blindfair.v1.monitoring_pb2 import GetHistoryRequest
from blindfair.v1.monitoring_pb2_grpc import HistoryServiceStub


class HistoryReader:
    """The calls that `Registry` and `Regulator` have in common."""

    connection: Connection
    root: x509.Certificate

    def standing(
        self, certificate_id: str = "", *, decision: str = "", system: str = "", modeler: str = ""
    ) -> Standing:
        """Work out what monitoring shows, from documents whose signatures are verified here.

        Args:
            certificate_id: A certificate's id, or the digest that a receipt names.
            decision: Or a kind of decision, across all of its certificates.
            system: Or the name of an outside system.
            modeler: The modeler's key or fingerprint, where several have that kind or system.

        Returns:
            The standing. Its `finding` is "unchecked", "unclear", "holds" or "broken".
        """
        history, certificate = self._fetch(certificate_id, decision, system, modeler)
        return standing_of(history, self.root, certificate)

    def history(
        self, certificate_id: str = "", *, decision: str = "", system: str = "", modeler: str = ""
    ) -> MonitoringHistory | None:
        """Fetch the signed history that a standing rests on, and verify its signature.

        Args:
            certificate_id: A certificate's id, or the digest that a receipt names.
            decision: Or a kind of decision.
            system: Or the name of an outside system.
            modeler: The modeler's key or fingerprint, where several have that kind or system.

        Returns:
            Every period with its report, or None if the certificate's kind is not monitored.
        """
        history, _ = self._fetch(certificate_id, decision, system, modeler)
        if history:
            history.verify(self.root)
        return history

    def _fetch(
        self, certificate_id: str, decision: str, system: str, modeler: str
    ) -> tuple[MonitoringHistory | None, Certificate | None]:
        named = {"certificate": certificate_id, "decision": decision, "system": system}
        if len(about := {field: name for field, name in named.items() if name}) != 1:
            raise InputError("Name just one of a certificate, a kind of decision and a system.")
        with self.connection.call(HistoryServiceStub) as service:
            found = service.GetHistory(GetHistoryRequest(**about, modeler=modeler))
        history = MonitoringHistory.from_json(found.history_json) if found.history_json else None
        return history, Certificate.from_json(found.certificate_json) if certificate_id else None
