"""What each call of the API does. A handler's docstring is its description in OpenAPI."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from blindfair import cells
from blindfair.crypto.identity import Scope
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError, RefusedError
from blindfair.receipt import Receipt
from blindfair_services.api import features, messages, problems
from blindfair_services.api.batching import Batcher
from blindfair_services.api.problems import ProblemError
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.cohorts.hand_off import HandOffs
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions.decider import Applicant, OutsideDecision
from blindfair_services.decisions.single_decisions import (
    CertifiedModel,
    KeyReusedError,
    OutsideSystem,
    Request,
    SingleDecisions,
)
from blindfair_services.decisions.web_address import WebAddress
from blindfair_services.runtime.access import Caller


@dataclass(frozen=True)
class Call:
    caller: Caller
    idempotency_key: str | None


class Handlers:
    def __init__(
        self,
        decisions: SingleDecisions,
        models: CertifiedModels,
        cohorts: Cohorts,
        hand_offs: HandOffs,
        web_address: WebAddress,
    ) -> None:
        self._keys, self._batcher = decisions.keys, Batcher(decisions.answer)
        self._models, self._cohorts = models, cohorts
        self._hand_offs, self._receipt_link = hand_offs, web_address.link

    async def decide(self, asked: messages.DecisionRequest, call: Call) -> messages.Decision:
        """Decide for one person with the certified model.

        The decision is logged on the disk before the reply. Its proof is made if someone
        challenges it.
        """
        applicant = Applicant(asked.subject, dict(sorted(asked.features.items())))
        try:
            receipt = await self._receipt(CertifiedModel(asked.kind or ""), applicant, call)
        except (InputError, RefusedError):
            certificate = await asyncio.to_thread(self._certificate, asked.kind)
            if faults := await asyncio.to_thread(
                list, features.faults(certificate, asked.features)
            ):
                raise ProblemError.invalid(faults) from None
            raise
        assert isinstance(receipt, Receipt)
        return messages.Decision(
            favourable=receipt.favourable,
            reasons=_reasons(receipt),
            remarks=receipt.remarks,
            receipt=receipt.written(),
            link=self._receipt_link(receipt),
        )

    async def sign(
        self, asked: messages.OutsideDecisionRequest, call: Call
    ) -> messages.OutsideDecision:
        """Sign and log a decision that another system made.

        The regulator can then audit that system. The receipt says what the person was told, and
        proves nothing about how it was decided.
        """
        try:
            self._cohorts.named(asked.cohort)
        except InputError as error:
            raise ProblemError.at("cohort", error) from None
        system = OutsideSystem(asked.cohort, cells.spelling(asked.system))
        decision = OutsideDecision(asked.subject, asked.favourable, asked.job_category or "")
        try:
            receipt = await self._receipt(system, decision, call)
        except InputError as error:
            raise ProblemError.at("job_category", error) from None
        except RefusedError as error:
            raise ProblemError.at("cohort", error) from None
        return messages.OutsideDecision(receipt=receipt.written(), link=self._receipt_link(receipt))

    async def hand_off(self, asked: messages.HandOffRequest, call: Call) -> messages.HandOff:
        """Make a link that takes an applicant to the regulator's questions.

        The regulator's page then sends them back to the address in the cohort's terms. Nothing is
        stored, so make a new link whenever you need one.
        """
        try:
            link = self._hand_offs.link(asked.cohort or "", asked.subject)
        except (InputError, RefusedError) as error:
            field = "cohort" if asked.subject.isprintable() else "subject"
            raise ProblemError.at(field, error) from None
        return messages.HandOff(link=str(link), expires=link.expires)

    async def describe(self, asked: messages.ModelRequest, call: Call) -> messages.LiveModel:
        """Describe the features that the live model reads."""
        return features.describe(await asyncio.to_thread(self._certificate, asked.kind))

    async def _receipt(
        self,
        source: CertifiedModel | OutsideSystem,
        person: Applicant | OutsideDecision,
        call: Call,
    ) -> Receipt | OutsideReceipt:
        key = call.idempotency_key
        keyed = self._keys.digests(key, [source, person]) if key else None
        answer = await self._batcher.submit(source, Request(call.caller, source, person, keyed))
        if isinstance(answer, KeyReusedError):
            raise ProblemError(problems.KEY_REUSED, str(answer))
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _certificate(self, kind: str | None) -> Certificate:
        try:
            return self._models.latest(kind or "")
        except (InputError, RefusedError) as error:
            raise ProblemError.at("kind", error) from None


def _reasons(receipt: Receipt) -> list[messages.Reason]:
    return [
        messages.Reason(feature=one.feature, label=one.label, code=one.code, sentence=one.sentence)
        for one in receipt.reason_words
    ] or [
        messages.Reason(feature=name, label=None, code=None, sentence=None)
        for name in receipt.reasons
    ]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Callable[[Handlers, Any, Call], Awaitable[object]]
    request: type[messages.Request]  # the body of a POST, or the query of a GET
    reply: type
    scopes: tuple[Scope, ...] = ("decide",)  # besides the full one
    takes_key: bool = False


OPERATIONS = (
    Operation(
        "POST",
        "/v1/decisions",
        Handlers.decide,
        messages.DecisionRequest,
        messages.Decision,
        takes_key=True,
    ),
    Operation(
        "POST",
        "/v1/outside-decisions",
        Handlers.sign,
        messages.OutsideDecisionRequest,
        messages.OutsideDecision,
        takes_key=True,
    ),
    Operation(
        "POST", "/v1/hand-offs", Handlers.hand_off, messages.HandOffRequest, messages.HandOff
    ),
    Operation(
        "GET",
        "/v1/model",
        Handlers.describe,
        messages.ModelRequest,
        messages.LiveModel,
        scopes=("decide", "read"),
    ),
)
