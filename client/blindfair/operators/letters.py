"""The email that carries a link."""

import re
import textwrap
from datetime import date
from email import policy, utils
from email.message import EmailMessage
from typing import Self

from pydantic import Field, model_validator

from blindfair.operators import addresses
from blindfair.record import Name, Record

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = {"link", "id", "regulator", "modeler", "deadline"}
_LINE, _LONGEST_LINE = 76, 998  # RFC 2045 for encoded lines, and RFC 5322 for any
_POLICY = policy.SMTP.clone(max_line_length=_LINE, cte_type="7bit")
_SUBJECT = "{modeler}: a few voluntary questions from {regulator}"
_REMINDER = "Reminder: {subject}"
_TEXT = """\
{regulator} checks whether decisions by {modeler} treat groups of people fairly. \
You are getting this because you are in the records of {modeler}, under the reference {id}.

Please answer a few questions about yourself by {deadline}:

{link}

Answering is voluntary. The page says how your answers are protected. \
It never asks for a password or for money.

You can use the same link later to change or withdraw your answers. \
Keep it to yourself: whoever has it can answer in your place.
"""


class Letter(Record):
    """The email that carries a person's link.

    The subject and the text may hold {regulator}, {modeler}, {deadline} and {id}.

    Args:
        sender: An address, perhaps with a name, as in "Authority <survey@authority.example>".
        subject: The subject line.
        text: The body. It must hold {link}.
        deadline: The day by which people are asked to answer. By default it is the last whole day
            before the cohort expires. Later answers still count.
    """

    sender: str
    subject: Name = _SUBJECT
    text: str = Field(default=_TEXT, max_length=100_000)
    deadline: date | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        in_subject, in_text = (set(_PLACEHOLDER.findall(one)) for one in (self.subject, self.text))
        if "link" not in in_text or "link" in in_subject:
            raise ValueError("the text needs {link}, and the subject must not hold it")
        if unknown := (in_subject | in_text) - _PLACEHOLDERS:
            raise ValueError(
                f"{{{min(unknown)}}} means nothing. "
                "Use {link}, {regulator}, {modeler}, {deadline} or {id}"
            )
        if addresses.parse(self.sender) is None:
            raise ValueError("write the sender as name@host, or as Name <name@host>")
        return self

    def message(self, recipient: str, is_reminder: bool, **values: str) -> EmailMessage:
        """Internal: the email to one recipient, with `values` in the placeholders."""

        def filled(template: str) -> str:
            return _PLACEHOLDER.sub(lambda found: values[found[1]], template)

        sender, to = addresses.parse(self.sender), addresses.parse(recipient)
        assert sender is not None and to is not None
        subject = filled(self.subject)
        message = EmailMessage(_POLICY.clone(utf8=not (to.username + sender.username).isascii()))
        message["From"], message["To"] = sender, to
        message["Subject"] = _REMINDER.format(subject=subject) if is_reminder else subject
        message["Date"] = utils.formatdate(usegmt=True)
        message["Message-ID"] = utils.make_msgid(domain=sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        _set_text(message, filled(self.text))
        return message


def _set_text(message: EmailMessage, text: str) -> None:
    """Plain ASCII is wrapped and left unencoded, so that the link is whole in any reader."""
    lines = [
        textwrap.fill(line, _LINE, break_long_words=False, break_on_hyphens=False)
        for line in text.splitlines()
    ]
    wrapped = "\n".join(lines)
    if wrapped.isascii() and max(map(len, wrapped.splitlines())) <= _LONGEST_LINE:
        message.set_content(wrapped, cte="7bit")
    else:
        message.set_content(text, cte="quoted-printable")
