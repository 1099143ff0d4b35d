"""The keys that seal what a party must be able to erase. They never enter the database.

A database keeps deleted rows in free pages, logs, statistics and old snapshots. So such rows are
stored sealed, and erasing one means overwriting its key.

    vault/<cohort>/cohort.key    32 bytes, destroyed when the cohort expires
    vault/<cohort>/<name>.key    32 bytes, such as the key of one table
    vault/<cohort>/people.keys   16 bytes a person: see person_keys.py
    vault/home/<name>.key        32 bytes, for no one cohort, such as the key of the blindings
    vault/restored               no key, but a mark: see restored.py
    vault/last-write             no key, but what the database must hold: see last_write.py

A key is on the disk before any row that it seals, and is destroyed after the row is deleted.
"""

import fcntl
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from blindfair.errors import RefusedError, UnavailableError
from blindfair_services.runtime import disk
from blindfair_services.runtime.person_keys import PersonKeys

COHORT_KEY = "cohort"
_KEY_BYTES = 32
_NONCE_BYTES = 12
_HANDLE_BYTES = 16
_NAME = re.compile(r"[a-z0-9-]+")
_LOCK_SECONDS = 10


class Key:
    """One secret, and a key derived from it for each use."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._sealing = AESGCM(self.derive(b"seal"))
        self._naming = AESSIV(self.derive(b"name"))
        self._blinding = Cipher(algorithms.AES(self.derive(b"blind")), modes.ECB())

    def derive(self, use: bytes) -> bytes:
        return blake2b(key=self._secret, digest_size=_KEY_BYTES, person=use).digest()

    def seal(self, content: bytes, context: bytes = b"") -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._sealing.encrypt(nonce, content, context)

    def open(self, box: bytes, context: bytes = b"") -> bytes:
        try:
            nonce, sealed = box[:_NONCE_BYTES], memoryview(box)[_NONCE_BYTES:]
            return self._sealing.decrypt(nonce, sealed, context)
        except (InvalidTag, ValueError):
            raise disk.mismatch() from None

    def seal_name(self, name: str) -> bytes:
        """Encrypt a name deterministically, so that the database can still compare names."""
        return self._naming.encrypt(b"=" + name.encode(), None)  # AES-SIV takes no empty message

    def open_name(self, box: bytes) -> str:
        try:
            return self._naming.decrypt(box, None)[1:].decode()
        except InvalidTag:
            raise disk.mismatch() from None

    def blind(self, handles: bytes) -> bytes:
        """A secret permutation of 16-byte handles, so that rows can still be looked up."""
        return self._blinding.encryptor().update(handles)

    def unblind(self, blinded: bytes) -> bytes:
        return self._blinding.decryptor().update(blinded)

    def blind_each(self, handles: Sequence[bytes]) -> list[bytes]:
        return _split(self.blind(b"".join(handles)))

    def unblind_each(self, blinded: Sequence[bytes]) -> list[bytes]:
        return _split(self.unblind(b"".join(blinded)))

    def digest(self, content: bytes) -> bytes:
        return blake2b(content, key=self._secret, digest_size=32, person=b"digest").digest()


class Vault:
    """The empty cohort id names the keys of the home itself, which never expire."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._keys: dict[tuple[bytes, str], Key] = {}
        self._people: dict[bytes, PersonKeys] = {}

    def create(self, cohort: bytes, name: str) -> Key:
        """A new key, or the one of that name. Do not use a name again after destroying its key."""
        with self._lock, disk.plain_errors():
            if found := self.key(cohort, name):
                return found
            path, secret = self._path(cohort, name), os.urandom(_KEY_BYTES)
            disk.make_folder(self.folder)
            disk.make_folder(path.parent)
            disk.create(path, secret)
            return self._keys.setdefault((cohort, name), Key(secret))

    def key(self, cohort: bytes, name: str) -> Key | None:
        """The key of this name, or None if it was destroyed."""
        if found := self._keys.get((cohort, name)):
            return found
        with self._lock, disk.plain_errors(), suppress(FileNotFoundError):
            secret = self._path(cohort, name).read_bytes()
            if len(secret) == _KEY_BYTES and any(secret):
                return self._keys.setdefault((cohort, name), Key(secret))
        return None

    def cohort_key(self, cohort: bytes) -> Key:
        if found := self.key(cohort, COHORT_KEY):
            return found
        raise RefusedError("The cohort has expired and is erased. Propose a new one.")

    def people(self, cohort: bytes) -> PersonKeys:
        with self._lock:
            if cohort not in self._people:
                cipher_key = self.cohort_key(cohort).derive(b"people")
                self._people[cohort] = PersonKeys(self._folder(cohort) / "people.keys", cipher_key)
            return self._people[cohort]

    def names(self) -> list[tuple[bytes, str]]:
        """The cohort and name of every cohort's named keys."""
        paths = self.folder.glob("[0-9a-f]*/*.key")
        return [(bytes.fromhex(path.parent.name), path.stem) for path in paths]

    def destroy(self, cohort: bytes, name: str) -> None:
        """Destroying the cohort's own key destroys all of its keys."""
        with self._lock, disk.plain_errors():
            if name != COHORT_KEY:
                self._keys.pop((cohort, name), None)
                disk.shred(self._path(cohort, name))
                return
            self._keys = {place: key for place, key in self._keys.items() if place[0] != cohort}
            self._people.pop(cohort, None)
            if (folder := self._folder(cohort)).exists():
                for path in list(folder.iterdir()):
                    disk.shred(path)
                folder.rmdir()

    def destroy_people(self, cohort: bytes, slots: Sequence[int]) -> None:
        if self.key(cohort, COHORT_KEY):
            self.people(cohort).destroy(slots)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while keys are destroyed, and while a backup in another process copies them."""
        with disk.plain_errors():
            disk.make_folder(self.folder)
            descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + _LOCK_SECONDS
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise UnavailableError("A backup holds the vault. Try again when it is done.")
                time.sleep(0.005)
            yield
        finally:
            os.close(descriptor)

    def _folder(self, cohort: bytes) -> Path:
        return self.folder / (cohort.hex() or "home")

    def _path(self, cohort: bytes, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise ValueError("not a key's name")
        return self._folder(cohort) / f"{name}.key"


def _split(joined: bytes) -> list[bytes]:
    return [joined[at : at + _HANDLE_BYTES] for at in range(0, len(joined), _HANDLE_BYTES)]


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
