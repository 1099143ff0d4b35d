"""An invitation: one line of text with all that a person's client needs."""

import base64
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair.crypto import shares
from blindfair.crypto.shares import KEY
from blindfair.documents.page_host import is_loopback
from blindfair.errors import InputError
from blindfair.people.link import CohortPage, Link, is_link

_PREFIX = "bf1"
_MAX_LENGTH = 8192


@dataclass(frozen=True)
class CohortAddress:
    """The part that all invitations to a cohort share."""

    cohort: bytes
    address: str  # of the regulator's public port
    root: bytes = field(repr=False)  # the regulator's root certificate, as DER

    @classmethod
    def of(cls, cohort: bytes, address: str, root: x509.Certificate) -> "CohortAddress":
        return cls(cohort, address, root.public_bytes(Encoding.DER))

    @cached_property
    def regulator(self) -> x509.Certificate:
        return x509.load_der_x509_certificate(self.root)

    @cached_property
    def text(self) -> str:
        return _to_base64url(self.cohort + self.address.encode() + b"\0" + self.root)


@dataclass(frozen=True, repr=False)
class Invitation:
    """One person's credential. Its holder can answer, correct and withdraw in their place."""

    cohort_address: CohortAddress
    subject: str
    token: bytes
    page: CohortPage | None = field(default=None, compare=False)  # known only to `invite`

    @classmethod
    def parse(cls, text: "str | Invitation") -> "Invitation":
        """Read an invitation.

        Args:
            text: The line that `str(invitation)` gave. For a link, use `User` directly.

        Returns:
            The invitation.
        """
        if isinstance(text, Invitation):
            return text
        try:
            prefix, shared, personal = text[:_MAX_LENGTH].strip().split(".")
            secret = _from_base64url(personal)
            if prefix != _PREFIX or len(secret) <= KEY:
                raise ValueError
            return cls(_parse_address(shared), secret[KEY:].decode(), secret[:KEY])
        except (ValueError, TypeError, x509.InvalidVersion):
            raise InputError(
                "This is not an invitation. Copy the whole link, or the whole line that starts "
                f"with '{_PREFIX}.'."
            ) from None

    @cached_property
    def handle(self) -> bytes:
        return shares.handle(self.cohort_address.cohort, self.subject)

    @property
    def link(self) -> str | None:
        """The same invitation for a browser. None if the regulator serves no page."""
        return str(Link(self.page, self.handle, self.token)) if self.page else None

    @property
    def is_local(self) -> bool:
        """Whether it works only on the regulator's own machine."""
        return is_loopback(self.cohort_address.address.rpartition(":")[0])

    @property
    def link_is_local(self) -> bool:
        return self.page is not None and is_loopback(urlsplit(self.page.url).hostname or "")

    def __str__(self) -> str:
        personal = _to_base64url(self.token + self.subject.encode())
        return f"{_PREFIX}.{self.cohort_address.text}.{personal}"


def parse_invitation(given: str | Invitation | Link) -> Invitation | Link:
    """An invitation in either form."""
    if isinstance(given, Link):
        return given
    if isinstance(given, str) and is_link(given):
        return Link.parse(given)
    return Invitation.parse(given)


def is_invitation(text: str) -> bool:
    """Whether it is meant as one, in either form. If so, no error message may quote it."""
    return is_link(text) or text.lstrip().startswith(f"{_PREFIX}.")


@lru_cache(maxsize=16)
def _parse_address(text: str) -> CohortAddress:
    content = _from_base64url(text)
    address, root = content[KEY:].split(b"\0", 1)
    return CohortAddress.of(content[:KEY], address.decode(), x509.load_der_x509_certificate(root))


def _to_base64url(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _from_base64url(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
