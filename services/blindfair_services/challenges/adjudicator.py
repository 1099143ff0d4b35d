"""A person's challenge: have the modeler prove its model's decision, and sign the outcome."""

import json
import threading
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from blindfair import cells
from blindfair.documents.audit_finding import AuditFinding, summarise
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideOutcome, OutsideReceipt, OutsideResult
from blindfair.documents.unanswered import Unanswered
from blindfair.errors import BlindfairError, InputError, RefusedError
from blindfair.receipt import Receipt
from blindfair.receipt.case import concern
from blindfair.receipt.disputed import DisputedReceipt, UnreadableReceipt, postdated, read_disputed
from blindfair.receipt.outcome import Flaw, Outcome, proved_by
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc, public_pb2
from blindfair.v1.cases_pb2 import Case
from blindfair_services.challenges.audit_checker import AuditChecker
from blindfair_services.challenges.case_service import CaseKeeper
from blindfair_services.challenges.cases import Person
from blindfair_services.challenges.disputes import Disputes
from blindfair_services.challenges.interactive import Answer, DecisionVerifier, cause_of
from blindfair_services.challenges.repeats import Repeats
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime.access import DAEMON, PUBLIC, Caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity

ANSWER_SECONDS = 20
_RETRY_ROUND_SECONDS = 2


class ClaimInvitation(NamedTuple):
    """The invitation with which a person made a claim."""

    cohort: bytes
    handle: bytes


class Judgement(NamedTuple):
    outcome: Outcome | OutsideOutcome
    bytes: int = 0  # between the two parties


class ParsedDispute(NamedTuple):
    """A dispute that has been read. A receipt's signature has been checked."""

    statement: Receipt | OutsideReceipt
    certificate: Certificate | None  # None for an outside system, or if there is no such one
    recalled: bool  # whether, as it was read, we had back all that a restore may have lost
    past_ration: bool = False  # a claim that the modeler need not answer


