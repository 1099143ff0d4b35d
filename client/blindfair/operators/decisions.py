"""Making, proving and challenging decisions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from blindfair import cells
from blindfair.operators.common import Operator, Table
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import ModelerServiceStub, RegulatorServiceStub

if TYPE_CHECKING:
    from blindfair.people.disputes import Claim, Ruling
    from blindfair.receipt import Receipt


_BATCH_CELLS = 10_000
_BATCH_ROWS = 500


@dataclass(frozen=True, repr=False)
class Decision:
    subject: str
    favourable: bool
    receipt_json: str

    @cached_property
    def receipt(self) -> "Receipt":
        from blindfair.receipt import Receipt

        return Receipt.from_json(self.receipt_json)


class ModelerDecisions(Operator):
    def decide(
        self,
        subject: str,
        features: Mapping[str, object],
        *,
        decision: str = "",
        prove: bool = True,
    ) -> Decision:
        """Decide with the certified model. Without `prove`, the proof is made on demand."""
        texts = {name: cells.text_of(value) for name, value in features.items()}
        applicant = pb.Applicant(subject=cells.text_of(subject), features=texts)
        return self._decide([applicant], decision, prove)[0]

    def decide_all(
        self,
        table: Table,
        *,
        id: str,
        decision: str = "",
        prove: bool = True,
        progress: Callable[[float], None] = lambda done: None,
    ) -> list[Decision]:
        """One decision a row. Only the columns that the certified model reads are sent."""
        from blindfair import tables
        from blindfair.encoding import Encoding, rows_as_text

        frame = tables.read_table(table)
        subjects = tables.subject_ids(frame, id)
        with self.connection.call(ModelerServiceStub) as modeler:
            found = modeler.GetEncoding(pb.GetEncodingRequest(decision=decision))
        encoding = Encoding.from_json(found.encoding_json)
        encoding.levels(frame)  # so that a faulty cell is named before any decision is made
        size = max(min(_BATCH_ROWS, _BATCH_CELLS // (1 + len(encoding.columns))), 1)
        decisions: list[Decision] = []
        for start in range(0, len(subjects), size):
            rows = rows_as_text(frame[start : start + size], encoding)
            applicants = [
                pb.Applicant(subject=subject, features=row)
                for subject, row in zip(subjects[start : start + size], rows, strict=True)
            ]
            decisions += self._decide(applicants, decision, prove)
            progress(len(decisions) / len(subjects))
        return decisions

    def prove(self, receipt: "Receipt") -> "Receipt":
        """The same receipt with its proof."""
        with self.connection.call(ModelerServiceStub) as modeler:
            proved = modeler.Prove(pb.ProveRequest(receipt_json=receipt.to_json()))
        return receipt.from_json(proved.receipt_json)

    def _decide(self, applicants: list[pb.Applicant], decision: str, prove: bool) -> list[Decision]:
        request = pb.DecideRequest(decision=decision, applicants=applicants, defer_proof=not prove)
        with self.connection.call(ModelerServiceStub) as modeler:
            made = modeler.Decide(request).decisions
        return [
            Decision(applicant.subject, one.favourable, one.receipt_json)
            for applicant, one in zip(applicants, made, strict=True)
        ]


class RegulatorChallenges(Operator):
    def challenge(self, evidence: "Receipt | Claim", subject: str = "") -> "Ruling":
        """On behalf of a person who has no invitation. A claim needs their `subject` id."""
        from blindfair.people import disputes

        request = pb.FileChallengeRequest(dispute=disputes.dispute(evidence, subject))
        with self.connection.call(RegulatorServiceStub) as regulator:
            return disputes.ruling(regulator.FileChallenge(request).answer, self.root)
