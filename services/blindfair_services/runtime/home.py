"""A party's folder. Only <party>.pem ever leaves it.

<party>.pem         the root certificate, which is the party's identity
settings.toml
operator.pem        the first operator's key and certificate
operators/          who may call the daemon: see blindfair.credentials
trust/              the other two parties' root certificates
keys/               root.pem, daemon.pem and signer.pem, each a key with its certificate
vault/              the keys that seal what is in the database: see vault.py
state.db
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography import x509

from blindfair import files
from blindfair.credentials import Credentials
from blindfair.crypto import identity
from blindfair.crypto.identity import PARTIES, Party, Scope
from blindfair.errors import InputError, RefusedError
from blindfair.record import now
from blindfair_services.runtime import pki, settings
from blindfair_services.runtime.pki import KeyPair

FIRST_OPERATOR = "operator"


class Home:
    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path)
        found = [party for party in PARTIES if (self.path / f"{party}.pem").is_file()]
        if len(found) != 1 or not (self.path / "settings.toml").is_file():
            raise InputError(f"{path} is not a party's home. Make one with `blindfair init`.")
        self.party: Party = found[0]
        self.root = identity.load_root(self.public_file)
        self.credentials = Credentials(self.path)

    @classmethod
    def create(
        cls, path: files.PathLike, party: Party, name: str, values: dict[str, Any]
    ) -> "Home":
        """Make a home. In one that exists, keep every key and only change the given settings."""
        folder = Path(path)
        if not 1 <= len(name.encode()) <= 64 or not name.isprintable():
            raise InputError("Give the party a name of 1 to 64 printable characters.")
        settings_file = folder / "settings.toml"
        stored = {"version": 1, "listen": f"127.0.0.1:{settings.PORTS[party]}"}
        if exists := (folder / f"{party}.pem").exists():
            stored = settings.read_values(settings_file)
        settings.parse(stored | values)
        if exists:
            if values:
                settings.write_values(settings_file, stored | values)
            return cls(folder)
        with filling(folder):
            settings.write_values(settings_file, stored | values)
            root = pki.make_root(party, name)
            files.write(folder / "keys/root.pem", root.to_pem(), private=True)
            files.write(folder / f"{party}.pem", identity.to_pem(root.certificate))
            cls(folder).renew()
        return cls(folder)

    @property
    def public_file(self) -> Path:
        return self.path / f"{self.party}.pem"

    @cached_property
    def settings(self) -> settings.Settings:
        return settings.parse(settings.read_values(self.path / "settings.toml"))

    @property
    def database(self) -> str | Path:
        """A URL, or the home's own SQLite file."""
        return self.settings.database_url or self.path.resolve() / "state.db"

    @property
    def vault_folder(self) -> Path:
        return self.path / "vault"

    def key(self, name: str) -> KeyPair:
        """ "root", "daemon" or "signer", checked against this party's root."""
        path = self.path / "keys" / f"{name}.pem"
        cure = "Restore it from a backup." if name == "root" else "Run `blindfair renew`."
        if not path.exists():
            raise InputError(f"The certificate {path} is missing. {cure}")
        try:
            pair = KeyPair.from_pem(files.read(path))
        except (ValueError, TypeError):
            raise InputError(f"{path} does not hold a key and a certificate. {cure}") from None
        if not identity.issued_by(pair.certificate, self.root):
            raise InputError(f"The certificate {path} is from another authority. {cure}")
        role = self.party if name == "daemon" else f"{self.party}-{name}"
        if identity.role_of(pair.certificate) != role:
            raise InputError(f"The certificate {path} is for the wrong role. {cure}")
        if pair.certificate.not_valid_after_utc < now():
            raise InputError(f"The certificate {path} has expired. {cure}")
        return pair

    def renew(self) -> None:
        """New keys for TLS, signing and the first operator, under the same root."""
        root, keys = self.key("root"), self.path / "keys"
        files.write(keys / "daemon.pem", pki.make_daemon(root).to_pem(), private=True)
        files.write(keys / "signer.pem", pki.make_signer(root).to_pem(), private=True)
        self._issue_operator(FIRST_OPERATOR, self.path / "operator.pem", "full")

    def add_operator(
        self, name: str, credential: files.PathLike, scope: Scope | None = None
    ) -> Scope:
        """Returns the scope. By default it is that of the name's earlier certificate, or full."""
        scope = self.credentials.scope_for(name, "certificate", scope)
        if name == FIRST_OPERATOR and scope != "full":
            raise InputError(f"The name {name} is the home's own full operator. Choose another.")
        self._issue_operator(name, Path(credential), scope)
        return scope

    def trust(self, source: files.PathLike) -> x509.Certificate:
        root = identity.load_root(source)
        party = identity.party_of(root)
        if party == self.party:
            if root != self.root:
                raise InputError(f"{source} is another {party}. Trust the other two parties.")
            return root
        if self._trust_file(party).exists() and self.trusted(party) != root:
            if party == "modeler":
                raise RefusedError(
                    "This home already trusts another modeler. To serve this one too, have the "
                    "regulator's operator run `blindfair modeler add`, which tells the coordinator "
                    "as well. If the other was a mistake and has no cohort yet, delete "
                    f"{self._trust_file(party)} first."
                )
            raise RefusedError(
                f"This home already trusts another {party}, and its cohorts are bound to that "
                f"one. If that was a mistake, delete {self._trust_file(party)} first."
            )
        files.write(self._trust_file(party), identity.to_pem(root))
        return root

    def trusted(self, party: Party) -> x509.Certificate:
        if party == self.party:
            return self.root
        path = self._trust_file(party)
        if not path.exists():
            raise InputError(
                f"The {party}'s certificate is missing. Get {party}.pem from its operator and "
                f"run `blindfair trust {party}.pem`."
            )
        root = identity.load_root(path)
        if identity.role_of(root) != f"{party}-root":
            raise InputError(f"{path} is for the wrong role. Replace it with the {party}'s root.")
        return root

    def trusted_modeler(self) -> x509.Certificate | None:
        """The regulator and the coordinator can start without one, and be given modelers later."""
        return self.trusted("modeler") if self._trust_file("modeler").exists() else None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RefusedError(
                    f"Another daemon is already running from {self.path}, and holds its port. "
                    "Stop that one first."
                ) from None
            yield

    def _trust_file(self, party: Party) -> Path:
        return (self.settings.trust_folder or self.path / "trust") / f"{party}.pem"

    def _issue_operator(self, name: str, credential: Path, scope: Scope) -> None:
        pair = pki.make_operator(self.key("root"), name, scope=scope)
        files.write(credential, pair.to_pem() + identity.to_pem(self.root), private=True)
        self.credentials.add_certificate(pair.certificate)


def claim_folder(folder: Path) -> None:
    """Make `folder` an empty one that only its owner can open."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(path.name != "lost+found" for path in folder.iterdir()):
            raise InputError(f"{folder} is not empty. Choose a new folder for the home.")
        folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Choose another.") from None


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Claim `folder` for a new home. If the block fails, remove all that was made, folders too."""
    new = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    claim_folder(folder)
    try:
        for name in ("keys", "operators", "trust"):
            files.make_folder(folder / name)
            (folder / name).chmod(0o700)
        yield
    except BaseException:
        for path in folder.iterdir():
            if path.name != "lost+found":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in new:
            with suppress(OSError):  # another program may have put something there
                path.rmdir()
        raise