@dataclass
class Challenges:
    identity: Identity
    cohorts: Cohorts
    disputes: Disputes
    modeler: Connection
    verifier: DecisionVerifier
    audits: AuditChecker
    cases: CaseKeeper
    log: Log
    time_to_answer: timedelta
    recalled: threading.Event  # set once the modeler has handed back what we once signed
    lost_cohorts: set[str]  # the ids of those among it that a restore has lost
    repeats: Repeats = field(default_factory=Repeats)

    def settle(
        self, dispute: public_pb2.Dispute, actor: Caller, invited: ClaimInvitation | None = None
    ) -> public_pb2.ChallengeResponse:
        """Judge a challenge, and keep it as a case if anything is amiss or unanswered."""
        filed = Case(dispute=dispute, by_operator=actor.role != PUBLIC)
        filed.opened.FromDatetime(now())
        disputed = self._read(dispute)
        if isinstance(disputed, UnreadableReceipt):
            return self._settle_unreadable(disputed, filed, actor)
        statement, certificate = disputed.statement, disputed.certificate
        related = [cohort.id for cohort in self._cohorts_of(disputed)]
        person = Person(statement.subject, related)
        if invited:
            person = Person(statement.subject, [invited.cohort], invited.handle)
        covered = True
        if statement.signature:
            about = statement.signed_bytes()
            earlier = self.cases.find(about)
        else:
            assert certificate and isinstance(statement, Receipt)
            if not certificate.in_force(statement.date):  # on the challenger's word, so no case
                return self._respond(self._judge(disputed, filed, actor), actor)
            # By handle, so that a person who has both a link and their id has one ration.
            claimant = invited.handle.hex() if invited else statement.subject
            about = _identify_claim(statement, claimant)
            _pin_claim(filed.dispute.claim, statement, claimant)
            earlier = self.cases.find(about)
            covered = bool(earlier) or self.disputes.covers(
                certificate, statement, claimant, by_operator=filed.by_operator
            )
        if earlier:
            filed.opened.CopyFrom(earlier.opened)
            filed.outcome_json = earlier.outcome_json
        with self.repeats.limited(about) if statement.signature else nullcontext():
            judged = self._judge(disputed._replace(past_ration=not covered), filed, actor)
        if _awaits_answer(judged.outcome) and self.modeler.refusal:  # it was not asked, so no blame
            raise RefusedError(f"This needs the modeler's answer. {self.modeler.refusal}")
        if judged.outcome.unanswered and not covered:  # the modeler owes no answer, so no blame
            raise RefusedError(
                "This certificate's challenges without a receipt are used up. Ask the modeler for "
                "the decision's receipt, or ask its operator to approve another challenge and then "
                "try again."
            )
        if earlier:
            self.cases.revise(earlier, judged.outcome, actor)
        else:
            self.cases.open(about, person, filed, judged.outcome, actor)
        return self._respond(judged, actor)

    def retry(self) -> float:
        """Ask again about one unanswered case. Returns the seconds to wait before the next."""
        case = None if self.modeler.refusal else self.cases.take_due()
        if case is None:
            return _RETRY_ROUND_SECONDS
        dispute, certificate_id = deepcopy(case.dispute), ""
        if dispute.HasField("claim"):
            earlier = Outcome.from_json(case.outcome_json)
            dispute.claim.subject, certificate_id = earlier.subject or "", earlier.certificate or ""
        disputed = self._read(dispute, certificate_id)
        assert isinstance(disputed, ParsedDispute)  # an unreadable receipt waits for no answer
        self.cases.revise(case, self._judge(disputed, case, DAEMON).outcome, DAEMON)
        return 0

    def _settle_unreadable(
        self, receipt: UnreadableReceipt, filed: Case, actor: Caller
    ) -> public_pb2.ChallengeResponse:
        outcome = Outcome.of_unreadable(self.identity.signer, receipt.digest)
        self.cases.open(receipt.signed_bytes(), Person(receipt.subject, []), filed, outcome, actor)
        return self._respond(Judgement(outcome), actor)

    def _read(
        self, dispute: public_pb2.Dispute, certificate_id: str = ""
    ) -> ParsedDispute | UnreadableReceipt:
        recalled, modeler = self.recalled.is_set(), self.identity.roots["modeler"]
        if not dispute.HasField("receipt_json"):
            claimed, claim = self.disputes.read(dispute, certificate_id)
            return ParsedDispute(claim, claimed, recalled)
        receipt = read_disputed(dispute.receipt_json)
        if not isinstance(receipt, DisputedReceipt):
            receipt.verify(modeler)
            if isinstance(receipt, UnreadableReceipt):
                return receipt
            return ParsedDispute(receipt, None, recalled)
        try:
            certificate = self.disputes.certificates.get(receipt.certificate)
        except InputError:
            certificate = None
        receipt.verify(certificate.modeler_root if certificate else modeler)
        return ParsedDispute(receipt, certificate, recalled)

    def _cohorts_of(self, disputed: ParsedDispute) -> list[StoredCohort]:
        """The cohorts whose audits may count the decision."""
        statement = disputed.statement
        if isinstance(statement, OutsideReceipt):
            named = (statement.cohort, statement.cohort_id)
            return [one for one in self.cohorts if (one.terms.name, one.id.hex()) == named]
        kind = cells.key(disputed.certificate.decision if disputed.certificate else statement.kind)
        return [one for one in self.cohorts if kind in map(cells.key, one.terms.decisions)]

    def _judge(self, disputed: ParsedDispute, case: Case, actor: Caller) -> Judgement:
        """`case` holds the outcome of any earlier try."""
        statement, certificate, recalled, past_ration = disputed
        if isinstance(statement, OutsideReceipt):
            return Judgement(self._judge_outside(disputed, statement, case, actor))
        earlier = Outcome.from_json(case.outcome_json) if case.outcome_json else None
        signer, flaw = self.identity.signer, None
        if isinstance(statement, DisputedReceipt) and (certificate or recalled):
            flaw = statement.flaw(certificate, _received(case))
        if flaw:
            return Judgement(Outcome.issue(signer, certificate, statement, Flaw(flaw)))
        # A restore may have lost the certificate, or its activation.
        if certificate is None or (certificate.on_hold and not recalled):
            answer = Answer(cause="unreachable")
        elif not certificate.in_force(statement.date):
            answer = None
        elif earlier and earlier.proved:
            answer = Answer(earlier.proved)
        else:
            answer = self._ask(certificate, statement, case, past_ration)
        audits: tuple[AuditFinding, ...] = ()
        if certificate and statement.signature:
            audits = self.audits.findings(
                statement,
                self._cohorts_of(disputed),
                earlier.audits if earlier else (),
                actor,
                reachable=answer is None or answer.cause != "unreachable",
            )
        if answer is None:
            return Judgement(Outcome.issue(signer, certificate, statement, None, audits))
        given = answer.proved or Unanswered.after(
            answer.cause, earlier.unanswered if earlier else None, self.time_to_answer
        )
        return Judgement(Outcome.issue(signer, certificate, statement, given, audits), answer.bytes)

    def _judge_outside(
        self, disputed: ParsedDispute, receipt: OutsideReceipt, case: Case, actor: Caller
    ) -> OutsideOutcome:
        earlier = OutsideOutcome.from_json(case.outcome_json) if case.outcome_json else None
        cohorts, unanswered = self._cohorts_of(disputed), None
        audits: tuple[AuditFinding, ...] = ()
        result: OutsideResult = "not-counted"
        if flaw := postdated(receipt, _received(case)):
            found = f"{flaw} So the audits of its true period cannot count it."
        elif any("audit" in cohort.terms.purposes for cohort in cohorts):
            audits = self.audits.findings(
                receipt, cohorts, earlier.audits if earlier else (), actor
            )
            result, found = _result_of(audits), summarise(audits)
        elif cohorts:
            found = "It names a cohort that is not for audits, so no audit counts it."
        elif receipt.cohort_id in self.lost_cohorts:
            result = "cannot-check"
            found = "The regulator has lost its record of that cohort, so it cannot be checked."
        elif disputed.recalled:
            found = "It names a cohort of which the regulator has no record."
        else:
            before = earlier.unanswered if earlier else None
            unanswered = Unanswered.after("unreachable", before, self.time_to_answer)
            state, why = unanswered.judge()
            result = "pending" if state == "pending" else "not-counted"
            found = f"The regulator has to ask the modeler about the cohort that it names. {why}"
        return OutsideOutcome(
            result=result,
            summary=f"The modeler signed this {receipt.decision} decision. {found}",
            receipt=receipt,
            audits=audits,
            unanswered=unanswered,
            issued=now(),
        ).sign(self.identity.signer)

    def _ask(
        self, certificate: Certificate, statement: Receipt, case: Case, past_ration: bool
    ) -> Answer:
        request = peer_pb2.AnswerChallengeRequest(
            certificate=certificate.id,
            dispute=case.dispute,
            by_operator=case.by_operator,
            past_ration=past_ration,
        )
        if not certificate.model.proves_offline:
            return self.verifier.verify(certificate, statement.features, request)
        if proved := proved_by(statement, certificate, statement):
            return Answer(proved)
        try:
            with self.modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
                response = modeler.AnswerChallenge(request, timeout=ANSWER_SECONDS)
            receipt = Receipt.from_json(response.receipt_json)
        except BlindfairError as error:
            return Answer(cause=cause_of(error))
        traffic = request.ByteSize() + response.ByteSize()
        return Answer(proved_by(receipt, certificate, statement), "invalid", traffic)

    def _respond(self, judged: Judgement, actor: Caller) -> public_pb2.ChallengeResponse:
        outcome = judged.outcome
        if isinstance(outcome, Outcome):
            certificate = outcome.certificate or "unknown"
            self.log.count(actor, "challenge", 1, certificate=certificate, result=outcome.result)
        return public_pb2.ChallengeResponse(outcome_json=outcome.to_json(), bytes=judged.bytes)


