"""Changes to the vault's files. Each is on the disk when it returns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from blindfair.errors import UnavailableError

_PIECE_BYTES = 1 << 20


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(0o700, exist_ok=True)
        sync(path.parent)


def create(path: Path, content: bytes) -> None:
    path.touch(0o600)
    with editing(path) as file:
        file.write(content)
    sync(path.parent)


@contextmanager
def editing(path: Path) -> Iterator[BinaryIO]:
    """Open a file to change in place, as replacing it would leave its old content on disk."""
    with path.open("r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def shred(path: Path) -> None:
    if path.exists():
        with editing(path) as file:
            size = path.stat().st_size
            for start in range(0, size, _PIECE_BYTES):
                file.write(bytes(min(_PIECE_BYTES, size - start)))
        path.unlink()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"The daemon cannot use the vault in its home: {error.strerror}. "
            "Its disk is full or failing, or the folder is another user's."
        ) from None


def mismatch() -> UnavailableError:
    return UnavailableError(
        "The home's vault lacks the keys to this database: one of the two is damaged, or the "
        "database is the newer. Restore both from one backup, into an empty database."
    )
