"""Reading a URL whose fragment has been through mail filters and mail readers.

They escape the '#', add a query before or after the fragment, and take in the punctuation around
it. client/web/src/mailed-url.ts does the same, and tests/vectors/mailed_urls.json holds the cases.
"""

import re

OPENING_MARKS = " \t\r\n<([\"'"
_ESCAPED_HASH = re.compile(r"%(?:25)*23")  # each further filter escapes the '%' again
_BASE64URL = re.compile(r"[A-Za-z0-9_-]*")


def split_url(text: str) -> tuple[str, str]:
    """The page's URL without a query, and the base64url after the '#', which may be empty."""
    text = text.strip().lstrip(OPENING_MARKS)
    if "#" not in text:
        text = _ESCAPED_HASH.sub("#", text, count=1)
    page, _, rest = text.partition("#")
    fragment = _BASE64URL.match(rest)
    return page.partition("?")[0], fragment[0] if fragment else ""
