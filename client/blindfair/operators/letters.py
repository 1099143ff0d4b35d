"""The email that carries a link."""

import re
from collections.abc import Iterable
from email import policy, utils
from email.headerregistry import Address
from email.message import EmailMessage
from typing import Self

import idna
from pydantic import Field, model_validator

from blindfair import cells
from blindfair.errors import InputError
from blindfair.record import Name, Record

_MAX_ADDRESS = 400  # characters, with a name
_BARE = re.compile(r"([\w.!#$%&'*+/=?^`{|}~-]+)@([\w-]+(?:\.[\w-]+)*)")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# A link has a line of its own, which must not be folded: some readers would cut it there.
_POLICY = policy.SMTP.clone(max_line_length=200, cte_type="7bit")
_TEXT = """\
{regulator} invites you to answer a few voluntary questions about yourself.
They help to check that automated decisions treat groups of people fairly.

{link}

The page says who is asking and why. You can use the same link later to
change or withdraw your answers.

Keep the link to yourself: whoever has it can answer in your place.

Your reference: {id}
"""


class Letter(Record):
    """The email that carries a person's link.

    Args:
        sender: An address, perhaps with a name, as in "Authority <survey@authority.example>".
        subject: The subject line.
        text: The body. It must hold {link}, and may hold {id} and {regulator}.
    """

    sender: str
    subject: Name = "A few voluntary questions, to check decisions for fairness"
    text: str = Field(default=_TEXT, max_length=100_000)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        names = set(_PLACEHOLDER.findall(self.text))
        if "link" not in names or not names <= {"link", "id", "regulator"}:
            raise ValueError("the text needs {link}, and may hold only {id} and {regulator} too")
        if _parse(self.sender) is None:
            raise ValueError("write the sender as name@host, or as Name <name@host>")
        return self

    def message(self, recipient: str, **values: str) -> EmailMessage:
        """Internal: the email to one recipient, with `values` in the placeholders."""
        sender, to = _parse(self.sender), _parse(recipient)
        assert sender is not None and to is not None
        message = EmailMessage(_POLICY.clone(utf8=not (to.username + sender.username).isascii()))
        message["From"], message["To"], message["Subject"] = sender, to, self.subject
        message["Date"] = utils.formatdate(usegmt=True)
        message["Message-ID"] = utils.make_msgid(domain=sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(_PLACEHOLDER.sub(lambda found: values[found[1]], self.text))
        return message


def recipients(given: Iterable[object]) -> list[str | None]:
    """Each cell as one bare address, or None if it is blank. All are checked before any is used."""
    found: list[str | None] = []
    for row, cell in enumerate(given, 1):
        text = "" if cells.is_nan(cell) else cells.text_of(cell).strip(cells.SPACES)
        address = _parse(text) if text else None
        if text and address is None:
            raise InputError(
                f"Row {row} does not hold exactly one email address, and nothing was sent. "
                "Correct it, or leave it blank."
            )
        found.append(address.addr_spec if address else None)
    return found


def _parse(text: str) -> Address | None:
    """name@host, or Name <name@host>."""
    if not text.isprintable() or len(text) > _MAX_ADDRESS:
        return None
    name, bare = utils.parseaddr(text)
    parts = _BARE.fullmatch(bare)
    # parseaddr takes the first of several addresses, and mends some broken ones.
    if not parts or text.count("@") != 1 or not (text == bare or text.endswith(f"<{bare}>")):
        return None
    try:
        return Address(name, parts[1], idna.encode(parts[2], uts46=True).decode())
    except idna.IDNAError:
        return None
