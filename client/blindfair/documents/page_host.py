"""Who serves the page on which people answer. An answer given there rests on that host's code."""

import ipaddress
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from blindfair import cells
from blindfair.errors import InputError
from blindfair.record import Name, Record

MAX_PAGE_URL = 86  # characters; with its fragment, a link then stays under 160
_URL = re.compile(r"https?://(\[[0-9a-f:]+\]|[a-z0-9.-]+)(:\d{1,5})?(/[\w.~-]+)*/?", re.A | re.I)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_page_url(url: str) -> str:
    """The URL of a folder that a browser treats as secure, with its final slash."""
    if not _URL.fullmatch(url) or url.lower().endswith(".html"):
        raise InputError("Write the page's URL as https://host/ or https://host/folder/.")
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        raise InputError("The page's URL has no valid host and port. Correct it.") from None
    if parts.scheme == "http" and not is_loopback(host):
        raise InputError("The page's URL needs https, or anyone on the way can alter the page.")
    folder = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}/"
    if len(folder) > MAX_PAGE_URL:
        raise InputError(f"Keep the page's URL to {MAX_PAGE_URL} characters, so links stay short.")
    return folder


Phrases = dict[str, str]
PageUrl = Annotated[str, AfterValidator(check_page_url)]


class PageHost(Record):
    """A third party. Terms that name none leave the page to the regulator."""

    name: Name
    url: PageUrl

    def check_is_not(self, modeler: str) -> None:
        """Refuse the modeler as the host: whoever serves the page could read any answer."""
        if cells.key(self.name) == cells.key(modeler):
            raise InputError("The modeler may not host the page. Name another host, or none.")


class Fingerprints(Record):
    regulator: str
    modeler: str


class Site(Record):
    """site.json, which lies beside the page. It is all that differs between two hosts' copies."""

    format: Literal["blindfair.site"] = "blindfair.site"
    version: Literal[1] = 1
    regulator: PageUrl | None = None  # its web port, if that is not where the page is
    # The parties' fingerprints, as a third party that hosts the page states them. The regulator
    # makes the links, and could otherwise invent a modeler of the same name and open both shares.
    pin: Fingerprints | None = None
    # Phrases in place of the page's own, for one language or for each of several.
    wording: Phrases | list[Phrases] = Field(default_factory=dict)
