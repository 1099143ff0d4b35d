"""A home and its database as one file, taken while the daemon runs, and back again.

The file is a tar archive. Its last member lists the SHA-256 of every other.
"""

import hashlib
import json
import shutil
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from blindfair import files
from blindfair.errors import BlindfairError, InputError
from blindfair_services.runtime import disk, engines, restored, snapshot
from blindfair_services.runtime.home import Home, filling

_FORMAT, _VERSION = "blindfair.format", "blindfair.version"
_DATABASE = "state.db"
_CHECKSUMS = "checksums.json"
_END_BYTES = 2 * tarfile.BLOCKSIZE


def back_up(home: Home, target: Path) -> bool:
    """Returns whether it holds a database. A daemon that has never run has none."""
    files.check_writable(target)
    kept = [*home.path.glob("*.pem"), *home.path.glob("*/*.pem"), home.path / "settings.toml"]
    kept += home.path.glob("operators/*.token")
    files.check_distinct([target], [*kept, engines.sqlite_file(home.database)])
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            folder = Path(scratch)
            has_database = snapshot.take(home, folder / _DATABASE, folder / "vault")
            members = {path.relative_to(home.path).as_posix(): path for path in kept}
            copies = (path for path in folder.rglob("*") if path.is_file())
            members |= {path.relative_to(folder).as_posix(): path for path in copies}
            checksums = {name: _checksum(path) for name, path in members.items()}
            members[_CHECKSUMS] = folder / _CHECKSUMS
            members[_CHECKSUMS].write_text(json.dumps(checksums))
            headers = {_FORMAT: "backup", _VERSION: "3"}
            with (
                files.writing(target, private=True) as file,
                tarfile.open(None, "w", file, pax_headers=headers, dereference=True) as archive,
            ):
                for name, path in members.items():
                    archive.add(path, name)
    except OSError as error:
        raise InputError(f"Cannot write the backup {target}: {error}. Check the disk.") from None
    return has_database


def restore(source: Path, folder: Path, warn: Callable[[str], None] = warnings.warn) -> Home:
    """Make a home from a backup. Nothing is left behind if this fails."""
    with filling(folder):
        _unpack(source, folder)
        home = Home(folder)
        if (folder / _DATABASE).exists() and not snapshot.put_back(home, folder / _DATABASE):
            warn(
                "The database that database_url names is not empty, so it was left as it is. "
                "To go back to the backup's data, restore with an empty one."
            )
        elif home.party == "modeler":
            restored.mark(home.vault_folder)
        for path in [*folder.rglob("*"), folder]:
            if "lost+found" not in path.parts:
                disk.sync(path)
    return home


def _unpack(source: Path, folder: Path) -> None:
    try:
        with tarfile.open(source) as archive:
            version = archive.pax_headers.get(_VERSION)
            if archive.pax_headers.get(_FORMAT) != "backup" or version not in ("1", "2", "3"):
                raise ValueError("it is not a backup of a version that this release reads")
            paths = {member.name: _extract(archive, member, folder) for member in archive}
            _check_end(archive.fileobj, archive.offset)  # type: ignore[arg-type]
        if version == "1":
            _check_contents(paths)
        else:
            _check_sums(paths)
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error, BlindfairError) as error:
        raise InputError(f"Cannot restore {source}: {error}. Use another backup.") from None


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> Path:
    path = (folder / member.name).resolve()
    content = archive.extractfile(member) if member.isfile() and not member.issparse() else None
    if content is None or not path.is_relative_to(folder.resolve()):
        raise ValueError("it holds something that no backup has")
    for parent in reversed(path.relative_to(folder.resolve()).parents):
        (folder / parent).mkdir(0o700, exist_ok=True)
    path.touch(0o644 if member.mode & 0o004 and path.suffix == ".pem" else 0o600)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    return path


def _check_end(file: IO[bytes], offset: int) -> None:
    """`tarfile` takes a damaged header for the end of the archive."""
    file.seek(offset)
    rest = file.read(2 * tarfile.RECORDSIZE)
    if not _END_BYTES <= len(rest) < 2 * tarfile.RECORDSIZE or any(rest):
        raise ValueError("it is damaged or cut short")


def _check_sums(paths: dict[str, Path]) -> None:
    listed = paths.pop(_CHECKSUMS, None)
    actual = json.dumps({name: _checksum(path) for name, path in paths.items()})
    if listed is None or listed.read_bytes() != actual.encode():
        raise ValueError("it is damaged, as its checksums show")
    listed.unlink()


def _check_contents(paths: dict[str, Path]) -> None:
    """Check what can be checked in a backup of version 1, which has no checksums."""
    for name, path in paths.items():
        whole = snapshot.is_intact(path) if name == _DATABASE else b"\0" not in files.read(path)
        if not whole:
            raise ValueError(f"its {name} is damaged")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
