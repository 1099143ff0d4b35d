"""Sending links by email, each at most once.

SMTP cannot say what became of a message whose last reply was lost. So the regulator's daemon
records a claim just before a message's text leaves, and the result afterwards. A claim with no
result is "unsure", and is sent again only on request.
"""

import smtplib
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from hashlib import blake2b
from typing import Self

from blindfair.crypto import identity
from blindfair.crypto.shares import KEY
from blindfair.errors import InputError, RefusedError, UnavailableError
from blindfair.operators.letters import Letter
from blindfair.operators.smtp import MailServer
from blindfair.people.invitation import Invitation
from blindfair.rpc.connection import Connection
from blindfair.v1 import invitations_pb2 as pb
from blindfair.v1.invitations_pb2_grpc import InvitationServiceStub

_ACCEPTED = (250, 251)
_CLOSING = 421
_LOGIN_NEEDED = 530


@dataclass
class Mailed:
    """The lists hold subject ids."""

    sent: int = 0
    sent_before: int = 0
    no_address: int = 0
    refused: list[str] = field(default_factory=list)  # by the mail server; a next run tries again
    unsure: list[str] = field(default_factory=list)


class Mailing:
    def __init__(
        self,
        regulator: Connection,
        cohort: str,
        server: MailServer,
        letter: Letter,
        resend_unsure: bool,
    ) -> None:
        self._regulator, self._cohort = regulator, cohort
        self._server, self._letter, self._resend_unsure = server, letter, resend_unsure
        self._smtp: smtplib.SMTP | None = None
        self._sent: set[bytes] = set()
        self._unsure: set[bytes] = set()
        self.mailed = Mailed()

    def __enter__(self) -> Self:
        with self._regulator.call(InvitationServiceStub) as daemon:
            for listed in daemon.ListMailings(pb.ListMailingsRequest(cohort=self._cohort)):
                self._sent.update(listed.sent)
                self._unsure.update(listed.unsure)
        return self

    def __exit__(self, *_: object) -> None:
        if self._smtp:
            with suppress(OSError):
                self._smtp.quit()
            self._smtp.close()

    def send(self, invitation: Invitation, to: str | None) -> None:
        link = self._usable_link(invitation)
        if to is None:
            self.mailed.no_address += 1
            return
        # By person and address, so that a corrected address gets its message.
        item = blake2b(to.lower().encode(), digest_size=KEY, key=invitation.token).digest()
        if item in self._sent:
            self.mailed.sent_before += 1
        elif item in self._unsure and not self._resend_unsure:
            self.mailed.unsure.append(invitation.subject)
        else:
            regulator = identity.name_of(self._regulator.root)
            message = self._letter.message(
                to, link=link, id=invitation.subject, regulator=regulator
            )
            self._hand_over(message, item, invitation.subject)

    def _usable_link(self, invitation: Invitation) -> str:
        if invitation.link is None:
            raise InputError("The regulator serves no page. Set web_listen, and restart it.")
        if invitation.link_is_local and not (invitation.is_local and self._server.is_local):
            raise InputError(
                "These links open only on the regulator's own machine, so none was sent. "
                "Set web_url, and restart the regulator."
            )
        return invitation.link

    def _hand_over(self, message: EmailMessage, item: bytes, subject: str) -> None:
        smtp = self._address(message)
        if smtp is None:
            self.mailed.refused.append(subject)
            return
        if item in self._unsure:
            self._settle(item, sent=False)
        if not self._claim(item):  # another run has just taken it
            self.mailed.sent_before += 1
            return
        try:
            code, _ = smtp.data(message.as_bytes())
        except smtplib.SMTPDataError as error:
            code = error.smtp_code
        except OSError:
            raise self._broke_off() from None
        if not 200 <= code < 600:  # smtplib could not read the reply
            raise self._broke_off()
        self._settle(item, sent=code in _ACCEPTED)
        if code in _ACCEPTED:
            self.mailed.sent += 1
        else:
            self.mailed.refused.append(subject)

    def _address(self, message: EmailMessage) -> smtplib.SMTP | None:
        """A connection that waits for the message's text. None if the recipient is refused."""
        if self._smtp:
            # Servers close a connection after so many messages. Nothing has left yet.
            with suppress(OSError, RefusedError):
                self._smtp.rset()
                return self._name_parties(self._smtp, message)
            self._smtp.close()
        self._smtp = self._server.connect()
        try:
            return self._name_parties(self._smtp, message)
        except OSError:
            raise self._broke_off() from None

    def _name_parties(self, smtp: smtplib.SMTP, message: EmailMessage) -> smtplib.SMTP | None:
        sender, to = (message[header].addresses[0].addr_spec for header in ("From", "To"))
        options = [] if (sender + to).isascii() else ["SMTPUTF8"]
        if options and not smtp.has_extn("smtputf8"):
            return None
        code, _ = smtp.mail(sender, options)
        if code in _ACCEPTED:
            code, _ = smtp.rcpt(to)
            if code not in (_CLOSING, _LOGIN_NEEDED):
                return smtp if code in _ACCEPTED else None
        raise RefusedError(
            f"The mail server takes no more from this sender (code {code}), after "
            f"{self.mailed.sent:,} messages. Check the sender, the login and its limits. "
            "Running this again sends only the rest."
        )

    def _broke_off(self) -> UnavailableError:
        return UnavailableError(
            f"The mail server broke off after {self.mailed.sent:,} messages. "
            "Running this again sends only the rest."
        )

    def _claim(self, item: bytes) -> bool:
        request = pb.ClaimMailingRequest(cohort=self._cohort, item=item)
        with self._regulator.call(InvitationServiceStub) as daemon:
            return daemon.ClaimMailing(request).claimed

    def _settle(self, item: bytes, sent: bool) -> None:
        with self._regulator.call(InvitationServiceStub) as daemon:
            daemon.SettleMailing(pb.SettleMailingRequest(cohort=self._cohort, item=item, sent=sent))
