"""One run of sending links by email: who gets a letter, and what a refusal means."""

from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import EmailMessage
from hashlib import blake2b
from typing import NamedTuple

from blindfair.crypto.shares import KEY
from blindfair.errors import RefusedError, UnavailableError
from blindfair.operators.courier import RUN_AGAIN, Courier
from blindfair.operators.pacing import PATIENCE_MINUTES, Pace
from blindfair.operators.smtp import Reply
from blindfair.people.invitation import Invitation
from blindfair.rpc.connection import Connection
from blindfair.v1 import invitations_pb2 as pb
from blindfair.v1.invitations_pb2_grpc import InvitationServiceStub

# So many replies in a row are about the server or its quota, and not about the addresses.
_PUT_OFF_IN_A_ROW, _REFUSED_IN_A_ROW = 3, 10
# RFC 3463, 6531 and 7505. The other codes in 5.1 may be about the sender.
_BAD_ADDRESS = ("5.1.1", "5.1.2", "5.1.3", "5.1.4", "5.1.6", "5.1.10", "5.6.7")
_REPLIES_KEPT = 5


@dataclass
class Mailed:
    """What a run did. The next run tries again the ids that are refused or put off."""

    sent: int = 0
    sent_before: int = 0
    no_address: int = 0
    answered: int = 0  # or withdrew, and so got no reminder
    no_first_letter: int = 0  # at this address, and so no reminder
    replaced: int = 0  # links that had gone to another address, and were ended
    untranslated: list[str] = field(default_factory=list)  # languages, which the letter lacks
    refused: list[str] = field(default_factory=list)
    put_off: list[str] = field(default_factory=list)  # the server kept saying "later"
    unsure: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)  # the server's words, for the first few


class _Outgoing(NamedTuple):
    subject: str
    message: EmailMessage
    item: bytes
    is_claimed: bool


class SentLetters:
    """What the daemon has recorded. An item is a letter's hash, then a hash of its link alone."""

    def __init__(self, regulator: Connection, cohort: str) -> None:
        self.sent: set[bytes] = set()
        self.unsure: dict[bytes, bytes] = {}  # each letter's item
        self._links: set[bytes] = set()
        with regulator.call(InvitationServiceStub) as daemon:
            for listed in daemon.ListMailings(pb.ListMailingsRequest(cohort=cohort)):
                self.sent.update(item[:KEY] for item in listed.sent)
                self.unsure.update((item[:KEY], item) for item in listed.unsure)
                self._links.update(item[KEY:] for item in [*listed.sent, *listed.unsure])

    def went_elsewhere(self, invitation: Invitation, to: str) -> bool:
        letter = _letter_hash(invitation, to)
        is_known = letter in self.sent or letter in self.unsure
        return not is_known and _hash(invitation, "") in self._links


