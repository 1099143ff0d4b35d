"""The integer model that is certified and that decides. Its weights are the modeler's secret."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from blindfair import files
from blindfair.documents.signing import Document
from blindfair.encoding import Encoding
from blindfair.errors import InputError

_BLOCK = 1 << 17  # cells widened to 64 bits at a time

Table = Any  # whatever `read_table` takes; importing it would load polars for every decision


class Model(Document):
    """Also a fitted classifier in scikit-learn's style, whose class 1 is the favourable one."""

    format: Literal["blindfair.model"] = "blindfair.model"
    version: Literal[1] = 1
    encoding: Encoding
    weights: tuple[int, ...] = Field(repr=False)
    scale: float = Field(default=1, gt=0, repr=False, description="logit per unit of score")

    @model_validator(mode="after")
    def _fits_encoding(self) -> Self:
        if len(self.weights) != len(self.encoding.terms):
            raise ValueError("there must be one weight for each term of the encoding")
        limit = 1 << (self.encoding.weight_bits - 1)
        if not all(-limit <= weight < limit for weight in self.weights):
            raise ValueError("a weight does not fit the encoding's weight_bits")
        return self

    @classmethod
    def from_logits(cls, encoding: Encoding, theta: ArrayLike) -> Self:
        """Round `theta`, the coefficients of `encoding.design`, so the largest fills its bits."""
        logits = np.asarray(theta, np.float64)
        if logits.shape != (len(encoding.terms),) or not np.isfinite(logits).all():
            raise InputError("A model needs one finite coefficient for each term of its encoding.")
        largest = float(np.abs(logits).max()) or 1.0
        top = (1 << (encoding.weight_bits - 1)) - 1
        weights = np.rint(logits / largest * top).astype(np.int64).tolist()
        scale = largest / top / (1 << encoding.number_bits)
        return cls(encoding=encoding, weights=weights, scale=scale)

    @staticmethod
    def from_sklearn(
        estimator: Any,
        table: Table,
        *,
        favourable: object = None,
        weight_bits: int = 16,
        number_bits: int = 12,
    ) -> "Model":
        """The integer form of a fitted linear classifier. See `sklearn_import.convert`."""
        from blindfair.sklearn_import import convert

        return convert(
            estimator,
            table,
            favourable=favourable,
            weight_bits=weight_bits,
            number_bits=number_bits,
        ).model

    def save(self, path: files.PathLike) -> None:
        files.write(path, self.to_json(), private=True)

    def scores(self, levels: NDArray[np.uint16]) -> NDArray[np.int64]:
        shifted = np.array(self.weights, np.int64) << [term.shift for term in self.encoding.terms]
        blocks = np.array_split(levels, 1 + levels.size // _BLOCK)
        return np.concatenate([block @ shifted for block in blocks])

    def decide_levels(self, levels: NDArray[np.uint16]) -> NDArray[np.bool_]:
        return self.scores(levels) >= 0

    def decide(self, table: Table) -> NDArray[np.bool_]:
        """True for each row whose decision is favourable."""
        return self.decide_levels(self.encoding.levels(table))

    def decide_row(self, row: Mapping[str, str]) -> bool:
        return sum(map(int.__mul__, self.encoding.encode_row(row), self.weights)) >= 0

    @property
    def classes_(self) -> NDArray[np.int64]:
        return np.array([0, 1])

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, for its scorers, so only then is it imported."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def predict(self, table: Table) -> NDArray[np.int64]:
        return self.decide(table).astype(np.int64)

    def decision_function(self, table: Table) -> NDArray[np.float64]:
        """Logits. Half a unit is added to each score, so a favourable one is above zero."""
        return (self.scores(self.encoding.levels(table)) + 0.5) * self.scale

    def predict_proba(self, table: Table) -> NDArray[np.float64]:
        favourable = 0.5 + 0.5 * np.tanh(self.decision_function(table) / 2)
        return np.column_stack([1 - favourable, favourable])

    def score(self, table: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy against `y`, in which 1 or True is the favourable outcome."""
        decisions, truth = self.decide(table), np.asarray(y)
        if truth.shape != decisions.shape or not np.isin(truth, (0, 1)).all():
            raise InputError("Give one label for each row: 1 or True if favourable, else 0.")
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return float(np.average(decisions == truth, weights=weights))
