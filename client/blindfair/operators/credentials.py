"""From a party's home, or an operator's credential file, to a connection to its daemon."""

import os
import tomllib
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from blindfair import files
from blindfair.errors import InputError
from blindfair.rpc.connection import Connection


def connect(home: files.PathLike, address: str | None) -> Connection:
    path = Path(home)
    if path.is_dir():
        path = path / "operator.pem"
    if not path.exists():
        raise InputError(
            f"The operator's certificate {path} is missing. Name a home that `blindfair init` "
            "made, or a file from `blindfair operator add`."
        )
    credential = files.read(path)
    try:
        load_pem_private_key(credential, None)
        _, root = x509.load_pem_x509_certificates(credential)
    except (ValueError, TypeError):
        raise InputError(f"{path} is not an operator's credential. Use operator.pem.") from None
    return Connection(root, address or _own_address(path.parent), credential)


def _own_address(home: Path) -> str:
    try:
        settings = tomllib.loads((home / "settings.toml").read_text("utf-8-sig"))
        host, _, port = os.environ.get("BLINDFAIR_LISTEN", settings["listen"]).rpartition(":")
    except (OSError, ValueError, KeyError, AttributeError):
        raise InputError(
            f"There is no readable settings.toml in {home}. Give the daemon's address too."
        ) from None
    return f"{'localhost' if host in ('0.0.0.0', '[::]') else host}:{port}"
