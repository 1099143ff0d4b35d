"""What anyone can ask of a regulator, with no invitation."""

from cryptography import x509

from blindfair import files
from blindfair.crypto import identity
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.people import disputes
from blindfair.people.histories import HistoryReader
from blindfair.receipt import Receipt
from blindfair.receipt.disputed import UnreadableReceipt
from blindfair.rpc.connection import Connection
from blindfair.v1 import public_pb2
from blindfair.v1.public_pb2_grpc import PublicServiceStub


class Registry(HistoryReader):
    """What anyone can ask of a regulator, with no invitation.

    Args:
        address: The regulator's public port, as host:port.
        trust: The regulator's root certificate, or the path of regulator.pem.
    """

    def __init__(self, address: str, trust: x509.Certificate | files.PathLike) -> None:
        self.root = trust if isinstance(trust, x509.Certificate) else identity.load_root(trust)
        self.connection = Connection(self.root, address)

    def certificate(self, id: str = "", *, decision: str = "", modeler: str = "") -> Certificate:
        """Fetch a certificate as it stands now, and verify its signature.

        Args:
            id: Its id, or the digest that a receipt names. By default it is the latest certificate.
            decision: The kind of decision, where there are several.
            modeler: The modeler's key or fingerprint, where several have that kind of decision.

        Returns:
            The certificate, which shows whether it was revoked or superseded.
        """
        with self.connection.call(PublicServiceStub) as public:
            found = public.GetCertificate(
                public_pb2.GetCertificateRequest(id=id, decision=decision, modeler=modeler)
            )
        certificate = Certificate.from_json(found.certificate_json)
        certificate.verify(self.root)
        return certificate

    def challenge(
        self, receipt: Receipt | OutsideReceipt | UnreadableReceipt
    ) -> disputes.ChallengeResult:
        """Have the regulator check the decision on a receipt.

        Args:
            receipt: The receipt that the modeler gave.

        Returns:
            The result, whose `outcome` the regulator has signed.
        """
        request = public_pb2.ChallengeRequest(dispute=disputes.dispute(receipt, receipt.subject))
        with self.connection.call(PublicServiceStub) as public:
            return disputes.result_of(public.Challenge(request), self.root)
