"""Signs that stand for a table's rows in a signed sum, and how to read its columns' sums back.

Noise is the same in every direction, so rows are whitened to have the same spread in every
direction. They are then turned at random, and only their signs are kept. These are instruments in
the statistician's sense: if membership of a group is linear in the columns, the group's sum of
signs determines its sum of every column. Two directions matter most and get signs of their own:
the constant, which counts people, and the score that predicts the label.

All of this is for accuracy. No promise rests on it, and none of it depends on anyone's answers.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.training.tall import BitTable, Table, blocks, column_sums

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

_TURNED = 1.25  # signs for each column; more would shed more of the rounding, at 8 bytes a person
_COUNTING, _SCORING = 8, 4  # turned signs for each sign that counts, and that reads the score
_SCORE_REACH = 1.8  # the score's signs cut it at even steps within this many deviations
_DITHERED_FROM = 1 << 14  # people; beyond, the bias of plain signs would outweigh the noise
_WIDEST_DITHER = 3  # deviations
_FLAT = 1e-9  # a direction with less than this proportion of variance repeats other columns
_MEMBERSHIP_VARIANCE = 0.2  # it is at most 1/4, and only weighs signs against each other
_SHARED_BEND = 0.05  # of that variance, spread over all products of two columns


def count_for(columns: int) -> int:
    """How many signs a person has, for a table of this many independent columns."""
    return sum(_allotment(columns))


def _allotment(columns: int) -> tuple[int, int, int]:
    turned = math.ceil(_TURNED * columns) + 4
    return math.ceil(turned / _COUNTING), math.ceil(turned / _SCORING), turned


class Whitener:
    """Maps a table's rows to uncorrelated values of mean 0 and variance 1."""

    def __init__(self, table: Table) -> None:
        self.mean = column_sums(table) / len(table)
        self.covariance = np.zeros((table.shape[1],) * 2)
        for block in blocks(table):
            centred = table[block] - self.mean
            self.covariance += centred.T @ centred / len(table)
        deviations = np.sqrt(np.diag(self.covariance))
        unit = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-9)
        spreads, axes = np.linalg.eigh(self.covariance * np.outer(unit, unit))
        kept = spreads > _FLAT * len(spreads)
        self.axes: Floats = unit[:, None] * axes[:, kept] / np.sqrt(spreads[kept])
        self.rank: int = self.axes.shape[1]

    def __call__(self, rows: NDArray[Any]) -> Singles:
        return np.asarray((rows - self.mean) @ self.axes, np.float32)


@dataclass(frozen=True, repr=False)
class SumEstimator:
    """`sums @ matrix` estimates a group's size, and then its sums of the whitened columns."""

    matrix: Floats
    noise: Floats  # the covariance of that estimate, from noise
    rounding: Floats  # and from keeping only signs, for a membership of variance 1


class Instruments:
    def __init__(self, table: Table, whitener: Whitener, scores: Floats, room: int) -> None:
        """There are `count_for(room)` signs, and `room` is at least the table's rank."""
        people, rank = len(table), whitener.rank
        counting, scoring, turned = _allotment(room)
        generator = np.random.default_rng(0)  # no secret: any turn will do
        turn = np.linalg.qr(generator.normal(size=(turned, rank)))[0].T
        turn = (turn / np.maximum(np.linalg.norm(turn, axis=0), _FLAT)).astype(np.float32)
        steps = (np.arange(scoring) + 0.5) / scoring * 2 - 1
        cuts = scores.mean() + _SCORE_REACH * scores.std() * steps
        dither = float(np.clip(math.sqrt(people / _DITHERED_FROM) - 1, 0, _WIDEST_DITHER))

        self.signs = BitTable(people, counting + scoring + turned)
        self._gram = np.zeros((self.signs.shape[1],) * 2)  # of the signs' means over the dither
        self._response = np.zeros((self.signs.shape[1], 1 + rank))
        for block in blocks(self.signs):
            white = whitener(table[block])
            values = white @ turn
            bar = dither * (2 * generator.random(values.shape, np.float32) - 1) if dither else 0
            ones = np.ones((len(values), counting), np.bool_)
            self.signs[block] = signs = np.hstack([ones, scores[block, None] > cuts, values > bar])
            means = 2 * signs.astype(np.float32) - 1
            if dither:
                means[:, -turned:] = np.clip(values / dither, -1, 1)
            self._gram += means.T @ means
            self._response += np.column_stack([means.sum(axis=0), means.T @ white]) / people

    def reading(self, variance: float) -> SumEstimator:
        """The generalised least-squares estimator, for sums whose noise has this variance."""
        people, response = len(self.signs), self._response
        # What the signs hold beyond a linear function of the columns: a bend, and the dither.
        # Membership may share the bend, and that error does not average out.
        spreads, axes = np.linalg.eigh(self._gram - people * response @ response.T)
        bend = (axes * np.maximum(spreads, 0)) @ axes.T
        shared = _SHARED_BEND / response.shape[1] ** 2
        left_over = bend * (1 + people * shared) + np.diag(people - np.diag(self._gram))
        errors = (variance + 1) * np.eye(len(response)) + _MEMBERSHIP_VARIANCE * left_over
        weighted = np.linalg.solve(errors, response)
        # No whitened sum exceeds the number of people, which settles directions that no sign sees.
        precision = response.T @ weighted + np.eye(response.shape[1]) / people**2
        matrix = np.asarray(np.linalg.solve(precision, weighted.T).T, np.float64)
        return SumEstimator(matrix, variance * matrix.T @ matrix, matrix.T @ left_over @ matrix)
