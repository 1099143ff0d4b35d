"""A receipt as a link to the regulator's page.

    <the regulator's web address>receipt#<base64url of the receipt's JSON, in zlib's format>1

A browser sends no fragment to any server. The final 1 is the version. It comes last so that no
link ends in a - or _, which some mail readers would leave off. The link leaves out the proof, which
is long: the signature does not cover it, and the regulator asks the modeler for it.
"""

import base64
import codecs
import re
import zlib
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from blindfair.errors import InputError

PAGE = "receipt"
MAX_LINK = 8_000  # characters, which RFC 9110 asks all software to take
MAX_RECEIPT_BYTES = 128 << 10  # in a link, once it is decompressed
_VERSION = "1"
_FRAGMENT = re.compile(r"(?:#|%23)([A-Za-z0-9_-]*)")  # mail filters escape it, and add to the end
# Users' text cannot look like this, as a page escapes its quotes.
_IN_PAGE = re.compile(
    rb'href="data:application/json;base64,((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)"'
)


def make_link(web_url: str, receipt: Mapping[str, Any]) -> str:
    """`receipt` is the JSON value. One that is too long gives the bare page, which takes a file."""
    page = web_url + PAGE
    content = to_json({**receipt, "proof": None} if "proof" in receipt else receipt)
    packed = base64.urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=")
    link = f"{page}#{packed}{_VERSION}"
    return link if len(link) <= MAX_LINK and len(content) <= MAX_RECEIPT_BYTES else page


def holds_receipt(link: str) -> bool:
    """False if the receipt was too long, so that its file must go with the link."""
    return "#" in link


def read_link(link: str) -> bytes:
    """The receipt's JSON. No signature has been checked."""
    found = _FRAGMENT.search(link)
    fragment = found[1] if found else ""
    inflater = zlib.decompressobj()
    try:
        packed = base64.urlsafe_b64decode(fragment[:MAX_LINK].removesuffix(_VERSION) + "==")
        content = inflater.decompress(packed, MAX_RECEIPT_BYTES + 1)
    except (ValueError, zlib.error):
        content = b""
    if len(content) > MAX_RECEIPT_BYTES:
        raise InputError("This link holds more than a receipt's link can. Use the receipt's file.")
    if not (inflater.eof and fragment.endswith(_VERSION)):
        raise InputError("This link holds no whole receipt. Copy all of it, past the '#'.")
    return content


def receipt_in(content: bytes) -> bytes:
    """The JSON in a file that holds a receipt's link, its printable page, or that JSON itself."""
    start = content[:100].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith(b"http"):
        return read_link(content.decode(errors="replace"))
    if start.startswith(b"<") and (found := _IN_PAGE.search(content)):
        return base64.b64decode(found[1])
    return content
