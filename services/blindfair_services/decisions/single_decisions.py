"""Requests for one decision each, answered together so that they share one wait for the disk.

A faulty request fails alone, and one that repeats its idempotency key gets its first receipt again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError, RefusedError
from blindfair.receipt import Receipt
from blindfair_services.certification.certificates import Certificates
from blindfair_services.decisions.decider import Applicant, Decider, OutsideDecision
from blindfair_services.decisions.idempotency_keys import IdempotencyKeys, KeyedRequest, KeyUse
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import Caller

Answer = Receipt | OutsideReceipt | Exception


class KeyReusedError(RefusedError):
    def __init__(self) -> None:
        super().__init__(
            "This Idempotency-Key was used for a different request, so nothing was decided. "
            "Give each application a key of its own, such as a random UUID."
        )


class CertifiedModel(NamedTuple):
    kind: str  # of decision; may be empty if only one has been certified


class OutsideSystem(NamedTuple):
    cohort: str
    name: str


class Request(NamedTuple):
    actor: Caller
    source: CertifiedModel | OutsideSystem
    person: Applicant | OutsideDecision  # as the source takes it
    key: KeyedRequest | None


@dataclass
class SingleDecisions:
    decider: Decider
    certificates: Certificates
    keys: IdempotencyKeys

    def answer(self, requests: Sequence[Request]) -> list[Answer]:
        """A logged receipt or an error for each. One thread at a time may ask for a source."""
        answers: dict[int, Answer] = {}
        # Requests that share a key take turns, so that the later ones find what the first stored.
        while waiting := [place for place in range(len(requests)) if place not in answers]:
            keys = [key.key for place in waiting if (key := requests[place].key)]
            try:
                used = self.keys.find(keys)
            except Exception as error:
                return [answers.get(place, error) for place in range(len(requests))]
            taken = set()
            alike = defaultdict(list)
            for place in waiting:
                actor, source, _, key = request = requests[place]
                if key and key.key in used:
                    answers[place] = self._repeat(request, used[key.key])
                elif not key or key.key not in taken:
                    taken.add(key and key.key)
                    alike[actor, source].append(place)
            for places in alike.values():
                made = self._each_new([requests[place] for place in places])
                answers.update(zip(places, made, strict=True))
        return [answers[place] for place in range(len(requests))]

    def _each_new(self, alike: Sequence[Request]) -> Sequence[Answer]:
        try:
            return self._all_new(alike)
        except Exception as error:
            if len(alike) == 1 or not isinstance(error, InputError | KeyReusedError):
                return [error] * len(alike)
        half = len(alike) // 2  # nothing was logged, so look for the faulty ones
        return [*self._each_new(alike[:half]), *self._each_new(alike[half:])]

    def _all_new(self, alike: Sequence[Request]) -> Sequence[Answer]:
        actor, source = alike[0].actor, alike[0].source
        people: list[Any] = [request.person for request in alike]

        def store_keys(db: sa.Connection, date: int, certificate: str) -> None:
            keyed = [request.key for request in alike if request.key]
            uses = {key: KeyUse(request, date, certificate) for key, request in keyed}
            try:
                self.keys.add(db, uses)
            except sa.exc.IntegrityError:  # a request for another source has just taken one
                raise KeyReusedError from None

        if isinstance(source, OutsideSystem):
            return self.decider.sign(*source, people, actor=actor, with_log=store_keys)
        return self.decider.decide(
            source.kind, people, actor=actor, prove=False, with_log=store_keys
        )

    def _repeat(self, request: Request, first: KeyUse) -> Answer:
        _, source, person, key = request
        if not key or key.request != first.request:
            return KeyReusedError()
        date = clock.moment(first.date)
        try:
            if isinstance(person, Applicant):
                certificate = self.certificates.get(first.certificate)
                return self.decider.decide_again(certificate, person, date)
            assert isinstance(source, OutsideSystem)
            return self.decider.sign_again(*source, person, date)
        except Exception as error:
            return error
