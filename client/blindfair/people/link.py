"""A link: a short invitation that opens in a browser. A hand-off link makes only a first answer.

    <the page's URL>#<base64url of: the cohort's digest ‖ handle ‖ token ‖ 1>
    <the page's URL>#<base64url of: the cohort's digest ‖ handle ‖ MAC ‖ expiry ‖ 2>

A browser sends no fragment to any server. The link holds the person's handle, not their id. The
version comes last, so that no link ends in a - or _, which some mail readers would leave off.
"""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from struct import Struct
from typing import Self

from blindfair.crypto.shares import KEY
from blindfair.documents.agreement import DIGEST_BYTES
from blindfair.documents.page_host import check_page_url
from blindfair.errors import InputError
from blindfair.people.mailed_url import OPENING_MARKS, split_url

# Each takes a multiple of 3 bytes, so there is no padding. The expiry's first two bytes are zero.
_LINK, _LINK_VERSION = Struct(f"{DIGEST_BYTES}s {KEY}s {KEY}s B"), 1
_HAND_OFF, _HAND_OFF_VERSION = Struct(f">{DIGEST_BYTES}s {KEY}s {KEY}s 2x I B"), 2


@dataclass(frozen=True)
class CohortPage:
    """The part that all links to a cohort share."""

    url: str
    digest: bytes


@dataclass(frozen=True, repr=False)
class Link:
    """An invitation as a URL. Its holder can answer, correct and withdraw in the person's place."""

    cohort_address: CohortPage
    handle: bytes
    token: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        url, content = _decode(text)
        if _fits(content, _HAND_OFF, _HAND_OFF_VERSION):
            raise InputError("This is a hand-off link. Only its own person can use it, by itself.")
        if not _fits(content, _LINK, _LINK_VERSION):
            raise _cut_off()
        digest, handle, token, _ = _LINK.unpack(content)
        return cls(_page(url, digest), handle, token)

    @property
    def subject(self) -> str:
        """What stands for the person in a challenge without a receipt."""
        return self.handle.hex()

    def __str__(self) -> str:
        page = self.cohort_address
        return _encode(page, _LINK.pack(page.digest, self.handle, self.token, _LINK_VERSION))


@dataclass(frozen=True, repr=False)
class HandOffLink:
    """A link that the modeler made. `str` gives its URL."""

    cohort_address: CohortPage
    handle: bytes
    mac: bytes
    expiry: int  # seconds since 1970

    @classmethod
    def parse(cls, text: str) -> Self:
        url, content = _decode(text)
        if not _fits(content, _HAND_OFF, _HAND_OFF_VERSION):
            raise _cut_off()
        digest, handle, mac, expiry, _ = _HAND_OFF.unpack(content)
        return cls(_page(url, digest), handle, mac, expiry)

    @property
    def expires(self) -> datetime:
        return datetime.fromtimestamp(self.expiry, UTC)

    def __str__(self) -> str:
        page = self.cohort_address
        fields = (page.digest, self.handle, self.mac, self.expiry, _HAND_OFF_VERSION)
        return _encode(page, _HAND_OFF.pack(*fields))


def is_link(text: str) -> bool:
    """Whether it is meant as one, even if it is broken."""
    return text.lstrip().lstrip(OPENING_MARKS)[:8].lower().startswith(("http:/", "https:/"))


def is_hand_off(text: str) -> bool:
    return _fits(_decode(text)[1], _HAND_OFF, _HAND_OFF_VERSION)


def _encode(page: CohortPage, content: bytes) -> str:
    return f"{page.url}#{base64.urlsafe_b64encode(content).decode()}"


def _decode(text: str) -> tuple[str, bytes]:
    url, fragment = split_url(text)
    return url, b"" if len(fragment) % 4 else base64.urlsafe_b64decode(fragment)


def _fits(content: bytes, layout: Struct, version: int) -> bool:
    return len(content) == layout.size and content[-1] == version


def _cut_off() -> InputError:
    return InputError("This link is cut off or altered. Copy all of it, past the '#'.")


@lru_cache(maxsize=16)
def _page(url: str, digest: bytes) -> CohortPage:
    return CohortPage(check_page_url(url), digest)
