"""Training a model."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from blindfair import errors
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.job import Job, Progress
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb

if TYPE_CHECKING:
    from blindfair.documents.frontier import Frontier
    from blindfair.model import Model

Method = Literal["targeted", "lagrangian", "projected", "barrier"]


class Training(Job, kind="train"):
    @property
    def has_model(self) -> bool:
        """False at the regulator."""
        return bool(self._result.model_json)

    @cached_property
    def model(self) -> "Model":
        from blindfair.model import Model

        if not self.has_model:
            raise errors.RefusedError("Only the modeler gets the model.")
        return Model.from_json(self._result.model_json)

    @cached_property
    def frontier(self) -> "Frontier | None":
        """Only targeted training has one."""
        from blindfair.documents.frontier import Frontier

        document = self._result.frontier_json
        return Frontier.from_json(document) if document else None


class ModelerTraining(Operator):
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
