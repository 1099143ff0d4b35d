"""Small files, read with plain errors and written whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from blindfair.errors import InputError

MAX_DOCUMENT_BYTES = 16 << 20

PathLike = str | os.PathLike[str]
_HOME_PARTS = re.compile(
    r"keys|operators|trust|vault|lock|settings\.toml|state\.db(-\w+)?"
    r"|(modeler|regulator|coordinator|operator)\.pem"
)
_inputs: ContextVar[Sequence[Path]] = ContextVar("inputs", default=())


def read(path: PathLike) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is over {MAX_DOCUMENT_BYTES >> 20} MiB. Check the path.")
    return content


def write(path: PathLike, content: str | bytes, *, private: bool = False) -> None:
    """Replace `path` in one step. A private file is readable by its owner alone."""
    with writing(path, private=private) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing(path: PathLike, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that replaces `path` if the block ends without an error."""
    check_distinct([path], _inputs.get())
    target = Path(path)
    draft = target.parent / f".{target.name}.{secrets.token_hex(4)}"
    try:
        descriptor = os.open(
            draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o644
        )
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {path}: {error.strerror}. Choose another path.") from None


def check_writable(path: PathLike, *, folder: bool = False) -> None:
    """Refuse a place for output before any work is done. A folder may be yet to be made."""
    target = Path(path).absolute()
    holder = next(p for p in [target, *target.parents] if p.exists()) if folder else target.parent
    if not (holder.is_dir() and os.access(holder, os.W_OK)) or (target.is_dir() and not folder):
        raise InputError(f"Cannot write {path}. Choose a path in a folder that you can write to.")
    if not folder:
        check_distinct([path], _inputs.get())
    if _belongs_to_a_home(Path(os.path.realpath(path))):
        raise InputError(f"{path} is part of a party's home. Choose another path.")


def _belongs_to_a_home(path: Path) -> bool:
    """Keys, settings or database. Other files may lie beside those."""
    for part in (path, *path.parents):
        if _HOME_PARTS.fullmatch(part.name) and all(
            (part.parent / name).exists() for name in ("settings.toml", "keys")
        ):
            return True
    return False


@contextmanager
def protecting(inputs: Sequence[Path]) -> Iterator[None]:
    """Inside this block, nothing here writes over one of these files."""
    token = _inputs.set(inputs)
    try:
        yield
    finally:
        _inputs.reset(token)


def check_distinct(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse, before any work is done, an output that is an input or another output.

    Links and other spellings of a path count. Inputs that are not paths are skipped.
    """
    read = {_identity(path): path for path in inputs if isinstance(path, str | os.PathLike)}
    written = set()
    for path in filter(None, outputs):
        file = _identity(path)
        if file in read:
            raise InputError(
                f"Writing {path} would overwrite the input {read[file]}. Choose another path."
            )
        if file in written:
            raise InputError(f"Two outputs would both be written to {path}. Give each its own.")
        written.add(file)


def _identity(path: PathLike) -> tuple[int, int] | str:
    """A value that is equal for two paths of one file, whether it exists yet or not."""
    real = os.path.realpath(path)
    try:
        status = Path(real).stat()
    except OSError:
        return real
    return status.st_dev, status.st_ino
