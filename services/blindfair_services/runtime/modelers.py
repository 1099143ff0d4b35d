"""The modelers that a regulator serves. Its coordinator keeps a copy of the list.

A key names one root for good, also after its removal, since stored rows belong to the key.
"""

import re
from dataclasses import dataclass, replace

import sqlalchemy as sa
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair.crypto import identity
from blindfair.errors import InputError
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.schema import FIRST_MODELER, cohorts, modelers

_KEY = re.compile(r"[a-z0-9][a-z0-9-]{0,31}")


@dataclass(frozen=True)
class KnownModeler:
    key: str
    root: x509.Certificate
    address: str | None = None  # None: the setting modeler_address
    removed: bool = False

    @property
    def der(self) -> bytes:
        return self.root.public_bytes(Encoding.DER)

    @property
    def refusal(self) -> str | None:
        """Why nothing more is asked of it, if it was removed."""
        if not self.removed:
            return None
        return (
            f"The regulator no longer supervises {identity.name_of(self.root)}. Its operator can "
            f"bring it back with `blindfair modeler add {self.key}`."
        )


def load(database: Database) -> dict[str, KnownModeler]:
    with database.read() as db:
        rows = db.execute(sa.select(modelers).order_by(modelers.c.key)).all()
    return {
        key: KnownModeler(key, x509.load_der_x509_certificate(root), address, removed)
        for key, root, address, removed in rows
    }


def store(database: Database, db: sa.Connection, modeler: KnownModeler) -> None:
    row = {"key": modeler.key, "root": modeler.der, "address": modeler.address}
    db.execute(database.upsert(modelers), row | {"removed": modeler.removed})


def store_trusted(database: Database, home: Home) -> None:
    """At start: put the modeler that `blindfair trust` named on the list, as its first."""
    root, known = home.trusted_modeler(), load(database)
    if root is None or any(one.root == root for one in known.values()):
        return
    first = known.pop(FIRST_MODELER, KnownModeler(FIRST_MODELER, root))
    if first.address or first.removed or (first.root != root and _has_cohorts(database, first)):
        raise InputError(
            f"The key {FIRST_MODELER} is another modeler's than the one in trust/modeler.pem. "
            "Delete that file, and add its modeler with `blindfair modeler add`."
        )
    first = replace(first, root=root)
    check_new(first, known)
    with database.write() as db:
        store(database, db, first)


def _has_cohorts(database: Database, modeler: KnownModeler) -> bool:
    with database.read() as db:
        return bool(db.scalar(sa.select(sa.exists().where(cohorts.c.modeler == modeler.key))))


def read_root(der: bytes) -> x509.Certificate:
    try:
        root = x509.load_der_x509_certificate(der)
    except (ValueError, x509.InvalidVersion):
        raise InputError("That is no certificate. Give the modeler's modeler.pem.") from None
    if identity.role_of(root) != "modeler-root" or not identity.issued_by(root, root):
        raise InputError("That is not a modeler's root certificate. Give its modeler.pem.")
    return root


def check_new(new: KnownModeler, known: dict[str, KnownModeler]) -> None:
    """Refuse a modeler that could be taken for another. A removed one may come back as it was."""
    if not _KEY.fullmatch(new.key):
        raise InputError("Give a modeler a key of up to 32 small letters, digits and hyphens.")
    # TLS tells roots of one name apart by this identifier. A copied one could hide the original.
    expected = x509.SubjectKeyIdentifier.from_public_key(new.root.public_key())
    if expected not in (extension.value for extension in new.root.extensions):
        raise InputError(
            "This root's key identifier is not that of its own key. "
            "Ask its owner for the modeler.pem that `blindfair init` made."
        )
    for other in known.values():
        if other.key == new.key and other.root != new.root:
            raise InputError(f"The key {new.key} is another modeler's. Choose a new one.")
        if other.key != new.key and other.root.public_key() == new.root.public_key():
            raise InputError(f"This modeler has the key {other.key} already. Use that key.")
