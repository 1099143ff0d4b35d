"""The modeler's certified models: each one's certificate, and the secrets behind it."""

import threading
from functools import lru_cache

import sqlalchemy as sa

from blindfair.crypto.commitment import Opening
from blindfair.documents.certificate import Certificate
from blindfair.documents.model_signature import model_signature
from blindfair.errors import RefusedError
from blindfair.families.base import Family
from blindfair.families.opened import commit, committed, opened
from blindfair.families.public import Committed
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.server import Identity
from blindfair_services.store.certificates import Certificates
from blindfair_services.store.schema import openings


class CertifiedModels:
    def __init__(self, identity: Identity, database: Database, certificates: Certificates) -> None:
        self._regulator = identity.roots["regulator"]
        self._database, self._certificates = database, certificates
        self._changes = 0  # to the certificates; a key of the cache below
        self._latest = lru_cache(32)(lambda decision, _: certificates.latest(decision))
        self._family = lru_cache(8)(self._open_family)
        # A certificate comes with its job's result, and again from the outbox.
        self._store_once, self._storing = lru_cache(8)(self._store_certificate), threading.Lock()
        self.opening = lru_cache(32)(self._load_opening)

    def latest(self, decision: str) -> Certificate:
        return self._latest(decision, self._changes)

    def family(self, certificate: Certificate) -> Family:
        """The model as it was committed."""
        return self._family(certificate.id)

    def commit(
        self, family: Family, earlier: Committed | None, with_scale: bool
    ) -> tuple[Committed, Opening]:
        """The same request sent again must name the same commitments, so `earlier` is reused."""
        if earlier is not None:
            opening = self.opening(model_signature(earlier))
            if opening.weights == family.committed_values():
                return committed(family, opening, with_scale=with_scale), opening
        return commit(family, with_scale=with_scale)

    def keep(self, db: sa.Connection, model: Committed, opening: Opening) -> None:
        row = {"signature": model_signature(model), "opening": opening.to_bytes()}
        db.execute(sa.insert(openings), row)

    def store_certificate(self, document: str) -> None:
        with self._storing:
            self._store_once(document)

    def _store_certificate(self, document: str) -> None:
        certificate = Certificate.from_json(document)
        # Its signature alone would let a regulator put another public part to our commitments.
        certificate.verify(self._regulator)
        with self._database.write() as db:
            self._certificates.put(db, certificate)
        self._changes += 1

    def _open_family(self, certificate_id: str) -> Family:
        certificate = self._certificates.get(certificate_id)
        return opened(certificate.model, self.opening(certificate.model_signature))

    def _load_opening(self, signature: str) -> Opening:
        with self._database.read() as db:
            stored = db.scalar(
                sa.select(openings.c.opening).where(openings.c.signature == signature)
            )
        if stored is None:
            raise RefusedError(
                "The certified model is not in this database, which may be an older backup. "
                "Certify the model again."
            )
        return Opening.from_bytes(stored)
