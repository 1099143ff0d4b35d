"""The last step of a model: what it computes, and how it turns its input into numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from blindfair.errors import InputError
from blindfair.families.networks.plain import Dense, check_size
from blindfair.families.trees.grid import midway
from blindfair.importers import frames
from blindfair.importers.forest import Floats, SourceForest

Categories = Mapping[int, list[object]]  # for some features, the values that codes 0, 1, … mean


@dataclass(frozen=True)
class Line:
    """A weighted sum of features, which rises with the second class."""

    weights: Floats
    base: float
    logit: bool = True  # or else points

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(range(len(self.weights)))

    def scores(self, features: Floats) -> Floats:
        return features @ self.weights + self.base


@dataclass(frozen=True)
class SourceNetwork:
    """Dense layers with a ReLU between each two. The last gives the second class's logit."""

    layers: tuple[Dense, ...]
    logit: bool = True

    @classmethod
    def of(cls, layers: tuple[Dense, ...]) -> "SourceNetwork | Line":
        """Without a hidden layer, it is a linear model."""
        if len(layers) == 1:
            return Line(layers[0].weights[:, 0], float(layers[0].biases[0]))
        check_size([len(layer.weights) for layer in layers])
        return cls(layers)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(range(len(self.layers[0].weights)))

    def scores(self, features: Floats) -> Floats:
        for weights, biases in self.layers[:-1]:
            features = np.maximum(features @ weights + biases, 0)
        return features @ self.layers[-1].weights[:, 0] + float(self.layers[-1].biases[0])


@dataclass(frozen=True)
class Hashed:
    """A feature's categories, where the model keeps only a hash of each one's text."""

    hash: Callable[[str], int]
    rows: Mapping[int, float]  # each one's in training; infinite if that is not stored

    @cached_property
    def codes(self) -> dict[int, int]:
        return {own: code for code, own in enumerate(self.rows)}

    @staticmethod
    def text(value: object) -> str:
        """What is hashed. Unlike a cell, it keeps its spaces."""
        if isinstance(value, bool | np.bool_):
            return str(int(value))
        return value if isinstance(value, str) else frames.text(value)

    def code(self, value: object) -> int:
        """-1 for a category that the model does not know."""
        return self.codes.get(self.hash(self.text(value)), -1)


@dataclass(frozen=True)
class SourceScorer:
    scorer: SourceForest | SourceNetwork | Line
    width: int
    steps: tuple[object, ...] = ()  # transformers that it applies by itself
    raw: bool = False  # its library predicts the score itself, and no probability
    threshold: float = 0.5  # the probability above which its library chooses the second class
    float32: bool = False
    missing: float = math.nan  # a number that it reads as missing
    zero: float = 0.0  # it reads a number as 0 if that is no larger
    absent_is_missing: bool = False  # what a sparse matrix leaves out
    threshold_between: Callable[[float, float], float] = midway  # two neighbouring values
    # The libraries store these in ways that only the input's own columns make clear.
    find_categories: Callable[[frames.Frame], Categories] = field(default=lambda frame: {})
    hashed: Mapping[int, Hashed] = field(default_factory=dict)  # by feature

    def numbers(self, given: object, categories: Categories) -> Floats:
        """`given`, which is what the steps before put out, as the scorer sees it."""
        if self.hashed:
            given = frames.as_frame(given)
        if frames.is_frame(given):
            columns = [self._column(given, at, categories) for at in range(given.shape[1])]
            matrix = np.array(columns).T
        elif hasattr(given, "tocoo"):
            stored = given.tocoo()
            matrix = np.full(stored.shape, math.nan if self.absent_is_missing else 0.0)
            matrix[stored.row, stored.col] = stored.data
        else:
            matrix = np.array(given, np.float64)
        missing = self.missing
        if self.float32:
            matrix = matrix.astype(np.float32).astype(np.float64)
            missing = float(np.float32(missing))
        matrix[matrix == missing] = math.nan
        matrix[np.abs(matrix) <= self.zero] = 0.0
        return matrix

    def _column(self, frame: frames.Frame, place: int, categories: Categories) -> Floats:
        if place not in self.hashed:
            return as_numbers(frame, place, categories.get(place))
        values = frames.values(frame, place)
        codes = {value: self.hashed[place].code(value) for value in set(values)}
        return np.array([codes[value] for value in values], float)


def as_numbers(frame: frames.Frame, place: int, categories: list[object] | None) -> Floats:
    """One column. With `categories`, each value's place among them."""
    if categories is not None:
        codes = {category: code for code, category in enumerate(categories)}
        return np.array(
            [codes.get(value, math.nan) for value in frames.values(frame, place)], float
        )
    try:
        if isinstance(frame, pl.DataFrame):
            return frame.to_series(place).cast(pl.Float64).to_numpy()
        return np.asarray(frame.iloc[:, place].to_numpy(np.float64, na_value=math.nan))
    except (ValueError, TypeError, pl.exceptions.PolarsError):
        raise InputError(
            f"Column {frames.names(frame)[place]!r} holds text, and the model reads numbers "
            "there. Give the numbers that it was fitted on, or import the whole pipeline."
        ) from None