@dataclass
class Mailing:
    regulator: Connection
    cohort: str
    courier: Courier
    pace: Pace
    write: Callable[[Invitation, str, bool], EmailMessage]  # to an address; is it a reminder?
    replace_link: Callable[[str], Invitation]
    reminder: int
    again: bool
    resend_unsure: bool

    def __post_init__(self) -> None:
        self.mailed = Mailed()
        self._before = SentLetters(self.regulator, self.cohort)
        self._waiting: list[tuple[_Outgoing, Reply]] = []
        self._put_off_in_a_row = self._refused_in_a_row = 0

    def send(self, invitation: Invitation, to: str | None) -> None:
        if to is None:
            self.mailed.no_address += 1
        elif outgoing := self._due(invitation, to):
            self._try(outgoing)
            if self._put_off_in_a_row >= _PUT_OFF_IN_A_ROW:
                self._wait_for_the_server()
        else:
            self._put_off_in_a_row = self._refused_in_a_row = 0

    def finish(self) -> Mailed:
        while self._waiting and self._try_again(len(self._waiting)):
            pass
        for outgoing, reply in self._waiting:
            self.mailed.put_off.append(outgoing.subject)
            self._keep(reply)
        return self.mailed

    def _due(self, invitation: Invitation, to: str) -> _Outgoing | None:
        subject = invitation.subject
        if self.reminder:
            if _letter_hash(invitation, to) not in self._before.sent:
                self.mailed.no_first_letter += 1
                return None
            if self._has_answered(invitation):
                self.mailed.answered += 1
                return None
            letter = _hash(invitation, f"{to.lower()}\n{self.reminder}")
        else:
            if self._before.went_elsewhere(invitation, to):
                invitation = self.replace_link(subject)
                self.mailed.replaced += 1
            letter = _letter_hash(invitation, to)
        is_sent, unsure = letter in self._before.sent, self._before.unsure.get(letter)
        if is_sent and not self.again:
            self.mailed.sent_before += 1
            return None
        if unsure and not (self.resend_unsure or self.again):
            self.mailed.unsure.append(subject)
            return None
        item = unsure or letter + _hash(invitation, "")
        message = self.write(invitation, to, bool(self.reminder))
        return _Outgoing(subject, message, item, is_claimed=is_sent or bool(unsure))

    def _try(self, outgoing: _Outgoing) -> None:
        self.pace.take_turn()
        reply = self.courier.deliver(outgoing.message, outgoing.item, outgoing.is_claimed)
        if reply is None:
            self.mailed.sent_before += 1
        elif reply.is_accepted:
            self.mailed.sent += 1
            self.pace.accepted()
            self._put_off_in_a_row = self._refused_in_a_row = 0
        elif reply.is_temporary:
            self._waiting.append((outgoing, reply))
            self._put_off_in_a_row += 1
        else:
            self._refuse(outgoing, reply)

    def _refuse(self, outgoing: _Outgoing, reply: Reply) -> None:
        self.mailed.refused.append(outgoing.subject)
        self._keep(reply)
        self._put_off_in_a_row = 0
        self._refused_in_a_row += not reply.words.startswith(_BAD_ADDRESS)
        if self._refused_in_a_row >= _REFUSED_IN_A_ROW:
            raise RefusedError(
                f"The mail server refused {_REFUSED_IN_A_ROW} messages in a row, after taking "
                f"{self.mailed.sent:,}. It said {reply}. If that is a quota, wait until it ends. "
                f"If the addresses are wrong, correct them or leave them blank. {RUN_AGAIN}"
            )

    def _wait_for_the_server(self) -> None:
        while self._put_off_in_a_row >= _PUT_OFF_IN_A_ROW:
            if not self._try_again(_PUT_OFF_IN_A_ROW):
                raise UnavailableError(
                    f"The mail server has taken nothing for {PATIENCE_MINUTES} minutes, after "
                    f"{self.mailed.sent:,} messages. It said {self._waiting[-1][1]}. {RUN_AGAIN}"
                )

    def _try_again(self, count: int) -> bool:
        """Wait, then try the last `count` that were put off. False if we have waited too long."""
        self.courier.close()
        if not self.pace.wait(str(self._waiting[-1][1])):
            return False
        self._waiting, again = self._waiting[:-count], self._waiting[-count:]
        self._put_off_in_a_row = 0
        for outgoing, _ in again:
            self._try(outgoing)
        return True

    def _keep(self, reply: Reply) -> None:
        if len(self.mailed.replies) < _REPLIES_KEPT and str(reply) not in self.mailed.replies:
            self.mailed.replies.append(str(reply))

    def _has_answered(self, invitation: Invitation) -> bool:
        request = pb.HasAnsweredRequest(cohort=self.cohort, subject=invitation.handle)
        with self.regulator.call(InvitationServiceStub) as daemon:
            return daemon.HasAnswered(request).answered


def _letter_hash(invitation: Invitation, to: str) -> bytes:
    return _hash(invitation, to.lower())


def _hash(invitation: Invitation, text: str) -> bytes:
    return blake2b(text.encode(), digest_size=KEY, key=invitation.token).digest()
