"""The client of a person who was invited. Only a client ever sees an answer."""

import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal, TypeVar

from blindfair import cells
from blindfair.crypto import identity, shares
from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.terms import Purpose, Terms, purposes_in
from blindfair.errors import InputError, VerificationError
from blindfair.monitoring.spot_check import SpotCheck
from blindfair.people import disputes
from blindfair.people.cohort_client import Answers, client_of
from blindfair.people.disputes import ChallengeResult, Claim
from blindfair.people.invitation import Invitation, parse_invitation
from blindfair.people.link import HandOffLink, Link, is_hand_off
from blindfair.receipt import Receipt
from blindfair.receipt.disputed import UnreadableReceipt
from blindfair.record import Record
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.public_pb2_grpc import PublicServiceStub

Given = TypeVar("Given")
Made = TypeVar("Made")

_BATCH_BYTES = 2 << 20


class Status(Record):
    state: Literal[
        "invited",
        "submitted",
        "withdrawn",
        "expired",
        "unreadable",
        "ticket-used",  # this and the next are of a hand-off link alone
        "ticket-expired",
    ]
    at: datetime | None = None
    purposes: tuple[Purpose, ...] = ()
    notice_version: str | None = None
    pending: bool = False  # the modeler has yet to confirm the change; it will when it is back
    by_another_link: bool = False  # so someone else may have made the change
    link_from_hand_off: bool = False  # whoever sent the first answer has this link too


class User:
    """A person who holds an invitation or a link. Run this on the person's own device.

    Args:
        invitation: The invitation, its line of text, or the link. A hand-off link can make only a
            first answer, after which `own_link` is the person's way back.
        regulator: The regulator's fingerprint to insist on, if you know it from elsewhere.
        modeler: The same for the modeler.
    """

    def __init__(
        self,
        invitation: str | Invitation | Link | HandOffLink,
        *,
        regulator: str = "",
        modeler: str = "",
    ) -> None:
        if isinstance(invitation, str) and is_hand_off(invitation):
            invitation = HandOffLink.parse(invitation)
        self._hand_off = None
        if isinstance(invitation, HandOffLink):
            # The first answer makes this token valid, and the modeler never sees it.
            self._hand_off = pb.HandOffTicket(expires=invitation.expiry, mac=invitation.mac)
            token = secrets.token_bytes(shares.KEY)
            invitation = Link(invitation.cohort_address, invitation.handle, token)
        self.invitation = parse_invitation(invitation)
        self._client = client_of(self.invitation.cohort_address)
        self._client.check_fingerprints(regulator, modeler)

    @property
    def terms(self) -> Terms:
        return self._client.terms

    @property
    def own_link(self) -> str | None:
        """For a person who was handed off: their link to keep. It works once they have answered."""
        return None if self._hand_off is None else str(self.invitation)

    @property
    def notice(self) -> str:
        """Show this before `submit`. It ends with both parties' names and fingerprints."""
        return self.notice_in(self.terms.language)

    def notice_in(self, language: str) -> str:
        """The notice in another language.

        Args:
            language: A tag such as "es". What the terms lack in it comes untranslated.

        Returns:
            The text, which ends with both parties' names and fingerprints.
        """
        roots = {
            "Regulator": self._client.regulator,
            "Modeler": self._client.cohort.modeler,
        }
        parties = [
            f"{party}: {identity.name_of(root)}, fingerprint {identity.fingerprint(root)}"
            for party, root in roots.items()
        ]
        notice = self.terms.notice_in(language).naming(*map(identity.name_of, roots.values()))
        return "\n".join([str(notice), "", *parties])

    def submit(self, answers: Answers, *, purposes: Iterable[Purpose] | None = None) -> None:
        """Split the answers into secret shares and send them. They replace any earlier answers.

        Args:
            answers: A category for each attribute. One that is left out counts as undisclosed.
            purposes: What the person agrees to. By default it is all the cohort's purposes.
        """
        client = self._client
        request = client.split([self.invitation], [client.encode(answers)], client.mask(purposes))
        request.submissions[0].ticket.CopyFrom(self._ticket)
        client.send(request)

    def status(self) -> Status:
        """Ask the regulator what it holds of this person.

        Returns:
            Whether they have answered or withdrawn, when, and for which purposes.
        """
        request = pb.GetStatusRequest(cohort=self._client.cohort_id, ticket=self._ticket)
        with self._client.connection.call(PublicServiceStub) as public:
            person = public.GetStatus(request)
        return Status(
            state=person.state,
            at=person.at.ToDatetime(UTC) if person.HasField("at") else None,
            purposes=purposes_in(person.purposes),
            notice_version=person.notice_version or None,
            pending=person.pending,
            by_another_link=person.by_another_link,
            link_from_hand_off=person.link_from_hand_off,
        )

    def withdraw(self) -> None:
        """Have both parties erase their shares of this person's answers."""
        request = pb.WithdrawRequest(cohort=self._client.cohort_id, ticket=self._ticket)
        with self._client.connection.call(PublicServiceStub) as public:
            public.Withdraw(request)

    def how_counted(self) -> SpotCheck:
        """Have the modeler show how monitoring counted this person. It needs no receipt.

        The regulator then learns the decision, and the modeler learns that this person asked.

        Returns:
            A finding for each monitored kind of decision, which the regulator has signed.
        """
        request = pb.HowCountedRequest(cohort=self._client.cohort_id, ticket=self._ticket)
        with self._client.connection.call(PublicServiceStub) as public:
            check = SpotCheck.from_json(public.HowCounted(request).check_json)
        check.verify(self._client.regulator)
        if check.person != self.invitation.handle.hex():
            raise VerificationError("The regulator's answer is about someone else. Ask again.")
        return check

    def challenge(
        self, evidence: Receipt | OutsideReceipt | UnreadableReceipt | Claim
    ) -> ChallengeResult:
        """Have the regulator check a decision against the certified model.

        Args:
            evidence: A receipt, or a `Claim` if the person has none.

        Returns:
            The result, whose `outcome` the regulator has signed.
        """
        invitation = self.invitation
        if isinstance(evidence, disputes.Claim):  # a whole row may hold the answers too
            asked = {cells.key(attribute.name) for attribute in self.terms.attributes}
            given = cells.feature_texts(evidence.features)
            features = {k: v for k, v in given.items() if cells.key(k) not in asked}
            evidence = replace(evidence, features=features)
        request = pb.ChallengeRequest(
            dispute=disputes.dispute(evidence, invitation.subject),
            cohort=self._client.cohort_id,
            token=invitation.token,
            handle=invitation.handle,
        )
        with self._client.connection.call(PublicServiceStub) as public:
            return disputes.result_of(public.Challenge(request), self._client.regulator)

    @property
    def _ticket(self) -> pb.Ticket:
        person = self.invitation
        return pb.Ticket(subject=person.handle, token=person.token, hand_off=self._hand_off)


