"""A link: a short invitation that opens in a browser.

    <the page's URL>#<base64url of: the cohort's digest ‖ handle ‖ token ‖ version>

A browser sends no fragment to any server. The link holds the person's handle, not their id. The
version comes last, so that no link ends in a - or _, which some mail readers would leave off.
"""

import base64
from dataclasses import dataclass
from functools import lru_cache

from blindfair.crypto.shares import KEY
from blindfair.documents.agreement import DIGEST_BYTES
from blindfair.documents.page_host import check_page_url
from blindfair.errors import InputError
from blindfair.people.mailed_url import OPENING_MARKS, split_url

_VERSION = b"\x01"
_FRAGMENT_BYTES = DIGEST_BYTES + 2 * KEY + len(_VERSION)  # a multiple of 3, so there is no padding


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
    def parse(cls, text: str) -> "Link":
        url, fragment = split_url(text)
        try:
            content = base64.b64decode(fragment, altchars=b"-_", validate=True)
        except ValueError:
            content = b""
        if len(content) != _FRAGMENT_BYTES or not content.endswith(_VERSION):
            raise InputError("This link is cut off or altered. Copy all of it, past the '#'.")
        digest, ticket = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
        return cls(_page(url, digest), handle=ticket[:KEY], token=ticket[KEY : 2 * KEY])

    @property
    def subject(self) -> str:
        """What stands for the person in a challenge without a receipt."""
        return self.handle.hex()

    def __str__(self) -> str:
        page = self.cohort_address
        fragment = base64.urlsafe_b64encode(page.digest + self.handle + self.token + _VERSION)
        return f"{page.url}#{fragment.decode()}"


def is_link(text: str) -> bool:
    """Whether it is meant as one, even if it is broken."""
    return text.lstrip().lstrip(OPENING_MARKS)[:8].lower().startswith(("http:/", "https:/"))


@lru_cache(maxsize=16)
def _page(url: str, digest: bytes) -> CohortPage:
    return CohortPage(check_page_url(url), digest)
