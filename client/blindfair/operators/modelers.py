"""The modelers that a regulator supervises."""

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair import files
from blindfair.crypto import identity
from blindfair.operators.common import Operator
from blindfair.record import Record
from blindfair.v1 import modelers_pb2 as pb
from blindfair.v1.modelers_pb2_grpc import SupervisionServiceStub


class SupervisedModeler(Record):
    key: str
    name: str  # as it named itself, so two can have the same
    fingerprint: str
    address: str
    removed: bool


class RegulatorModelers(Operator):
    def add_modeler(
        self, key: str, root: x509.Certificate | files.PathLike, address: str
    ) -> SupervisedModeler:
        """Serve another modeler from now on, or bring back one that was removed.

        Args:
            key: What lists and commands call it: up to 32 small letters, digits and hyphens.
            root: Its root certificate, or the path of its modeler.pem. Compare the fingerprint
                with its operator first.
            address: The host:port at which the regulator and the coordinator reach its daemon.

        Returns:
            The modeler as it is now listed.
        """
        root = root if isinstance(root, x509.Certificate) else identity.load_root(root)
        der = root.public_bytes(Encoding.DER)
        with self.connection.call(SupervisionServiceStub) as regulator:
            added = regulator.AddModeler(pb.AddModelerRequest(key=key, root=der, address=address))
        return _read(added.modeler)

    def modelers(self) -> list[SupervisedModeler]:
        """List the modelers.

        Returns:
            Each one in the order of its key, also those that were removed.
        """
        with self.connection.call(SupervisionServiceStub) as regulator:
            return list(map(_read, regulator.ListModelers(pb.ListModelersRequest()).modelers))

    def move_modeler(self, key: str, address: str) -> SupervisedModeler:
        """Reach a modeler at another address. A job that is running goes on.

        Args:
            key: The modeler's key.
            address: The new host:port of its daemon.

        Returns:
            The modeler as it is now listed.
        """
        request = pb.MoveModelerRequest(key=key, address=address)
        with self.connection.call(SupervisionServiceStub) as regulator:
            return _read(regulator.MoveModeler(request).modeler)

    def remove_modeler(self, key: str) -> SupervisedModeler:
        """End a modeler's jobs, refuse its calls, and take no more answers for its cohorts.

        Its certificates stay in the registry, and its people can still withdraw.

        Args:
            key: The modeler's key, which no other modeler can then be given.

        Returns:
            The modeler as it is now listed.
        """
        with self.connection.call(SupervisionServiceStub) as regulator:
            return _read(regulator.RemoveModeler(pb.RemoveModelerRequest(key=key)).modeler)


def _read(modeler: pb.SupervisedModeler) -> SupervisedModeler:
    root = x509.load_der_x509_certificate(modeler.root)
    return SupervisedModeler(
        key=modeler.key,
        name=identity.name_of(root),
        fingerprint=identity.fingerprint(root),
        address=modeler.address,
        removed=modeler.removed,
    )
