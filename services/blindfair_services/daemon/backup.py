"""A home as one file, taken while its daemon runs, and back again."""

import os
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from blindfair.errors import InputError
from blindfair_services.daemon.home import Home, claim_folder

_FORMAT = {"blindfair.format": "backup", "blindfair.version": "1"}
_DATABASE = "state.db"


def back_up(home: Home, target: Path) -> bool:
    """Returns whether the database is in the backup. One that database_url names is not."""
    has_database = home.settings.database_url is None and (home.path / _DATABASE).exists()
    kept = [*home.path.glob("*.pem"), *home.path.glob("*/*.pem"), home.path / "settings.toml"]
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft, copy = Path(scratch, "backup"), Path(scratch, _DATABASE)
            with tarfile.open(draft, "w", pax_headers=_FORMAT) as archive:
                for path in kept:
                    archive.add(path, str(path.relative_to(home.path)))
                if has_database:
                    with closing(sqlite3.connect(home.path / _DATABASE)) as live:
                        live.execute("VACUUM INTO ?", [str(copy)])  # without erased content
                    archive.add(copy, _DATABASE)
            draft.chmod(0o600)
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot write the backup {target}: {error}. Check the disk.") from None
    return has_database


def restore(source: Path, folder: Path) -> Home:
    claim_folder(folder)
    try:
        for name in ("keys", "operators", "trust"):
            (folder / name).mkdir(0o700)
        with tarfile.open(source) as archive:
            if not _FORMAT.items() <= archive.pax_headers.items():
                raise tarfile.ReadError("not a backup of a version that this release reads")
            for member in archive:
                _extract(archive, member, folder)
        return Home(folder)
    except (OSError, tarfile.TarError, InputError) as error:
        for path in folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise InputError(f"Cannot restore {source}: {error}. Use another backup.") from None


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = (folder / member.name).resolve()
    content = archive.extractfile(member) if member.isfile() else None
    if content is None or not path.is_relative_to(folder.resolve()):
        raise tarfile.ReadError("it holds something that no backup has")
    path.touch(0o644 if member.mode & 0o004 and path.suffix == ".pem" else 0o600)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