def _awaits_answer(outcome: Outcome | OutsideOutcome) -> bool:
    """True unless it has proof of a mismatch already, or needs nothing from the modeler."""
    return concern(outcome) in ("pending", "no-answer")


def _result_of(audits: tuple[AuditFinding, ...]) -> OutsideResult:
    results = {finding.result for finding in audits}
    if any(finding.faulty for finding in audits):
        return "not-counted"
    if "pending" in results:
        return "pending"
    if "counted" in results:
        return "counted"
    return "cannot-check" if results & {"erased", "not-on-record"} else "not-audited"


def _identify_claim(claim: Receipt, claimant: str) -> bytes:
    """What makes two claims the same. The date is left out, as it defaults to the present."""
    said = [claim.certificate, claimant, claim.features, claim.decision]
    return json.dumps(said, sort_keys=True).encode()


def _pin_claim(claim: public_pb2.Claim, statement: Receipt, claimant: str) -> None:
    """Keep and pass on only what the model reads, with the date that later tries must use.

    The modeler must count it for the same claimant, or its ration would end before ours.
    """
    claim.subject = claimant
    claim.features.clear()
    claim.features.update(statement.features)
    claim.decided.FromDatetime(statement.date)


def _received(case: Case) -> datetime:
    return case.opened.ToDatetime(UTC)
