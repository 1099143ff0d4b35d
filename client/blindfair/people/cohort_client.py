"""One cohort at a regulator's public port: its checked terms, and answers made into shares."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from blindfair import cells
from blindfair.crypto import identity, shares
from blindfair.documents.agreement import Cohort
from blindfair.documents.terms import (
    UNDISCLOSED,
    Attribute,
    Purpose,
    Terms,
    purpose_mask,
)
from blindfair.errors import InputError, VerificationError
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair.rpc.connection import Connection
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.public_pb2_grpc import PublicServiceStub

# Attribute to category. None, a blank, "undisclosed" and leaving it out all decline to answer.
Answers = Mapping[str, object]


class CohortClient:
    def __init__(self, cohort_address: CohortAddress) -> None:
        self.cohort_address = cohort_address
        self.connection = Connection(cohort_address.regulator, cohort_address.address)

    @cached_property
    def cohort(self) -> Cohort:
        with self.connection.call(PublicServiceStub) as public:
            found = public.GetCohort(pb.GetCohortRequest(cohort=self.cohort_address.cohort))
        cohort = Cohort.from_json(found.cohort_json)
        cohort.verify(self.cohort_address.regulator)
        if cohort.proposal.id != self.cohort_address.cohort:
            raise VerificationError("The regulator sent other terms than the invitation names.")
        return cohort

    @cached_property
    def terms(self) -> Terms:
        return self.cohort.proposal.terms

    @cached_property
    def bits(self) -> int:
        return self.terms.answer_bits

    def pin(self, regulator: str, modeler: str) -> None:
        if regulator and regulator.lower() != identity.fingerprint(self.cohort_address.regulator):
            raise VerificationError("The invitation is from another regulator than you pinned.")
        if modeler and modeler.lower() != self.cohort.proposal.modeler:
            raise VerificationError("The cohort names another modeler than you pinned.")

    def mask(self, purposes: Iterable[Purpose] | None) -> int:
        offered = self.terms.purposes
        chosen = offered if purposes is None else tuple(purposes)
        if not set(chosen) <= set(offered):
            raise InputError(f"Choose purposes from the cohort's: {', '.join(offered)}.")
        return purpose_mask(chosen)

    def encode(self, answers: Answers) -> int:
        """All of a person's answer bits, as one number."""
        encoded, named = 0, set()
        for name, answer in answers.items():
            if (found := self._codes.get(cells.key(name))) is None or found[0].name in named:
                known = cells.listed([attribute.name for attribute in self.terms.attributes])
                raise InputError(f"Answer each attribute at most once, and only these: {known}.")
            attribute, codes = found
            if (code := codes.get(cells.key(cells.text_of(answer)))) is None:
                raise InputError(
                    f"The answer for {attribute.name!r} is an unknown category. Choose from "
                    f"{cells.listed(list(attribute.categories), 20)}, or leave it blank."
                )
            encoded |= code
            named.add(attribute.name)
        return encoded

    def split(
        self, people: Sequence[Invitation], answers: Sequence[int], mask: int
    ) -> pb.SubmitRequest:
        cohort, key = (
            self.cohort_address.cohort,
            X25519PublicKey.from_public_bytes(self.cohort.share_key),
        )
        request = pb.SubmitRequest(cohort=cohort, notice_version=self.terms.notice_version)
        for person, answer in zip(people, answers, strict=True):
            ours, sealed = shares.split(answer, self.bits, mask, cohort, person.handle, key)
            request.submissions.add(
                ticket=ticket(person), purposes=mask, regulator_share=ours, sealed_share=sealed
            )
        return request

    def send(self, request: pb.SubmitRequest) -> None:
        with self.connection.call(PublicServiceStub) as public:
            public.Submit(request)

    def check_tokens(self, people: Sequence[Invitation]) -> None:
        request = pb.CheckTicketsRequest(
            cohort=self.cohort_address.cohort, tickets=map(ticket, people)
        )
        with self.connection.call(PublicServiceStub) as public:
            public.CheckTickets(request)

    @cached_property
    def _codes(self) -> dict[str, tuple[Attribute, dict[str, int]]]:
        codes = {}
        for grouping in self.terms.groupings():
            (attribute,), (offset,) = grouping.attributes, grouping.offsets
            indexes = enumerate(attribute.categories, 1)
            known = {cells.key(category): index << offset for index, category in indexes}
            codes[cells.key(attribute.name)] = attribute, known | {"": 0, UNDISCLOSED: 0}
        return codes


client_of = lru_cache(maxsize=16)(CohortClient)


def ticket(invitation: Invitation) -> pb.Ticket:
    return pb.Ticket(subject=invitation.handle, token=invitation.token)
