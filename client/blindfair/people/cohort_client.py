"""One cohort at a regulator: its checked terms, and answers made into shares."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from cryptography import x509

from blindfair import cells
from blindfair.crypto import identity, shares
from blindfair.documents.agreement import Cohort
from blindfair.documents.spellings import answers_by_key
from blindfair.documents.terms import Attribute, Purpose, Terms, purpose_mask
from blindfair.errors import InputError, VerificationError
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair.people.link import CohortPage, Link
from blindfair.people.web_connection import WebConnection
from blindfair.rpc.connection import Connection
from blindfair.v1 import public_pb2 as pb
from blindfair.v1.public_pb2_grpc import PublicServiceStub

# Attribute to category. To decline: None, a blank, words such as "Not declared", or no entry.
Answers = Mapping[str, object]


class CohortClient:
    """A link's calls go to the web port, and a full invitation's to the gRPC port."""

    def __init__(self, address: CohortAddress | CohortPage) -> None:
        self.connection: Connection | WebConnection
        self.regulator: x509.Certificate
        if isinstance(address, CohortPage):
            self.connection = WebConnection(address)
            briefing = self.connection.briefing
            self.regulator, self.cohort_id = briefing.regulator, briefing.cohort.proposal.id
        else:
            self.connection = Connection(address.regulator, address.address)
            self.regulator, self.cohort_id = address.regulator, address.cohort

    @cached_property
    def cohort(self) -> Cohort:
        if isinstance(self.connection, WebConnection):
            return self.connection.briefing.cohort
        with self.connection.call(PublicServiceStub) as public:
            found = public.GetCohort(pb.GetCohortRequest(cohort=self.cohort_id))
        cohort = Cohort.from_json(found.cohort_json)
        cohort.verify(self.regulator)
        if cohort.proposal.id != self.cohort_id:
            raise VerificationError("The regulator sent other terms than the invitation names.")
        return cohort

    @cached_property
    def terms(self) -> Terms:
        return self.cohort.proposal.terms

    @cached_property
    def bits(self) -> int:
        return self.terms.answer_bits

    def check_fingerprints(self, regulator: str, modeler: str) -> None:
        """An empty one is not checked."""
        if regulator and regulator.lower() != identity.fingerprint(self.regulator):
            raise VerificationError("The invitation is from another regulator than you pinned.")
        if modeler and modeler.lower() != self.cohort.proposal.modeler:
            raise VerificationError("The cohort names another modeler than you pinned.")

    def mask(self, purposes: Iterable[Purpose] | None) -> int:
        """The purposes as bits. None agrees to all of the cohort's."""
        offered = self.terms.purposes
        chosen = offered if purposes is None else tuple(purposes)
        if not set(chosen) <= set(offered):
            raise InputError(f"Choose purposes from the cohort's: {', '.join(offered)}.")
        return purpose_mask(chosen)

    def encode(self, answers: Answers) -> int:
        """All of a person's answer bits, as one number."""
        encoded, named = 0, set()
        for name, answer in answers.items():
            attribute, codes = self._questions.get(cells.key(name), (None, {}))
            if attribute is None or attribute.name in named:
                known = cells.listed([attribute.name for attribute in self.terms.attributes])
                raise InputError(f"Answer each attribute at most once, and only these: {known}.")
            if (code := codes.get(cells.key(cells.text_of(answer)))) is None:
                raise InputError(
                    f"The answer for {attribute.name!r} is an unknown category. Choose from "
                    f"{cells.listed(list(attribute.categories), 20)}, or leave it blank."
                )
            encoded |= code
            named.add(attribute.name)
        return encoded

    def split(
        self, people: Sequence[Invitation | Link], answers: Sequence[int], mask: int
    ) -> pb.SubmitRequest:
        splitter = shares.Splitter(self.cohort_id, self.bits, self.cohort.share_key)
        request = pb.SubmitRequest(cohort=self.cohort_id, notice_version=self.terms.notice_version)
        for person, answer in zip(people, answers, strict=True):
            regulator_share, sealed_share = splitter.split(answer, mask, person.handle)
            request.submissions.add(
                ticket=ticket(person),
                purposes=mask,
                regulator_share=regulator_share,
                sealed_share=sealed_share,
            )
        return request

    def send(self, request: pb.SubmitRequest) -> None:
        with self.connection.call(PublicServiceStub) as public:
            public.Submit(request)

    def check_tokens(self, people: Sequence[Invitation | Link]) -> None:
        request = pb.CheckTicketsRequest(cohort=self.cohort_id, tickets=map(ticket, people))
        with self.connection.call(PublicServiceStub) as public:
            public.CheckTickets(request)

    @cached_property
    def _questions(self) -> dict[str, tuple[Attribute, dict[str, int]]]:
        """For each attribute's key: the attribute, and the answer bits of each category's key."""
        questions = {}
        for grouping in self.terms.groupings():
            (attribute,), (offset,) = grouping.attributes, grouping.offsets
            answers = answers_by_key(attribute.categories)
            codes = {key: answer << offset for key, answer in answers.items()}
            questions[cells.key(attribute.name)] = attribute, codes
        return questions


# People of one cohort share a connection and one fetch of the terms.
client_of = lru_cache(maxsize=16)(CohortClient)


def ticket(invitation: Invitation | Link) -> pb.Ticket:
    """What shows the regulator that a call is the invited person's."""
    return pb.Ticket(subject=invitation.handle, token=invitation.token)
