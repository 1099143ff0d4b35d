"""Handing messages to a mail server, each at most once.

SMTP cannot say what became of a message whose last reply was lost. So the regulator's daemon
records a claim just before a message's text leaves, and the result afterwards. A claim with no
result is "unsure", and is sent again only on request.
"""

import smtplib
from contextlib import suppress
from email.message import EmailMessage

from blindfair.errors import RefusedError, UnavailableError
from blindfair.operators.smtp import BusyError, MailServer, Reply
from blindfair.rpc.connection import Connection
from blindfair.v1 import invitations_pb2 as pb
from blindfair.v1.invitations_pb2_grpc import InvitationServiceStub

RUN_AGAIN = "Running this again sends only the rest."
_CLOSING, _LOGIN_NEEDED = 421, 530
_NO_UTF8 = Reply(553, "5.6.7 The server does not offer SMTPUTF8, which this address needs")


class Courier:
    def __init__(self, regulator: Connection, cohort: str, server: MailServer) -> None:
        self._regulator, self._cohort, self._server = regulator, cohort, server
        self._smtp: smtplib.SMTP | None = None
        self.sent = 0

    def deliver(self, message: EmailMessage, item: bytes, is_claimed: bool) -> Reply | None:
        """The server's last reply, or None if another run has claimed `item`.

        An earlier claim is never given up, since its message may have arrived.
        """
        reply = self._address(message)
        if not reply.is_accepted:
            return reply
        if not is_claimed and not self._claim(item):
            return None
        assert self._smtp is not None
        try:
            reply = Reply(*self._smtp.data(message.as_bytes()))
        except smtplib.SMTPDataError as error:
            reply = Reply(error.smtp_code, error.smtp_error)
        except OSError:
            raise self._broke_off() from None
        if not 200 <= reply.code < 600:  # smtplib could not read the reply
            raise self._broke_off()
        if reply.is_accepted or not is_claimed:
            self._settle(item, sent=reply.is_accepted)
        self.sent += reply.is_accepted
        return reply

    def close(self) -> None:
        if self._smtp:
            with suppress(OSError):
                self._smtp.quit()
            self._smtp.close()
            self._smtp = None

    def _address(self, message: EmailMessage) -> Reply:
        """Name the sender and the recipient. If that is accepted, the server waits for the text."""
        if self._smtp:
            # Servers close a connection after so many messages. Nothing has left yet.
            with suppress(OSError, RefusedError):
                self._smtp.rset()
                if (reply := self._name_parties(self._smtp, message)).code != _CLOSING:
                    return reply
            self.close()
        try:
            self._smtp = self._server.connect()
            return self._name_parties(self._smtp, message)
        except BusyError as busy:
            return busy.reply
        except OSError:
            raise self._broke_off() from None

    def _name_parties(self, smtp: smtplib.SMTP, message: EmailMessage) -> Reply:
        sender, to = (message[header].addresses[0].addr_spec for header in ("From", "To"))
        options = [] if (sender + to).isascii() else ["SMTPUTF8"]
        if options and not smtp.has_extn("smtputf8"):
            return _NO_UTF8
        reply = Reply(*smtp.mail(sender, options))
        if reply.is_accepted:
            reply = Reply(*smtp.rcpt(to))
            if reply.code != _LOGIN_NEEDED:
                return reply
        if reply.is_temporary:
            return reply
        raise RefusedError(
            f"The mail server takes no more from this sender, after {self.sent:,} messages. It "
            f"said {reply}. Check the sender, the login and its limits. {RUN_AGAIN}"
        )

    def _claim(self, item: bytes) -> bool:
        request = pb.ClaimMailingRequest(cohort=self._cohort, item=item)
        with self._regulator.call(InvitationServiceStub) as daemon:
            return daemon.ClaimMailing(request).claimed

    def _settle(self, item: bytes, sent: bool) -> None:
        with self._regulator.call(InvitationServiceStub) as daemon:
            daemon.SettleMailing(pb.SettleMailingRequest(cohort=self._cohort, item=item, sent=sent))

    def _broke_off(self) -> UnavailableError:
        return UnavailableError(
            f"The mail server broke off after {self.sent:,} messages. {RUN_AGAIN}"
        )
