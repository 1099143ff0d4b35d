"""The modeler's operator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from blindfair import cells
from blindfair.errors import InputError
from blindfair.operators.common import Operator, Table
from blindfair.operators.job import Certification, Progress, Training
from blindfair.operators.views import CohortStatus, Loaded
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import ModelerServiceStub

if TYPE_CHECKING:
    from blindfair.model import Model
    from blindfair.receipt import Receipt

Method = Literal["targeted", "lagrangian", "projected", "barrier"]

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


class Modeler(Operator):
    _PARTY = "modeler"

    def accept(self, cohort: str) -> CohortStatus:
        """Countersign a proposed cohort. Read its terms first, with `cohort`."""
        with self.connection.call(ModelerServiceStub) as modeler:
            modeler.AcceptCohort(pb.AcceptCohortRequest(name=cohort))
        return self.cohort(cohort)

    def load_training(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        label: str,
        positive: object,
        ignore: Sequence[str] = (),
        name: str = "training",
    ) -> Loaded:
        """`positive` is the label that is favourable to the person. Other columns are features."""
        from blindfair import tables

        upload = self._upload(cohort, table, id)
        upload.labels = tables.labels(upload.table, label, positive)
        upload.take_features(ignore, label)
        return upload.send(self.connection, pb.TABLE_KIND_TRAINING, name)

    def load_decisions(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        decision: str | None = None,
        selected: object = None,
        score: str | None = None,
        outcome: str | None = None,
        positive: object = None,
        name: str = "decisions",
    ) -> Loaded:
        """For an audit: any system's `decision` or `score` column, and perhaps true outcomes.

        Unless a column reads 1/0, true/false or yes/no, name its `selected` or `positive` value.
        """
        from blindfair import tables

        upload = self._upload(cohort, table, id)
        if decision and not score:
            upload.values = upload.flags(decision, selected).astype(float)
        elif score and not decision:
            upload.values = tables.numbers(upload.table, score)
        else:
            raise InputError("Name either a column of decisions or a column of scores.")
        if outcome:
            upload.labels = upload.flags(outcome, positive)
        kind = pb.TABLE_KIND_SCORES if score else pb.TABLE_KIND_DECISIONS
        return upload.send(self.connection, kind, name)

    def train(
        self,
        cohort: str,
        *,
        rule: float | None = None,
        method: Method = "targeted",
        constraint: float | None = None,
        steps: int | None = None,
        batch: int | None = None,
        exact: bool = False,
        budget: float | None = None,
        table: str = "training",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Training:
        """By default, the most accurate model that meets the cohort's rule.

        The other methods are the paper's, and take `constraint`. `budget` is the share of the
        cohort's privacy budget to spend, by default a fifth. A request that repeats a `job` id
        returns that job and spends nothing.
        """
        try:
            spec = job_pb2.TrainSpec(
                table=table,
                method=method,
                rule=rule,
                constraint=constraint,
                steps=steps,
                batch=batch,
                exact=exact,
                budget=budget,
            )
        except (TypeError, ValueError):
            raise InputError("Give numbers, and for steps and batch whole ones above 0.") from None
        request = pb.StartJobRequest(job=job, spec=job_pb2.JobSpec(cohort=cohort, train=spec))
        return self._run(Training, request, wait, progress)

    def certify(
        self,
        cohort: str,
        model: "Model",
        *,
        decision: str = "",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Certification:
        """Use one of the cohort's attempts. A pass supersedes the certificate in force."""
        from blindfair.model import Model

        if not isinstance(model, Model):
            raise InputError("Certify a blindfair Model. See Model.load and Model.from_sklearn.")
        spec = job_pb2.JobSpec(cohort=cohort, certify=job_pb2.CertifySpec(decision=decision))
        request = pb.StartJobRequest(job=job, spec=spec, model_json=model.model_dump_json())
        return self._run(Certification, request, wait, progress)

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
