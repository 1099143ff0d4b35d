"""The SMTP server that links leave through. They cross no network in the clear."""

import base64
import smtplib
import ssl
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from blindfair.documents.page_host import is_loopback
from blindfair.errors import InputError, RefusedError, UnavailableError

_PORTS = {"smtp": 587, "smtps": 465}
_SECONDS = 60
_LOGGED_IN, _GO_ON = 235, 334
_REPLY_LENGTH = 300


class Reply(NamedTuple):
    """What a mail server said."""

    code: int
    text: bytes | str

    @property
    def is_accepted(self) -> bool:
        return self.code in (250, 251)

    @property
    def is_temporary(self) -> bool:
        return 400 <= self.code < 500

    @property
    def words(self) -> str:
        text = self.text if isinstance(self.text, str) else self.text.decode(errors="replace")
        return "".join(one if one.isprintable() else " " for one in text[:_REPLY_LENGTH])

    def __str__(self) -> str:
        return f'"{self.code} {self.words}"'


class BusyError(UnavailableError):
    """The mail server takes no session now, and asks us to come back."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"The mail server is busy. It said {reply}. Try again later.")
        self.reply = reply


@dataclass(frozen=True)
class MailServer:
    """The SMTP server through which links are sent.

    Args:
        host: Its name or address.
        port: Its port.
        implicit_tls: Whether to start with TLS. Otherwise STARTTLS is used, which only a server on
            this machine may lack.
        user: The name to log in with, if any.
        password: That user's password.
    """

    host: str
    port: int = 587
    implicit_tls: bool = False
    user: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str, password: str = "") -> "MailServer":
        """Describe a mail server by its URL.

        Args:
            url: smtp://[user@]host[:port], the same with smtps://, or host:port.
            password: The password, if the URL names a user.

        Returns:
            The server, which has not been contacted yet.
        """
        try:
            parts = urlsplit(url if "://" in url else f"smtp://{url}")
            host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
            if not host or parts.scheme not in _PORTS or parts.path.strip("/") or parts.query:
                raise ValueError
        except (ValueError, KeyError):
            raise InputError(
                "Write the mail server as smtp://user@host:587 or smtps://user@host:465."
            ) from None
        if parts.password is not None:
            raise InputError("Keep the password out of the URL. Set BLINDFAIR_SMTP_PASSWORD.")
        if bool(parts.username) != bool(password):
            raise InputError("Give both a user in the URL and BLINDFAIR_SMTP_PASSWORD, or neither.")
        return cls(host, port, parts.scheme == "smtps", unquote(parts.username or ""), password)

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    def connect(self) -> smtplib.SMTP:
        """Internal: open a session and log in."""
        where = f"The mail server at {self.host}:{self.port}"
        try:
            return self._log_in(where)
        except smtplib.SMTPResponseException as error:
            reply = Reply(error.smtp_code, error.smtp_error)
            if reply.is_temporary:
                raise BusyError(reply) from None
            if isinstance(error, smtplib.SMTPAuthenticationError):
                raise RefusedError(
                    f"{where} refused the user or password. It said {reply}. Check both."
                ) from None
            raise RefusedError(
                f"{where} refused the session. It said {reply}. Check the address and the port."
            ) from None
        except smtplib.SMTPNotSupportedError:
            raise RefusedError(f"{where} takes no login. Leave the user out.") from None
        except ssl.SSLCertVerificationError:
            raise RefusedError(
                f"{where} has a certificate that is not trusted here. Check the host's name, or "
                "set SSL_CERT_FILE to its authority's certificate."
            ) from None
        except (OSError, UnicodeError):
            raise UnavailableError(
                f"{where} does not answer. Check the address, and whether it needs smtps://."
            ) from None

    def _log_in(self, where: str) -> smtplib.SMTP:
        tls = ssl.create_default_context()
        if self.implicit_tls:
            smtp: smtplib.SMTP = smtplib.SMTP_SSL(
                self.host, self.port, timeout=_SECONDS, context=tls
            )
        else:
            smtp = smtplib.SMTP(self.host, self.port, timeout=_SECONDS)
        try:
            smtp.ehlo_or_helo_if_needed()
            if not self.implicit_tls:
                self._start_tls(smtp, tls, where)
            if not (self.user + self.password).isascii():
                self._log_in_with_utf8(smtp)
            elif self.user:
                smtp.login(self.user, self.password)
        except BaseException:
            smtp.close()
            raise
        return smtp

    def _log_in_with_utf8(self, smtp: smtplib.SMTP) -> None:
        """smtplib sends only ASCII, where RFC 4616 has UTF-8."""
        if not smtp.has_extn("auth"):
            raise smtplib.SMTPNotSupportedError
        if "PLAIN" in smtp.esmtp_features["auth"].upper().split():
            method, answers = "PLAIN", [f"\0{self.user}\0{self.password}"]
        else:
            method, answers = "LOGIN", [self.user, self.password]
        code, text = smtp.docmd("AUTH", method)
        for answer in answers:
            if code == _GO_ON:
                code, text = smtp.docmd(base64.b64encode(answer.encode()).decode())
        if code != _LOGGED_IN:
            raise smtplib.SMTPAuthenticationError(code, text)

    def _start_tls(self, smtp: smtplib.SMTP, tls: ssl.SSLContext, where: str) -> None:
        if self.is_local:
            if not smtp.has_extn("starttls"):
                return
            # Nothing leaves the machine, and no authority certifies "localhost".
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif not smtp.has_extn("starttls"):
            raise RefusedError(f"{where} offers no TLS. Use one that does.")
        smtp.starttls(context=tls)
        smtp.ehlo()
