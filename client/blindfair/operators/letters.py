"""The email that carries a link."""

import textwrap
from datetime import date
from email import policy, utils
from email.message import EmailMessage
from typing import Annotated, Self

from pydantic import Field, model_validator

from blindfair.documents import languages
from blindfair.documents.languages import ENGLISH, SHIPPED, Language
from blindfair.operators import addresses
from blindfair.record import Name, Record

_PLACEHOLDERS = {"link", "id", "regulator", "modeler", "deadline"}
_LINE, _LONGEST_LINE = 76, 998  # RFC 2045 for encoded lines, and RFC 5322 for any
_POLICY = policy.SMTP.clone(max_line_length=_LINE, cte_type="7bit")
_ENGLISH = languages.shipped("letter", ENGLISH)

Body = Annotated[str, Field(max_length=100_000)]


class Letter(Record):
    """The email that carries a person's link.

    The subject and the text may hold {regulator}, {modeler}, {deadline} and {id}.

    Args:
        sender: An address, perhaps with a name, as in "Authority <survey@authority.example>".
        subject: The subject line.
        text: The body. It must hold {link}.
        deadline: The day by which people are asked to answer. By default it is the last whole day
            before the cohort expires. Later answers still count.
        translations: A subject line and a body for each language's tag. The usual letter comes in
            Spanish, Chinese and Arabic too, as a model translated it. One of your own does not.
    """

    sender: str
    subject: Name = _ENGLISH["subject"]
    text: Body = _ENGLISH["text"]
    deadline: date | None = None
    translations: dict[Language, tuple[Name, Body]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        _check_placeholders(self.subject, self.text, "the text")
        for language, (subject, text) in self.translations.items():
            _check_placeholders(subject, text, f"the {language} text")
        if addresses.parse(self.sender) is None:
            raise ValueError("write the sender as name@host, or as Name <name@host>")
        return self

    def language_for(self, wanted: str) -> str | None:
        """Internal: the closest language that this letter comes in. None means as it was given."""
        is_usual = (self.subject, self.text) == (_ENGLISH["subject"], _ENGLISH["text"])
        own = languages.closest(wanted, self.translations)
        return own or (languages.closest(wanted, SHIPPED) if is_usual else None)

    def message(
        self, recipient: str, is_reminder: bool, language: str | None = None, **values: str
    ) -> EmailMessage:
        """Internal: the email to one recipient, in a language that `language_for` gave."""
        usual = languages.shipped("letter", languages.closest(language or "", SHIPPED) or ENGLISH)
        if language is None:
            subject, text = self.subject, self.text
        else:
            subject, text = self.translations.get(language, (usual["subject"], usual["text"]))
        subject = languages.fill(subject, values)
        if is_reminder:
            subject = languages.fill(usual["reminder"], {"subject": subject})
        sender, to = addresses.parse(self.sender), addresses.parse(recipient)
        assert sender is not None and to is not None
        message = EmailMessage(_POLICY.clone(utf8=not (to.username + sender.username).isascii()))
        message["From"], message["To"] = sender, to
        message["Subject"] = subject
        message["Date"] = utils.formatdate(usegmt=True)
        message["Message-ID"] = utils.make_msgid(domain=sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        _set_text(message, languages.fill(text, values))
        if language:
            message["Content-Language"] = language
        return message


def _check_placeholders(subject: str, text: str, what: str) -> None:
    in_subject, in_text = languages.placeholders(subject), languages.placeholders(text)
    if "link" not in in_text or "link" in in_subject:
        raise ValueError(f"{what} needs {{link}}, and the subject must not hold it")
    if unknown := (in_subject | in_text) - _PLACEHOLDERS:
        raise ValueError(
            f"{{{min(unknown)}}} means nothing. "
            "Use {link}, {regulator}, {modeler}, {deadline} or {id}"
        )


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
