"""Telling the receipt's page which modeler a receipt's signing key belongs to."""

from collections.abc import Callable
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair.documents.briefing import Introduction
from blindfair_services.runtime.server import Identity


class Introductions:
    """`modeler_of` gives the root of the supervised modeler that certified a signer, if any."""

    def __init__(
        self,
        identity: Identity,
        call_key: bytes,
        modeler_of: Callable[[bytes], x509.Certificate | None],
    ) -> None:
        self._identity, self._call_key, self._modeler_of = identity, call_key, modeler_of
        self._introduce = cache(self._sign)  # once for each modeler, whatever callers send

    def of(self, signer: bytes) -> bytes | None:
        root = self._modeler_of(signer)
        return self._introduce(root) if root else None

    def _sign(self, modeler: x509.Certificate) -> bytes:
        introduction = Introduction(
            modeler_root=modeler.public_bytes(Encoding.DER),
            regulator_root=self._identity.roots["regulator"].public_bytes(Encoding.DER),
            call_key=self._call_key,
        )
        return introduction.sign(self._identity.signer).model_dump_json().encode()
