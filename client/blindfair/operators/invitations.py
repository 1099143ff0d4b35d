"""Inviting people to a cohort."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, date, timedelta
from email.message import EmailMessage

from blindfair import cells
from blindfair.crypto import identity, shares
from blindfair.crypto.shares import KEY, MAX_BATCH, MAX_SUBJECT
from blindfair.documents.languages import ENGLISH, read_tag
from blindfair.errors import InputError
from blindfair.operators.addresses import recipients
from blindfair.operators.common import Operator
from blindfair.operators.courier import Courier
from blindfair.operators.letters import Letter
from blindfair.operators.mailing import Mailed, Mailing
from blindfair.operators.pacing import Pace
from blindfair.operators.smtp import MailServer
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair.people.link import CohortPage
from blindfair.record import now
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.invitations_pb2 import GetPageRequest
from blindfair.v1.invitations_pb2_grpc import InvitationServiceStub
from blindfair.v1.links_pb2 import ReplaceLinksRequest
from blindfair.v1.links_pb2_grpc import ReplacementServiceStub
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub

_INVITE_BATCH = 20_000


class RegulatorInvitations(Operator):
    def invite(self, cohort: str, subjects: Iterable[object]) -> list[Invitation]:
        """Invite people to a cohort. Inviting someone again gives their current invitation again.

        Args:
            cohort: The cohort's name.
            subjects: The people's ids, as both parties' tables have them.

        Returns:
            An invitation for each id, in order. Give each to its person and to nobody else.
        """
        return list(self.iter_invitations(cohort, subjects))

    def iter_invitations(self, cohort: str, subjects: Iterable[object]) -> Iterator[Invitation]:
        """As `invite`, holding only one batch of invitations at a time.

        Args:
            cohort: The cohort's name.
            subjects: The people's ids, as both parties' tables have them.

        Returns:
            The invitations, one at a time.
        """
        ids = _checked_ids(subjects)
        cohort_id = bytes.fromhex(self.cohort(cohort).id)
        with self.connection.call(InvitationServiceStub) as regulator:
            found = regulator.GetPage(GetPageRequest(cohort=cohort))
        page = CohortPage(found.url, found.digest) if found.url else None
        for start in range(0, len(ids), _INVITE_BATCH):
            batch = ids[start : start + _INVITE_BATCH]
            handles = b"".join([shares.handle(cohort_id, id) for id in batch])
            with self.connection.call(RegulatorServiceStub) as regulator:
                invited = regulator.Invite(pb.InviteRequest(cohort=cohort, subjects=handles))
            address, tokens = (
                CohortAddress.of(cohort_id, invited.address, self.root),
                invited.tokens,
            )
            for place, id in enumerate(batch):
                yield Invitation(address, id, tokens[KEY * place : KEY * (place + 1)], page)

    def replace_links(
        self, cohort: str, subjects: Iterable[object], *, withdraw: bool = False
    ) -> list[Invitation]:
        """Give people new invitations, and end all that they had. No budget is reset.

        Args:
            cohort: The cohort's name.
            subjects: The people's ids, as both parties' tables have them.
            withdraw: Whether to withdraw their answers too, because someone else may have given
                them. Otherwise those stay, and the new link says that they came with another.

        Returns:
            The new invitation for each id, in order. `invite` gives these from now on.
        """
        ids = _checked_ids(subjects)
        cohort_id = bytes.fromhex(self.cohort(cohort).id)
        for start in range(0, len(ids), MAX_BATCH):
            handles = b"".join(
                shares.handle(cohort_id, id) for id in ids[start : start + MAX_BATCH]
            )
            request = ReplaceLinksRequest(cohort=cohort, subjects=handles, withdraw=withdraw)
            with self.connection.call(ReplacementServiceStub) as regulator:
                regulator.ReplaceLinks(request)
        return self.invite(cohort, ids)

    def send_links(
        self,
        cohort: str,
        addresses: Mapping[str, str | None],
        server: MailServer,
        letter: Letter,
        *,
        languages: Mapping[str, str | None] | None = None,
        reminder: int = 0,
        again: bool = False,
        resend_unsure: bool = False,
        per_minute: float = 600,
        progress: Callable[[float], None] = lambda done: None,
        on_wait: Callable[[float, str], None] = lambda seconds, reply: None,
    ) -> Mailed:
        """Email each person their link. Call it again to go on: nobody gets a second message.

        If a person's link went to another address before, it is ended and they get a new one.

        Args:
            cohort: The cohort's name.
            addresses: Each person's email address by id, or None for a person who has none.
            server: The mail server to send through.
            letter: The sender, the subject line and the text.
            languages: Each person's language by id, such as "es". Those without one get the
                cohort's. If the letter lacks a language, it goes out untranslated.
            reminder: The number of a reminder, from 1. Each goes once to those who have had the
                first letter, and have neither answered nor withdrawn.
            again: Whether to send also to those who have had this message, and lost it.
            resend_unsure: Whether to send again those messages that may or may not have gone out.
            per_minute: The most messages to send in a minute.
            progress: Called now and then with the fraction that is done.
            on_wait: Called with the seconds and the server's words, when it asks us to wait.

        Returns:
            How many were sent, and the ids of those that were refused, put off or are unsure.
        """
        if reminder < 0 or not per_minute > 0:
            raise InputError("Number reminders from 1, and give a rate above 0.")
        everyone = recipients(addresses.values())
        spoken = _checked_languages(languages or {}, addresses)
        write = self._letter_writer(cohort, letter, spoken)
        with closing(Courier(self.connection, cohort, server)) as courier:
            mailing = Mailing(
                self.connection,
                cohort,
                courier,
                Pace(per_minute, on_wait),
                write,
                replace_link=lambda subject: self.replace_links(cohort, [subject])[0],
                reminder=reminder,
                again=again,
                resend_unsure=resend_unsure,
            )
            invitations = self.iter_invitations(cohort, addresses)
            for done, (invitation, to) in enumerate(zip(invitations, everyone, strict=True), 1):
                _check_link(invitation, server)
                mailing.send(invitation, to)
                progress(done / len(everyone))
            mailed = mailing.finish()
        mailed.untranslated = sorted(
            tag for tag in set(spoken.values()) if not letter.language_for(tag) and tag != ENGLISH
        )
        return mailed

    def _letter_writer(
        self, cohort: str, letter: Letter, spoken: Mapping[str, str]
    ) -> Callable[[Invitation, str, bool], EmailMessage]:
        terms = self.cohort(cohort).terms
        deadline = _deadline(letter.deadline, terms.expires.astimezone(UTC).date())
        with self.connection.call(InvitationServiceStub) as regulator:
            modeler = regulator.GetPage(GetPageRequest(cohort=cohort)).modeler_name
        names = {"regulator": identity.name_of(self.root), "modeler": modeler}

        def write(invitation: Invitation, to: str, is_reminder: bool) -> EmailMessage:
            language = letter.language_for(spoken.get(invitation.subject, terms.language))
            in_english = (language or terms.language).partition("-")[0] == ENGLISH
            day = f"{deadline.day} {deadline:%B %Y}" if in_english else deadline.isoformat()
            own = {"link": invitation.link or "", "id": invitation.subject, "deadline": day}
            return letter.message(to, is_reminder, language, **names, **own)

        return write


def _checked_languages(
    given: Mapping[str, str | None], addresses: Mapping[str, str | None]
) -> dict[str, str]:
    """By the ids as invitations have them."""
    spoken = {}
    for row, (subject, id) in enumerate(zip(addresses, _checked_ids(addresses), strict=True), 1):
        if cell := cells.text_of(given.get(subject)).strip(cells.SPACES):
            try:
                spoken[id] = read_tag(cell)
            except InputError as error:
                raise InputError(f"Row {row}: {error}") from None
    return spoken


def _deadline(given: date | None, last_day: date) -> date:
    today = now().date()
    if given is None:
        return max(last_day - timedelta(days=1), today)
    if not today - timedelta(days=1) <= given <= last_day:  # it may still be yesterday somewhere
        raise InputError(f"Give a deadline from today to {last_day}, when the cohort expires.")
    return given


def _check_link(invitation: Invitation, server: MailServer) -> None:
    if invitation.link is None:
        raise InputError("The regulator serves no page. Set web_listen, and restart it.")
    if invitation.link_is_local and not (invitation.is_local and server.is_local):
        raise InputError(
            "These links open only on the regulator's own machine, so none was sent. "
            "Set web_url, and restart the regulator."
        )


def _checked_ids(subjects: Iterable[object]) -> list[str]:
    if isinstance(subjects, str):
        raise InputError("Give the subject ids as a list.")
    ids = [cells.text_of(subject).strip(cells.SPACES) for subject in subjects]
    seen: dict[str, int] = {}
    for row, id in enumerate(ids, 1):
        if not 1 <= len(id) <= MAX_SUBJECT or not id.isprintable():
            raise InputError(f"The id in row {row} needs 1 to {MAX_SUBJECT} printable characters.")
        if seen.setdefault(id, row) != row:
            raise InputError(f"Rows {seen[id]} and {row} have a duplicate id. Keep one.")
    return ids
