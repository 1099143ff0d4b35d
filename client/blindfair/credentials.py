"""Who may call a party's daemon, and for what: one file each in the home's folder operators/.

<name>.pem      the certificate of an operator, which names its scope
<name>.token    the scope and the SHA-256 of a bearer token for the modeler's HTTP API

The daemon reads the caller's file at every call, so a change here needs no restart.
"""

import base64
import hashlib
import hmac
import os
import re
import secrets
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from cryptography import x509

from blindfair import files
from blindfair.crypto import identity
from blindfair.crypto.identity import PARTIES, Scope
from blindfair.errors import InputError
from blindfair.record import Record, now

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
_TOKEN = re.compile(r"bft_([A-Za-z0-9_-]{2,86})\.[A-Za-z0-9_-]{43}")  # the name, then 256 bits
_SUFFIXES = {"certificate": ".pem", "token": ".token"}

Kind = Literal["certificate", "token"]


class Credential(Record):
    """What may be known of a credential. It holds no secret."""

    name: str
    kind: Kind
    scope: Scope
    expires: datetime | None  # a token lasts until it is removed


class _StoredToken(Record):
    format: Literal["blindfair.token"] = "blindfair.token"
    version: Literal[1] = 1
    scope: Scope
    created: datetime
    sha256: str  # the token is random, so a slow hash would add nothing


_parse_token = lru_cache(256)(_StoredToken.model_validate_json)


class Credentials:
    """The credentials that a party's daemon accepts. The daemon need not be running.

    Args:
        home: The party's folder.
    """

    def __init__(self, home: files.PathLike) -> None:
        self._folder = Path(home) / "operators"
        parties = [party for party in PARTIES if (Path(home) / f"{party}.pem").is_file()]
        if len(parties) != 1 or not (Path(home) / "settings.toml").is_file():
            raise InputError(f"{home} is not a party's home. Make one with `blindfair init`.")
        self._party = parties[0]
        self._named_by = lru_cache(256)(self._decode_name)  # every request to the API asks

    def list(self) -> tuple[Credential, ...]:
        """List the operators' certificates and the tokens.

        Returns:
            Each one's name, kind, scope and expiry, by name.
        """
        return tuple(
            self._describe(path.stem, kind)
            for path in sorted(self._folder.glob("*"))
            for kind in get_args(Kind)
            if path.suffix == _SUFFIXES[kind] and _NAME.fullmatch(path.stem)
        )

    def add_token(self, name: str, scope: Scope | None = None) -> str:
        """Make a bearer token for the modeler's HTTP API. It ends an earlier token of this name.

        Args:
            name: What the log calls its holder.
            scope: "decide", "read" or "full". By default it is the earlier token's, or "decide".

        Returns:
            The token. Only its hash is stored, so it cannot be shown again.
        """
        if self._party != "modeler":
            raise InputError(f"The {self._party} has no HTTP API, so it takes no token.")
        scope = self.scope_for(name, "token", scope)
        token = f"bft_{base64.urlsafe_b64encode(name.encode()).decode().rstrip('=')}."
        token += secrets.token_urlsafe(32)
        stored = _StoredToken(scope=scope, created=now(), sha256=_digest(token))
        files.write(self._file(name, "token"), stored.to_json(), private=True)
        return token

    def remove(self, name: str) -> None:
        """End a certificate or a token at once, also on connections that are open.

        Args:
            name: Its name.
        """
        found = [path for kind in get_args(Kind) if (path := self._file(name, kind)).exists()]
        if not found:
            raise InputError(f"There is no operator {name}. See `blindfair operator list`.")
        for path in found:
            path.unlink()

    def scope_for(self, name: str, kind: Kind, scope: Scope | None) -> Scope:
        """Internal: the scope of a credential about to be made. Renewing one never widens it."""
        other: Kind = "token" if kind == "certificate" else "certificate"
        if self._file(name, other).exists():
            raise InputError(f"{name} already has a {other}. Choose another name, or remove it.")
        if scope is None and self._file(name, kind).exists():
            return self._describe(name, kind).scope
        if scope is None:
            return "decide" if kind == "token" else "full"
        if scope not in identity.SCOPES:
            raise InputError(f"The scope must be one of {', '.join(identity.SCOPES)}.")
        if scope == "decide" and self._party != "modeler":
            raise InputError(f"The {self._party} makes no decisions. Choose read or full.")
        return scope

    def add_certificate(self, certificate: x509.Certificate) -> None:
        """Internal: accept this certificate, and no earlier one of its name."""
        name = identity.name_of(certificate)
        files.write(self._file(name, "certificate"), identity.to_pem(certificate))

    def has_certificate(self, name: str, certificate: x509.Certificate) -> bool:
        """Internal: whether this is the certificate that is accepted under the name."""
        try:
            return self._file(name, "certificate").read_bytes() == identity.to_pem(certificate)
        except (OSError, InputError):
            return False

    def holder_of(self, token: str) -> tuple[str, Scope] | None:
        """Internal: the name and scope of a token that is accepted."""
        if not (parts := _TOKEN.fullmatch(token)):
            return None
        try:
            name, path = self._named_by(parts[1])
            stored = _parse_token(_read_small(path))
        except (OSError, ValueError, InputError):
            return None
        return (name, stored.scope) if hmac.compare_digest(stored.sha256, _digest(token)) else None

    def _decode_name(self, encoded: str) -> tuple[str, Path]:
        name = base64.urlsafe_b64decode(encoded + "==").decode()
        return name, self._file(name, "token")

    def _describe(self, name: str, kind: Kind) -> Credential:
        path = self._file(name, kind)
        try:
            if kind == "token":
                scope = _StoredToken.model_validate_json(files.read(path)).scope
                return Credential(name=name, kind=kind, scope=scope, expires=None)
            certificate = x509.load_pem_x509_certificate(files.read(path))
        except ValueError:
            raise InputError(f"{path} is damaged. Remove the operator {name}.") from None
        scope, expires = identity.scope_of(certificate), certificate.not_valid_after_utc
        return Credential(name=name, kind=kind, scope=scope, expires=expires)

    def _file(self, name: str, kind: Kind) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError("Name an operator with up to 64 letters, digits and . _ @ -")
        return self._folder / (name + _SUFFIXES[kind])


def _read_small(path: Path) -> bytes:
    """In three system calls, where `read_bytes` makes seven."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
