"""The part of the terms that lets the modeler's own site send people to the page."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from blindfair.documents.page_host import is_loopback
from blindfair.errors import InputError
from blindfair.record import Record

# Who hands out a cohort's links. "modeler": its terms allow a hand-off.
LinksFrom = Literal["regulator", "modeler"]

# No login and no backslash, about which browsers and other readers of a URL disagree.
_URL = re.compile(
    r"https?://(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:\d{1,5})?([/?#][\w.~!$&'()*+,;=:@/?#%-]*)?", re.A
)


def _check_return_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or not _URL.fullmatch(url):
        raise InputError("Write the return address as https://host/path, in ASCII and no spaces.")
    if parts.scheme == "http" and not is_loopback(host):
        raise InputError("The return address needs https.")
    return url


class HandOff(Record):
    """Lets the modeler's site send each applicant to the page, and get them back.

    Args:
        return_url: Where the page sends people afterwards. Nothing is added to it.
    """

    return_url: Annotated[str, Field(max_length=2000), AfterValidator(_check_return_url)]
