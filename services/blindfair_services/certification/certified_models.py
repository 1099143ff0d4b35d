"""The modeler's certified models: each one's certificate, and the secrets behind it.

An opening's blindings are derived from a key in the vault, the model and a serial number. So a
backup that is older than a certificate can make its opening again from the model alone. The serial
number keeps the regulator from seeing that two attempts were made with one model.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache

import sqlalchemy as sa

from blindfair.crypto.commitment import Opening
from blindfair.documents.certificate import Certificate
from blindfair.documents.model_signature import model_signature
from blindfair.errors import InputError, RefusedError
from blindfair.families.base import Family
from blindfair.families.opened import committed, opened
from blindfair.families.public import Committed
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.pauses import Pauses
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import certificates, openings
from blindfair_services.runtime.server import Identity

_SERIALS = 1024  # restoring a model tries them all


class NoLongerLiveError(Exception):
    """Nothing was logged, so decide again."""


class CertifiedModels:
    def __init__(self, identity: Identity, database: Database, certificates: Certificates) -> None:
        self._regulator = identity.roots["regulator"]
        self._database, self._certificates = database, certificates
        self._blinding_key = database.vault.create(b"", "blindings")
        self._changes = 0  # to the certificates; a key of the cache below
        self._latest = lru_cache(32)(lambda decision, _: certificates.latest(decision))
        self._family = lru_cache(8)(self._open_family)
        # A certificate comes with its job's result, and again from the outbox.
        self._store_once, self._storing = lru_cache(8)(self._store_certificate), threading.Lock()
        self.pauses = Pauses(database)
        self.opening = lru_cache(32)(self._load_opening)

    def latest(self, decision: str) -> Certificate:
        return self._latest(decision, self._changes)

    def deciding(self, decision: str) -> Certificate:
        """`latest`, once any activation is over."""
        self.pauses.wait_out(self.latest(decision).decision)
        return self.latest(decision)

    def check_still_live(self, certificate: Certificate) -> None:
        """Call it in the write that logs decisions under a certificate from `deciding`."""
        kind = certificate.decision
        if self.pauses.holds(kind) or self.latest(kind).id != certificate.id:
            raise NoLongerLiveError

    def family(self, certificate: Certificate) -> Family:
        """The model as it was committed."""
        return self._family(certificate.id)

    def commit(
        self, family: Family, earlier: Committed | None, with_scale: bool
    ) -> tuple[Committed, Opening]:
        """The same request sent again must name the same commitments, so `earlier` is reused."""
        values = family.committed_values()
        if earlier is not None:
            opening = self.opening(model_signature(earlier))
            if opening.weights == values:
                return committed(family, opening, with_scale=with_scale), opening
        self._spare_attempt(family)
        with self._database.read() as db:
            serial = (db.scalar(sa.select(sa.func.count()).select_from(openings)) or 0) % _SERIALS
        opening = Opening.derived(values, self._seeds(values)[serial])
        return committed(family, opening, with_scale=with_scale), opening

    def keep(self, db: sa.Connection, model: Committed, opening: Opening) -> None:
        self._keep(db, model_signature(model), opening)

    def restore(self, family: Family) -> list[Certificate]:
        """Store the openings that this model has lost. Returns all of its certificates."""
        known = map(Certificate.from_json, self._certificates.documents())
        found = self._openings_of(family, list(known))
        if not found:
            raise InputError(
                "No certificate here could be restored with this model. Give the very file that "
                "was certified, and see that `blindfair certificate list` shows its certificate. "
                "If both are right, the backup is from an earlier release or from before the "
                "daemon first ran. Then certify the model again."
            )
        with self._database.write() as db:
            for certificate, opening in found:
                self._keep(db, certificate.model_signature, opening)
        return [certificate for certificate, _ in found]

    def store_certificate(self, document: str) -> None:
        with self._storing:
            self._store_once(document)

    def _spare_attempt(self, family: Family) -> None:
        """Restore a lost opening, so that no attempt is spent on certifying the model again."""
        started = sa.select(certificates.c.decision).where(~certificates.c.held).distinct()
        with self._database.read() as db:
            kinds = db.scalars(started).all()
        live = map(self.latest, kinds)
        lost = [one for one in live if one.in_force() and self._stored(one.model_signature) is None]
        if found := self._openings_of(family, lost):
            self.restore(family)
            raise RefusedError(
                f"This model already has certificate {found[0][0].id}, and can now decide under it "
                "again. No attempt was used. If you want a new certificate, certify once more."
            )

    def _openings_of(
        self, family: Family, among: Sequence[Certificate]
    ) -> list[tuple[Certificate, Opening]]:
        """The certificates that commit to this model, each with its opening."""
        values = family.committed_values()
        alike = [one for one in among if len(one.commitments) == len(values)]
        if not alike:
            return []
        seeds = {Opening.derived(values[:1], s).commitments: s for s in self._seeds(values)}
        found = []
        for certificate in alike:
            opening = self._stored(certificate.model_signature)
            if opening is None and (seed := seeds.get(certificate.commitments[:1])):
                opening = Opening.derived(values, seed)
                # Without this check, the regulator could sign our commitments with an architecture
                # of its choice, and get a new ration of claims for each such certificate.
                if model_signature(committed(family, opening)) != certificate.model_signature:
                    continue
            if opening and (opening.weights, opening.commitments) == (
                values,
                certificate.commitments,
            ):
                found.append((certificate, opening))
        return found

    def _seeds(self, values: Sequence[int]) -> list[bytes]:
        """One for each serial number."""
        digest = self._blinding_key.digest(",".join(map(str, map(int, values))).encode())
        return [digest + serial.to_bytes(2, "little") for serial in range(_SERIALS)]

    def _keep(self, db: sa.Connection, signature: str, opening: Opening) -> None:
        row = {"signature": signature, "opening": opening.to_bytes()}
        db.execute(self._database.insert(openings).on_conflict_do_nothing(), row)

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
        if opening := self._stored(signature):
            return opening
        raise RefusedError(
            "The certified model is not in this database, which may be an older backup. "
            "The modeler must supply it again, with `blindfair recover model`."
        )

    def _stored(self, signature: str) -> Opening | None:
        query = sa.select(openings.c.opening).where(openings.c.signature == signature)
        with self._database.read() as db:
            stored = db.scalar(query)
        return None if stored is None else Opening.from_bytes(stored)