def submit_all(
    invitations: Iterable[str | Invitation | Link],
    answers: Iterable[Answers],
    *,
    purposes: Iterable[Purpose] | None = None,
    regulator: str = "",
    modeler: str = "",
    progress: Callable[[float], None] = lambda done: None,
) -> int:
    """Submit for many people of one cohort, and return how many.

    Every answer and token is checked before anything is stored. If the regulator goes away
    midway, call it again: a person who is submitted twice counts once.

    You have seen these answers, so the cohort's audit reports will say that answers were loaded
    from existing records.

    Args:
        invitations: One invitation or link for each person.
        answers: For each person, in the same order, a category for each attribute.
        purposes: What they all agreed to. By default it is all the cohort's purposes.
        regulator: The regulator's fingerprint to insist on, if you know it from elsewhere.
        modeler: The same for the modeler.
        progress: Called now and then with the fraction that is done.

    Returns:
        The number of people.
    """
    people, rows = _convert_rows(parse_invitation, invitations), list(answers)
    if not people or len(people) != len(rows):
        raise InputError("Give at least one invitation, and one set of answers for each.")
    seen: dict[bytes, int] = {}
    for row, person in enumerate(people, 1):
        if person.cohort_address != people[0].cohort_address:
            raise InputError(
                f"Row {row} is for another cohort, or mixes links with full invitations. "
                "Submit one cohort, in one form, at a time."
            )
        if seen.setdefault(person.handle, row) != row:
            raise InputError(f"Rows {seen[person.handle]} and {row} have a duplicate id.")
    client = client_of(people[0].cohort_address)
    client.check_fingerprints(regulator, modeler)
    encoded, mask = _convert_rows(client.encode, rows), client.mask(purposes)
    # The caller's order may correlate with the answers, so the regulator must not see it.
    order = sorted(range(len(people)), key=lambda row: people[row].handle)
    people, encoded = [people[row] for row in order], [encoded[row] for row in order]
    size = min(shares.MAX_BATCH, _BATCH_BYTES // (2 * shares.sealed_share_size(client.bits)))
    batches = [slice(start, start + size) for start in range(0, len(people), size)]
    for batch in batches[1:]:  # the first batch's own call checks its tokens
        client.check_tokens(people[batch])
    with ThreadPoolExecutor(1) as sender:
        sending: Future[None] | None = None
        for done, batch in enumerate(batches):
            request = client.split(people[batch], encoded[batch], mask)
            request.from_records = True
            if sending:
                sending.result()
            sending = sender.submit(client.send, request)
            progress(done / len(batches))
        if sending:
            sending.result()
    return len(people)


def _convert_rows(convert: Callable[[Given], Made], rows: Iterable[Given]) -> list[Made]:
    """An error names the row that it is about."""
    made = []
    for number, row in enumerate(rows, 1):
        try:
            made.append(convert(row))
        except InputError as error:
            raise InputError(f"Row {number}: {error}") from None
    return made
