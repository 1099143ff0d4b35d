"""Making, proving and challenging decisions."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Self

from blindfair import cells
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.reasons import Reason
from blindfair.encoding import Column, readings, rows_as_text
from blindfair.encoding.columns import Numeric
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.delivery import ReceiptDelivery, check_subjects
from blindfair.people import disputes
from blindfair.people.disputes import ChallengeResult, Claim
from blindfair.receipt import Receipt
from blindfair.receipt.disputed import UnreadableReceipt
from blindfair.receipt.link import make_link
from blindfair.record import Record
from blindfair.table_source import TableSource
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import (
    ChallengeServiceStub,
    ModelerServiceStub,
    RegulatorServiceStub,
)

if TYPE_CHECKING:
    import polars as pl

    from blindfair.encoding.survey import SchemaExceptions


_BATCH_CELLS = 20_000
_BATCH_ROWS = 1000
_BATCH_BYTES = 1 << 19  # remarks can make the reply thirty times as long
_PROVED_ROWS = 200  # a proof takes milliseconds, and a call has a deadline


@dataclass(frozen=True, repr=False)
class Decision:
    subject: str
    favourable: bool
    receipt_json: str
    reasons: tuple[str, ...] = ()  # the features that counted most against the person
    # For each feature that was not read as it stands, or lies outside the certificate's schema.
    remarks: dict[str, str] = field(default_factory=dict)
    web_address: str | None = None  # the regulator's

    @cached_property
    def link(self) -> str | None:
        """The receipt as a link for the person's letter, as `Modeler.link` describes it."""
        url = self.web_address
        return make_link(url, json.loads(self.receipt_json)) if url else None

    @cached_property
    def receipt(self) -> Receipt:
        return Receipt.from_json(self.receipt_json)

    @property
    def reason_words(self) -> tuple[Reason, ...]:
        """The label, code and sentence of each reason. Empty if the model has no such words."""
        return self.receipt.reason_words if self.reasons else ()


class Decisions(list[Decision]):
    """One for each row. `survey` counts, by column, the values that drew a remark."""

    def __init__(self, survey: SchemaExceptions) -> None:
        self.survey = survey


class ChallengeState(Record):
    """How one certificate's challenges stand. A claim is a challenge without a receipt."""

    certificate: str
    decision: str
    ration: int  # of claims
    answered: int
    refused: int  # claims past the ration, since the last approval
    approved: int  # claims that may still be answered past the ration
    suspension: str | None  # why this party runs no challenge
    modeler: str | None = None  # its key, at the regulator

    @classmethod
    def of(cls, state: pb.ChallengeState) -> Self:
        fields = {name: getattr(state, name) for name in cls.model_fields}
        return cls(
            **fields | {"suspension": state.suspension or None, "modeler": state.modeler or None}
        )


class ChallengeKeeper(Operator):
    """The calls on challenges that the operators of both parties have."""

    def challenges(self, *, modeler: str = "") -> list[ChallengeState]:
        """List how challenges stand.

        Args:
            modeler: At the regulator, the key of the one modeler to list. By default it is all.

        Returns:
            For each certificate, its counts of claims, and any suspension.
        """
        with self.connection.call(ChallengeServiceStub) as service:
            listed = service.ListChallenges(pb.ListChallengesRequest(modeler=self._key(modeler)))
        return [ChallengeState.of(state) for state in listed.states]

    def resume_challenges(self, certificate: str) -> ChallengeState:
        """Lift this party's suspension. Read its reason first: the other party may have cheated.

        Args:
            certificate: The certificate's id.

        Returns:
            How that certificate's challenges stand now.
        """
        request = pb.ResumeChallengesRequest(certificate=certificate)
        with self.connection.call(ChallengeServiceStub) as service:
            return ChallengeState.of(service.ResumeChallenges(request).state)


