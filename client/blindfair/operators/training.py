"""Training a model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from blindfair import errors
from blindfair.documents.frontier import FamilyName, Frontier
from blindfair.documents.requirements import InUse, Requirements
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.job import Job, Progress
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb

if TYPE_CHECKING:
    from blindfair.model import Model

    ModelInUse = Model | os.PathLike[str] | str


Method = Literal["targeted", "lagrangian", "projected", "barrier"]


class Training(Job, kind="train"):
    @property
    def has_model(self) -> bool:
        """Whether this party got the model. The regulator never does."""
        return bool(self._result.model_json)

    @cached_property
    def model(self) -> Model:
        from blindfair.model import Model  # noqa: PLC0415

        if not self.has_model:
            raise errors.RefusedError("Only the modeler gets the model.")
        return Model.from_json(self._result.model_json)

    @cached_property
    def frontier(self) -> Frontier | None:
        """The record of the search, or None if the training was not targeted."""
        document = self._result.frontier_json
        return Frontier.from_json(document) if document else None


class ModelerTraining(Operator):
    def train(
        self,
        cohort: str,
        *,
        rule: float | None = None,
        equal_opportunity: float | None = None,
        equalised_odds: float | None = None,
        family: FamilyName | None = None,
        approval_rate: float | None = None,
        monotone: Mapping[str, Literal["increasing", "decreasing"]] | None = None,
        keep: str | Iterable[str] = (),
        against: ModelInUse | Iterable[ModelInUse] | Mapping[str, Model] = (),
        validation: str | None = None,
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
        """Train a model: by default, the most accurate scorecard that meets the cohort's rules.

        Args:
            cohort: The cohort's name.
            rule: The least ratio of acceptance rates, in percent. By default it is the cohort's.
            equal_opportunity: The same for true-positive rates.
            equalised_odds: The same for both true-positive and false-positive rates.
            family: "scorecard", "trees" or "linear".
            approval_rate: The proportion of people to accept, such as 0.7.
            monotone: By column, the only way in which the score may move as the number grows.
            keep: Proxy features to use anyway. Others, which nearly give an attribute away, are
                withheld.
            against: Models in use, to add to the frontier. Each is a model, its file, or a column
                of decisions in the training table: "approved", or "outcome=Hired" to name the
                favourable value.
            validation: The name under which `load_training` stored a table of other people, to
                which no model was fitted. Every model's accuracy is then measured on it. Without
                it, a model in use gets no accuracy, AUC or bad rate.
            method: "targeted", or one of the paper's optimisers, which give a linear model.
            constraint: For the paper's methods, the bound on the covariance.
            steps: For the paper's methods, the number of gradient steps.
            batch: For the paper's methods, the rows in each step.
            exact: For the paper's methods, whether to add no noise. The cohort must allow it.
            budget: The fraction of each person's privacy budget to spend, by default a fifth.
            table: The name under which `load_training` stored the training table.
            job: An id of your choice. Repeating it returns the earlier job and spends nothing.
            wait: Whether to wait for the job to end.
            progress: Called with the job at each update, while the call waits.

        Returns:
            The job, whose results are its `model` and its `frontier`.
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
        if not isinstance(validation, str | None):
            raise InputError(
                "Give the validation table's name. Store the table first, with "
                'load_training(..., name="validation").'
            )
        requirements = Requirements(
            family=family,
            keep=[keep] if isinstance(keep, str) else keep,
            monotone=monotone or {},
            approval_rate=approval_rate,
            equal_opportunity=equal_opportunity,
            equalised_odds=equalised_odds,
            against=_in_use(against),
            validation=validation,
        )
        request = pb.StartJobRequest(
            job=job,
            spec=job_pb2.JobSpec(cohort=cohort, train=spec),
            wishes_json=requirements.to_json(),
        )
        return self._run(Training, request, wait, progress)


def _in_use(against: ModelInUse | Iterable[ModelInUse] | Mapping[str, Model]) -> list[InUse]:
    from blindfair.model import Model  # noqa: PLC0415

    if isinstance(against, Mapping):
        if not all(isinstance(model, Model) for model in against.values()):
            raise InputError("Give a Model for each name in `against`, or give a list.")
        return [InUse(name=name, model_json=model.to_json()) for name, model in against.items()]
    found = []
    single = isinstance(against, Model | str | os.PathLike) or not isinstance(against, Iterable)
    listed: Any = [against] if single else against
    for number, one in enumerate(listed, 1):
        if isinstance(one, Model):
            found.append(InUse(name=f"model {number}", model_json=one.to_json()))
        elif isinstance(one, str) and not one.endswith(".json") and not Path(one).is_file():
            found.append(InUse(name=one))
        elif isinstance(one, str | os.PathLike):
            found.append(InUse(name=Path(one).name, model_json=Model.load(one).to_json()))
        else:
            raise InputError(
                "A model in use is a Model, its file, or the name of a column of decisions. "
                "Import any other model first."
            )
    return found
