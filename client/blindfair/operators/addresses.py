"""Email addresses, as the standard library reads them."""

from collections.abc import Iterable
from email import errors, policy
from email.headerregistry import Address

import idna

from blindfair import cells
from blindfair.errors import InputError

_MAX_ADDRESS = 400  # characters, with a name
# A full stop in a name, and letters beyond ASCII before the @.
_HARMLESS = ("period in 'phrase'", "local-part contains non-ASCII characters")


def recipients(given: Iterable[object]) -> list[str | None]:
    """Each cell as one bare address, or None if it is blank. All are checked before any is used."""
    found: list[str | None] = []
    for row, cell in enumerate(given, 1):
        text = "" if cells.is_nan(cell) else cells.text_of(cell).strip(cells.SPACES)
        address = parse(text) if text else None
        if text and address is None:
            raise InputError(
                f"Row {row} does not hold exactly one email address, and nothing was sent. "
                "Correct it, or leave it blank."
            )
        found.append(address.addr_spec if address else None)
    return found


def parse(text: str) -> Address | None:
    """name@host, or Name <name@host>. None for anything that the parser would have to mend."""
    if not text.isprintable() or len(text) > _MAX_ADDRESS:
        return None
    try:
        header = policy.default.header_factory("To", text)
        (address,) = header.addresses
        host = address.domain
        if not host.startswith("["):
            host = idna.encode(host, uts46=True).decode()
    # The parser raises all of these on malformed text.
    except (
        ValueError,
        LookupError,
        AttributeError,
        TypeError,
        RecursionError,
        errors.MessageError,
    ):
        return None
    if not address.username or not all(str(flaw).startswith(_HARMLESS) for flaw in header.defects):
        return None
    return Address(address.display_name, address.username, host)