class ModelerDecisions(ChallengeKeeper, ReceiptDelivery):
    def decide(
        self,
        subject: str,
        features: Mapping[str, object],
        *,
        decision: str = "",
        prove: bool = True,
    ) -> Decision:
        """Decide for one person with the certified model, and log the decision.

        Args:
            subject: The person's id.
            features: The person's values, by column.
            decision: The kind of decision, where there are several.
            prove: Whether to make the proof now. Otherwise the method `prove` adds it later.

        Returns:
            The decision, with its reasons and its receipt.
        """
        texts = cells.feature_texts(features)
        applicant = pb.Applicant(subject=cells.text_of(subject), features=texts)
        request = pb.DecideRequest(decision=decision, applicants=[applicant], defer_proof=not prove)
        if self._block.sent is None:  # a confirmation would double the time that this takes
            return self._decide(request)[0]
        request.idempotency_key = self._idempotency_key([decision, applicant.subject, texts])
        (made,) = self._decide(request)
        self._received(request.idempotency_key)
        return made

    def decide_all(
        self,
        table: TableSource,
        *,
        id: str,
        decision: str = "",
        prove: bool = True,
        progress: Callable[[float], None] = lambda done: None,
    ) -> Decisions:
        """One decision a row. Only the columns that the certified model reads are sent.

        Nothing is decided if a row is faulty, or if the model mostly cannot read a column.
        After any other error, the same call gives the receipts and logs nothing twice.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            decision: The kind of decision, where there are several.
            prove: Whether to make the proof now. Otherwise the method `prove` adds it later.
            progress: Called now and then with the fraction that is done.

        Returns:
            The decisions with their receipts, in the table's order.
        """
        import polars as pl  # noqa: PLC0415

        from blindfair import tables  # noqa: PLC0415
        from blindfair.encoding.survey import survey  # noqa: PLC0415

        frame = tables.read_table(table, id=id)
        subjects = tables.subject_ids(frame, id)
        check_subjects(subjects, id)
        with self.connection.call(ModelerServiceStub) as modeler:
            found = modeler.GetEncoding(pb.GetEncodingRequest(decision=decision))
        certificate = Certificate.from_json(found.certificate_json)
        encoding = certificate.encoding
        decisions = Decisions(survey(encoding.columns, certificate.table_schema, frame))
        most = _PROVED_ROWS if prove and certificate.model.proves_offline else _BATCH_ROWS
        read = [tables.texts(frame, column.name).fill_null("") for column in encoding.columns]
        for column, texts in zip(encoding.columns, read, strict=True):
            _check_spellings(column, certificate.table_schema, texts)
        longest = 1 + sum(int(texts.str.len_bytes().to_numpy().max(initial=0)) for texts in read)
        size = max(min(most, _BATCH_CELLS // (1 + len(read)), _BATCH_BYTES // longest), 1)
        key = self._idempotency_key(
            chain([certificate.digest, subjects], map(pl.Series.to_list, read))
        )

        def decide_from(start: int) -> list[Decision]:
            request = pb.DecideRequest(
                decision=decision, defer_proof=not prove, idempotency_key=key, first_row=start
            )
            rows = rows_as_text(frame[start : start + size], encoding)
            for subject, row in zip(subjects[start : start + size], rows, strict=True):
                request.applicants.add(subject=subject, features=row)
            return self._decide(request)

        # Two batches are under way, so that the daemon never waits. An error cancels the rest.
        pool = ThreadPoolExecutor(2)
        try:
            for batch in pool.map(decide_from, range(0, len(subjects), size)):
                decisions += batch
                progress(len(decisions) / len(subjects))
        finally:
            pool.shutdown(cancel_futures=True)
        self._received(key)
        return decisions

    def link(self, receipt: Receipt | OutsideReceipt) -> str | None:
        """Make the link for a person's letter. The regulator need not be reachable.

        Args:
            receipt: A certified model's receipt, or an outside system's.

        Returns:
            The link, or None if the regulator serves no page. If it has no `#`, the receipt is too
            long for a link, so attach its file: the link opens the page that takes it.
        """
        url = self.web_address()
        return make_link(url, receipt.written()) if url else None

    def web_address(self) -> str | None:
        """Find where the links of receipts lead.

        Returns:
            The regulator's web address as your daemon last heard it, or None if it serves no page.
        """
        with self.connection.call(ModelerServiceStub) as modeler:
            url: str = modeler.GetWebAddress(pb.GetWebAddressRequest()).url
        return url or None

    def prove(self, receipt: Receipt) -> Receipt:
        """Add the proof to a receipt that was made with `prove=False`.

        Args:
            receipt: The signed receipt.

        Returns:
            The same receipt with its proof.
        """
        with self.connection.call(ModelerServiceStub) as modeler:
            proved = modeler.Prove(pb.ProveRequest(receipt_json=receipt.to_json()))
        return receipt.from_json(proved.receipt_json)

    def approve_claims(self, certificate: str, count: int = 1) -> ChallengeState:
        """Answer more challenges that have no receipt. Each answer tells a bit about the model.

        Args:
            certificate: The certificate's id.
            count: How many more to answer.

        Returns:
            How that certificate's challenges stand now.
        """
        request = pb.ApproveClaimsRequest(certificate=certificate, count=count)
        with self.connection.call(ChallengeServiceStub) as service:
            return ChallengeState.of(service.ApproveClaims(request).state)

    def _decide(self, request: pb.DecideRequest) -> list[Decision]:
        with self.connection.call(ModelerServiceStub) as modeler:
            made = modeler.Decide(request)
        return [
            Decision(
                asked.subject,
                one.favourable,
                one.receipt_json,
                tuple(one.reasons),
                dict(one.remarks),
                web_address=made.web_address or None,
            )
            for asked, one in zip(request.applicants, made.decisions, strict=True)
        ]


class RegulatorChallenges(ChallengeKeeper):
    def challenge(
        self,
        evidence: Receipt | OutsideReceipt | UnreadableReceipt | Claim,
        subject: str = "",
        *,
        modeler: str = "",
    ) -> ChallengeResult:
        """Check a decision on behalf of a person who has no invitation.

        Args:
            evidence: A receipt, or a `Claim` if the person has none.
            subject: The person's id, which a claim needs.
            modeler: The key of the modeler that a claim is against, if several have a certificate
                for its kind of decision. A receipt is always its signer's.

        Returns:
            The result, whose `outcome` the regulator has signed.
        """
        request = pb.FileChallengeRequest(
            dispute=disputes.dispute(evidence, subject), modeler=modeler
        )
        with self.connection.call(RegulatorServiceStub) as regulator:
            return disputes.result_of(regulator.FileChallenge(request).answer, self.root)


def _check_spellings(column: Column, schema: Schema | None, texts: pl.Series) -> None:
    """The daemon checks each batch so, by when it has logged the earlier ones."""
    if isinstance(column, Numeric):
        return
    different = texts.unique(maintain_order=True).to_list()

    def fault(count: int) -> InputError | None:
        try:
            readings.check_rows([column], schema, [{column.name: one} for one in different[:count]])
        except InputError as error:
            return error
        return None

    if error := fault(len(different)):
        first = bisect_left(range(len(different)), True, key=lambda at: bool(fault(at + 1)))
        raise InputError(f"Row {(texts == different[first]).arg_true()[0] + 1}: {error}")
