"""The integer model, of any family, that is certified and that decides. It is a secret."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from blindfair import files
from blindfair.documents.reasons import ReasonTable
from blindfair.documents.signing import Document
from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.families.base import Family, Link
from blindfair.families.linear.model import Linear
from blindfair.families.networks.architecture import HiddenLayers
from blindfair.families.opened import family_of
from blindfair.families.registry import architecture_of
from blindfair.families.trees.architecture import Forest
from blindfair.table_source import TableSource

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Model(Document):
    """A model of any family.

    It is also a fitted classifier in scikit-learn's style, whose class 1 is the favourable one.
    """

    format: Literal["blindfair.model"] = "blindfair.model"
    version: Literal[1, 2, 3] = 3
    encoding: Encoding
    trees: Forest | None = Field(default=None, repr=False)
    network: HiddenLayers | None = Field(default=None, repr=False)
    tests: tuple[int, ...] = Field(default=(), repr=False, description="at the trees' splits")
    weights: tuple[int, ...] = Field(repr=False)
    scale: float = Field(default=1, gt=0, repr=False, description="raw output per unit of score")
    cutoff: float = Field(default=0, repr=False, description="the raw output at a score of 0")
    link: Link = Field(default="logit", description="how a probability gives the raw output")
    reason_table: ReasonTable | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        try:
            if not hasattr(self.family, "tests") and self.tests:
                raise ValueError("only trees have tests")
            if self.reason_table:
                self.reason_table.check_fits(self.encoding)
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        return self

    @cached_property
    def family(self) -> Family:
        architecture = architecture_of(vars(self))
        family = family_of(architecture)
        secrets = {name: getattr(self, name) for name in _secret_fields(family)}
        return family(architecture=architecture, **secrets)

    @classmethod
    def of(cls, family: Family) -> Self:
        """Wrap an imported model, so that it can be saved and certified.

        Args:
            family: The `family` of what `blindfair.importers.from_file` returned.

        Returns:
            The model.
        """
        secrets = {name: getattr(family, name) for name in _secret_fields(type(family))}
        return cls(**family.architecture.parts(), **secrets)

    @classmethod
    def from_logits(cls, encoding: Encoding, theta: ArrayLike) -> Self:
        """Round a logistic regression's coefficients, so that the largest fills its bits.

        Args:
            encoding: How the model reads each column.
            theta: One coefficient for each column of `encoding.design`.

        Returns:
            A linear model.
        """
        return cls.of(Linear.from_logits(encoding, theta))

    @staticmethod
    def from_sklearn(
        estimator: object,
        table: TableSource,
        *,
        favourable: object = None,
        threshold: float | None = None,
        cutoff: float | None = None,
        weight_bits: int | None = None,
        number_bits: int | None = None,
    ) -> Model:
        """Import a fitted linear model, scorecard, tree ensemble or network.

        Args:
            estimator: A fitted classifier of two classes, or a pipeline that ends in one.
            table: The estimator's training table.
            favourable: The class that is good for the person. Leave it out if it is the 1 of 0 and
                1.
            threshold: The least probability of that class that is a favourable decision. By default
                the estimator's `predict` decides.
            cutoff: For an optbinning Scorecard, the least points that are favourable. For a booster
                that gives raw scores, the score above which it chooses the later class.
            weight_bits: For a linear model, the precision of a weight, in bits.
            number_bits: For a linear model, the precision of a number, in bits.

        Returns:
            The model in whole numbers, as it is certified.
        """
        from blindfair.importers import from_estimator  # it loads polars and scipy

        converted = from_estimator(
            estimator,
            table,
            favourable=favourable,
            threshold=threshold,
            cutoff=cutoff,
            weight_bits=weight_bits,
            number_bits=number_bits,
        )
        return Model.of(converted.family)

    def with_reasons(self, table: TableSource) -> Self:
        """Give each feature the words that people are told. They are public once certified.

        Args:
            table: A path, frame, mapping of columns or list of rows, with the columns feature,
                label, code and sentence. Features with the same code count as one reason.

        Returns:
            A copy that decides alike, and whose receipts carry these words.
        """
        words = ReasonTable.read(table, self.encoding)
        return self.model_copy(update={"version": 3, "reason_table": words})

    def save(self, path: files.PathLike) -> None:
        """Write the model as JSON that only its owner can read.

        Args:
            path: The file to write.
        """
        files.write(path, self.to_json(), private=True)

    def scores(self, levels: NDArray[np.uint16]) -> NDArray[np.int64]:
        """Internal: the whole-number score of each row that `family.architecture.read` has read."""
        return self.family.scores(levels)

    def decide_levels(self, levels: NDArray[np.uint16]) -> NDArray[np.bool_]:
        """Internal: whether each of those scores is favourable."""
        return self.scores(levels) >= 0

    def decide(self, table: TableSource) -> NDArray[np.bool_]:
        """Decide locally, with no receipt.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.

        Returns:
            For each row, whether the decision is favourable.
        """
        return self.family.decide(table)

    def decide_row(self, row: Mapping[str, str]) -> bool:
        """Decide for one person locally, with no receipt.

        Args:
            row: The person's values as text, by column.

        Returns:
            Whether the decision is favourable.
        """
        inputs = self.family.architecture.read_row(self.encoding.select(row))
        return bool(self.decide_levels(np.array([inputs], np.uint16))[0])

    @property
    def classes_(self) -> NDArray[np.int64]:
        return np.array([0, 1])

    def __sklearn_tags__(self) -> Tags:
        """Only scikit-learn calls this, for its scorers, so only then is it imported."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def predict(self, table: TableSource) -> NDArray[np.int64]:
        """Decide as a scikit-learn classifier does.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.

        Returns:
            For each row, 1 if the decision is favourable and 0 if not.
        """
        return self.decide(table).astype(np.int64)

    def decision_function(self, table: TableSource) -> NDArray[np.float64]:
        """Score each row, such that a score above zero is a favourable decision.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.

        Returns:
            The raw output less the cut-off, plus half a unit of the whole-number score.
        """
        return (self.scores(self.family.architecture.read(table)) + 0.5) * self.scale

    def predict_proba(self, table: TableSource) -> NDArray[np.float64]:
        """Estimate the probability of each class.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.

        Returns:
            Two columns: for the unfavourable class, and then for the favourable one.
        """
        raw = self.decision_function(table) + self.cutoff
        favourable = 0.5 + 0.5 * np.tanh(raw / 2) if self.link == "logit" else raw.clip(0, 1)
        return np.column_stack([1 - favourable, favourable])

    def score(
        self, table: TableSource, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Measure the model's accuracy.

        Args:
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            y: For each row, 1 or True if the true outcome is favourable.
            sample_weight: A weight for each row. By default they are equal.

        Returns:
            The proportion of decisions that equal `y`.
        """
        decisions, truth = self.decide(table), np.asarray(y)
        if truth.shape != decisions.shape or not np.isin(truth, (0, 1)).all():
            raise InputError("Give one label for each row: 1 or True if favourable, else 0.")
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return float(np.average(decisions == truth, weights=weights))


def _secret_fields(family: type[Family]) -> list[str]:
    return [field.name for field in dataclasses.fields(family) if field.name != "architecture"]
